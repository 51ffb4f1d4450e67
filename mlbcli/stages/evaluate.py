"""`mlb eval`: the scores of finished runs."""

from mlbcli.errors import MlbError
from mlbcli.reporting import listed
from mlbcli.store.layout import Store
from mlbcli.store.runs import finished_runs
from mlbcli.views.results import Comparison, Result, compare


def evaluate(store: Store, names: list[str]) -> list[Comparison]:
    """All runs, if no names are given."""
    folders = {folder.name: folder for folder in finished_runs(store.root)}
    if not folders:
        raise MlbError(f"There are no runs in {store.root}. Run: mlb train")
    # As a shell completes them.
    wanted = dict.fromkeys(name.removeprefix("runs/").rstrip("/") for name in names) or folders
    if unknown := [name for name in wanted if name not in folders]:
        raise MlbError(f'There is no run "{unknown[0]}" (have: {listed(list(folders))}).')
    return compare([Result.of(folders[name]) for name in wanted])

"""`mlb eval`: the scores of finished runs."""

from mlbcli.core.errors import MlbError
from mlbcli.core.progress import listed
from mlbcli.experiments.results import Comparison, Result, compare
from mlbcli.experiments.runs import run_folders
from mlbcli.experiments.task_inputs import staleness
from mlbcli.store.features import FeatureSets
from mlbcli.store.layout import Store


def evaluate(store: Store, names: list[str]) -> tuple[list[Comparison], list[str]]:
    """The results of these runs, or of all; and the errors of runs that cannot be read."""
    folders = {folder.name: folder for folder in run_folders(store.root)}
    if not folders:
        raise MlbError(f"There are no runs in {store.root}. Run: mlb train")
    # As a shell completes them.
    wanted = dict.fromkeys(name.removeprefix("runs/").rstrip("/") for name in names) or folders
    if unknown := [name for name in wanted if name not in folders]:
        raise MlbError(f'There is no run "{unknown[0]}" (have: {listed(list(folders))}).')

    results, errors = [], []
    for name in wanted:
        try:
            results.append(Result.of(folders[name]))
        except MlbError as error:
            errors.append(str(error))
    if not results:
        raise MlbError("\n".join(errors))
    if clips := store.clips.read():
        is_stale = staleness(FeatureSets(store, clips))
        for result in results:
            result.is_stale = is_stale(result.card.settings)
    return compare(results), errors

"""The scores of a workspace's runs, and the audit of its annotations."""

from mlbcli.annotations.audit import Findings, audit
from mlbcli.core.errors import MlbError
from mlbcli.core.progress import listed
from mlbcli.experiments.results import Comparison, Result, compare
from mlbcli.experiments.runs import run_folders
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot


def evaluate(store: Store, names: list[str]) -> tuple[list[Comparison], list[str]]:
    """The results of these runs, or of all; and the errors of runs that cannot be read."""
    folders = {folder.name: folder for folder in run_folders(store.root)}
    if not folders:
        raise MlbError(f"There are no runs in {store.root}. Run: mlb train")
    # As a shell completes them.
    wanted = dict.fromkeys(name.removeprefix("runs/").rstrip("/") for name in names) or folders
    if unknown := [name for name in wanted if name not in folders]:
        raise MlbError(f'There is no run "{unknown[0]}" (have: {listed(list(folders))}).')

    snapshot, results, errors = Snapshot(store), [], []
    experiments = Experiments(snapshot) if snapshot.rows(store.clips) else None
    for name in wanted:
        try:
            results.append(Result.of(folders[name], experiments))
        except MlbError as error:
            errors.append(str(error))
    if not results:
        raise MlbError("\n".join(errors))
    return compare(results), errors


def audit_of(snapshot: Snapshot) -> Findings:
    """Copies of a video count as one, so that a leak between them shows."""
    clips, store = list(map(snapshot.merged, snapshot.clips.values())), snapshot.store
    return audit(clips, list(store.events.read().values()), list(store.captions.read().values()))

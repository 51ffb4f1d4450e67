"""The scores of a workspace's runs, and the audit of its annotations."""

from itertools import pairwise

from mlbcli.annotations.audit import Findings, audit
from mlbcli.core.errors import MlbError
from mlbcli.core.progress import Reporter, listed
from mlbcli.experiments.ranking import by_test_clips, without_stale
from mlbcli.experiments.results import Result, StreamGroup, pair_streams
from mlbcli.experiments.runs import find_run, run_folders
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.models.tasks import task_named
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot


def evaluate(store: Store, names: list[str]) -> tuple[list[StreamGroup], list[str]]:
    """The results of these runs, or of all; and the errors of runs that cannot be read."""
    if not (folders := [find_run(store.root, name) for name in names] or run_folders(store.root)):
        raise MlbError(f"There are no runs in {store.root}. Run: mlb train")
    snapshot, results, errors = Snapshot(store), [], []
    experiments = Experiments(snapshot) if snapshot.rows(store.clips) else None
    for folder in dict.fromkeys(folders):
        try:
            # This workspace's clips say nothing of a run that lies elsewhere.
            is_own = folder.home.is_relative_to((store.root / "runs").resolve()) or not names
            results.append(Result.of(folder, experiments if is_own else None))
        except MlbError as error:
            errors.append(str(error))
    if not results:
        raise MlbError("\n".join(errors))
    return pair_streams(results), errors


def comparable(
    store: Store, names: list[str], task: str | None, on_shared_clips: bool, reporter: Reporter
) -> tuple[list[list[Result]], list[str]]:
    """Groups of results with the same test clips, and any problems. Named runs must all pair."""
    evaluated, problems = evaluate(store, names)
    results = [result for each in evaluated for result in each.results]
    if task and not (results := [each for each in results if each.task is task_named(task)]):
        raise MlbError(f"There is no run of {task}. Run: mlb train --task {task}")
    current = results if names else without_stale(results)
    if stale := [each.name for each in results if all(each is not kept for kept in current)]:
        reporter.note(f"Left out as stale: {listed(stale)}.")
    groups = by_test_clips(current, on_shared_clips)
    for (first, *_), (second, *_) in pairwise(groups):
        if first.task is second.task:
            shared = len(first.truths & second.truths)
            difference = (
                f"different test clips or answers ({first.clips_scored:,} and "
                f"{second.clips_scored:,} clips, {shared:,} in common). Add --shared-clips, or name"
            )
            if first.truths == second.truths:
                difference = "different splits. Name"
            problem = (
                f'"{first.name}" and "{second.name}" cannot be paired, as they have {difference} '
                "runs of one split."
            )
            if names:
                raise MlbError(problem)
            problems.append(problem)
    return groups, problems


def audit_of(snapshot: Snapshot) -> Findings:
    """Copies of a video count as one, so that a leak between them shows."""
    clips, store = list(map(snapshot.merged, snapshot.clips.values())), snapshot.store
    return audit(clips, list(store.events.read().values()), list(store.captions.read().values()))

"""Choosing the runs to make, and skipping those that are finished."""

from dataclasses import asdict, dataclass, field

from mlbcli.core.devices import resolve_device
from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.options import Job, Selection, TrainRequest, fingerprint
from mlbcli.core.progress import Reporter, listed
from mlbcli.core.records import DONE, FeatureSet, Run
from mlbcli.experiments.runs import RunFolder, finished_runs
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.models.heads.catalogue import features_named
from mlbcli.models.tasks import task_named
from mlbcli.running.selection import select_clips
from mlbcli.stages.train.naming import check_run_name, claimed_folder, safe_part
from mlbcli.store.features import FeatureSets
from mlbcli.store.layout import SHARED_MANIFEST_WAIT_S, Store
from mlbcli.store.snapshot import Snapshot


@dataclass
class Trained:
    """The runs, whether new or already finished, and why any feature set gave none."""

    names: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)


def train(
    store: Store, request: TrainRequest, job: Job, reporter: Reporter, name: str | None = None
) -> Trained:
    task, device = task_named(request.task), resolve_device(job.device)
    if name is not None:
        check_run_name(name)
    inputs = TaskInputs(FeatureSets(Snapshot(store)), task)
    select_clips(inputs.snapshot.clips.values(), Selection(request.games))
    named = features_named(request)
    chosen = [inputs.sets.named(named)] if named else _suitable_sets(inputs, reporter)

    trained = Trained()
    for features in chosen:
        own_name = f"{name}-{safe_part(features.name)}" if name and len(chosen) > 1 else name
        try:
            settings = inputs.settings_for(request, features)
            with claimed_folder(inputs, settings, own_name, job.force) as folder:
                if folder.is_finished and not job.force and not folder.problem:
                    reporter.note(f"{folder.name} is already trained.")
                else:
                    from mlbcli.stages.train.fit import fit_run  # torch takes seconds to import.

                    fit_run(inputs, settings, folder, device, reporter)
        except StopStage:
            raise
        except MlbError as error:
            trained.skipped[features.name] = str(error)
            continue
        trained.names.append(folder.name)
        index_runs(store)
    if not trained.names:
        raise MlbError("\n".join(dict.fromkeys(trained.skipped.values())))
    return trained


def index_runs(store: Store) -> None:
    with store.lock("runs", SHARED_MANIFEST_WAIT_S):
        store.runs.write(map(_row, finished_runs(store.root)))


def _suitable_sets(inputs: TaskInputs, reporter: Reporter) -> list[FeatureSet]:
    """The sets that cover some of each kind of clip that the task uses."""
    inputs.check_answers()
    sets, task, suitable = inputs.sets, inputs.task, []
    for _, known in sorted(sets.sets.items()):
        covered = (inputs.snapshot.clips[clip_id] for clip_id in sets.current(known))
        if {clip.kind for clip in covered if task.uses(clip)}.issuperset(task.kinds):
            suitable.append(known)
    if not suitable:
        raise MlbError(
            f"No features cover the {' and '.join(task.kinds)} clips that {task.name} needs "
            f"(have: {listed(sorted(sets.sets))}). Run: mlb run --task {task.name}"
        )
    fast = [known for known in suitable if not task.wants_higher_rate(known.method)]
    if fast == suitable or not all(known.is_pose for known in fast):
        return fast
    fps = f"{task.best_fps:g}"
    commands = f"mlb extract --fps {fps} && mlb features --fps {fps}"
    reporter.note(f"The paper reads {task.name} at {fps} fps: {commands}")
    return suitable


def _row(folder: RunFolder) -> Run:
    settings = folder.card.settings
    return Run(
        run=folder.name,
        status=DONE,
        task=settings.task,
        head=settings.head,
        features=settings.features.name,
        split=settings.split,
        fingerprint=fingerprint(asdict(settings), asdict(folder.card.digests)),
        path=f"runs/{folder.name}",
    )

"""Choosing the runs to make, and skipping those that are finished."""

from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial

from mlbcli.core.devices import resolve_device
from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.names import Part
from mlbcli.core.options import Job, Selection, TrainRequest, fingerprint
from mlbcli.core.progress import Reporter, counted, listed
from mlbcli.core.records import DONE, FeatureSet, Run
from mlbcli.experiments.runs import RunFolder, RunSettings, finished_runs
from mlbcli.experiments.task_inputs import Experiments, TaskInputs
from mlbcli.models.heads.catalogue import features_named, head_for
from mlbcli.running.selection import select_clips
from mlbcli.stages.train.naming import check_run_name, claimed_folder, name_among
from mlbcli.stages.train.sweep import Sweep, Wanted
from mlbcli.stages.train.units import Shared
from mlbcli.store.features import FeatureSets
from mlbcli.store.layout import SHARED_MANIFEST_WAIT_S, Store


@dataclass
class Trained:
    """By each request, with its features named: its run, new or not, or why it has none."""

    names: dict[TrainRequest, str] = field(default_factory=dict)
    errors: dict[TrainRequest, str] = field(default_factory=dict)


def train(
    store: Store,
    requests: list[TrainRequest],
    job: Job,
    reporter: Reporter,
    name: str | None = None,
) -> Trained:
    if not job.cluster:
        resolve_device(job.device)
    if name is not None:
        check_run_name(name)
    shared, trained = Shared(store.root, reporter=reporter), Trained()
    settings = _settings(shared.experiments, requests, trained, reporter)
    distinct = list(dict.fromkeys(settings.values()))
    runs = {each: Wanted(each, name and name_among(name, each, distinct)) for each in distinct}
    todo = [run for run in runs.values() if _needs_training(shared.experiments, run, job, reporter)]
    try:
        # Runs on the same features follow each other, and so share them in memory.
        todo.sort(key=lambda run: (run.settings.features.name, run.settings.task))
        if todo and (stopped := Sweep(shared, job, reporter).train(todo, list(runs.values()))):
            raise StopStage(stopped)
    finally:
        if runs:
            index_runs(store)
    for request, each in settings.items():
        if error := runs[each].error:
            trained.errors[request] = error
        else:
            trained.names[request] = runs[each].name or ""
    return trained


def _settings(
    experiments: Experiments, requests: list[TrainRequest], trained: Trained, reporter: Reporter
) -> dict[TrainRequest, RunSettings]:
    """Of the requests that can be trained. The others' errors go into `trained`."""
    suitable, settings = cache(partial(_suitable_sets, reporter=reporter)), {}
    for request in requests:
        inputs = experiments.inputs(request.task)
        head_for(request.head, inputs.task, is_pose=True)  # A mistyped head stops the whole sweep.
        select_clips(inputs.snapshot.clips.values(), Selection(request.games))
        named = features_named(request)
        for features in _named_sets(inputs.sets, named) if named else suitable(inputs):
            own = replace(request, features=features.name)
            try:
                _check_coverage(inputs, run := inputs.settings_for(own, features))
                settings[own] = run
            except MlbError as error:
                trained.errors[own] = str(error)
    for option, lacks in ("hidden", "have no hidden layer"), ("dropout", "take whole skeletons"):
        is_asked_for = any(getattr(request, option) is not None for request in settings)
        if is_asked_for and all(getattr(run, option) is None for run in settings.values()):
            raise MlbError(f"These heads {lacks}, so --{option} would change nothing.")
    return settings


def _named_sets(sets: FeatureSets, names: str) -> list[FeatureSet]:
    """An imported set's own name may hold a comma."""
    return [
        sets.named(name.strip()) for name in ([names] if names in sets.sets else names.split(","))
    ]


def _check_coverage(inputs: TaskInputs, run: RunSettings) -> None:
    repair = inputs.sets.command(run.features.name)
    for view in inputs.views(run):
        for part in (part for part in (Part.TRAIN, Part.TEST) if not view.clips[part]):
            lacking = counted(len(view.missing[part]), "clip")
            raise MlbError(
                f'"{run.features.name}" covers none of the {lacking} in the {part} part of '
                f"{run.task}. Run: {repair}"
            )
        inputs.check_training(view.clips[Part.TRAIN], f"Cover more clips: {repair}")


def _needs_training(experiments: Experiments, run: Wanted, job: Job, reporter: Reporter) -> bool:
    inputs = experiments.inputs(run.settings.task)
    try:
        with claimed_folder(inputs, run.settings, run.name, job.force) as folder:
            if not folder.is_finished or job.force or folder.problem:
                return True
    except MlbError as error:
        run.error = str(error)
        return False
    run.name = folder.name
    reporter.note(f"{folder.name} is already trained.")
    return False


def index_runs(store: Store) -> None:
    with store.lock("runs", SHARED_MANIFEST_WAIT_S):
        store.runs.write(map(_row, finished_runs(store.root)))


def _suitable_sets(inputs: TaskInputs, reporter: Reporter) -> list[FeatureSet]:
    """The sets that cover some of each kind of clip that the task uses."""
    inputs.check_answers()
    sets, task, suitable = inputs.sets, inputs.task, []
    # The ball's flight comes with every `mlb pose`, so it is trained on only when it is named.
    for known in (known for _, known in sorted(sets.sets.items()) if not known.is_ball):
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

"""Choosing the runs to make, and skipping those that are finished."""

from dataclasses import asdict, dataclass, field

from mlbcli.core.devices import resolve_device
from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.options import (
    COMMITTEE,
    DEFAULT_EPOCHS,
    POSE,
    SKELETON_HEAD_NAMES,
    RecipeName,
    Selection,
    SplitRule,
    fingerprint,
)
from mlbcli.core.progress import Reporter, listed
from mlbcli.core.records import DONE, FeatureSet, Run
from mlbcli.experiments.runs import RunFolder, RunSettings, finished_runs
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.models.tasks import task_named
from mlbcli.running.selection import select_clips
from mlbcli.stages.train.naming import check_run_name, choose_folder, safe_part
from mlbcli.store.features import FeatureSets
from mlbcli.store.layout import SHARED_MANIFEST_WAIT_S, Store

# The ball is in the air for half a second, which slower features hardly see.
SPEED_FPS = 50


@dataclass(frozen=True)
class TrainRequest:
    task: str = "activity"
    head: str | None = None
    features: str | None = None
    split: SplitRule = SplitRule.CLEAN
    recipe: RecipeName = RecipeName.DEFAULT
    epochs: int = DEFAULT_EPOCHS
    seed: int = 0
    games: tuple[str, ...] = ()
    name: str | None = None
    force: bool = False
    device: str = "auto"


@dataclass
class Trained:
    """The runs, whether new or already finished, and why any feature set gave none."""

    names: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)


def train(store: Store, request: TrainRequest, reporter: Reporter) -> Trained:
    task, device = task_named(request.task), resolve_device(request.device)
    if request.name is not None:
        check_run_name(request.name)
    clips = store.indexed_clips()
    select_clips(clips.values(), Selection(request.games))
    inputs = TaskInputs(FeatureSets(store, clips), task)
    named = request.features or (POSE if request.head in SKELETON_HEAD_NAMES else None)
    chosen = [inputs.sets.named(named)] if named else _suitable_sets(inputs, reporter)

    trained = Trained()
    for feature_set in chosen:
        name = request.name
        if name and len(chosen) > 1:
            name = f"{name}-{safe_part(feature_set.name)}"
        try:
            settings = run_settings(inputs, request, feature_set)
            trained.names.append(
                _train_one(inputs, settings, name, request.force, device, reporter)
            )
        except StopStage:
            raise
        except MlbError as error:
            trained.skipped[feature_set.name] = str(error)
    if not trained.names:
        raise MlbError("\n".join(dict.fromkeys(trained.skipped.values())))
    return trained


def _train_one(
    inputs: TaskInputs,
    settings: RunSettings,
    name: str | None,
    force: bool,
    device: str,
    reporter: Reporter,
) -> str:
    store = inputs.sets.store
    folder = choose_folder(inputs, settings, name, force)
    with store.lock(f"run {folder.name}"):
        if folder.is_finished and not force and not folder.problem:
            reporter.note(f"{folder.name} is already trained.")
        else:
            # Only now, since torch takes seconds to import.
            from mlbcli.experiments.task_data import TaskData
            from mlbcli.stages.train.fit import fit_run

            fit_run(TaskData(inputs, settings), settings, folder, device, reporter)
    with store.lock("runs", SHARED_MANIFEST_WAIT_S):
        store.runs.write(map(_row, finished_runs(store.root)))
    return folder.name


def run_settings(inputs: TaskInputs, request: TrainRequest, feature_set: FeatureSet) -> RunSettings:
    head = request.head or (COMMITTEE if feature_set.is_pose else inputs.task.default_head)
    return RunSettings(
        task=inputs.task.name,
        head=head,
        features=feature_set,
        split=request.split.value,
        recipe=request.recipe.value,
        epochs=request.epochs,
        seed=request.seed,
        games=sorted(set(request.games)),
        annotations=inputs.annotations_digest(head),
        feature_files=inputs.features_digest(feature_set, request.games),
    )


def _suitable_sets(inputs: TaskInputs, reporter: Reporter) -> list[FeatureSet]:
    """The sets that cover some of each kind of clip that the task uses."""
    inputs.classes()
    sets, suitable = inputs.sets, []
    for name in sorted(sets.sets):
        covered = (sets.clips[clip_id] for clip_id in sets.current(sets.sets[name]))
        kinds = {clip.kind for clip in covered if inputs.task.uses(clip)}
        if kinds.issuperset(inputs.task.kinds):
            suitable.append(sets.sets[name])
    if not suitable:
        raise MlbError(
            f"No features cover the {' and '.join(inputs.task.kinds)} clips that "
            f"{inputs.task.name} "
            f"needs (have: {listed(sorted(sets.sets))}). Run: mlb run --task {inputs.task.name}"
        )
    if inputs.task.name != "speed":
        return suitable
    slow = [each for each in suitable if not each.is_pose and (each.fps or SPEED_FPS) < SPEED_FPS]
    if any(each not in slow and not each.is_pose for each in suitable):
        return [each for each in suitable if each not in slow]
    if slow:
        reporter.note(
            "The paper reads speed at 60 fps: mlb extract --fps 60 && mlb features --fps 60"
        )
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
        fingerprint=fingerprint(asdict(settings)),
        path=f"runs/{folder.name}",
    )

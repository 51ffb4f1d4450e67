"""What `mlb run` aims at: one task's runs, on the features that are asked for or already begun."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlbcli.core.devices import check_flow_device, job_devices
from mlbcli.core.errors import MlbError
from mlbcli.core.options import (
    DEFAULT_BACKBONE,
    DEFAULT_FPS,
    POSE,
    SKELETON_HEAD_NAMES,
    Crop,
    Job,
    Posing,
    Stream,
    rounded_rate,
)
from mlbcli.core.progress import Reporter
from mlbcli.core.records import DONE, FeatureSet
from mlbcli.experiments.results import without_stream
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.models.backbones import catalogue
from mlbcli.models.tasks import task_named
from mlbcli.running.selection import select_clips
from mlbcli.stages.train.stage import SPEED_FPS, TrainRequest
from mlbcli.store.features import FeatureSets, posing_of
from mlbcli.workflows.planner.plan import Computed, Goal, Plan, Recipe


@dataclass(frozen=True)
class FeatureChoice:
    """What is None goes on as the workspace has it, or else is the stage's default."""

    backbone: str | None = None
    streams: tuple[Stream, ...] | None = None
    fps: float | None = None
    size: int | None = None
    crop: Crop | None = None

    @property
    def is_open(self) -> bool:
        return self == FeatureChoice()


@dataclass(frozen=True)
class TaskRequest:
    run: TrainRequest
    job: Job
    features: FeatureChoice = field(default_factory=FeatureChoice)
    folder: Path | None = None


def task_goal(sets: FeatureSets, request: TaskRequest) -> Goal:
    run, choice = request.run, request.features
    select_clips(sets.clips.values(), request.job.selection)
    inputs = TaskInputs(sets, task_named(run.task))
    named = run.features or (POSE if run.head in SKELETON_HEAD_NAMES else None)
    if named and not choice.is_open:
        raise MlbError(
            f'The features are "{named}", so --backbone, --stream, --fps, --size and --crop do '
            "not apply."
        )
    if named == POSE and POSE not in sets.sets:
        recipes: dict[str, Recipe] = {POSE: Posing()}
    elif named:
        recipes = {named: _recipe_of(sets.named(named))}
    else:
        # A new rate goes on with the backbone that the other rates have.
        begun = _begun(inputs, run, choice)
        if not begun and not choice.backbone:
            others = _begun(inputs, run, FeatureChoice(streams=tuple(Stream)))
            choice = replace(choice, backbone=others[0].backbone if others else None)
        recipes = _chosen(sets, choice, begun)
    runs = {replace(run, features=name): recipe for name, recipe in recipes.items()}
    return Goal(runs, request.job, choice.size, choice.crop, request.folder)


def _recipe_of(known: FeatureSet) -> Recipe:
    if not known.backbone:
        return None
    if known.is_pose:
        return posing_of(known)
    return Computed(known.backbone, Stream(known.stream or ""), known.fps or 0)


def _begun(inputs: TaskInputs, run: TrainRequest, choice: FeatureChoice) -> list[FeatureSet]:
    """The stored set, or pair of streams, that suits the options and covers most of the task."""
    sets, clips = inputs.sets, list(filter(inputs.task.uses, inputs.in_games(run.games)))
    groups, covered = defaultdict(list), Counter[str]()
    for name, known in sorted(sets.sets.items()):
        rows = sets.current(known)
        kinds = [clip.kind for clip in clips if clip.clip_id in rows]
        if isinstance(_recipe_of(known), Computed):
            fps = choice.fps and rounded_rate(choice.fps)
            suits = choice.backbone in (None, known.backbone) and fps in (None, known.fps)
        else:
            suits = choice.is_open and set(kinds).issuperset(inputs.task.kinds)
        if suits:
            groups[group := without_stream(name)].append(known)
            covered[group] = max(covered[group], len(kinds))

    def merit(group: str) -> tuple[int, bool, bool, bool, bool]:
        known = groups[group][0]
        is_right_rate = (run.task == "speed") == ((known.fps or 0) >= SPEED_FPS)
        is_default = known.backbone == DEFAULT_BACKBONE
        return covered[group], not known.is_pose, bool(known.backbone), is_right_rate, is_default

    return groups[max(groups, key=merit)] if groups else []


def _chosen(sets: FeatureSets, choice: FeatureChoice, begun: list[FeatureSet]) -> dict[str, Recipe]:
    first = _recipe_of(begun[0]) if begun else None
    if begun and not isinstance(first, Computed):
        return {known.name: _recipe_of(known) for known in begun}
    frames = [row for row in sets.store.frames.read().values() if row.status == DONE]
    if isinstance(first, Computed):
        backbone, fps = first.backbone, first.fps
    else:
        rates = Counter(row.fps for row in frames)
        usual_fps = max((DEFAULT_FPS, *rates), key=rates.__getitem__)
        backbone, fps = choice.backbone or DEFAULT_BACKBONE, rounded_rate(choice.fps or usual_fps)
    catalogue.check_name(backbone)
    # As in `mlb features`, the streams are those that were extracted. A new workspace gets both.
    extracted = [row for row in frames if row.fps == fps]
    had = {known.stream for known in begun} | ({Stream.RGB} if extracted else set())
    had |= {Stream.FLOW for row in extracted if row.flow_chunks is not None}
    streams = choice.streams or [stream for stream in Stream if stream in had or not had]
    return {each.name: each for each in (Computed(backbone, stream, fps) for stream in streams)}


def check_plan(plan: Plan, reporter: Reporter, fetch_weights: bool) -> None:
    """Whatever would be refused hours from now is refused before any work."""
    job, (run, recipe) = plan.goal.job, next(iter(plan.goal.runs.items()))
    plan.inputs(run.task).split(run.split, run.games)
    names = " and ".join(each.features or "" for each in plan.goal.runs)
    reporter.note(f"The {run.task} task, on {names}.")
    crops = {known.crop for r in plan.goal.runs if (known := plan.sets.sets.get(r.features or ""))}
    if len(crops) > 1 and not plan.goal.crop:
        reporter.note("The streams have different crops, so they are not fused. Name one: --crop")
    if run.task == "speed" and isinstance(recipe, Computed) and recipe.fps < SPEED_FPS:
        reporter.note("The paper reads speed at 60 fps: add --fps 60")
    if run.head and len(plan.finished_runs()) < len(plan.goal.runs):
        from mlbcli.models.training.model import (
            head_named,  # It imports torch, which takes seconds.
        )

        head_named(run.head, task_named(run.task), is_pose=run.features == POSE)
    device = job_devices(job)[0]
    if not job.cluster and any(r.flow and clips for r, clips in plan.lacking_frames.items()):
        check_flow_device(device)
    if any(plan.lacking_poses.values()):
        from mlbcli.video.pose.models import check_installed

        check_installed()
    for wanted, clips in plan.lacking_features.items():
        if clips and fetch_weights:
            folder = plan.store.weights_folder
            catalogue.find_weights(wanted.backbone, wanted.stream, plan.own_weights(wanted), folder)

"""What every new run records, whether it was trained here, is a set of folds, or is another's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from statistics import fmean

import numpy as np

from mlbcli import __version__
from mlbcli.annotations.overlap import Coverage
from mlbcli.core.names import Part
from mlbcli.core.records import Clip
from mlbcli.experiments.runs import FoldFacts, Predictions, RunCard, RunFolder, RunSettings
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.experiments.task_view import TaskView, task_target
from mlbcli.models.metrics.bootstrap import Floats


def new_card(inputs: TaskInputs, settings: RunSettings, folds: list[FoldFacts]) -> RunCard:
    """It has no history yet, and no files."""
    views, (classes, learnt) = inputs.views(settings), inputs.classes_of(settings)

    def count(part: Part, clips: list[dict[Part, list[Clip]]]) -> int:
        sizes = [len(own[part]) for own in clips]
        return sum(sizes) if part is Part.TEST else round(fmean(sizes))

    dropped = {clip: why for view in views for clip, why in view.dropped.items()}
    return RunCard(
        settings=settings,
        digests=inputs.digests(settings),
        classes=classes,
        learnt_classes=learnt,
        clips={part: count(part, [view.clips for view in views]) for part in Part},
        missing={part: count(part, [view.missing for view in views]) for part in Part},
        dropped=dict(sorted(Counter(dropped.values()).items())),
        test_clips_overlapping_training=sum(_overlapping(inputs, view) for view in views),
        target_mean=np.mean([fold.usual.mean for fold in folds], axis=0).tolist(),
        target_median=np.mean([fold.usual.median for fold in folds], axis=0).tolist(),
        roster=inputs.roster(settings, classes),
        timing=inputs.timing(views[0].clips[Part.TRAIN]),
        tail_steps=max(view.window.steps or 0 for view in views) or None,
        fps=min((view.window.fps for view in views if view.window.fps), default=None),
        pitchers=inputs.pitchers_of(settings),
        best_epoch=0,
        history=[],
        folds=folds if len(folds) > 1 else [],
        synthetic=inputs.sets.store.is_synthetic,
        device="",
        file_sizes={},
        versions={"mlb": __version__, "torch": version("torch"), "numpy": np.__version__},
    )


def _overlapping(inputs: TaskInputs, view: TaskView) -> int:
    training, validation, test = (map(inputs.snapshot.merged, view.clips[part]) for part in Part)
    return len(Coverage([*training, *validation]).touching(test))


def unscored_rows(
    inputs: TaskInputs, clips: list[Clip], classes: list[str], times_s: list[Floats] | None
) -> Predictions:
    """These clips' rows with their true answers. `times_s` has each one's steps, for `detect`."""
    steps: Sequence[Floats | None] = times_s if times_s else [None for _ in clips]
    targets = [
        np.atleast_2d(task_target(inputs.task, clip, classes, inputs.events[clip.clip_id], own))
        for clip, own in zip(clips, steps, strict=True)
    ]
    ids = [(clip.clip_id, clip.video_id) for clip in map(inputs.snapshot.merged, clips)]
    clip_ids, video_ids = np.array(ids, object).repeat(list(map(len, targets)), axis=0).T
    unknown, folds = (
        np.full((len(clip_ids), len(classes)), np.nan),
        np.zeros(len(clip_ids), np.intp),
    )
    times = np.concatenate(times_s) if times_s else None
    return Predictions(clip_ids, video_ids, times, folds, unknown, unknown, np.vstack(targets))


def finish_run(
    folder: RunFolder, inputs: TaskInputs, card: RunCard, predictions: Predictions
) -> None:
    """Completes the folder's draft, which then takes its place."""
    draft, views = folder.draft, inputs.views(card.settings)
    tested = [clip for view in views for clip in view.clips[Part.TEST]]
    draft.write_predictions(predictions)
    draft.write_split(views[0].parts | {clip.clip_id: Part.TEST for clip in tested})
    if inputs.task.per_step:
        draft.events.write(event for clip in tested for event in inputs.events[clip.clip_id])
    # TensorBoard's files are left out, as they may be deleted.
    files = (f for kind in ("parquet", "safetensors") for f in draft.path.rglob(f"*.{kind}"))
    sizes = {file.relative_to(draft.path).as_posix(): file.stat().st_size for file in sorted(files)}
    draft.write_card(replace(card, file_sizes=sizes))
    folder.take_draft()


# The logit of a class that no training clip had.
NEVER = -30.0


def in_classes(values: Floats, own: list[str], wanted: list[str], absent: float) -> Floats:
    """Rows x classes, put into another list of classes. `own` may name more than it has columns."""
    placed = np.full((len(values), len(wanted)), absent, float)
    placed[:, list(map(wanted.index, own[: values.shape[1]]))] = values
    return placed

"""What does a task see of a clip?

Pitch clips last 7 s and negatives 4 or 5, so length alone would tell them apart. Under a leak-free
split, a task with negatives therefore sees the same number of steps from the end of every clip.
Skeletons are also brought to one frame rate, and may be hidden from some moment on.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_high
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Kind, Part, SplitRule, Until
from mlbcli.core.progress import counted
from mlbcli.core.records import Clip, Event, FeatureSet
from mlbcli.core.timeline import within
from mlbcli.experiments.splits import Split
from mlbcli.models.backbones.catalogue import backbone_named
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.models.tasks import Task
from mlbcli.store.feature_files import read_features
from mlbcli.video.pose.moments import find_moment
from mlbcli.video.pose.rates import common_rate, frame_places, skeletons_at

TAIL_S = 4.0
# A clip may have this share fewer steps than usual, or one fewer, as clips' ends are rounded.
_SLACK = 0.1


def tail_samples(fps: float) -> int:
    return round(TAIL_S * fps)


def _nearly(steps: int) -> int:
    return steps - max(1, int(steps * _SLACK))


@dataclass(frozen=True)
class Window:
    """The last `steps` of a clip, or with None all of it."""

    steps: int | None = None
    # Whether they are from features of the tail alone. Those of the whole would show its start.
    reads_tail: bool = False
    # For skeletons: the rate that they are brought to, and the moment from which they are hidden.
    fps: float | None = None
    until: Until | None = None

    @classmethod
    def of_steps(cls, steps: int | None, source: FeatureSet | None) -> Self:
        return cls(steps, bool(steps and source and source.sees_context))

    def cut[Values: (NDArray[Any], range)](self, values: Values) -> Values:
        return values[-self.steps :] if self.steps else values

    def places(self, steps: int, fps: float | None) -> Floats:
        """Where its own steps fall among so many of the rate `fps`."""
        return frame_places(steps, fps, self.fps) if fps and self.fps else np.arange(float(steps))

    def times(self, times_s: Floats, fps: float | None) -> Floats:
        return np.interp(self.places(len(times_s), fps), np.arange(len(times_s)), times_s)

    def skeletons(self, features: NDArray[Any], fps: float | None) -> NDArray[Any]:
        """At its own rate, up to its moment; of a clip without that moment, no step at all.

        They are cut first, so that no hidden frame is blended in. Other features have no `fps`.
        """
        if not fps or not self.fps:
            return features
        shown = find_moment(features, fps, self.until) if self.until else len(features)
        return skeletons_at(features[:shown], self.places(shown, fps)) if shown else features[:0]

    def read(self, file: Path, fps: float | None = None) -> NDArray[Any]:
        features = self.skeletons(read_features(file, self.reads_tail), fps)
        return self.cut(features).copy() if self.steps else features

    def start_s(self, clip: Clip) -> float:
        return max(clip.start_s, clip.end_s - TAIL_S) if self.steps else clip.start_s

    def check(self, steps: int, source: FeatureSet) -> None:
        """Refuses new features from which no input like training's can be cut."""
        if self.steps and steps < _nearly(self.steps):
            raise MlbError(
                f"The clip has {counted(steps, 'step')}, and this run needs {self.steps}."
            )
        if self.reads_tail:
            stride = backbone_named(source.backbone or "").stride
            if steps * stride > tail_samples(source.fps or 0) + stride:
                raise MlbError(
                    f'This run takes "{source.name}" of a clip\'s last {TAIL_S:g} s alone. '
                    'Get them with: workspace.features(clip_id, name, task="pitch")'
                )


@dataclass(frozen=True)
class TaskView:
    """A split's clips as a head meets them."""

    clips: dict[Part, list[Clip]]
    # The clips that lack the features or frames.
    missing: dict[Part, list[Clip]]
    dropped: dict[Clip, str]
    window: Window
    # Of each clip's skeletons. Other features have none.
    rates: Mapping[str, float]

    @property
    def parts(self) -> dict[str, Part]:
        return {clip.clip_id: part for part, clips in self.clips.items() for clip in clips}


def view_clips(
    task: Task,
    rule: SplitRule,
    split: Split,
    steps: Mapping[str, int],
    source: FeatureSet | None,
    rates: Mapping[str, float],
) -> TaskView:
    """`steps` counts those of each clip that has `source`. None stands for frames or flow."""
    present = {part: [c for c in split.clips(part) if c.clip_id in steps] for part in Part}
    missing = {part: [c for c in split.clips(part) if c.clip_id not in steps] for part in Part}
    # Other clips set the window only where nothing can be trained.
    reference = present[Part.TRAIN] or present[Part.VALIDATION] or present[Part.TEST]
    fps = common_rate(rates[clip.clip_id] for clip in reference) if rates and reference else None
    if not task.has_negatives or rule is SplitRule.RELEASED or not reference:
        return TaskView(present, missing, split.dropped, Window(fps=fps), rates)
    if fps:
        steps = {key: len(frame_places(count, rates[key], fps)) for key, count in steps.items()}

    def in_tail(clip: Clip) -> int:
        return max(1, round(steps[clip.clip_id] * min(1, TAIL_S / clip.length_s)))

    usual = min(median_high(map(in_tail, clips)) for clips in _by_kind(reference))
    length = min(count for count in map(in_tail, reference) if count >= _nearly(usual))
    short = {c for clips in present.values() for c in clips if steps[c.clip_id] < length}
    if source and not source.framewise:
        _refuse_telling_lengths([clip for clip in reference if clip not in short], source)
    return TaskView(
        {part: [clip for clip in clips if clip not in short] for part, clips in present.items()},
        missing,
        split.dropped | dict.fromkeys(short, f"clips shorter than {counted(length, 'step')}"),
        replace(Window.of_steps(length, source), fps=fps),
        rates,
    )


def _by_kind(clips: list[Clip]) -> list[list[Clip]]:
    return [own for kind in Kind if (own := [clip for clip in clips if clip.kind == kind])]


def _refuse_telling_lengths(training: list[Clip], source: FeatureSet) -> None:
    """A network's padding marks where its input began, and cutting its output cannot undo that."""
    longest_s = TAIL_S if source.sees_context else math.inf
    spreads = [
        np.percentile([min(c.length_s, longest_s) for c in clips], (10, 50, 90), method="nearest")
        for clips in _by_kind(training)
    ]
    if not np.allclose(spreads[0], spreads[-1], rtol=0.02):
        way_out = "use an image backbone"
        if not source.method:
            way_out = "import all of it with --framewise if each step sees only its own frames"
        raise MlbError(
            f'Pitch clips and negatives differ in length, and "{source.name}" may show that, which '
            f"would give the class away. Give all clips one length, or {way_out}. "
            "--split released allows the leak."
        )


def task_target(
    task: Task, clip: Clip, classes: list[str], events: list[Event], times_s: Floats | None = None
) -> Floats:
    """A value for each class; in a per-step task, for each class at each of these times."""
    if task.per_step and times_s is not None:
        target = np.zeros((len(times_s), len(classes)))
        for event in events:
            target[within(times_s, event.start_s, event.end_s), classes.index(event.label)] = 1
        return target
    answer = task.answer(clip)
    values = [name in answer for name in classes] if isinstance(answer, tuple) else [answer]
    return np.array(values, float)

"""What was found in a video."""

from dataclasses import dataclass, field
from pathlib import Path

from mlbcli.core.timeline import Span
from mlbcli.video.media.frame_index import FrameIndex
from mlbcli.workflows.any_video import describe_damage


@dataclass(frozen=True, order=True)
class Gap:
    """A time without new frames. A still picture is read; a damaged stretch is not."""

    start_s: float
    end_s: float
    damaged: bool

    def describe(self, video: Path) -> str:
        if self.damaged:
            return describe_damage(video, self.start_s, self.end_s)
        times = f"from {self.start_s:.2f} to {self.end_s:.2f} s"
        return f"{video.name} has no new frames {times}. That gap was read as a still picture."


@dataclass(frozen=True)
class Detection:
    label: str
    start_s: float
    end_s: float
    score: float


@dataclass
class Prediction:
    """What the runs say of one clip. A field is None where no run speaks to it."""

    start_s: float
    end_s: float
    labels: list[str] | None = None
    speed_mph: float | None = None
    # The chosen class of each single-label task, such as `type`.
    answers: dict[str, str] = field(default_factory=dict)
    # By task and class.
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    error: str | None = None

    @property
    def summary(self) -> str:
        outcome = None if self.labels is None else ", ".join(self.labels) or "no label"
        speed = None if self.speed_mph is None else f"{self.speed_mph:.1f} mph"
        return " | ".join(filter(None, [outcome, *self.answers.values(), speed])) or "no result"


@dataclass(frozen=True)
class Findings:
    video: Path
    # None for keypoints.
    index: FrameIndex | None
    span: Span
    # None without a detection run.
    events: list[Detection] | None
    # None without a run for clips.
    clips: list[Prediction] | None
    # Whether a run learnt from the demo's drawings.
    synthetic: bool = False
    gaps: list[Gap] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        """What is missing from the answer, and why."""
        return [gap.describe(self.video) for gap in self.gaps if gap.damaged] + [
            f"{self.video.name} at {row.start_s:g} s: {row.error}" for row in self.rows if row.error
        ]

    @property
    def rows(self) -> list[Prediction]:
        """What tables, subtitles and cuts are made of: the clips, or else the events."""
        if self.clips is not None:
            return self.clips
        return [
            Prediction(e.start_s, e.end_s, [e.label], scores={"detect": {e.label: e.score}})
            for e in self.events or ()
        ]

"""What each task asks of a clip. Scoring a finished run needs this, and no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from operator import attrgetter
from typing import TYPE_CHECKING

from mlbcli.core.errors import MlbError
from mlbcli.core.names import ACTIVITIES, FAST_PITCH_TYPES, PITCH_TYPES, SLOW_PITCH_TYPES, Kind
from mlbcli.core.options import Encoding, Method

if TYPE_CHECKING:  # --help lists the tasks, and would otherwise wait for every row type.
    from mlbcli.core.records import Clip


class Form(Enum):
    MULTI_LABEL = auto()
    SINGLE_LABEL = auto()
    REGRESSION = auto()


@dataclass(frozen=True)
class Task:
    name: str
    form: Form
    # A clip's true classes, or its number; None if its annotation does not say.
    answer: Callable[["Clip"], tuple[str, ...] | float | None]
    classes: tuple[str, ...]
    # What the annotations must have, for the message when they do not.
    needs: str
    # Where `mlb predict` puts the answer in a file of clips; by default, under the task's name.
    column: str | None = None
    kinds: tuple[Kind, ...] = (Kind.SEGMENTED,)
    # Whether a user's file may bring classes of its own.
    open_classes: bool = False
    default_head: str = "sub-events"
    # The rate at which the paper reads it from video, if the default rate would miss much.
    best_fps: float = 0

    @property
    def per_step(self) -> bool:
        return Kind.CONTINUOUS in self.kinds

    @property
    def has_negatives(self) -> bool:
        return Kind.NEGATIVE in self.kinds

    @property
    def describes_the_pitch(self) -> bool:
        """Its type or speed, of which much follows from who throws it."""
        return self.form is not Form.MULTI_LABEL and not self.has_negatives

    @property
    def metric(self) -> str:
        """The one that picks an epoch, a setting or the best model."""
        return {Form.MULTI_LABEL: "map", Form.SINGLE_LABEL: "accuracy"}.get(self.form, "mae")

    def merit(self, epoch: Mapping[str, float | None]) -> tuple[float, float]:
        """Larger is better: an epoch's validation score, and then its loss."""
        score = epoch.get(f"validation_{self.metric}") or 0
        return -score if self.form is Form.REGRESSION else score, -(
            epoch.get("validation_loss") or 0
        )

    def uses(self, clip: "Clip") -> bool:
        return clip.kind in self.kinds and self.answer(clip) is not None

    def wants_higher_rate(self, method: Method | None) -> bool:
        """A rate within a sixth of the best will do, as 50 does for 60."""
        return isinstance(method, Encoding) and method.fps < self.best_fps * 5 / 6


def _pitch_type(clip: "Clip") -> tuple[str, ...] | None:
    return (clip.pitch_type,) if clip.pitch_type else None


def _fastball(clip: "Clip") -> tuple[str, ...] | None:
    return ("fastball" if clip.pitch_type == "fastball" else "other",) if clip.pitch_type else None


def _fast_or_slow(clip: "Clip") -> tuple[str, ...] | None:
    known = FAST_PITCH_TYPES + SLOW_PITCH_TYPES
    if clip.pitch_type and clip.pitch_type not in known:
        raise MlbError(
            f'fast-slow knows the types {", ".join(known)}, and clip "{clip.clip_id}" is a '
            f"{clip.pitch_type}. Rename that type, or use --task type."
        )
    return ("fast" if clip.pitch_type in FAST_PITCH_TYPES else "slow",) if clip.pitch_type else None


def _is_pitch(clip: "Clip") -> tuple[str, ...]:
    return (NO_PITCH if clip.kind == Kind.NEGATIVE else "pitch",)


NO_PITCH = "no pitch"
_LABELS, _SPEED = attrgetter("labels"), attrgetter("speed_mph")
_MANY, _ONE, _NUMBER = Form.MULTI_LABEL, Form.SINGLE_LABEL, Form.REGRESSION
# In order of interest: `mlb status` advises the first that the annotations can give.
_TASKS = [
    Task("activity", _MANY, _LABELS, ACTIVITIES, "labels", "labels", open_classes=True),
    Task("type", _ONE, _pitch_type, PITCH_TYPES, "two pitch types", "type", open_classes=True),
    # The ball is in the air for half a second, which slower features hardly see.
    Task("speed", _NUMBER, _SPEED, ("speed_mph",), "speeds", "speed", best_fps=60),
    Task(
        "detect",
        _MANY,
        _LABELS,
        ACTIVITIES,
        "continuous clips with events (in a table, rows of the kind event)",
        "labels",
        kinds=(Kind.CONTINUOUS,),
        open_classes=True,
        default_head="sub-super",
    ),
    Task(
        "pitch",
        _ONE,
        _is_pitch,
        (NO_PITCH, "pitch"),
        "both pitch clips and negatives",
        "kind",
        kinds=(Kind.SEGMENTED, Kind.NEGATIVE),
    ),
    Task("fastball", _ONE, _fastball, ("other", "fastball"), "fastballs and other types"),
    Task("fast-slow", _ONE, _fast_or_slow, ("slow", "fast"), "fast and slow pitch types"),
]
TASKS = {task.name: task for task in _TASKS}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise MlbError(f'Unknown task "{name}". Use one of: {", ".join(TASKS)}.')
    return TASKS[name]

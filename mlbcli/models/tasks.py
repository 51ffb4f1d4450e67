"""What each task asks of a clip. Scoring a finished run needs this, and no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from mlbcli.core.errors import MlbError
from mlbcli.core.options import ACTIVITIES, FAST_PITCH_TYPES, PITCH_TYPES, SLOW_PITCH_TYPES, Kind
from mlbcli.core.records import Clip

# Pitch clips last 7 s and negatives 4 or 5. Where both occur, the head sees this much of each.
TAIL_S = 4.0


class Form(Enum):
    MULTI_LABEL = auto()
    SINGLE_LABEL = auto()
    REGRESSION = auto()


@dataclass(frozen=True)
class Task:
    name: str
    form: Form
    # A clip's true classes, or its number; None if its annotation does not say.
    answer: Callable[[Clip], tuple[str, ...] | float | None]
    classes: tuple[str, ...]
    needs: str
    kinds: tuple[Kind, ...] = (Kind.SEGMENTED,)
    # Whether a user's file may bring classes of its own.
    open_classes: bool = False
    default_head: str = "sub-events"

    @property
    def per_step(self) -> bool:
        return Kind.CONTINUOUS in self.kinds

    def uses(self, clip: Clip) -> bool:
        return clip.kind in self.kinds and self.answer(clip) is not None


def _pitch_type(clip: Clip) -> tuple[str, ...] | None:
    return (clip.pitch_type,) if clip.pitch_type else None


def _fastball(clip: Clip) -> tuple[str, ...] | None:
    return ("fastball" if clip.pitch_type == "fastball" else "other",) if clip.pitch_type else None


def _fast_or_slow(clip: Clip) -> tuple[str, ...] | None:
    known = FAST_PITCH_TYPES + SLOW_PITCH_TYPES
    if clip.pitch_type and clip.pitch_type not in known:
        raise MlbError(
            f'fast-slow knows the types {", ".join(known)}, and clip "{clip.clip_id}" is a '
            f"{clip.pitch_type}. Rename that type, or use --task type."
        )
    return ("fast" if clip.pitch_type in FAST_PITCH_TYPES else "slow",) if clip.pitch_type else None


TASKS = {
    task.name: task
    for task in (
        Task(
            "activity",
            Form.MULTI_LABEL,
            lambda clip: clip.labels,
            ACTIVITIES,
            "labels",
            open_classes=True,
        ),
        Task(
            "pitch",
            Form.SINGLE_LABEL,
            lambda clip: ("no pitch" if clip.kind == Kind.NEGATIVE else "pitch",),
            ("no pitch", "pitch"),
            "both pitch clips and negatives",
            kinds=(Kind.SEGMENTED, Kind.NEGATIVE),
        ),
        Task("speed", Form.REGRESSION, lambda clip: clip.speed_mph, ("speed_mph",), "speeds"),
        Task(
            "type",
            Form.SINGLE_LABEL,
            _pitch_type,
            PITCH_TYPES,
            "two pitch types",
            open_classes=True,
        ),
        Task(
            "fastball",
            Form.SINGLE_LABEL,
            _fastball,
            ("other", "fastball"),
            "fastballs and other types",
        ),
        Task(
            "fast-slow",
            Form.SINGLE_LABEL,
            _fast_or_slow,
            ("slow", "fast"),
            "fast and slow pitch types",
        ),
        Task(
            "detect",
            Form.MULTI_LABEL,
            lambda clip: clip.labels,
            ACTIVITIES,
            "continuous clips with events",
            kinds=(Kind.CONTINUOUS,),
            default_head="sub-super",
        ),
    )
}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise MlbError(f'Unknown task "{name}". Use one of: {", ".join(TASKS)}.')
    return TASKS[name]

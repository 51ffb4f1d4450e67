"""Names, defaults and limits that the command line and the stages share."""

import hashlib
import json
import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Kind(StrEnum):
    SEGMENTED = "segmented"
    NEGATIVE = "negative"
    CONTINUOUS = "continuous"


class SplitRule(StrEnum):
    CLEAN = "clean"
    GAME = "game"
    RELEASED = "released"


class Part(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


class Stream(StrEnum):
    RGB = "rgb"
    FLOW = "flow"


class RecipeName(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


class Crop(StrEnum):
    PITCH = "pitch"
    CENTRE = "centre"
    WHOLE = "whole"


class PoseModel(StrEnum):
    BLAZEPOSE = "blazepose"
    VITPOSE = "vitpose"


# The name of the skeletons' feature set, and its stream.
POSE = "pose"

ACTIVITIES = ("ball", "strike", "swing", "hit", "foul", "in play", "bunt", "hit by pitch")
PITCH_TYPES = ("fastball", "sinker", "slider", "changeup", "curveball", "knucklecurve")
# The second paper's two groups, with Statcast's other types where it would put them.
FAST_PITCH_TYPES = (*PITCH_TYPES[:3], "cutter")
SLOW_PITCH_TYPES = (*PITCH_TYPES[3:], "eephus", "knuckleball", "screwball", "splitter", "forkball")

DEFAULT_FPS = 25.0
DEFAULT_SIZE = 256
BROADCAST_FRAME = (1280, 720)
DEFAULT_BACKBONE = "inception-v3"
DEFAULT_EPOCHS = 50
# Our own head, which is the default for pose.
COMMITTEE = "committee"
SKELETON_HEAD_NAMES = ("stgcn", "heatmap-max", "heatmap-lstm", "heatmap-sub-events")
DEFAULT_RETRIES = 4

MAX_ANNOTATION_BYTES = 200_000_000
MAX_CLIPS = 1_000_000
MAX_CLIP_S = 6 * 3600
MAX_TIME_S = 48 * 3600
MAX_ID_BYTES = 150
MAX_FEATURE_VALUES = 500_000_000
MAX_SOURCE_SIDE = 8192
MIN_FPS, MAX_FPS = 1, 240
MIN_SIZE, MAX_SIZE = 32, 1080


@dataclass(frozen=True)
class Selection:
    """Which videos and clips a command works on. Empty means all."""

    games: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    limit: int | None = None
    clip_ids: frozenset[str] = frozenset()
    # Only the clips that this task learns from.
    task: str | None = None

    @property
    def is_within_videos(self) -> bool:
        """Whether it picks among a video's clips, so that parts of the video will do."""
        return bool(self.kinds or self.clip_ids or self.task)

    @property
    def options(self) -> str:
        """To add to an advised command, so that it does no more than these clips need."""
        if self.task:
            return f" --task {self.task}"
        return f" --kind {','.join(self.kinds)}" if self.kinds else ""


@dataclass(frozen=True)
class Job:
    """The options that every per-video and per-clip stage takes."""

    selection: Selection = Selection()
    workers: int | None = None
    force: bool = False
    device: str = "auto"
    # The address of a Dask scheduler. Each of its workers then chooses its own device.
    cluster: str | None = None


@dataclass(frozen=True)
class Extraction:
    fps: float = DEFAULT_FPS
    size: int = DEFAULT_SIZE
    flow: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "fps", rounded_rate(self.fps))


@dataclass(frozen=True)
class Access:
    """`cookies` is a cookie file's text: yt-dlp would write back to the file itself."""

    cookies: str | None = None
    browser: str | None = None
    retries: int = DEFAULT_RETRIES
    use_proxy: bool = True

    def __repr__(self) -> str:
        return "Access(...)"


@dataclass(frozen=True)
class Featuring:
    backbone: str
    # None means every stream that was extracted.
    streams: tuple[Stream, ...] | None
    fps: float
    # None keeps the crop that these features already have here, and otherwise means `PITCH`.
    crop: Crop | None = None
    weights: Path | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "fps", rounded_rate(self.fps))


@dataclass(frozen=True)
class Posing:
    model: PoseModel = PoseModel.BLAZEPOSE
    fps: float = DEFAULT_FPS
    # The Hugging Face commit of a model that the code does not pin.
    revision: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "fps", rounded_rate(self.fps))


def rounded_rate(fps: float) -> float:
    """As names print it, so that 25 and 25.0, or 30000/1001 and 29.97, have one fingerprint."""
    return float(f"{float(fps):g}")


def usable_cores() -> int:
    """Slurm and taskset allow fewer cores than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fingerprint(*inputs: object) -> str:
    """A short digest of JSON-like values, which names everything that an output depends on."""
    return hashlib.blake2b(json.dumps(inputs).encode(), digest_size=8).hexdigest()

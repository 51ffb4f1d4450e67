"""The rows of every manifest. `manifests/README.md` explains each column."""

from dataclasses import dataclass

from mlbcli.core.options import POSE

DONE, FAILED = "done", "failed"


@dataclass(frozen=True, kw_only=True)
class Clip:
    clip_id: str
    kind: str
    video_id: str
    start_s: float
    end_s: float
    subset: str | None = None
    labels: tuple[str, ...] | None = None
    pitch_type: str | None = None
    speed_mph: float | None = None
    flags: tuple[str, ...] = ()
    layout: str = "released"
    annotation_file: str = ""


@dataclass(frozen=True, kw_only=True)
class Event:
    clip_id: str
    number: int
    label: str
    start_s: float
    end_s: float


@dataclass(frozen=True, kw_only=True)
class Caption:
    video_id: str
    number: int
    start_s: float
    end_s: float
    text: str


@dataclass(frozen=True, kw_only=True)
class Video:
    video_id: str
    source: str | None
    status: str | None = None
    error: str | None = None
    path: str | None = None
    # Which video this is. It stays the same while parts are added, and when they become a file.
    fingerprint: str | None = None
    file_fingerprint: str | None = None
    header_fingerprint: str | None = None
    # Unless the video is whole: its fragments, and the start and end of each stretch of them.
    parts: tuple[int, ...] | None = None
    fetched_s: tuple[float, ...] | None = None
    adopted: bool = False
    format_id: str | None = None
    codec: str | None = None
    width: int | None = None
    height: int | None = None
    fps: float | None = None
    duration_s: float | None = None


@dataclass(frozen=True, kw_only=True)
class Output:
    """A file that a stage made, or failed to make."""

    status: str
    error: str | None = None
    path: str = ""
    size_bytes: int = 0
    modified_ns: int = 0
    crc32: int = 0


@dataclass(frozen=True, kw_only=True)
class Cut(Output):
    clip_id: str
    origin: str
    method: str | None = None
    frames: int = 0


@dataclass(frozen=True, kw_only=True)
class Chunk(Output):
    chunk_id: str
    video_id: str
    stream: str
    first_sample: int
    samples: int


@dataclass(frozen=True, kw_only=True)
class Frames:
    clip_id: str
    fps: float
    size: int
    status: str
    error: str | None = None
    origin: str
    first_sample: int = 0
    samples: int = 0
    rgb_chunks: tuple[str, ...] = ()
    flow_chunks: tuple[str, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class FeatureSet:
    name: str
    fingerprint: str
    width: int
    backbone: str | None = None
    stream: str | None = None
    fps: float | None = None
    size: int | None = None
    crop: str | None = None
    weights: str | None = None
    sees_context: bool = False

    @property
    def is_pose(self) -> bool:
        return self.stream == POSE


@dataclass(frozen=True, kw_only=True)
class Features(Output):
    name: str
    set_fingerprint: str
    clip_id: str
    origin: str
    steps: int = 0
    has_tail: bool = False


@dataclass(frozen=True, kw_only=True)
class Pose(Features):
    tracks: int = 0
    pitcher_track: int | None = None
    steps_seen: int = 0
    frame_width: float = 0
    frame_height: float = 0


@dataclass(frozen=True, kw_only=True)
class Run:
    run: str
    status: str
    error: str | None = None
    task: str
    head: str
    features: str
    split: str
    fingerprint: str
    path: str

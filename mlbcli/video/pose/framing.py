"""Placing imported keypoints in the upright frame, as skeletons of a human shape."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Layout
from mlbcli.video.media.container import open_video
from mlbcli.video.pose import anatomy
from mlbcli.video.pose.keypoints import Keypoints
from mlbcli.video.pose.layouts import layouts_with
from mlbcli.video.pose.skeleton import FrameSize, Skeletons, from_pixels, is_seen

# Positions up to this are shares of the frame's sides, as nobody fits in so few pixels. It is over
# 1 because MediaPipe also places the joints that are out of view.
_LARGEST_SHARE = 4


@dataclass(frozen=True)
class Framing:
    """What is known of the frame that a clip's keypoints were found in."""

    size: FrameSize
    # Otherwise `size` is the video's as stored, which its rotation flag may turn.
    is_size_stated: bool = False
    as_shares: bool = False
    video: Path | None = None
    # The clockwise turn that makes the keypoints upright, if the user gave it.
    rotate_degrees: int | None = None


def upright_skeletons(keypoints: Keypoints, framing: Framing) -> tuple[Skeletons, FrameSize]:
    """Frames x people x 18 x 3, and the size of their frame."""
    flag_degrees = _rotation_degrees(framing.video) if framing.video else 0
    degrees = framing.rotate_degrees
    if degrees is None:
        # OpenCV and FFmpeg obey a rotation flag and PyAV does not, so only the people can tell.
        lean = anatomy.lean_degrees(_placed(keypoints, keypoints.layout, framing, framing.size))
        degrees = min(0, flag_degrees, key=lambda turn: _off_upright(lean + turn))
    is_as_given = framing.is_size_stated or degrees
    frame = framing.size if is_as_given else _turned_size(framing.size, flag_degrees)
    skeletons = _placed(keypoints, keypoints.layout, framing, frame)

    if anatomy.has_people_first(skeletons):
        raise MlbError(
            f"The people in each frame of {keypoints.name} stand on one spot, so it seems to be "
            "people x frames. Save it with the frames first: array.swapaxes(0, 1)."
        )
    if anatomy.stretch(skeletons) > anatomy.MOST_STRETCH:
        raise MlbError(_no_human_shape(keypoints, framing, frame))
    if framing.rotate_degrees is None:
        _check_upright(anatomy.lean_degrees(skeletons), degrees)
    _check_inside(skeletons, frame)
    for _ in range(degrees // 90):
        # Adding zero keeps a missed joint free of negative zeros.
        skeletons[..., :2] = skeletons[..., [1, 0]] * (-1, 1) + 0
    return skeletons, _turned_size(frame, degrees)


def _placed(keypoints: Keypoints, layout: Layout, framing: Framing, frame: FrameSize) -> Skeletons:
    values = keypoints.values
    if framing.as_shares or np.abs(values[is_seen(values), :2]).max(initial=0) <= _LARGEST_SHARE:
        values = values.copy()
        values[..., :2] *= frame
    return from_pixels(values, frame, layout)


def _no_human_shape(keypoints: Keypoints, framing: Framing, frame: FrameSize) -> str:
    problem = f"In the joint order of {keypoints.layout}, these keypoints have no human shape."
    stretches = {
        layout: anatomy.stretch(_placed(keypoints, layout, framing, frame))
        for layout in layouts_with(keypoints.values.shape[-2])
    }
    best = min(stretches, key=lambda layout: stretches[layout] or np.inf)
    if stretches[best] <= anatomy.MOST_STRETCH:
        return f"{problem} They have one with --layout {best}."
    return f"{problem} No other --layout fits them, so save their joints in one of its orders."


def _check_upright(lean_degrees: float, turn_degrees: int) -> None:
    if _off_upright(lean_degrees + turn_degrees) > anatomy.MOST_LEAN_DEGREES:
        needed = round(-lean_degrees / 90) % 4 * 90
        raise MlbError(
            "The people in these keypoints are sideways or upside down, and no rotation flag of "
            f"a downloaded video explains it. If the picture was turned, give --rotate {needed}. "
            "Otherwise, check that x comes before y, and that y grows downward."
        )


def _check_inside(skeletons: Skeletons, frame: FrameSize) -> None:
    """In a frame larger than stated, the pitcher would be too tall and the batter on the mound."""
    beyond = (np.abs(skeletons[..., :2]) > np.multiply(frame, 0.55 / max(frame))).any(axis=-1)
    if (beyond & (skeletons[..., 2] > 0.5)).any(axis=(1, 2)).mean() > 0.25:
        raise MlbError(
            f"Many keypoints lie outside a {frame[0]:g}x{frame[1]:g} frame. Give the size that "
            "they were found at, such as --frame-size 1920x1080."
        )


def _off_upright(degrees: float) -> float:
    return abs((degrees + 180) % 360 - 180)


def _turned_size(size: FrameSize, degrees: int) -> FrameSize:
    return (size[1], size[0]) if degrees % 180 else size


def _rotation_degrees(video: Path) -> int:
    """The clockwise turn that a player gives it. An import needs no video, so it may be gone."""
    return _first_frames_rotation(video, video.stat().st_mtime_ns) if video.exists() else 0


@lru_cache(1)
def _first_frames_rotation(video: Path, modified_ns: int) -> int:
    """Clips come in the order of their videos, so each video is opened once."""
    with open_video(video) as (file, stream):
        stream.codec_context.thread_count = 1
        return next((round(-frame.rotation / 90) % 4 * 90 for frame in file.decode(stream)), 0)

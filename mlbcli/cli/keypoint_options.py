"""The options that describe a user's keypoints, for `pose --import` and `predict`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Layout

FrameSize = Annotated[
    str | None,
    Option(
        metavar="WxH",
        help="The frame that imported keypoints are in; by default the video's, or 1280x720.",
    ),
]
JointOrder = Annotated[
    Layout | None,
    Option(
        metavar="NAME",
        case_sensitive=False,
        help=f"The order of imported joints, by default from their count: {', '.join(Layout)}.",
    ),
]
Rotate = Annotated[
    int | None,
    Option(metavar="DEGREES", help="Turn imported keypoints clockwise, to stand them upright."),
]


def holds_keypoints(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".npy", ".npz")


def frame_of(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d{0,4}) ?[xX×,] ?([1-9]\d{0,4})", text.strip())):  # noqa: RUF001
        raise MlbError(f'--frame-size is "{text}"; expected a width and height, as in 1280x720.')
    return float(match[1]), float(match[2])


def degrees_of(rotate: int | None) -> int | None:
    if rotate is None:
        return None
    if rotate % 90:
        raise MlbError(f"--rotate is {rotate}; expected 0, 90, 180 or 270.")
    return rotate % 360

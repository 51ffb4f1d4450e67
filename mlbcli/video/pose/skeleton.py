"""OpenPose's 18 joints, which every other layout is converted to.

A skeleton is 18 x (x, y, confidence), and a missed joint is all zeros. Positions are measured from
the frame's centre in units of its longer side, so they lie within ±0.5 at any resolution.
"""

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.names import Layout
from mlbcli.video.pose.layouts import ABSENT, ORDERS, layouts_with

Skeletons = NDArray[np.float32]
# Width and height in pixels.
FrameSize = tuple[float, float]

JOINTS = 18
WIDTH = 3 * JOINTS
NECK, SHOULDERS, HIPS, KNEES, ANKLES = 1, [2, 5], [8, 11], [9, 12], [10, 13]
WRISTS = [4, 7]
# By joint, for all but the face. Left and right are his own.
BODY_NAMES = {
    1: "neck",
    2: "right shoulder",
    3: "right elbow",
    4: "right wrist",
    5: "left shoulder",
    6: "left elbow",
    7: "left wrist",
    8: "right hip",
    9: "right knee",
    10: "right ankle",
    11: "left hip",
    12: "left knee",
    13: "left ankle",
}
# The bones that lead to these joints run from each shoulder down to its ankle.
LONG_BONES = [8, 9, 10, 11, 12, 13]
# Each joint's neighbour on the way to the neck.
PARENTS = [1, 1, 1, 2, 3, 1, 5, 6, 2, 8, 9, 5, 11, 12, 0, 0, 14, 15]
# Each joint's twin on the other side.
MIRRORED = [0, 1, 5, 6, 7, 2, 3, 4, 11, 12, 13, 8, 9, 10, 15, 14, 17, 16]
BONES = [(joint, parent) for joint, parent in enumerate(PARENTS) if joint != NECK]


def is_seen(skeletons: Skeletons) -> NDArray[np.bool_]:
    return skeletons[..., 2] > 0


def from_pixels(
    keypoints: NDArray[np.floating], frame: FrameSize, layout: Layout | None = None
) -> Skeletons:
    """Keypoints as ... x joints x (x, y, confidence). By default their count gives the layout."""
    joints = ORDERS[layout or layouts_with(keypoints.shape[-2])[0]].joints
    skeletons = keypoints[..., joints, :].astype(np.float32)
    skeletons[..., np.equal(joints, ABSENT), :] = 0
    if joints[NECK] == ABSENT:
        shoulders = skeletons[..., SHOULDERS, :]
        skeletons[..., NECK, :2] = shoulders[..., :2].mean(axis=-2)
        skeletons[..., NECK, 2] = shoulders[..., 2].min(axis=-1)
    skeletons[..., :2] = (skeletons[..., :2] - np.divide(frame, 2)) / max(frame)
    skeletons[~is_seen(skeletons)] = 0
    return skeletons


def to_pixels(skeletons: Skeletons, frame: FrameSize) -> NDArray[np.float64]:
    """The positions alone; those of missed joints mean nothing."""
    pixels: NDArray[np.float64] = skeletons[..., :2] * max(frame) + np.divide(frame, 2)
    return pixels


def mass_centres(skeletons: Skeletons) -> Skeletons:
    """The mean position of each skeleton's seen joints."""
    seen = is_seen(skeletons).sum(axis=-1, keepdims=True, dtype=np.float32)
    centres: Skeletons = np.divide(skeletons[..., :2].sum(axis=-2), np.maximum(seen, 1))
    return centres


def corners(skeletons: Skeletons) -> tuple[Skeletons, Skeletons]:
    """The top left and bottom right of each skeleton's seen joints. It must have one."""
    seen, positions = is_seen(skeletons)[..., None], skeletons[..., :2]
    return (
        positions.min(axis=-2, where=seen, initial=np.inf),
        positions.max(axis=-2, where=seen, initial=-np.inf),
    )

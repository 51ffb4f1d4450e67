"""Skeletons drawn onto a picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mlbcli.video.pose.estimates import Picture
from mlbcli.video.pose.skeleton import BONES, Skeletons, corners, is_seen, to_pixels

_PITCHER = (255, 235, 0)
_OTHERS = [(0, 200, 255), (255, 105, 220), (120, 255, 140), (170, 150, 255), (255, 255, 255)]
# The share of a portrait's height or width that its skeleton spans.
_PORTRAIT_SHARE = 0.85


def draw_person(picture: Picture, skeleton: Skeletons, track: int, is_pitcher: bool) -> None:
    height, width, _ = picture.shape
    colour = _PITCHER if is_pitcher else _OTHERS[track % len(_OTHERS)]
    thickness = max(1, round(height / (200 if is_pitcher else 400)))
    draw_skeleton(picture, skeleton, to_pixels(skeleton, (width, height)), thickness, colour)
    x, y = to_pixels(np.asarray(corners(skeleton)[0]), (width, height)).astype(int).tolist()
    name, size = "pitcher" if is_pitcher else str(track), max(0.35, height / 900)
    place = x, y - height // 25
    cv2.putText(picture, name, place, cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


def portrait(skeleton: Skeletons, width: int, height: int) -> Picture:
    """One skeleton on black, as large as fits. It must have a seen joint."""
    picture, frame = np.zeros((height, width, 3), np.uint8), np.array([width, height])
    low, high = corners(skeleton)
    scale = _PORTRAIT_SHARE * (frame / np.maximum(high - low, 1e-6)).min()
    pixels = (skeleton[:, :2] - (low + high) / 2) * scale + frame / 2
    draw_skeleton(picture, skeleton, pixels, max(1, height // 50))
    return picture


def draw_skeleton(
    picture: Picture,
    skeleton: Skeletons,
    pixels: NDArray[np.float64],
    thickness: int,
    colour: tuple[int, int, int] = _PITCHER,
) -> None:
    points, seen = pixels.round().astype(int), is_seen(skeleton)
    for ends in BONES:
        if seen[list(ends)].all():
            start, end = points[list(ends)].tolist()
            cv2.line(picture, start, end, colour, thickness, cv2.LINE_AA)

"""The demo's pitcher, seen from behind: enough like a man for the pose model to follow him."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from mlbcli.video.media.pictures import Pixels
from mlbcli.video.pose.skeleton import JOINTS

Floats = NDArray[np.float64]
Colour = tuple[int, int, int]

HEIGHT = 84
# Each row is a time from release, and then x and y of the joints up to the left ankle, in the order
# of `skeleton`. They are hundredths of his height, right of and above his right foot.
_POSES = np.array(
    [
        (-1.5, 4,90, 1,80, -3,79, -4,63, 8,68, 5,79, 7,64, 10,69, -2,52, 0,28, 0,4, 3,52, 5,28, 4,6),
        (-0.85, 3,88, 0,78, -5,77, -6,63, 6,71, 6,78, 9,65, 9,72, -2,51, 1,27, 0,4, 3,52, 20,62, 16,38),
        (-0.55, 7,76, 3,66, -4,65, -8,53, 3,45, 9,67, 16,57, 16,52, -2,41, 9,25, -1,4, 4,42, 18,33, 20,16),
        (-0.35, 9,70, 5,60, -3,58, -9,46, -9,33, 12,62, 21,57, 29,57, -3,37, 8,22, 0,4, 4,38, 14,25, 18,10),
        (-0.2, 9,69, 6,59, -1,58, -12,52, -8,50, 12,60, 20,59, 25,62, -1,33, 7,20, 2,4, 6,34, 10,23, 10,8),
        (-0.1, 6,68, 6,58, 11,59, 20,58, 11,66, 1,57, -6,50, -3,49, 8,31, 9,18, 7,4, 2,31, 0,23, 1,7),
        (0, 2,63, 5,54, 13,57, 22,61, 30,67, -4,51, -9,40, -4,35, 12,30, 12,18, 12,6, 3,30, -1,22, 1,6),
        (0.1, 0,61, 4,55, 12,57, 14,45, 9,38, -4,53, -10,40, -9,29, 14,38, 15,24, 14,11, 5,38, 1,23, 1,6),
        (0.2, -3,68, 3,63, 10,64, 11,51, 8,41, -3,62, -11,53, -14,46, 15,47, 20,34, 24,30, 7,45, 3,25, 1,6),
        (0.4, -7,80, 0,73, 6,74, 10,63, 9,54, -6,72, -13,64, -16,64, 16,54, 32,46, 49,47, 9,51, 4,27, 1,6),
        (0.6, -7,84, -1,76, 6,78, 10,66, 9,60, -7,74, -13,63, -13,60, 17,54, 31,41, 43,35, 9,52, 4,28, 1,6),
        (0.9, 0,88, 3,79, 12,79, 16,64, 16,51, -6,78, -10,63, -9,51, 13,52, 16,28, 17,6, 3,52, 1,28, 1,6),
        (1.4, 7,91, 7,81, 17,80, 20,64, 20,50, -3,80, -6,64, -6,50, 12,52, 15,28, 17,6, 2,52, 1,28, 1,6),
    ]
)  # fmt: skip
_SHOULDER, _ELBOW, _WRIST = 2, 3, 4
# In his heights, from the shoulder at release to the elbow, the wrist and the ball.
_ARM = 0.13, 0.26, 0.34
# His own arm angle shows for this long before and after the release.
_SLOT_S = 0.1
_SKIN, _TROUSERS, _DARK, _GLOVE = (205, 150, 115), (225, 225, 228), (25, 25, 35), (110, 65, 30)
# He is drawn this many times too large and then shrunk, which smooths his edges.
_FINE = 3


def joints(feet: tuple[float, float], after_s: float, arm_degrees: float) -> Floats:
    """In pixels. `arm_degrees` is how far his arm is above the level at release."""
    places = np.array([np.interp(after_s, _POSES[:, 0], column) for column in _POSES.T[1:]])
    places = places.reshape(-1, 2) / 100
    angle, share = math.radians(arm_degrees), max(1 - abs(after_s) / _SLOT_S, 0)
    own = places[_SHOULDER] + np.outer(_ARM[:2], [math.cos(angle), math.sin(angle)])
    places[[_ELBOW, _WRIST]] += share * (own - places[[_ELBOW, _WRIST]])
    return np.asarray(feet + places * [HEIGHT, -HEIGHT])


def ball_in_hand(places: Floats) -> Floats:
    forearm = places[_WRIST] - places[_ELBOW]
    return np.asarray(places[_WRIST] + forearm * (_ARM[2] - _ARM[1]) * HEIGHT / np.hypot(*forearm))


def keypoints(places: Floats) -> NDArray[np.float32]:
    """As OpenPose gives them. His eyes and ears are not seen."""
    skeleton = np.zeros((JOINTS, 3), np.float32)
    skeleton[: len(places), :2], skeleton[: len(places), 2] = places, 1
    return skeleton


def draw(image: Pixels, places: Floats, shirt: Colour) -> None:
    left, top = np.maximum(places.min(axis=0) - 0.15 * HEIGHT, 0).astype(int)
    right, bottom = (places.max(axis=0) + 0.15 * HEIGHT).astype(int)
    patch = image[top:bottom, left:right]
    fine = cv2.resize(patch, None, fx=_FINE, fy=_FINE, interpolation=cv2.INTER_NEAREST)
    at = (places - [left, top] + 0.5) * _FINE

    def limb(start: Floats, end: Floats, colour: Colour, width: float) -> None:
        """A darker edge makes it round."""
        ends = [np.rint(point).astype(int).tolist() for point in (start, end)]
        for shade, share in (0.72, 1), (0.88, 0.75), (1, 0.45):
            tone = [channel * shade for channel in colour]
            cv2.line(fine, ends[0], ends[1], tone, round(width * share * HEIGHT * _FINE))

    head, neck, hips = at[0], at[1], (at[8] + at[11]) / 2
    for hip, knee, ankle in at[11:14], at[8:11]:
        limb(knee, ankle, _TROUSERS, 0.07)
        limb(hip, knee, _TROUSERS, 0.105)
        limb(ankle, ankle + (ankle - knee) / 8 + [0.03 * HEIGHT * _FINE, 0], _DARK, 0.055)
    limb(at[8], at[11], _TROUSERS, 0.125)
    waist = hips + (neck - hips) / 4
    limb(at[8] + waist - hips, at[11] + waist - hips, _DARK, 0.085)
    for shoulder, hip in (at[2], at[8]), (at[5], at[11]), (neck, hips):
        limb(0.75 * shoulder + 0.1 * neck + 0.15 * hip, 0.35 * neck + 0.65 * hip, shirt, 0.12)
    if at[2, 0] - at[5, 0] > 0.1 * HEIGHT * _FINE:  # His back is to the camera.
        corner = (
            np.rint(0.45 * neck + 0.55 * hips - [0.06 * HEIGHT * _FINE, 0]).astype(int).tolist()
        )
        cv2.putText(fine, "21", corner, cv2.FONT_HERSHEY_SIMPLEX, 0.75, _DARK, 3)
    for shoulder, elbow, wrist in at[5:8], at[2:5]:
        limb(elbow, wrist + (wrist - elbow) / 4, _SKIN, 0.042)
        limb(shoulder, elbow, _SKIN, 0.052)
        limb(shoulder, (shoulder + elbow) / 2, shirt, 0.07)
    limb(at[7], at[7] + (at[7] - at[6]) / 4, _GLOVE, 0.085)
    limb(neck + (head - neck) / 3, head, _SKIN, 0.06)
    limb(head, head, _SKIN, 0.105)
    limb(head + (head - neck) / 5, head + (head - neck) / 4, _DARK, 0.1)
    patch[:] = cv2.resize(fine, patch.shape[1::-1], interpolation=cv2.INTER_AREA)

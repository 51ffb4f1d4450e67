"""A pitcher's skeleton at any frames of his shot, once his pitch is known."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from mlbcli.core.timeline import SECOND, Times, nearest
from mlbcli.video.pitching.delivery import ELBOW, SHOULDER, WRIST, Floats
from mlbcli.video.pitching.footage import Footage, Frame
from mlbcli.video.pitching.pitch import Pitch
from mlbcli.video.pose.cuts import is_cut, palette
from mlbcli.video.pose.estimates import Estimator, Picture
from mlbcli.video.pose.following import follow
from mlbcli.video.pose.skeleton import JOINTS, Skeletons, from_pixels, is_seen

# Video decodes only forwards, so this many frames at a time are held to go through it backwards.
_HELD = 80
# For this long before release, a hand that lets go above the shoulder is above it too.
_COCKED_S = 0.09
# The skeleton of a frame this near the release has the release's wrist, within this many heights.
_AT_RELEASE_S, _NEAR = 0.012, 0.12
# A mended joint is a guess, and its confidence says so.
MENDED = 0.5


def skeletons_of(footage: Footage, pitch: Pitch, numbers: Times, estimate: Estimator) -> Skeletons:
    """He is followed both ways from his release, to a cut or until he is lost. Others are zeros."""
    unique, places = np.unique(numbers, return_inverse=True)
    times_s = footage.timeline.times[unique] / SECOND
    size, skeletons = footage.size, np.zeros((len(unique), JOINTS, 3), np.float32)
    # The nearest frame might lie before a cut.
    first = min(int(times_s.searchsorted(pitch.anchor_s)), len(unique) - 1)
    blocks = (unique[max(stop - _HELD, 0) : stop] for stop in range(first + 1, 0, -_HELD))
    backwards = chain.from_iterable(reversed(list(footage.frames(block))) for block in blocks)
    for frames in footage.frames(unique[first:]), backwards:
        for time_s, found in follow(_to_a_cut(frames), pitch.anchor, estimate):
            skeletons[nearest(times_s, time_s)] = from_pixels(found.keypoints, size)
    if pitch.wrist:
        longer = max(size) * footage.zoom
        wrist = (pitch.wrist - np.multiply(size, footage.zoom / 2)) / longer
        after_s = (times_s - pitch.release_s) / pitch.tempo
        mend_arm(skeletons, after_s, pitch.hand, wrist, pitch.height / longer)
    return skeletons[places]


def _to_a_cut(frames: Iterable[Frame]) -> Iterator[tuple[float, Picture]]:
    before = None
    for frame in frames:
        colours = palette(frame.thumbnail())
        if before is not None and is_cut(before, colours):
            return
        before = colours
        yield frame.time_s, frame.picture()


def mend_arm(
    skeletons: Skeletons, after_s: Floats, hand: str, wrist: Floats, height: float
) -> None:
    """The arm is a blur just before release, and the model then often lays it on the torso.

    Such a wrist is put on the way from its last good place to `wrist`, its place at release.
    """
    shoulders, elbows, wrists = (skeletons[:, joint[hand]] for joint in (SHOULDER, ELBOW, WRIST))
    seen = np.flatnonzero(
        is_seen(shoulders) & (after_s > -2 * _COCKED_S) & (after_s < _AT_RELEASE_S)
    )
    if not len(seen):
        return
    at_release = wrist - shoulders[seen[-1], :2]
    # With no good place, the hand comes from above the shoulder.
    last_s, last = -_COCKED_S, np.array([0, at_release[1]])
    for frame in seen:
        shoulder, arm = shoulders[frame, :2], wrists[frame, :2] - shoulders[frame, :2]
        if after_s[frame] > -_AT_RELEASE_S:
            is_wrong = np.linalg.norm(arm - at_release) > _NEAR * height
        else:
            is_wrong = at_release[1] < 0 < arm[1] and after_s[frame] > -_COCKED_S
        if is_wrong:
            share = min((after_s[frame] - last_s) / -last_s, 1)
            arm = last + (at_release - last) * share
            wrists[frame] = *(shoulder + arm), MENDED
            elbows[frame] = *(shoulder + (at_release * [1, 0.6] + arm * [0, 0.4]) / 2), MENDED
        elif arm[1] < 0 and after_s[frame] < -_AT_RELEASE_S:
            last_s, last = after_s[frame], arm

"""Giving each person one id through a clip: section II-A of the second paper."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlbcli.video.pose.skeleton import JOINTS, Skeletons, corners, is_seen, mass_centres

# A skeleton this many body sizes from every track gets a new id. The paper gives no value; a real
# pitcher stays within this one through his delivery.
NEW_ID_DISTANCE = 0.5
# A lost person is expected to keep moving for this many frames, and then to stand still.
_COASTING_FRAMES = 5
# A track keeps at least this share of its size a frame, as a crouch makes nobody move more slowly.
_SIZE_KEPT = 0.99
# Body sizes added for each unseen frame, so that of two equal tracks, the one seen last goes on.
_COST_OF_A_LOST_FRAME = 0.01


@dataclass(frozen=True)
class Tracks:
    """A row for each skeleton of a clip, in frame order."""

    frames: NDArray[np.int32]
    ids: NDArray[np.int32]
    skeletons: Skeletons

    def through_time(self, track: int | None, frames: int) -> Skeletons:
        """One person in every frame, with zeros where he was not seen."""
        skeletons, own = np.zeros((frames, JOINTS, 3), np.float32), self.ids == track
        skeletons[self.frames[own]] = self.skeletons[own]
        return skeletons


@dataclass
class _Track:
    id: int
    frame: int
    skeleton: Skeletons
    velocity: Skeletons
    size: float

    def expected(self, frame: int) -> Skeletons:
        skeleton = self.skeleton.copy()
        skeleton[is_seen(skeleton), :2] += self.velocity * min(frame - self.frame, _COASTING_FRAMES)
        return skeleton

    def move(self, frame: int, skeleton: Skeletons) -> None:
        # Over shared joints, as one that comes into view would shift the mass centre.
        if (shared := is_seen(skeleton) & is_seen(self.skeleton)).any():
            step = (skeleton - self.skeleton)[shared, :2].mean(axis=0) / (frame - self.frame)
            self.velocity = ((self.velocity + step) / 2).astype(np.float32)
        self.frame, self.skeleton = frame, skeleton
        self.size = max(float(sizes(skeleton)), self.size * _SIZE_KEPT)


def sizes(skeletons: Skeletons) -> Skeletons:
    start, end = corners(skeletons)
    longer: Skeletons = (end - start).max(axis=-1).clip(min=1e-6)
    return longer


def distances(first: Skeletons, second: Skeletons, first_sizes: Skeletons) -> NDArray[np.floating]:
    """Each to each, in body sizes: the mean of the mass centres' and the keypoints' distances."""
    between_centres = np.linalg.norm(mass_centres(first)[:, None] - mass_centres(second), axis=-1)
    shared = is_seen(first)[:, None] & is_seen(second)
    apart = np.linalg.norm(first[:, None, :, :2] - second[..., :2], axis=-1)
    between_keypoints = np.divide(
        (apart * shared).sum(-1), shared.sum(-1), out=between_centres.copy(), where=shared.any(-1)
    )
    size = np.maximum.outer(first_sizes, sizes(second))
    relative: NDArray[np.floating] = (between_centres + between_keypoints) / 2 / size
    return relative


def track(sightings: Iterable[Skeletons]) -> Tracks:
    """Each frame has everyone in it, in any order. A lost person gets his id back."""
    rows: list[tuple[int, int]] = []
    skeletons = [np.empty((0, JOINTS, 3), np.float32)]
    live: list[_Track] = []
    count = 0
    for frame, sighting in enumerate(sightings):
        people = sighting[is_seen(sighting).any(axis=1)]
        matches = _match(live, people, frame)
        for number, skeleton in enumerate(people):
            if known := matches.get(number):
                known.move(frame, skeleton)
            else:
                still, size = np.zeros(2, np.float32), float(sizes(skeleton))
                live.append(known := _Track(count, frame, skeleton, still, size))
                count += 1
            rows.append((frame, known.id))
        skeletons.append(people)
    frames, ids = np.array(rows, np.int32).reshape(-1, 2).T
    return Tracks(frames, ids, np.concatenate(skeletons))


def _match(live: list[_Track], people: Skeletons, frame: int) -> dict[int, _Track]:
    from scipy.optimize import linear_sum_assignment

    if not live or not len(people):
        return {}
    expected = np.stack([each.expected(frame) for each in live])
    apart = distances(expected, people, np.array([each.size for each in live], np.float32))
    lost = np.array([min(frame - each.frame, 2 * _COASTING_FRAMES) for each in live])
    costs = apart + lost[:, None] * _COST_OF_A_LOST_FRAME
    # One cost for all pairs past the threshold, so that they cannot bend the other matches.
    costs = np.where(apart < NEW_ID_DISTANCE, costs, 2 * NEW_ID_DISTANCE)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {int(new): live[old] for old, new in pairs if apart[old, new] < NEW_ID_DISTANCE}

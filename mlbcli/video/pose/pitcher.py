"""Which track is the pitcher: the paper's rule, among people who could be one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.video.pose.skeleton import (
    ANKLES,
    HIPS,
    KNEES,
    FrameSize,
    corners,
    is_seen,
    mass_centres,
)
from mlbcli.video.pose.tracking import Sighting, Tracks

# A pitcher's height, as a share of the frame's. Fans are smaller, and a close-up is larger.
SHORTEST, TALLEST = 0.12, 0.65
# A pitcher's feet are at least this share of the way down the frame. Real batters' feet were at
# 0.49 to 0.61, and pitchers' mostly lower than 0.72.
MOUND_BELOW = 0.62
_CLEARLY_THE_MOUND = 0.72
# A lone person in imported keypoints has been picked out already, so he may stand higher up.
_LONE_MOUND_BELOW = 0.58
# Mass centres this near, in body heights, are a tie.
NEAR_TIE = 0.2
# A pitcher is seen in at least these shares of his shot's longest track, and of the whole clip.
LEAST_PRESENCE, LEAST_SHARE = 0.3, 0.1
# In body heights, the least kick of a delivery, and the most of someone who only stands. A runner
# may stand lower than the pitcher, but he keeps his feet level, so he is ruled out by a delivery.
_DELIVERY_KICK, _STANDING_KICK = 0.4, 0.2


@dataclass(frozen=True)
class _Person:
    """Places are in frame heights, from the top left of the frame."""

    track: int
    frames: int
    height: float
    across: float
    centre: float
    feet: float
    confidence: float
    has_legs: bool
    # How much one ankle rises and falls against the other, as in a leg lift, in body heights.
    kick: float


def find_pitcher(tracks: Tracks, sightings: Sequence[Sighting], frame: FrameSize) -> int:
    """His track's id. Where a detector ran, the shot must also look like the centre-field view."""
    if not len(tracks.ids):
        raise MlbError("No pitcher: nobody was seen.")
    people: dict[int, list[_Person]] = defaultdict(list)
    boxes: dict[int, list[list[float]]] = defaultdict(list)
    for track in np.unique(tracks.ids).tolist():
        first_frame = tracks.frames[tracks.ids == track][0]
        people[sightings[first_frame].shot].append(_describe(tracks, track, frame))
    for sighting in sightings:
        if sighting.boxes is not None:
            boxes[sighting.shot] += sighting.boxes.tolist()
    found = (_in_shot(of_shot, boxes.get(shot)) for shot, of_shot in people.items())
    if pitchers := [p for p in found if p and p.frames >= LEAST_SHARE * len(sightings)]:
        # The camera may come back to him after the pitch.
        return max(pitchers, key=lambda person: person.kick).track
    problem = "No pitcher: nobody of a pitcher's size stays on the mound"
    if boxes:
        raise MlbError(f"{problem} with the plate beyond him, as the centre-field camera shows it.")
    size = f"{frame[0]:g}x{frame[1]:g}"
    raise MlbError(f"{problem} of a {size} frame. For another size, give --frame-size.")


def _in_shot(people: list[_Person], boxes: list[list[float]] | None) -> _Person | None:
    sized = [p for p in people if p.has_legs and SHORTEST <= p.height <= TALLEST]
    longest = max((person.frames for person in sized), default=0)
    lasting = [person for person in sized if person.frames >= LEAST_PRESENCE * longest]
    tallest = max((person.height for person in lasting), default=0)
    line = _LONE_MOUND_BELOW if boxes is None and len(lasting) == 1 else MOUND_BELOW
    candidates = [p for p in lasting if p.height >= tallest / 2 and p.feet >= line]
    if boxes is not None:
        candidates = [person for person in candidates if _faces_the_plate(person, boxes)]
    if any(person.kick >= _DELIVERY_KICK for person in candidates):
        candidates = [person for person in candidates if person.kick >= _STANDING_KICK]
    if not candidates:
        return None
    lowest = max(candidates, key=lambda person: person.centre)
    tied = [p for p in candidates if lowest.centre - p.centre <= NEAR_TIE * lowest.height]
    return max(tied, key=lambda person: person.confidence)


def _faces_the_plate(person: _Person, boxes: list[list[float]]) -> bool:
    """The long lens shows a batter nearly as tall as the pitcher, but higher up.

    Somebody as tall who stands nearer still means that this person is himself at the plate.
    """
    gaps = [
        (person.feet - y - height / 2) / person.height
        for x, y, _, height in boxes
        if height > 0.7 * person.height and abs(x - person.across) < 2.5 * person.height
    ]
    is_at_the_plate = person.feet < _CLEARLY_THE_MOUND and any(gap < -0.3 for gap in gaps)
    return any(0.3 < gap < 1.3 for gap in gaps) and not is_at_the_plate


def _describe(tracks: Tracks, track: int, frame: FrameSize) -> _Person:
    own = tracks.ids == track
    skeletons, scale = tracks.skeletons[own], max(frame) / frame[1]
    seen, (start, end) = is_seen(skeletons), corners(skeletons)
    # A pitcher is bent over for much of a short clip.
    height, feet = np.percentile([(end - start)[:, 1], end[:, 1]], 80, axis=1) * scale
    across, centre = mass_centres(skeletons).mean(axis=0) * scale
    ankles = skeletons[seen[:, ANKLES].all(axis=1)][:, ANKLES, 1]
    return _Person(
        track=track,
        frames=len(skeletons),
        height=height,
        across=across + frame[0] / frame[1] / 2,
        centre=centre + 0.5,
        feet=feet + 0.5,
        # The sum ranks as the mean over all frames does, with zero where he was not seen.
        confidence=float(skeletons[..., 2].sum()),
        has_legs=bool((seen[:, HIPS].any(axis=1) & seen[:, KNEES].any(axis=1)).mean() >= 0.3),
        kick=(np.ptp(np.diff(ankles)) if len(ankles) else 0) * scale / max(height, SHORTEST),
    )

"""Which imported track is the pitcher: the paper's rule, among people who could be one."""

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
from mlbcli.video.pose.tracking import Tracks

# A pitcher's height, as a share of the frame's. Fans are smaller, and a close-up is larger.
SHORTEST, TALLEST = 0.12, 0.65
# A pitcher's feet are at least this share of the way down the frame. Real batters' feet were at
# 0.49 to 0.61, and pitchers' mostly lower than 0.72.
MOUND_BELOW = 0.62
# A lone person has been picked out already, so he may stand higher up.
_LONE_MOUND_BELOW = 0.58
# Mass centres this near, in body heights, are a tie.
NEAR_TIE = 0.2
# A pitcher is seen in at least these shares of the longest track, and of the whole clip.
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
    centre: float
    feet: float
    confidence: float
    has_legs: bool
    # How much one ankle rises and falls against the other, as in a leg lift, in body heights.
    kick: float


def find_pitcher(tracks: Tracks, frames: int, frame: FrameSize) -> int:
    """His track's id."""
    if not len(tracks.ids):
        raise MlbError("No pitcher: nobody was seen.")
    pitcher = _lowest([_describe(tracks, track, frame) for track in np.unique(tracks.ids).tolist()])
    if pitcher and pitcher.frames >= LEAST_SHARE * frames:
        return pitcher.track
    raise MlbError(
        "No pitcher: nobody of a pitcher's size stays on the mound of a "
        f"{frame[0]:g}x{frame[1]:g} frame. For another size, give --frame-size."
    )


def _lowest(people: list[_Person]) -> _Person | None:
    sized = [p for p in people if p.has_legs and SHORTEST <= p.height <= TALLEST]
    longest = max((person.frames for person in sized), default=0)
    lasting = [person for person in sized if person.frames >= LEAST_PRESENCE * longest]
    tallest = max((person.height for person in lasting), default=0)
    line = _LONE_MOUND_BELOW if len(lasting) == 1 else MOUND_BELOW
    candidates = [p for p in lasting if p.height >= tallest / 2 and p.feet >= line]
    if any(person.kick >= _DELIVERY_KICK for person in candidates):
        candidates = [person for person in candidates if person.kick >= _STANDING_KICK]
    if not candidates:
        return None
    lowest = max(candidates, key=lambda person: person.centre)
    tied = [p for p in candidates if lowest.centre - p.centre <= NEAR_TIE * lowest.height]
    return max(tied, key=lambda person: person.confidence)


def _describe(tracks: Tracks, track: int, frame: FrameSize) -> _Person:
    own = tracks.ids == track
    skeletons, scale = tracks.skeletons[own], max(frame) / frame[1]
    seen, (start, end) = is_seen(skeletons), corners(skeletons)
    # A pitcher is bent over for much of a short clip.
    height, feet = np.percentile([(end - start)[:, 1], end[:, 1]], 80, axis=1) * scale
    _, centre = mass_centres(skeletons).mean(axis=0) * scale
    ankles = skeletons[seen[:, ANKLES].all(axis=1)][:, ANKLES, 1]
    return _Person(
        track=track,
        frames=len(skeletons),
        height=height,
        centre=centre + 0.5,
        feet=feet + 0.5,
        # The sum ranks as the mean over all frames does, with zero where he was not seen.
        confidence=float(skeletons[..., 2].sum()),
        has_legs=bool((seen[:, HIPS].any(axis=1) & seen[:, KNEES].any(axis=1)).mean() >= 0.3),
        kick=(np.ptp(np.diff(ankles)) if len(ankles) else 0) * scale / max(height, SHORTEST),
    )

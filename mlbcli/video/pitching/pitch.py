"""What is known of one pitch."""

from dataclasses import dataclass

from mlbcli.video.pitching.ending import Ending
from mlbcli.video.pose.estimates import Region

Point = tuple[float, float]


@dataclass(frozen=True)
class Pitch:
    """Positions are in the source's pixels, as a viewer sees it. None is what was not seen."""

    release_s: float
    hand: str
    wrist: Point | None
    # The pitcher's, standing.
    height: float
    # As in `delivery.Match`.
    tempo: float
    evidence: float
    # The share of the delivery in which he was seen.
    delivery_seen: float
    # A time just before release, and where to look for him then, in a `Footage`'s pixels.
    anchor_s: float
    anchor: Region
    # Rows of time, x and y.
    ball: list[tuple[float, float, float]] | None = None
    # The ball's velocity at release and its acceleration, with the camera steadied: x and y of
    # each, in the pitcher's heights and seconds.
    motion: tuple[float, float, float, float] | None = None
    flight_s: float | None = None
    ending: Ending | None = None
    speed_mph: float | None = None
    # Why there is no speed.
    note: str | None = None

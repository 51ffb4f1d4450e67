"""Skeletons in every frame, with the detector run only now and then."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass, replace

import numpy as np

from mlbcli.video.pose.cuts import is_cut, palette
from mlbcli.video.pose.estimates import Estimate, Estimator, Picture, Region
from mlbcli.video.pose.pitcher import SHORTEST
from mlbcli.video.pose.skeleton import JOINTS, Skeletons, from_pixels, is_seen
from mlbcli.video.pose.tracking import Sighting, distances, sizes

DETECT_EVERY_S = 2.0
# After a cut, or when the nearest person is lost, the detector waits only this long.
DETECT_SOONEST_S = 0.3
# A person who is not found is looked for in the same place for this long. The nearest to the
# camera may be the pitcher, so he gets longer.
PATIENCE_S, NEAREST_PATIENCE_S = 0.15, 1.0
# Only this many people, the tallest, are followed. A crowd would cost more than the players do.
MOST_PEOPLE = 5
# Skeletons this near, in body sizes, are of one person.
_SAME_PERSON = 0.15
# Feet or hips that rise by this many body heights mean that the model has slid onto someone beyond.
_MOST_RISE = 0.2
# A person's ground line takes this long to follow his feet: tilts and steps move it only slowly.
_GROUND_FOLLOWS_S = 1.0


@dataclass(eq=False)
class _Followed:
    """`box` is the detector's, and `ground` is the row of his feet."""

    box: Region
    region: Region
    ground: float
    seen_s: float = -math.inf

    @property
    def nearness(self) -> float:
        """Low and large: a fan's head at the bottom edge is only low."""
        return self.ground + self.box.height

    def may_be(self, found: Estimate) -> bool:
        lowest = min(_feet(found), found.region.y + self.box.height / 2)
        return self.ground - lowest < _MOST_RISE * self.box.height

    def move(self, found: Estimate, time_s: float) -> None:
        share = min((time_s - self.seen_s) / _GROUND_FOLLOWS_S, 1)
        self.ground += share * (_feet(found) - self.ground)
        self.region, self.seen_s = found.region, time_s

    def other_framings(self, is_nearest: bool) -> list[Region]:
        """For when the model's own has gone astray. A pitcher ends his throw bent double."""
        upright = replace(self.box, x=self.region.x, y=self.ground - self.box.height / 2)
        return [replace(upright, tilt=tilt) for tilt in ((0, -1, 1) if is_nearest else (0,))]


def _feet(found: Estimate) -> float:
    return float(found.keypoints[found.keypoints[:, 2] > 0, 1].max(initial=0))


def follow(
    frames: Iterable[tuple[float, Picture]],
    detect: Callable[[Picture], list[Region]],
    estimate: Estimator,
) -> Iterator[Sighting]:
    """A sighting for each time and picture."""
    shot, colours = 0, None
    people: list[_Followed] = []
    detected_s, wait_s = -math.inf, 0.0
    for time_s, picture in frames:
        before, colours = colours, palette(picture)
        if before is not None and is_cut(before, colours):
            shot, people, wait_s = shot + 1, [], min(wait_s, DETECT_SOONEST_S)
        boxes = []
        if time_s - detected_s >= wait_s:
            detected_s, wait_s = time_s, DETECT_EVERY_S
            boxes = [box for box in detect(picture) if box.height >= SHORTEST * len(picture)]
            # Those already followed come first, so a second skeleton of one is the one dropped.
            known = sorted(people, key=lambda person: -person.box.height)[:MOST_PEOPLE]
            people = known + _framed(picture, boxes, estimate)
        people.sort(key=lambda person: (person.seen_s == -math.inf, -person.nearness))
        skeletons = _find_again(picture, people, estimate, time_s)
        if people and people[0].seen_s >= detected_s and time_s - people[0].seen_s > PATIENCE_S:
            wait_s = DETECT_SOONEST_S
        people = [
            person
            for person in people
            if time_s - person.seen_s <= (NEAREST_PATIENCE_S if person is people[0] else PATIENCE_S)
        ]
        in_heights = np.array([astuple(box)[:4] for box in boxes]).reshape(-1, 4) / len(picture)
        yield Sighting(skeletons, shot, in_heights)


def _framed(picture: Picture, boxes: list[Region], estimate: Estimator) -> list[_Followed]:
    """A box frames a person loosely, so a first estimate serves only to frame him better."""
    tallest = sorted(boxes, key=lambda box: -box.height)[:MOST_PEOPLE]
    return [
        _Followed(box, found.region, box.y + box.height / 2)
        for box, found in zip(tallest, estimate(picture, tallest), strict=True)
        if found
    ]


def _find_again(
    picture: Picture, people: list[_Followed], estimate: Estimator, time_s: float
) -> Skeletons:
    skeletons = np.empty((0, JOINTS, 3), np.float32)
    for person, found in zip(people, estimate(picture, [p.region for p in people]), strict=True):
        if not (found and person.may_be(found)):
            tries = estimate(picture, person.other_framings(person is people[0]))
            fitting = (each for each in tries if each and person.may_be(each))
            found = max(fitting, key=lambda each: each.keypoints[:, 2].sum(), default=None)
        if not found:
            continue
        skeleton = from_pixels(found.keypoints, (picture.shape[1], picture.shape[0]))[None]
        if not is_seen(skeleton).any():
            continue
        if (distances(skeleton, skeletons, sizes(skeleton)) >= _SAME_PERSON).all():
            person.move(found, time_s)
            skeletons = np.concatenate([skeletons, skeleton])
    return skeletons

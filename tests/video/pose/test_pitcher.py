"""Tracking and isolation, on made-up people."""

import numpy as np
import pytest

from mlbcli.core.errors import MlbError
from mlbcli.video.pose.pitcher import find_pitcher
from mlbcli.video.pose.skeleton import from_pixels, to_pixels
from mlbcli.video.pose.tracking import track
from tests.support.people import BATTER, UMPIRE, pitcher, scene, standing, still

FRAME, FRAMES = (1280, 720), 50


def sightings_of(*people, seed=0):
    return from_pixels(scene(FRAMES, *people, seed=seed), FRAME)


def chosen(sightings):
    tracks = track(sightings)
    return tracks.through_time(find_pitcher(tracks, len(sightings), FRAME), len(sightings))


def assert_follows(skeletons, person):
    for frame, skeleton in enumerate(skeletons):
        if (true := person(frame / (FRAMES - 1))) is None:
            assert not skeleton.any()
        else:
            assert to_pixels(skeleton, FRAME) == pytest.approx(true[:, :2], abs=6)


def head_at_the_bottom(share):
    joints = standing(900, 900, 500, 0.99)
    joints[2:14] = 0
    return joints


def passing_by(share):
    return standing(200 + 900 * share, 560, 290, 0.99) if 0.4 < share < 0.55 else None


OTHERS = {
    "a runner on second base, a little lower": still(900, 490, 280, 0.5),
    "a player who crosses behind him": lambda share: standing(200 + 700 * share, 430, 270, 0.6),
    "a player who crosses right through him": lambda s: standing(900 - 700 * s, 460, 280, 0.6),
    "a runner who stands much nearer the camera": still(900, 560, 290, 0.95),
    "a fan's head": head_at_the_bottom,
    "a small figure in a graphic": still(1100, 650, 100, 0.99),
    "somebody who passes in front": passing_by,
}


@pytest.mark.parametrize("other", OTHERS.values(), ids=OTHERS)
@pytest.mark.parametrize("seed", range(3))
def test_the_pitcher_is_told_from(other, seed):
    assert_follows(chosen(sightings_of(pitcher(), BATTER, UMPIRE, other, seed=seed)), pitcher())


def test_confidence_decides_only_a_near_tie():
    surer = still(900, 440, 280, 0.95)
    assert_follows(chosen(sightings_of(pitcher(lift=0), BATTER, surer)), surer)
    higher = still(900, 350, 280, 0.95)
    assert_follows(chosen(sightings_of(pitcher(0, confidence=0.4), higher)), pitcher(0))


def test_where_nobody_throws_the_papers_rules_decide_alone():
    runner = still(900, 490, 280, 0.5)
    assert_follows(chosen(sightings_of(pitcher(lift=0), BATTER, runner, passing_by)), pitcher(0))


def test_dropped_frames_stay_empty_and_the_track_goes_on():
    def flickering(share):
        return None if 0.2 < share < 0.45 or round(share * 49) % 7 == 3 else pitcher()(share)

    assert_follows(chosen(sightings_of(flickering, BATTER, UMPIRE)), flickering)


def test_two_alike_keep_their_ids_when_they_cross():
    right, left = (
        lambda s, way=way: standing(640 + way * (600 * s - 300), 400, 250) for way in (1, -1)
    )
    tracks = track(sightings_of(right, left))
    assert set(tracks.ids) == {0, 1}
    for number in (0, 1):
        assert (
            abs(np.sign(np.diff(tracks.through_time(number, FRAMES)[:, 1, 0])).sum()) == FRAMES - 1
        )


def test_a_jump_starts_a_new_id():
    jumping = sightings_of(lambda share: standing(300 if share < 0.5 else 600, 400, 250))
    assert track(jumping).ids.tolist() == [0] * 25 + [1] * 25


@pytest.mark.parametrize(
    "people",
    [
        (),
        (lambda share: None if share else pitcher()(0),),
        (BATTER, UMPIRE),
        (head_at_the_bottom,),
        (still(600, 380, 640),),
    ],
)
def test_no_pitcher_is_never_somebody_else(people):
    with pytest.raises(MlbError, match="No pitcher"):
        chosen(sightings_of(*people))

"""Telling a delivery from skeletons, following one man, and mending his arm."""

import numpy as np
import pytest

from mlbcli.video.pitching.delivery import match_delivery, share_seen
from mlbcli.video.pitching.skeletons import MENDED, mend_arm
from mlbcli.video.pitching.throws import SURE_EVIDENCE
from mlbcli.video.pose.estimates import Estimate, Region
from mlbcli.video.pose.following import follow
from mlbcli.video.pose.skeleton import MIRRORED, from_pixels
from tests.support.extras import needs_pose
from tests.support.people import standing


def matched(skeletons, fps=12):
    times_s = np.arange(len(skeletons)) / fps
    return match_delivery(times_s, skeletons, 0, times_s[-1])


@pytest.mark.parametrize("name", ["glasnow", "buehler"])
def test_deliveries_of_another_pose_model_match_with_their_hand_and_tempo(real_data, name):
    """These two pitchers had no part in the typical delivery."""
    with np.load(real_data / "pitcher-poses" / f"{name}.npz") as file:
        clips = [from_pixels(file[key][:, 0], (1280, 720)) for key in file.files[:5]]
    matches = list(map(matched, clips))
    sure = [n for n, match in enumerate(matches) if match.evidence > SURE_EVIDENCE]
    assert len(sure) >= 4
    assert {matches[n].hand for n in sure} == {"R"}
    assert max(matches[n].tempo for n in sure) < 1.15

    clip, match = clips[sure[0]], matches[sure[0]]
    mirrored = matched(clip[:, MIRRORED] * [-1, 1, 1])
    assert (mirrored.hand, mirrored.release_s) == ("L", match.release_s)
    assert matched(clip, fps=6).tempo == pytest.approx(2 * match.tempo, rel=0.15)
    assert matched(clip[: round((match.release_s - 1) * 12)]).evidence < SURE_EVIDENCE


def test_the_share_of_a_delivery_that_was_seen():
    assert share_seen(np.arange(0, 3, 0.1), 1.5, 1) == 1
    assert share_seen(np.arange(1.5, 3, 0.04), 1.5, 1) == pytest.approx(0.5, abs=0.05)


def test_following_does_not_slide_onto_a_man_further_away():
    def estimate(time_s, _):
        y = 450 - 400 * min(max(time_s - 1, 0), 0.3)
        return [Estimate(standing(500, y, 280).astype(np.float32), Region(500, y, 240, 240))]

    frames = [(time_s, time_s) for time_s in np.arange(0, 3, 0.04)]
    found = dict(follow(frames, Region(500, 450, 240, 240), estimate))
    assert 1 < max(found) < 1.2


def test_a_wrist_on_the_torso_is_put_on_its_way_to_the_release():
    skeletons = np.ones((5, 18, 3), np.float32)
    skeletons[:, 2, :2] = 0
    skeletons[:, 4, :2] = [(0, 0.2), (0, -0.1), (-0.05, 0.15), (0.2, -0.2), (0, 0.2)]
    before = skeletons.copy()
    mend_arm(skeletons, np.array([-0.16, -0.08, -0.04, 0, 0.04]), "R", np.array([0.2, -0.2]), 1)
    assert skeletons[2, 4] == pytest.approx([0.1, -0.15, MENDED])
    assert skeletons[2, 3, 1] < 0
    assert (np.delete(skeletons, 2, 0) == np.delete(before, 2, 0)).all()


@needs_pose
def test_a_landmark_moves_to_its_heat_only_if_that_is_high_and_near():
    from mlbcli.video.pose.blazepose import refined

    heatmaps = np.full((64, 64, 3), -20, np.float32)
    heatmaps[20, 11:13, 0], heatmaps[20, 11, 1], heatmaps[20, 15, 2] = 5, -1, 5
    points = np.tile(np.float32([41, 81]), (3, 1))
    assert refined(points, heatmaps) == pytest.approx(np.array([(46, 80), (41, 81), (41, 81)]))

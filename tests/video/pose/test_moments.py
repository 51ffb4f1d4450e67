import numpy as np
import pytest

from mlbcli.core.names import Until
from mlbcli.video.pose.moments import find_moment
from mlbcli.video.pose.rates import frame_places, skeletons_at
from mlbcli.video.pose.skeleton import MIRRORED, from_pixels
from tests.support.people import throw


def stored(keypoints):
    return from_pixels(keypoints, (1280, 720)).reshape(len(keypoints), -1)


@pytest.mark.parametrize("fps", [12, 25, 60])
def test_the_last_frame_shown_is_just_before_the_moment_for_either_hand(fps):
    for lift in (12, 15.3, 20.7):
        keypoints = throw(lift, 45, fps=fps)
        for own in (keypoints, keypoints[:, MIRRORED]):
            for until, true in ((Until.LIFT, lift), (Until.RELEASE, lift + 10)):
                last_s = (find_moment(stored(own), fps, until) - 1) / fps
                assert -0.25 < last_s - true / 12 <= 0.02


def test_a_clip_that_begins_after_the_lift_or_has_none_shows_nothing():
    for until in Until:
        assert find_moment(stored(throw(-8, 30)), 12, until) is None
        assert find_moment(stored(throw(99, 30)), 12, until) is None


def test_no_later_frame_moves_a_moment_of_a_real_pitch(real_data):
    generator, found = np.random.default_rng(0), 0
    with np.load(real_data / "pitcher-poses" / "buehler.npz") as arrays:
        clips = [stored(arrays[name][:, 0]) for name in arrays.files[:100]]
    for clip, until in ((clip, until) for clip in clips for until in Until):
        if moment := find_moment(clip, 12, until):
            clip = np.vstack([clip[: moment + 1], generator.random((30, 54), np.float32)])
            assert find_moment(clip, 12, until) == moment
            found += 1
    assert found > 160


def test_resampling_interpolates_but_never_towards_a_missed_joint():
    clip = np.random.default_rng(0).uniform(0.1, 0.5, (13, 54)).astype(np.float32)
    times_s, places = np.arange(31) / 30, frame_places(13, 12, 30)
    wanted = [np.interp(times_s, np.arange(13) / 12, column) for column in clip.T]
    assert skeletons_at(clip, places) == pytest.approx(np.transpose(wanted), abs=1e-6)
    clip[1, :3] = 0
    assert skeletons_at(clip, places)[1:3, 0].tolist() == [clip[0, 0], 0]

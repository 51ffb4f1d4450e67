import numpy as np
import pytest

from mlbcli.core.names import Layout
from mlbcli.video.pose.anatomy import MOST_LEAN_DEGREES, MOST_STRETCH, lean_degrees, stretch
from mlbcli.video.pose.skeleton import from_pixels
from mlbcli.workflows.demo.drawing import pitcher_keypoints
from mlbcli.workflows.demo.script import write_game
from tests.support.people import in_layout

FRAME = (1280, 720)


def is_human(skeletons):
    return (
        0 < stretch(skeletons) < MOST_STRETCH and abs(lean_degrees(skeletons)) < MOST_LEAN_DEGREES
    )


@pytest.mark.parametrize("pitcher", ["buehler", "glasnow"])
def test_real_clips_have_a_human_shape_only_in_their_own_order(real_data, pitcher):
    with np.load(real_data / "pitcher-poses" / f"{pitcher}.npz") as archive:
        clips = list(archive.values())
    assert all(is_human(from_pixels(clip, FRAME)) for clip in clips)
    for clip in clips[::20]:
        for layout in Layout.BODY_25B, Layout.H36M:
            reordered = in_layout(clip, layout, "body_25")
            assert is_human(from_pixels(reordered, FRAME, layout))
            assert stretch(from_pixels(reordered, FRAME)) > MOST_STRETCH


def test_the_demos_stick_figures_have_a_human_shape():
    for pitch in write_game(0).pitches:
        assert is_human(from_pixels(pitcher_keypoints(pitch, 5), FRAME))

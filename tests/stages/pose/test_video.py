"""The real detector and pose model, on real footage."""

import numpy as np
import pytest
import torch

from mlbcli.models.backbones.base import PITCH_COLUMNS
from mlbcli.video.pose.estimates import Estimate, Region
from mlbcli.video.pose.following import follow
from tests.support.people import import_poses, pitcher, scene, standing
from tests.support.videos import decode

# Model-labelled, by looking at the frames: when the centre-field view begins and ends, and where
# the pitcher's feet then stand, as shares of the frame.
PITCHES = {
    "ball1": (0, 4.8, 0.25, 0.85),
    "bunt1": (0, 2.2, 0.33, 0.85),
    "bunt2": (0, 2.6, 0.38, 0.87),
    "foul1": (0, 5.8, 0.31, 0.86),
    "foul2": (0, 3.9, 0.35, 0.87),
    "hbp1": (0, 3.1, 0.28, 0.85),
    "hit1": (0, 4.36, 0.34, 0.86),
    "strike1": (0, 5.2, 0.26, 0.86),
    "swing1": (0, 4.8, 0.3, 0.86),
    "hd30_a": (0, 1.6, 0.36, 0.79),
    "hd30_b": (0, 1.6, 0.3, 0.84),
    "hd60_curveball_77.4mph": (0, 4.56, 0.36, 0.74),
    "hd60_fastball_95.2mph": (2.92, 4.9, 0.38, 0.74),
    "hd60_splitter_91.0mph": (0.28, 4.9, 0.36, 0.78),
}


def find(mlb, real_data, spans):
    rows = [
        {
            "clip_id": name,
            "video": real_data / "footage" / f"{name}.mp4",
            "start": start,
            "end": end,
        }
        for name, (start, end) in spans.items()
    ]
    mlb.index_rows(rows)
    mlb("download")
    return mlb("pose", status=1)


def assert_is_the_pitcher(mlb, name):
    start_s, end_s, across, down = PITCHES[name]
    joints = mlb.workspace.features(name, "pose").reshape(-1, 18, 3)
    times_s, seen = mlb.workspace.feature_times(name, "pose"), joints[..., 2].any(axis=1)
    in_view = (times_s > start_s - 0.01) & (times_s < end_s + 0.01)
    assert not seen[(times_s < start_s - 0.05) | (times_s > end_s + 0.1)].any(), name
    assert seen[in_view].mean() > 0.85, name
    places = joints[seen, :, :2] * (1, 16 / 9) + 0.5
    assert places[0, [10, 13], 0].mean() == pytest.approx(across, abs=0.05), name
    assert np.abs(places[..., 1].max(axis=1) - down).max() < 0.13, name
    # The default crop holds all of him. In strike1 he walks out of it at 4.9 s, after the pitch.
    columns = places[..., 0][(joints[seen, :, 2] > 0) & (times_s[seen, None] < 4.9)]
    assert PITCH_COLUMNS[0] < columns.min() < columns.max() < PITCH_COLUMNS[1], name


def test_a_pitch_after_a_cut_and_a_clip_with_none(mlb, real_data):
    name = "hd60_fastball_95.2mph"
    assert "neg1: No pitcher" in find(mlb, real_data, {name: (2.5, 3.7), "neg1": (0, 0.5)}).err
    assert_is_the_pitcher(mlb, name)
    again = mlb("pose", status=1).err
    assert "1 already done, 1 failed" in again
    assert "Finding" not in again
    assert "No pitcher" in mlb("pose", "--preview", "neg1").err
    assert len(decode(mlb.root / "previews" / "neg1.pose.mp4")) == 13

    # Neither a trial of other settings nor a failed import displaces the set in use.
    mlb("pose", "--preview", name, "--fps", 3)
    import_poses(mlb, {name: np.zeros((5, 1, 18, 3))}, status=1)
    assert mlb.stage("pose", "blazepose") == (1, 1, 0, 0)
    assert_is_the_pitcher(mlb, name)
    import_poses(mlb, {name: scene(5, pitcher())})
    assert "mlb pose --import" in mlb("pose", status=1).err
    mlb("clean", "pose")
    assert mlb.stage("pose", "imported") == (1, 0, 0, 1)
    assert len(list(mlb.root.glob("data/poses/*/*"))) == 1


@pytest.mark.slow
def test_every_real_pitch(mlb, real_data):
    spans = {
        name: (0, max(end_s, 4.7 * (end_s > 4.3))) for name, (_, end_s, _, _) in PITCHES.items()
    }
    assert "14 clips done, 1 failed" in find(mlb, real_data, spans | {"neg1": (0, 3.2)}).err
    for name in PITCHES:
        assert_is_the_pitcher(mlb, name)


def test_the_detector_runs_rarely_and_again_at_a_cut():
    pictures = [np.full((720, 1280, 3), 40 if n < 60 else 200, np.uint8) for n in range(100)]
    box, times_s = Region(500, 450, 100, 280), np.arange(100) / 25
    found = Estimate(standing(500, 450, 280).astype(np.float32), box)
    sightings = list(
        follow(
            zip(times_s, pictures, strict=True), lambda _: [box], lambda _, at: [found] * len(at)
        )
    )
    assert [n for n, each in enumerate(sightings) if len(each.boxes)] == [0, 50, 60]
    assert [each.shot for each in sightings] == [0] * 60 + [1] * 40
    assert {len(each.skeletons) for each in sightings} == {1}


def test_vitpose_puts_a_heatmaps_peak_at_its_place_in_the_frame(tmp_path, monkeypatch):
    from transformers import VitPoseConfig, VitPoseForPoseEstimation, VitPoseImageProcessor

    from mlbcli.video.pose import vitpose

    backbone = {
        "model_type": "vitpose_backbone",
        "hidden_size": 12,
        "num_hidden_layers": 1,
        "out_indices": [1],
    }
    VitPoseForPoseEstimation(
        VitPoseConfig(backbone_config=backbone, num_labels=17)
    ).save_pretrained(tmp_path)
    VitPoseImageProcessor().save_pretrained(tmp_path)
    monkeypatch.setattr(vitpose, "VITPOSE_REPOSITORY", str(tmp_path))
    model = vitpose.VitPose("cpu", None)
    rows, columns = torch.meshgrid(torch.arange(64.0), torch.arange(48.0), indexing="ij")
    peak = 0.9 * (-((rows - 31.5) ** 2 + (columns - 23.5) ** 2) / 8).exp()
    model.network.head.register_forward_hook(lambda _, __, maps: peak.expand_as(maps))
    regions = [Region(300, 200, 60, 150), Region(100, 120, 50, 90)]
    for region, found in zip(
        regions, model(np.zeros((360, 640, 3), np.uint8), regions), strict=True
    ):
        assert found.keypoints[:, :2] == pytest.approx(
            np.tile([region.x, region.y], (17, 1)), abs=1
        )


def test_a_missing_extra_names_its_install_command(mlb, numbered, monkeypatch):
    monkeypatch.setattr("mlbcli.video.pose.models.find_spec", lambda name: None)
    monkeypatch.setattr("mlbcli.video.pose.models._loaded", {})
    mlb.adopt(numbered(), a=(1, 2))
    assert "pip install '.[pose]'" in mlb("pose", status=2).err

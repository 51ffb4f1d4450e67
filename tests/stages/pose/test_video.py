"""The real pose model, on real footage."""

import numpy as np
import pandas as pd
import pytest
import torch

from mlbcli.models.backbones.base import PITCH_COLUMNS
from mlbcli.video.pose.estimates import Region
from mlbcli.video.pose.skeleton import to_pixels
from tests.support.extras import needs_pose
from tests.support.labelled_pitches import originals
from tests.support.people import import_poses, pitcher, scene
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


@needs_pose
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
@needs_pose
def test_every_real_pitch(mlb, real_data):
    spans = {
        name: (0, max(end_s, 4.7 * (end_s > 4.3))) for name, (_, end_s, _, _) in PITCHES.items()
    }
    assert "14 clips done, 1 failed" in find(mlb, real_data, spans | {"neg1": (0, 3.2)}).err
    for name in PITCHES:
        assert_is_the_pitcher(mlb, name)


@pytest.mark.slow
@needs_pose
def test_the_man_who_throws_is_stored_whoever_is_nearer(mlb, real_data):
    hard = ("minors_tulsa38", "braves26_v_grey", "cpbl_depaula")
    clips = {c.path.stem: c for c in originals(real_data) if c.label.game in hard}
    mlb.index_rows([{"clip_id": name, "video": clip.path} for name, clip in clips.items()])
    mlb("pose")
    rows = pd.read_parquet(mlb.root / "manifests" / "poses.parquet").query("name == 'pose'")
    for row in rows.itertuples():
        label = clips[row.clip_id].label
        assert (row.hand, row.release_s) == (label.hand, pytest.approx(label.release_s, abs=0.06))
        joints = mlb.workspace.features(row.clip_id, "pose").reshape(-1, 18, 3)
        hips = to_pixels(joints, (row.frame_width, row.frame_height))[:, [8, 11]].mean(axis=1)
        # His hips stay below his releasing hand; the batter's are level with it, or beside it.
        apart = (hips - (label.wrist_x, label.wrist_y))[
            joints[:, 8, 2] > 0
        ] / label.pitcher_height_px
        assert len(apart) > 0.6 * len(joints), row.clip_id
        assert np.abs(apart[:, 0]).max() < 0.65, row.clip_id
        assert 0.05 < apart[:, 1].min() < apart[:, 1].max() < 0.7, row.clip_id
    assert len(rows) == 5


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


@needs_pose
def test_new_clips_beside_an_earlier_versions_poses_plan_them_all(mlb, numbered, monkeypatch):
    def planned(clips):
        shared = [{"video": numbered(), "start": n, "end": n + 0.5} for n in range(clips)]
        labels = [{"type": ("slider", "sinker")[n % 2]} for n in range(clips)]
        subsets = [{"subset": "training" if n > 1 else "testing"} for n in range(clips)]
        mlb.index_rows([a | b | c for a, b, c in zip(shared, labels, subsets, strict=True)])
        plan = mlb("run", "--task", "type", "--features", "pose", "--dry-run", "--json").json
        return next(step["missing"] for step in plan if step["step"] == "pose")

    assert planned(4) == 4
    with monkeypatch.context() as earlier:
        earlier.setattr("mlbcli.store.features.POSE_VERSION", 1)
        mlb("pose", "--workers", 1, status=1)
    assert planned(4) == 0
    assert planned(5) == 5

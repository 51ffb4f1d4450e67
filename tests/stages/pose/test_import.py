import json

import numpy as np
import pytest

from tests.support.people import (
    BATTER,
    LAYOUTS,
    import_poses,
    in_layout,
    pitcher,
    scene,
    still,
    stored_pixels,
)
from tests.support.videos import decode, ffmpeg

ALONE, WITH_BATTER = scene(12, pitcher())[:, 0], scene(12, pitcher(), BATTER)
# As a layout with no neck gives it.
NECKLESS = ALONE.copy()
NECKLESS[:, 1] = ALONE[:, [2, 5]].mean(axis=1)


@pytest.fixture
def indexed(mlb):
    mlb.index_rows([{"clip_id": c, "video": "game", "start": 10, "end": 11} for c in ("a", "b/c")])
    return mlb


def write_openpose(folder, keypoints, key="pose_keypoints_2d", encoding="utf-8"):
    folder.mkdir(parents=True)
    for number, frame in enumerate(keypoints):
        people = [{key: person.ravel().tolist()} for person in frame if person.any()]
        # Numbers without leading zeros would sort wrongly as text.
        (folder / f"v_1_{number}_keypoints.json").write_text(
            json.dumps({"people": people}), encoding
        )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_skeleton(indexed, layout):
    arrays, options = {"a": in_layout(ALONE[:, None], layout)}, ()
    if layout in ("body_25b", "h36m"):
        said = import_poses(indexed, arrays, status=1).err
        assert f"no human shape. They have one with --layout {layout}." in said
        options = "--layout", layout.upper()
    import_poses(indexed, arrays, *options)
    wanted = (ALONE if layout in ("openpose", "body_25") else NECKLESS).copy()
    if layout == "h36m":
        wanted[:, 14:] = 0
    assert stored_pixels(indexed, "a") == pytest.approx(wanted, abs=1e-3)
    assert indexed.workspace.feature_times("a", "pose")[0] == pytest.approx(10 + 1 / 24)


def test_a_wrong_layout_is_refused_and_replaces_nothing(indexed):
    import_poses(indexed, arrays := {"a.mp4": in_layout(ALONE, "body_25")})
    for layout, cause in ("body_25b", "with --layout body_25."), ("coco", "has 25 joints"):
        assert cause in import_poses(indexed, arrays, "--layout", layout, status=1).err
    assert stored_pixels(indexed, "a") == pytest.approx(ALONE, abs=1e-3)


def test_other_columns_and_scores_give_the_same_positions(mlb):
    shares = in_layout(NECKLESS, "mediapipe") / (1280, 720, 1)
    with_depth = np.insert(shares, 2, np.linspace(-0.1, 0.5, 33), axis=-1)
    arrays_and_confidences = {
        "bare": (NECKLESS[..., :2], 1),
        "peaks": (NECKLESS * (1, 1, 1.5), 1.2),
        "simcc": (NECKLESS * (1, 1, 9), 1),
        "percent": (NECKLESS * (1, 1, 100), 0.8),
        "visibility": (with_depth, 0.8),
        "depth": (with_depth[..., :3], 1),
    }
    mlb.index_rows(
        [{"clip_id": key, "video": "game", "start": 0, "end": 1} for key in arrays_and_confidences]
    )
    import_poses(mlb, {key: array for key, (array, _) in arrays_and_confidences.items()})
    for key, (_, confidence) in arrays_and_confidences.items():
        wanted = NECKLESS * (1, 1, confidence / 0.8)
        assert stored_pixels(mlb, key) == pytest.approx(wanted, abs=1e-3), key


def test_missed_joints_stay_missed_without_confidences(indexed, tmp_path):
    bare, wanted = ALONE[:, None, :, :2].copy(), ALONE / (1, 1, 0.8)
    bare[3, 0, [4, 7, 10]], wanted[3, [4, 7, 10]] = [[0], [-1], [np.nan]], 0
    write_openpose(tmp_path / "a", bare)
    indexed("pose", "--import", tmp_path / "a")
    assert stored_pixels(indexed, "a") == pytest.approx(wanted, abs=1e-3)


def turned_back(joints, size, degrees):
    """Where they are in a picture that must be turned clockwise to be upright."""
    for _ in range(degrees // 90):
        joints, size = joints[..., [1, 0, 2]] * (1, -1, 1) + (0, size[0], 0), size[::-1]
    return joints


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_keypoints_of_a_rotated_video_may_be_in_either_frame(mlb, tmp_path, degrees):
    ffmpeg("-f", "lavfi", "-i", "color=s=128x72:d=0.2", plain := tmp_path / "plain.mp4")
    ffmpeg("-display_rotation", -degrees, "-i", plain, "-c", "copy", phone := tmp_path / "up.mp4")
    size = (128, 72) if degrees == 180 else (72, 128)
    upright = ALONE * (0.1, 0.1, 1) + (0, size[1] - 72, 0)
    stored = turned_back(upright, size, degrees)
    arrays = {"upright": upright, "stored": stored}
    arrays |= {"upright-shares": upright / (*size, 1), "stored-shares": stored / (128, 72, 1)}
    mlb.adopt(phone, **dict.fromkeys(["clean", *arrays], (0, 0.1)))
    import_poses(mlb, arrays)
    phone.unlink()
    import_poses(mlb, {"clean": upright}, "--frame-size", f"{size[0]}x{size[1]}")
    for key in arrays:
        assert stored_pixels(mlb, key) == pytest.approx(stored_pixels(mlb, "clean"), abs=1e-2), key
    rows = mlb.manifest("poses")
    assert set(zip(rows.frame_width, rows.frame_height, strict=True)) == {size}


def test_sideways_keypoints_with_no_video_need_their_turn(indexed):
    arrays, size = {"a": turned_back(ALONE, (1280, 720), 90)}, ("--frame-size", "720x1280")
    assert "give --rotate 90." in import_poses(indexed, arrays, *size, status=1).err
    import_poses(indexed, arrays, *size, "--rotate", 90)
    assert stored_pixels(indexed, "a") == pytest.approx(ALONE, abs=1e-3)


def test_folders_files_and_archives_agree_and_are_done_once(indexed, tmp_path):
    import_poses(indexed, {"a": WITH_BATTER, "b/c": WITH_BATTER})
    wanted = stored_pixels(indexed, "a")
    assert "2 already done" in import_poses(indexed, {"a": WITH_BATTER, "b/c": WITH_BATTER}).err
    write_openpose(tmp_path / "in" / "a", WITH_BATTER, "pose_keypoints", "utf-8-sig")
    np.save(tmp_path / "in" / "b%2Fc.npy", WITH_BATTER.astype(float))
    assert "2 clips done" in indexed("pose", "--import", tmp_path / "in").err
    assert (stored_pixels(indexed, "a") == wanted).all()
    assert (stored_pixels(indexed, "b/c") == wanted).all()

    (tmp_path / "in" / "a" / "v_1_4_keypoints.json").unlink()
    assert "1 clip done" in indexed("pose", "--import", tmp_path / "in" / "a").err
    wanted[4] = 0
    assert (stored_pixels(indexed, "a") == wanted).all()
    indexed("clean", "pose")
    indexed("clean", "features")
    assert indexed.stage("pose") == (2, 0, 0, 0)


def test_nan_is_a_missed_joint_and_other_frames_need_their_size(indexed):
    missed = ALONE.copy()
    missed[3, 4] = np.nan
    larger = {"a": missed * (1.5, 1.5, 1)}
    assert "--frame-size" in import_poses(indexed, larger, status=1).err
    import_poses(indexed, larger, "--frame-size", "1920x1080")
    assert stored_pixels(indexed, "a") == pytest.approx(np.nan_to_num(missed), abs=1e-3)
    import_poses(indexed, {"a": ALONE / (1280, 720, 1)}, "--frame-size", "1x1")
    assert stored_pixels(indexed, "a") == pytest.approx(ALONE, abs=1e-3)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((5, 1, 18, 3)), "No pitcher"),
        (np.zeros((5, 1, 19, 3)), "17, 18, 25, 26, 33, 133 or 136"),
        (np.zeros((0, 1, 18, 3)), "has no frames"),
        (ALONE[..., [0, 1, 2, 2]], "expected frames"),
        (ALONE - np.outer(np.arange(18), (0, 0, 0.1)), "a depth or a logit"),
        (ALONE[:, ::-1], "No other --layout fits"),
        (np.array([{"code": 1}]), "not a whole NumPy file"),
        (np.zeros((1, 300, 18, 3)), "the limits"),
        (ALONE[None], "people x frames"),
        (np.stack([ALONE, scene(12, BATTER)[:, 0]]), "people x frames"),
    ],
)
def test_a_bad_clip_fails_alone_with_its_cause(indexed, array, message):
    assert message in import_poses(indexed, {"a": ALONE, "b/c": array}, status=1).err
    rows = indexed.manifest("poses", "clip_id")
    assert rows.status.to_dict() == {"a": "done", "b/c": "failed"}
    assert message in rows.error["b/c"]


def test_a_brief_clip_of_a_crowd_is_not_taken_for_people_first(indexed):
    crowd = [still(60 + 100 * number, 100, 70) for number in range(12)]
    import_poses(indexed, {"a": scene(4, pitcher(), *crowd)})
    assert stored_pixels(indexed, "a")[0] == pytest.approx(pitcher()(0), abs=4)


def test_mixed_frame_rates_are_named(indexed):
    assert "at 12 fps" in import_poses(indexed, {"a": ALONE, "b/c": ALONE}).err
    mixed = {"a": ALONE, "b/c": ALONE.repeat(2, axis=0)}
    assert "at 12 to 24 fps" in import_poses(indexed, mixed).err
    assert "past the end of 1 clip: b/c" in import_poses(indexed, mixed, "--fps", 12).err


def test_bad_files_are_named_and_displace_nothing(indexed, tmp_path):
    import_poses(indexed, {"a": ALONE})
    (text := tmp_path / "text.npz").write_text("no")
    assert "text.npz is not" in indexed("pose", "--import", text, status=2).err
    assert "is named for a clip" in import_poses(indexed, {"z": ALONE}, status=2).err
    write_openpose(tmp_path / "in" / "a", WITH_BATTER)
    (tmp_path / "in" / "a" / "v_1_2_keypoints.json").write_text('{"people": [{"pose')
    assert "v_1_2_keypoints.json" in indexed("pose", "--import", tmp_path / "in", status=1).err
    assert stored_pixels(indexed, "a") == pytest.approx(ALONE, abs=1e-3)


def test_a_preview_marks_the_pitcher_and_replaces_no_other_video(indexed, tmp_path, numbered):
    import_poses(indexed, {"a": WITH_BATTER})
    for _ in range(2):
        indexed("pose", "--preview", "a")
    frames = decode(indexed.root / "previews" / "a.pose.mp4", 1280, 720).astype(int)
    assert len(frames) == 12
    is_yellow = (frames[0, ..., :2].min(axis=2) > 180) & (frames[0, ..., 2] < 90)
    assert np.nonzero(is_yellow)[1].mean() == pytest.approx(520, abs=15)
    assert frames[0, 200:400, 680:760].max() > 150
    (mine := tmp_path / "mine.mp4").write_bytes(numbered().read_bytes())
    assert "did not draw" in indexed("pose", "--preview", "a", "--output", mine, status=2).err

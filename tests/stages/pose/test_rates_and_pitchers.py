"""One run on two pitchers, asked at other rates, through files, and with later frames hidden."""

import json
import pickle

import numpy as np
import pytest

import mlbcli
from mlbcli.core.names import Until
from mlbcli.experiments.task_view import Window
from mlbcli.video.pose.moments import find_moment
from mlbcli.video.pose.skeleton import from_pixels
from tests.support.cli import Mlb
from tests.support.people import import_poses, throw

PITCHERS = ("Al Ace", "Bo Best")
CLIPS, TRAINING = 64, 48
TRAIN = ("train", "--task", "type", "--batch-size", 16, "--hidden", 16)


def pitch(n, fps, noise=1):
    """Al's curveball looks like Bo's cutter, so only a name tells which it is."""
    elbow_out = 14 * (n % 2 + n // 2 % 2)
    return throw(12 + n * 0.37 % 5, 36, elbow_out, seed=n, fps=fps, noise=noise)


def rows(clips=CLIPS):
    return [
        {
            "clip_id": f"c{n}",
            "video": f"game{n // 8}",
            "start": 10 * n,
            "end": 10 * n + 3,
            "subset": "train" if n < TRAINING else "test",
            "type": ("cutter", "curveball")[n % 2],
            "pitcher": PITCHERS[n // 2 % 2],
        }
        for n in range(clips)
    ]


def stored(keypoints):
    return from_pixels(keypoints, (1280, 720)).reshape(len(keypoints), -1)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    mlb = Mlb(tmp_path_factory.mktemp("pitchers") / "work")
    mlb.index_rows(rows())
    import_poses(mlb, {f"c{n}": pitch(n, 30 if n // 4 % 2 else 12) for n in range(CLIPS)})
    assert "32 clips to 12 fps" in mlb(*TRAIN, "--epochs", 2, "--name", "type").err
    return mlb


def test_one_model_knows_each_pitcher_and_its_stored_answers_can_be_had_again(trained):
    assert trained("eval", "type", "--json").json[0]["metrics"]["accuracy"] > 0.9
    run = mlbcli.load_run(trained.root / "runs" / "type")
    assert (run.fps, run.pitchers) == (12, list(PITCHERS))
    for row in trained.run_file("type", "predictions").itertuples():
        features = trained.workspace.features(row.clip_id, "pose")
        assert run.scores(features) == pytest.approx(row.score, abs=1e-4)
    features = stored(pitch(1, 12))
    assert (
        run.scores(features, 12, "ace, al").argmax() != run.scores(features, 12, "Bo Best").argmax()
    )
    with pytest.warns(UserWarning, match="common delivery"):
        assert run.scores(features, 12, "Cy New").max() < 0.95
    with pytest.warns(UserWarning, match="at its own 12 fps"):
        run.scores(features, pitcher="Al Ace")


def test_copies_of_a_clips_skeletons_keep_their_rate_and_pitcher(trained):
    run, features = trained.workspace.run("type"), trained.workspace.features("c53", "pose")
    assert features.fps == 30
    copies = (
        features.copy(),
        features.astype(float),
        features[0:],
        pickle.loads(pickle.dumps(features)),
    )
    for copied in copies:
        assert np.array_equal(run.scores(copied), run.scores(features))
    for given, fps in ((features[::2], None), (features, 0), (features, "30"), (features, 1e6)):
        with pytest.raises(mlbcli.MlbError, match="fps"):
            run.scores(given, fps)


@pytest.mark.parametrize("until", Until)
def test_a_faster_rate_shows_the_same_frames_before_the_moment(until):
    window = Window(fps=12, until=until)
    for n in range(10):
        slow, fast = (window.skeletons(stored(pitch(n, fps, noise=0)), fps) for fps in (12, 60))
        # The top of the lift is less sharply defined than the release.
        assert abs(len(slow) - len(fast)) <= (until is Until.LIFT)
        assert fast[: len(slow)] == pytest.approx(slow[: len(fast)], abs=1e-5)


def test_the_same_pitches_at_12_25_and_60_fps_get_the_same_answers(trained):
    run = trained.workspace.run("type")
    for n in range(100, 108):
        slow, *faster = (
            run.scores(stored(pitch(n, fps, noise=0)), fps, PITCHERS[n // 2 % 2])
            for fps in (12, 25, 60)
        )
        assert run.classes[slow.argmax()] == ("cutter", "curveball")[n % 2]
        assert np.abs(faster - slow).max() < 0.03


def test_predict_reads_keypoint_files(trained, tmp_path):
    np.save(one := tmp_path / "one.npy", pitch(101, 60))
    np.savez(more := tmp_path / "more.npz", a=pitch(100, 60), empty=np.zeros((9, 18, 3)))
    asking = ("predict", "--run", "type", "--pitcher", "Al Ace")
    reply = trained(*asking, one, more, "--fps", 60, "--json", status=1)
    clips = [each["clips"][0] for each in reply.json]
    assert [clip["pitch_type"] for clip in clips] == ["curveball", "cutter", None]
    assert clips[0]["end_s"] == 3
    assert "empty" in reply.err
    assert "with --fps" in trained(*asking, one, status=2).err
    by_surname = trained(*asking[:-1], "ace", one, "--fps", 60, "--json").json[0]["clips"][0]
    assert by_surname == clips[0]
    for no_delivery in (pitch(101, 60)[50:65], pitch(101, 60)[:1].repeat(180, axis=0)):
        np.save(other := tmp_path / "other.npy", no_delivery)
        assert "no delivery" in trained(*asking, other, "--fps", 60, status=2).err
    assert "no video" in trained(*asking, one, "--overlay", tmp_path / "a.mp4", status=2).err


def test_a_run_is_stale_once_its_clips_change_pitchers(trained):
    trained.index_rows([row | {"pitcher": PITCHERS[n % 2]} for n, row in enumerate(rows())])
    is_stale = trained("eval", "type", "--json").json[0]["stale"]
    trained.index_rows(rows())
    assert is_stale
    assert not trained("eval", "type", "--json").json[0]["stale"]


@pytest.mark.parametrize("until", [Until.LIFT, pytest.param(Until.RELEASE, marks=pytest.mark.slow)])
def test_scrambling_the_frames_after_until_changes_no_weight_and_no_answer(mlb, until):
    mlb.index_rows([row | {"pitcher": "Al Ace"} for row in rows()[28:54]])
    generator, arrays, scrambled = np.random.default_rng(0), {}, {}
    for n in range(28, 54):
        fps = 30 if n % 2 else 12
        arrays[f"c{n}"], scrambled[f"c{n}"] = pitch(n, fps), pitch(n, fps)
        later = scrambled[f"c{n}"][find_moment(stored(pitch(n, fps)), fps, until) + 1 :]
        later[:] = generator.permutation(later)
        later[..., :2] += generator.normal(0, 4, (len(later), 18, 2))
        later[generator.random((len(later), 18)) < 0.2] = 0
    arrays["c53"] = scrambled["c53"] = throw(99, 36)
    for name, own in (("plain", arrays), ("scrambled", scrambled)):
        import_poses(mlb, own)
        said = mlb(*TRAIN, "--until", until, "--epochs", 1, "--name", name).err
        assert "not found in 1 clip" in said
    for file in ("weights.safetensors", "predictions.parquet"):
        first, second = (mlb.root / "runs" / name / file for name in ("plain", "scrambled"))
        assert first.read_bytes() == second.read_bytes()
    run = mlb.workspace.run("plain")
    assert np.array_equal(*(run.scores(stored(own["c51"]), 30) for own in (arrays, scrambled)))
    with pytest.raises(mlbcli.MlbError, match="not found"):
        run.scores(stored(arrays["c53"]), 12)
    assert mlb("eval", "scrambled", "--json").json[0]["until"] == until
    assert f"until {until}" in mlb("compare", "plain", "scrambled").out
    assert "one pitch each" in mlb("train", "--task", "detect", "--until", until, status=2).err


def test_an_import_states_its_rate_and_never_guesses_it_from_an_unknown_length(mlb):
    mlb.index_rows([{"clip_id": "a", "video": "http://127.0.0.1:1/a.mp4"}])
    assert "--fps" in import_poses(mlb, {"a": pitch(0, 12)}, status=2).err
    for fps in (12, 24):
        assert f"at {fps} fps" in import_poses(mlb, {"a": pitch(0, 12)}, "--fps", fps).err
        assert mlb.workspace.feature_times("a", "pose") == pytest.approx(np.arange(36) / fps)


def test_a_rate_at_which_nobody_could_pitch_is_questioned(mlb):
    mlb.index_rows(rows(6))
    arrays = {f"c{n}": pitch(n, 12) for n in range(6)}
    assert "looks wrong" not in import_poses(mlb, arrays, "--fps", 12).err
    assert "looks wrong" in import_poses(mlb, arrays, "--fps", 30).err


@pytest.mark.slow
def test_a_run_at_25_fps_learns_speed_and_takes_other_rates(mlb):
    mlb.index_rows(
        [row | {"speed": (92, 79)[n % 2] + 5 * (n // 2 % 2)} for n, row in enumerate(rows())]
    )
    import_poses(mlb, {f"c{n}": pitch(n, 25) for n in range(CLIPS)})
    mlb("train", "--task", "speed", "--epochs", 3, "--name", "speed")
    assert mlb("eval", "--json").json[0]["metrics"]["mae"] < 1.5
    run = mlb.workspace.run("speed")
    speeds = [run.scores(stored(pitch(103, fps)), fps, "Bo Best")[0] for fps in (12, 25, 60)]
    assert run.fps == 25
    assert speeds == pytest.approx([84] * 3, abs=1.5)


@pytest.mark.slow
def test_a_model_of_imported_poses_runs_on_video_and_says_so(trained, real_data):
    video = real_data / "footage" / "hd30_a.mp4"
    reply = trained("predict", video, "--run", "type", "--json")
    assert "Two pose models differ" in reply.err
    assert json.loads(reply.out)[0]["clips"][0]["pitch_type"] in ("cutter", "curveball")

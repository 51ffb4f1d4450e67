"""What cannot be computed again is never deleted, replaced or hidden."""

import errno
import shutil
from pathlib import Path

import numpy as np
import pytest

from mlbcli import MlbError
from tests.support import tiny


@pytest.fixture
def video(mlb, tmp_path, monkeypatch):
    tiny.add_backbone(monkeypatch)
    mlb.adopt(path := tiny.write_content(tmp_path / "game.mp4", 0), a=(0, 2), b=(4, 6))
    return path


def import_arrays(mlb, *options, name="own", status=0, **arrays):
    shutil.rmtree(folder := mlb.root.parent / "arrays", ignore_errors=True)
    folder.mkdir()
    for clip_id, array in arrays.items():
        np.save(folder / f"{clip_id}.npy", array)
    return mlb("features", "--import", folder, "--name", name, *options, status=status).err


def files(mlb, folder):
    return [path for path in (mlb.root / "data" / folder).rglob("*") if path.is_file()]


@pytest.mark.parametrize("options", [(), ("--force",)])
@pytest.mark.parametrize("clash", [np.ones((2, 5)), np.full((2, 5), np.nan)])
def test_a_clash_of_widths_is_refused(mlb, video, clash, options):
    import_arrays(mlb, a=np.eye(3), b=np.eye(3))
    assert "width 3, and these have 5" in import_arrays(mlb, *options, a=clash, status=2)
    mlb("clean", "features", "--force")
    assert mlb.stage("features", "own") == (2, 0, 0, 0)


def test_a_wholly_bad_import_does_not_take_the_name(mlb, video):
    import_arrays(mlb, a=np.full((2, 5), np.nan), status=1)
    import_arrays(mlb, a=np.eye(3))
    assert mlb.stage("features", "own") == (1, 0, 0, 1)


def test_an_import_outlasts_a_changed_clip_and_a_bad_second_import(mlb, video):
    import_arrays(mlb, a=np.ones((2, 3)), b=np.eye(3))
    import_arrays(mlb, a=np.eye(3))
    mlb.adopt(video, a=(1, 2))
    import_arrays(mlb, a=np.full((2, 3), np.nan), status=1)
    mlb("clean", "features", "--unused")
    mlb.adopt(video, a=(0, 2), b=(4, 6))
    assert [mlb.workspace.features(key, "own").tolist() for key in "ab"] == [np.eye(3).tolist()] * 2
    assert len(files(mlb, "features")) == 2


def test_computing_a_set_does_not_hide_an_import_of_its_name(mlb, video):
    import_arrays(mlb, name=tiny.COLOUR, a=np.eye(3))
    mlb(*tiny.EXTRACT)
    assert "holds imported features" in mlb(*tiny.FEATURES, status=2).err
    assert mlb.workspace.features("a", tiny.COLOUR).tolist() == np.eye(3).tolist()


def test_a_forced_extraction_that_fails_keeps_the_good_frames(mlb, video, monkeypatch):
    mlb(*tiny.EXTRACT)

    def fail(*arguments):
        raise MlbError("The video is damaged.")

    monkeypatch.setattr("mlbcli.video.media.decode.VideoReader.frames", fail)
    assert "2 failed" in mlb(*tiny.EXTRACT, "--force", status=1).err
    assert mlb.stage("extract") == (2, 0, 0, 0)
    assert tiny.shows(mlb.workspace.frames("b", tiny.FPS), 0, 4)


def test_what_was_made_from_a_video_that_is_gone_is_kept_unless_forced(mlb, video):
    for command in (("cut",), tiny.EXTRACT, tiny.FEATURES):
        mlb(*command)
    video.unlink()
    for stage in ("cut", "extract"):
        assert "Kept the files of 2 clips" in mlb("clean", stage).err
        assert mlb.stage(stage) == (2, 0, 0, 0)
    # The frames can give the features again, until they are gone too.
    mlb("clean", "features")
    assert not files(mlb, "features")
    mlb(*tiny.FEATURES)
    mlb("clean", "extract", "--force")
    mlb("clean", "features")
    assert (len(files(mlb, "frames")), len(files(mlb, "features"))) == (0, 2)


@pytest.mark.parametrize("stage", ["cut", "extract", "features"])
def test_cleaning_needs_no_free_space(mlb, video, monkeypatch, stage):
    for command in (("cut",), tiny.EXTRACT, tiny.FEATURES):
        mlb(*command)
    (mlb.root / "manifests" / "frames.journal").write_text("")
    capacity = len(files(mlb, ""))

    def needing_space(function):
        def call(path, *arguments, **options):
            is_reading = options.get("mode", arguments[:1]) in ("rb", ("rb",))
            if not (is_reading or path.exists()) and len(files(mlb, "")) >= capacity:
                raise OSError(errno.ENOSPC, "No space left on device", str(path))
            return function(path, *arguments, **options)

        return call

    for name in ("mkdir", "open"):
        monkeypatch.setattr(Path, name, needing_space(getattr(Path, name)))
    assert "Freed 0 kB" in mlb("clean", stage, "--unused").err
    mlb("clean", stage)
    assert len(files(mlb, "")) == capacity - 2


@pytest.mark.parametrize("clips", [{"a": (0, 20)}, {"other": (8, 9)}])
@pytest.mark.parametrize("is_garbled", [False, True])
def test_frames_of_a_lost_video_outlast_a_change_that_is_undone(mlb, video, clips, is_garbled):
    mlb(*tiny.EXTRACT)
    video.unlink()
    if is_garbled:
        video.write_text("junk")
    rows = [{"clip_id": k, "video": video, "start": a, "end": b} for k, (a, b) in clips.items()]
    mlb.index_rows(rows)
    mlb("download", status=1)
    for options in ((), ("--unused",)):
        assert "Kept the files of 2 clips" in mlb("clean", "extract", *options).err
    video.unlink(missing_ok=True)
    mlb.index_rows([rows[0] | {"clip_id": "a", "start": 0, "end": 2}])
    assert tiny.shows(mlb.workspace.frames("a", tiny.FPS), 0, 0)


def test_the_file_of_a_cut_that_has_since_failed_is_cleaned(mlb, video):
    mlb("cut")
    mlb.adopt(video, a=(0, 99))
    mlb("cut", status=1)
    mlb("clean", "cut", "--unused")
    assert not files(mlb, "cuts")

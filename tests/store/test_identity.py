"""Two videos never share an id, and one video is never in two parts."""

import shutil
from itertools import permutations

import pytest

from mlbcli.core.records import Video
from mlbcli.store.identity import copies
from tests.support import tiny
from tests.support.planted import plant
from tests.support.videos import ffmpeg


def clips_of(video, *starts, **columns):
    return [
        {"video": video, "start": at, "end": at + 1, "labels": "ball", **columns} for at in starts
    ]


def shown(mlb, clip_id):
    frames, clips = mlb.workspace.frames(clip_id, tiny.FPS), mlb.manifest("clips", "clip_id")
    return next(n for n in range(9) if tiny.shows(frames, n, clips.start_s[clip_id]))


def extract(mlb, status=0):
    mlb("download", status=status)
    mlb(*tiny.EXTRACT)


@pytest.mark.parametrize("moved_away", [False, True])
def test_two_files_of_one_name_are_two_videos(mlb, tmp_path, moved_away):
    old, _ = (tiny.write_content(tmp_path / f"{2023 + n}/game1.mp4", n) for n in (0, 1))
    mlb.index_rows(clips_of("game1.mp4", 2), "2023/clips.csv")
    extract(mlb)
    if moved_away:
        shutil.rmtree(old.parent)
    for _ in range(2):
        assert (
            "2 clips (2 segmented) of 2 videos"
            in mlb.index_rows(clips_of("game1.mp4", 2), "2024/clips.csv").err
        )
        extract(mlb, status=int(moved_away))
        first, second = mlb.manifest("clips").clip_id
        assert (first, shown(mlb, first), shown(mlb, second)) == ("game1_2.000-3.000", 0, 1)


def test_a_second_link_of_one_name_overwrites_no_download(mlb, server, tmp_path):
    for content, season in enumerate(("2023", "2024")):
        video = tiny.write_content(tmp_path / f"{season}.mp4", content).read_bytes()
        server.files[f"{season}/game1.mp4"] = video
        mlb.index_rows(clips_of(f"{server.url}/{season}/game1.mp4", 2, clip_id="c"))
        mlb("index", tmp_path / "clips.csv", "--replace")
        extract(mlb)
        assert shown(mlb, "c") == content
    stored = {(mlb.root / path).read_bytes() for path in mlb.manifest("videos").path}
    assert stored == set(server.files.values())


@pytest.mark.parametrize("other", ["b/game.mp4", "a/other.mp4", "absent/game.mp4"])
def test_pointing_a_clip_at_another_file_makes_it_stale(mlb, tmp_path, other):
    for content, path in enumerate(["a/game.mp4", "b/game.mp4", "a/other.mp4"]):
        tiny.write_content(tmp_path / path, content)
    mlb.index_rows(clips_of("a/game.mp4", 2, clip_id="c"))
    extract(mlb)
    mlb.index_rows(clips_of(other, 2, clip_id="c"))
    assert mlb.stage("extract") == (0, 0, 1, 0)
    assert "Run: mlb extract" in mlb("export", "frames", "--fps", tiny.FPS, status=2).err
    mlb.index_rows(clips_of("a/game.mp4", 2, clip_id="c"))
    assert shown(mlb, "c") == 0


@pytest.mark.parametrize("name", ["elsewhere/game.mp4", "renamed.mp4"])
def test_a_moved_video_keeps_its_outputs(mlb, tmp_path, name):
    video = tiny.write_content(tmp_path / "game.mp4", 3)
    mlb.index_rows(clips_of(video, 2, clip_id="c"))
    extract(mlb)
    (tmp_path / "elsewhere").mkdir()
    mlb.index_rows(clips_of(video.rename(tmp_path / name), 2, clip_id="c"))
    assert (mlb.stage("extract"), shown(mlb, "c")) == ((1, 0, 0, 0), 3)


@pytest.mark.parametrize("split", ["clean", "game"])
@pytest.mark.parametrize("adopted", [False, True])
def test_copies_of_a_video_are_one_video_in_one_part(mlb, tmp_path, split, adopted):
    names = {"game": 0, **{f"game ({n})": 0 for n in range(1, 5)}, "other": 1, "third": 2}
    rows = []
    for number, (name, content) in enumerate(names.items()):
        tiny.write_content(tmp_path / f"{name}.mp4", content)
        rows += clips_of(name if adopted else f"{name}.mp4", 0, 2 + 2 * number)
    said = mlb.index_rows(rows).err
    assert ("of 3 videos" in said) != adopted
    if adopted:
        mlb("download", "--from", tmp_path)
    plant(mlb, "noise", lambda clip, generator: generator.normal(size=(2, 2)))
    mlb("train", "--name", "run", "--split", split, "--epochs", 1)
    parts = mlb.run_file("run", "split")
    assert parts.part[parts.clip_id.str.startswith("game")].nunique() == 1
    assert mlb("eval", "--json").json[0]["clips_dropped"] == {"duplicates": 4}
    assert mlb("audit", "--json").json["videos"] == 3


def test_a_copy_in_another_container_is_the_same_video_and_other_content_is_not(mlb, tmp_path):
    video, other = (tiny.write_content(tmp_path / f"{n}.mp4", n) for n in (0, 1))
    ffmpeg("-i", video, "-c", "copy", "-metadata", "title=x", copy := tmp_path / "copy.mkv")
    mlb.index_rows([row for each in (video, other, copy) for row in clips_of(each, 0)])
    mlb("download")
    found = mlb("audit", "--json").json
    assert (found["videos"], found["duplicates"]["intervals"]) == (2, 1)


def test_imports_outlast_a_video_that_is_replaced_where_it_lies(mlb, tmp_path):
    mlb.adopt(tiny.write_content(tmp_path / "game.mp4", 0), c=(0, 1))
    plant(mlb, "own", lambda clip, generator: generator.normal(size=(2, 2)))
    mlb.adopt(tiny.write_content(tmp_path / "game.mp4", 1), c=(0, 1))
    assert mlb.stage("features", "own") == (1, 0, 0, 0)


def test_a_copy_of_a_copy_is_a_copy_in_any_order():
    digests = {
        "a": ("x", None),
        "b": ("y", "s"),
        "c": ("x", "s"),
        "d": ("z", None),
        "e": (None, None),
    }
    videos = [
        Video(video_id=key, source=None, file_fingerprint=file, stream_fingerprint=stream)
        for key, (file, stream) in digests.items()
    ]
    for order in permutations(videos):
        assert copies(order) == {key: [*"abc"] for key in "abc"} | {"d": ["d"], "e": ["e"]}

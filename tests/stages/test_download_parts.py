"""Videos fetched in parts, beside the same videos fetched whole."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from mlbcli.video.media.fragments import Header
from tests.support.cli import Mlb
from tests.support.server import Fault
from tests.support.videos import (
    AS_YOUTUBE,
    INDEXED,
    NTSC,
    decode,
    draw_numbers,
    ffmpeg,
    read_numbers,
    write_video,
)

# The fragments' edges lie at whole multiples of 1.001 s.
PITCHES = {"a": (4.3, 5.6), "b": (20.02, 21.021), "c": (30.9, 31.2)}
NEGATIVES = {"overlapping": (5.2, 9.5), "alone": (14.5, 15.9)}
TINY = ("--size", 32, "--workers", 1)


def index(mlb, link, pitches=PITCHES):
    kinds = {"segmented": pitches, "negative": NEGATIVES}
    mlb.index_rows(
        [
            {"clip_id": key, "video": link, "start": a, "end": b, "kind": kind, "labels": labels}
            for (kind, clips), labels in zip(kinds.items(), ("ball", ""), strict=True)
            for key, (a, b) in clips.items()
        ]
    )


@pytest.fixture
def game(mlb, tube, indexed):
    index(mlb, tube.offer("game", indexed()))
    return indexed()


def ranges(server):
    """The bytes that were asked for since the last call."""
    asked = [re.findall(r"\d+", headers.get("Range", "")) for _, headers in server.requests]
    server.requests.clear()
    return [range(int(ends[0]), int(ends[1]) + 1) for ends in asked if len(ends) == 2]


def video_row(mlb):
    return mlb.manifest("videos").iloc[0]


def assert_same_frames(mlb, whole, clips, fps):
    for clip in clips:
        for read in ("frames", "flow", "frame_times"):
            ours, theirs = (getattr(each.workspace, read)(clip, fps) for each in (mlb, whole))
            assert np.array_equal(ours, theirs), (clip, read)


@pytest.mark.parametrize(
    "variant",
    [v if v in ("even", "uneven") else pytest.param(v, marks=pytest.mark.slow) for v in INDEXED],
)
def test_parts_give_the_whole_files_frames_and_times(mlb, tube, server, indexed, tmp_path, variant):
    link, whole = tube.offer("game", content := indexed(variant)), Mlb(tmp_path / "whole")

    def extract(each, *selector):
        each("download", *selector)
        for fps in (25, 60):
            each("extract", *TINY, "--fps", fps, *selector)
        each("cut", *selector)

    for each in (mlb, whole):
        index(each, link)
    extract(mlb, "--task", "activity")
    assert sum(server.sent) < 0.25 * len(content) + 10_000
    extract(whole)
    assert video_row(mlb).duration_s == video_row(whole).duration_s
    for fps in (25, 60):
        assert_same_frames(mlb, whole, PITCHES, fps)
    cuts = [each.root / "data" / "cuts" / "segmented" / "b.mp4" for each in (mlb, whole)]
    assert read_numbers(decode(cuts[0])) == read_numbers(decode(cuts[1]))

    # In an uneven video these parts renumber the frames that follow them.
    extract(mlb, "--task", "pitch")
    assert mlb.stage("extract", "60 fps") == mlb.stage("cut") == (5, 0, 0, 0)
    assert_same_frames(mlb, whole, [*PITCHES, *NEGATIVES], 25)
    assert_same_frames(mlb, whole, [*PITCHES, "alone"], 60)


def test_each_frame_shows_its_own_number(mlb, game):
    mlb("download", "--kind", "segmented")
    mlb("extract", "--size", 64, "--no-flow", "--task", "activity")
    assert read_numbers(mlb.workspace.frames("c")) == [
        round(k / 25 * NTSC) for k in range(773, 780)
    ]


def test_more_clips_fetch_only_what_is_missing_and_nothing_goes_stale(mlb, game, server):
    header_size = len(Header.read(lambda start, stop: game[start:stop]).content)
    fetched = []
    for selector in (("--task", "activity"), ("--task", "pitch"), ()):
        mlb("download", *selector)
        fetched += [byte for part in ranges(server) if part.start for byte in part]
        assert "3 already done" in mlb("extract", *TINY).err or "activity" in selector
        assert "1 already done" in mlb("download", *selector).err
        assert not server.requests
        if "pitch" in selector:
            mlb("clean", "extract", "--unused")
            assert mlb.stage("extract") == (5, 0, 0, 0)
            shutil.rmtree(mlb.root / "data" / "frames")
            mlb("extract", *TINY, "--kind", "segmented")
    assert sorted(fetched) == list(range(header_size, len(game)))
    assert (mlb.root / video_row(mlb).path).read_bytes() == game
    assert [path.name for path in (mlb.root / "data" / "videos").glob("game*")] == ["game.mp4"]


def test_an_absent_part_is_named_as_not_fetched(mlb, game, tmp_path):
    mlb("download", "--task", "activity")
    assert "Held in parts: 1 video" in mlb("status").out
    for command in (("extract", *TINY), ("cut",)):
        assert "Left out 2 clips not yet fetched by: mlb download\n" in mlb(*command).err
        assert mlb.stage(command[0]) == (3, 0, 0, 2)
    said = mlb("extract", "--kind", "negative", status=2).err
    assert "Run: mlb download --kind negative" in said
    assert "has not been fetched" in mlb("show", "alone", status=2).err
    mlb("show", "a")
    mlb("report")


def test_clips_at_both_ends_and_past_the_end(mlb, tube, indexed):
    clips = {"first": (0, 0.2), "last": (39.8, 40.04), "late": (39.5, 42), "later": (90, 91)}
    index(mlb, tube.offer("game", indexed()), clips)
    assert "so 2 clips will fail" in mlb("download", "--task", "activity").err
    assert "1 already done" in mlb("download", "--task", "activity").err
    assert "frames end at 40.04 s" in mlb("extract", *TINY, status=1).err
    assert mlb.stage("extract") == (2, 2, 0, 2)


def test_a_slow_video_whose_index_is_seconds_off_gets_wider_parts(mlb, tube, tmp_path):
    options = ("-g", 8, "-bf", 3, "-sc_threshold", 0, *AS_YOUTUBE)
    video = write_video(tmp_path / "slow.mp4", draw_numbers(400), 2, *options)
    index(mlb, tube.offer("game", video.read_bytes()), {"a": (40, 43.8), "b": (100.1, 104)})
    mlb("download", "--task", "activity")
    mlb("extract", "--size", 64, "--fps", 1, "--task", "activity")
    assert read_numbers(mlb.workspace.frames("a", 1)) == [80, 82, 84, 86]
    assert len(mlb.workspace.flow("b", 1)) == 2
    assert len(video_row(mlb).parts) < 10


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("-movflags", "faststart"), "has no index"),
        (("-movflags", "frag_keyframe+empty_moov"), "has no index"),
        (("-movflags", "dash+frag_keyframe"), "has no index"),
        (("-f", "matroska"), "has no index"),
        ("sound", "has sound"),
        ("no ranges", "gives no ranges"),
    ],
)
def test_other_sources_are_fetched_whole_and_say_so(
    mlb, server, indexed, tmp_path, options, reason
):
    (source := tmp_path / "source.mp4").write_bytes(indexed())
    if options == "no ranges":
        server.misbehave, options = lambda *_: Fault(ignore_range=True), AS_YOUTUBE
    elif options == "sound":
        options = ("-f", "lavfi", "-i", "sine=d=40", *AS_YOUTUBE)
    ffmpeg("-i", source, *options, "-c:v", "copy", tmp_path / "game.mp4")
    server.files["game.mp4"] = content = (tmp_path / "game.mp4").read_bytes()
    index(mlb, f"{server.url}/game.mp4")
    assert re.search(
        f"game: fetched whole, as .*{reason}", mlb("download", "--task", "activity").err
    )
    assert [file.read_bytes() for file in mlb.root.glob("data/videos/game*")] == [content]
    assert "1 already done" in mlb("download").err


def test_fragments_without_times_of_their_own_are_not_used_as_parts(mlb, tube, indexed):
    index(mlb, tube.offer("game", indexed().replace(b"tfdt", b"free")))
    assert "cannot be read on their own" in mlb("download", "--task", "activity").err


def test_parts_come_through_broken_connections_with_cookies_and_in_small_ranges(
    mlb, game, tube, server, tmp_path
):
    tube.chunk_bytes = 5000
    faults = {3: Fault(cut_after=100), 7: Fault(403), 12: Fault(503), 18: Fault(cut_after=4000)}
    server.misbehave = lambda number, path: None if "watch" in path else faults.get(number)
    cookies = tmp_path / "cookies.txt"
    cookies.write_text("# Netscape HTTP Cookie File\n127.0.0.1\tFALSE\t/\tFALSE\t0\tSID\tsecret\n")
    assert "Waiting" in mlb("download", "--task", "activity", "--cookies", cookies).err
    assert {headers["Cookie"] for _, headers in server.requests} == {"SID=secret"}
    assert max(map(len, ranges(server))) <= 5000
    mlb("download")
    assert (mlb.root / video_row(mlb).path).read_bytes() == game


def test_an_unfinished_whole_download_gives_its_fragments(mlb, game, server):
    half = len(game) // 2
    server.misbehave = lambda number, _: {1: None, 2: Fault(cut_after=half)}.get(number, Fault(404))
    mlb("download", status=1)
    server.misbehave = lambda *_: None
    ranges(server)
    (held,) = (file.stat().st_size for file in mlb.root.rglob("*.part"))
    mlb("download", "--task", "pitch")
    fragment_size = len(game) / 40
    assert min(part.start for part in ranges(server) if part.start) > held - 2 * fragment_size
    assert held > 6 * fragment_size
    assert "5 clips done" in mlb("extract", *TINY).err


def test_a_lost_or_damaged_part_is_fetched_again(mlb, game, server):
    mlb("download", "--task", "pitch")
    mlb("extract", *TINY)
    folder = mlb.root / video_row(mlb).path
    files = {file: file.read_bytes() for file in folder.iterdir()}
    (lost,), (damaged,) = folder.glob("00004.*"), folder.glob("00015.*")
    lost.unlink()
    assert (mlb.stage("download"), mlb.stage("extract")) == ((0, 0, 0, 1), (5, 0, 0, 0))
    ranges(server)
    mlb("download", "--task", "pitch")
    assert [len(part) for part in ranges(server) if part.start] == [len(files[lost])]
    for command in (("--task", "activity", "--force"), ()):
        assert {file: file.read_bytes() for file in folder.iterdir()} == files
        damaged.write_bytes(files[damaged][:-500] + bytes(500))
        mlb("download", *command)
    assert (mlb.root / video_row(mlb).path).read_bytes() == game
    assert mlb.stage("extract") == (5, 0, 0, 0)


def test_a_fragment_resumes_on_a_line_that_never_carries_a_whole_one(mlb, tube, server, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (200, 64, 64, 3), np.uint8)
    video = write_video(
        tmp_path / "noise.mp4", noise, 25, "-g", 25, "-sc_threshold", 0, "-qp", 20, *AS_YOUTUBE
    )
    assert video.stat().st_size > 8 * 30_000
    index(mlb, tube.offer("game", video.read_bytes()), {"a": (3.2, 3.8)})
    server.misbehave = lambda *_: Fault(cut_after=20_000)
    mlb("download", "--task", "activity", "--retries", 1)
    assert list(video_row(mlb).parts) == [0, 3, 7]
    server.misbehave = lambda *_: None
    mlb("download")
    assert (mlb.root / video_row(mlb).path).read_bytes() == video.read_bytes()


def test_parts_of_another_file_are_never_added(mlb, game, tube, indexed):
    mlb("download", "--task", "activity")
    mlb("extract", *TINY)
    tube.offer("game", indexed("uneven"))
    assert "now has another file" in mlb("download", "--task", "pitch", status=1).err
    assert (mlb.stage("download"), mlb.stage("extract")) == ((1, 0, 0, 0), (3, 0, 0, 2))
    mlb("download", "--task", "pitch", "--force")
    assert mlb.stage("extract") == (0, 0, 3, 2)
    assert len(list(mlb.root.glob("data/videos/game.parts/*"))) == 1


def test_more_parts_come_from_the_first_format_though_a_better_has_appeared(mlb, tube, indexed):
    index(mlb, tube.offer("game", indexed(), "134", 360, 30))
    mlb("download", "--task", "activity")
    tube.offer("game", indexed("uneven"))
    mlb("download", "--task", "pitch")
    assert video_row(mlb).format_id == "134"


def test_a_video_stays_itself_from_parts_to_a_users_copy_and_back(mlb, game, tmp_path):
    mlb("download", "--task", "activity")
    mlb("extract", *TINY)
    (folder := tmp_path / "mine").mkdir()
    (folder / "game.mp4").write_bytes(game)
    mlb("download", "--from", folder)
    assert "2 clips done, 3 already done" in mlb("extract", *TINY).err
    (folder / "game.mp4").unlink()
    mlb("download", "--task", "activity")
    assert video_row(mlb).parts is not None
    assert mlb.stage("extract") == (5, 0, 0, 0)


@pytest.mark.parametrize("version", [1, 2])
def test_a_deleted_whole_video_comes_back_with_its_outputs_current(mlb, game, version):
    mlb("download")
    mlb("extract", *TINY)
    if version == 1:
        added = ["file_fingerprint", "header_fingerprint", "parts", "fetched_s"]
        path = mlb.root / "manifests" / "videos.parquet"
        pd.read_parquet(path).drop(columns=added).to_parquet(path)
    (mlb.root / "data" / "videos" / "game.mp4").unlink()
    assert ("fetched whole" in mlb("download", "--task", "activity").err) == (version == 1)
    assert mlb.stage("extract") == (5, 0, 0, 0)
    assert len(mlb.workspace.frame_times("alone")) == 35

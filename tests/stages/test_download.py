import shutil

import pytest

from tests.support.server import Fault
from tests.support.videos import draw_numbers, ffmpeg, write_video


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("mlbcli.stages.download.transfer.FIRST_WAIT_S", 0.01)


@pytest.fixture
def offer(mlb, server, numbered):
    """Serves and indexes videos by file name; gives their content."""

    def serve(*names, variant="plain.mp4"):
        content = numbered(variant).read_bytes()
        server.files |= dict.fromkeys(names, content)
        mlb.index_rows([{"video": f"{server.url}/{name}", "start": 1, "end": 2} for name in names])
        return content

    return serve


def held(mlb, video_id="game"):
    return (mlb.root / mlb.manifest("videos", "video_id").path[video_id]).read_bytes()


def test_a_download_is_estimated_verified_described_and_done_once(mlb, server, offer):
    content = offer("game.mp4")
    said = mlb("download").err
    assert said.startswith("Disk estimate for 1 video")
    assert "game: 64p at 59.94 fps, below 720p60" in said
    video = mlb.manifest("videos").iloc[0]
    assert (video.status, video.path, video.codec, video.height) == (
        "done",
        "data/videos/game.mp4",
        "h264",
        64,
    )
    assert held(mlb) == content
    server.requests.clear()
    assert "1 already done" in mlb("download").err
    assert not server.requests


def test_a_broken_transfer_resumes_after_a_403(mlb, server, offer):
    content = offer("game.mp4")
    server.misbehave = lambda number, _: {2: Fault(cut_after=9000), 5: Fault(403)}.get(number)
    mlb("download")
    assert held(mlb) == content
    assert 0 < int(server.requests[-1][1]["Range"].strip("bytes=-")) <= 9000


@pytest.mark.parametrize("variant", ["plain.mp4", "fragmented.mp4", "h264.mkv", "vp9.webm"])
def test_a_short_body_without_a_length_is_no_success(mlb, server, offer, variant):
    content = offer(f"game.{variant.split('.')[1]}", variant=variant)
    server.misbehave = lambda *_: Fault(cut_after=len(content) * 2 // 3, omit_length=True)
    assert "the file is incomplete" in mlb("download", "--retries", 1, status=1).err
    assert mlb.stage("download") == (0, 1, 0, 0)
    server.misbehave = lambda *_: None
    mlb("download")
    assert held(mlb) == content


def test_a_kill_between_the_last_byte_and_the_rename_is_resumed(mlb, server, offer):
    content = offer("game.mp4")
    server.misbehave = lambda number, _: {1: None, 2: Fault(cut_after=9000)}.get(number, Fault(403))
    mlb("download", "--retries", 0, status=1)
    (part,) = mlb.root.rglob("*.part")
    part.write_bytes(content)
    server.misbehave = lambda *_: None
    mlb("download", "--retries", 0)
    assert held(mlb) == content
    assert server.sent[-1] == 1


def test_content_that_changes_between_resumes_is_not_spliced(mlb, server, offer, numbered):
    content, other = offer("game.mp4"), numbered("variable-plain.mp4").read_bytes()

    def misbehave(number, _):
        server.files["game.mp4"] = content if number <= 2 else other
        return Fault(cut_after=len(content) // 2) if number == 2 else None

    server.misbehave = misbehave
    mlb("download")
    assert held(mlb) == other


def test_a_file_at_the_final_name_is_neither_trusted_nor_overwritten(mlb, offer):
    content = offer("game.mp4")
    junk = mlb.root / "data" / "videos" / "game.mp4"
    junk.parent.mkdir(parents=True)
    junk.write_text("junk")
    mlb("download")
    assert (held(mlb), junk.read_text()) == (content, "junk")


def test_a_missing_hls_fragment_is_no_success(mlb, server, numbered, tmp_path):
    (folder := tmp_path / "hls").mkdir()
    ffmpeg(
        "-i", numbered(), "-c", "copy", "-hls_time", 4, "-hls_list_size", 0, folder / "game.m3u8"
    )
    server.files = {file.name: file.read_bytes() for file in folder.iterdir()}
    middle = server.files.pop("game1.ts")
    mlb.index_rows([{"video": f"{server.url}/game.m3u8", "start": 1, "end": 2}])
    mlb("download", "--retries", 0, status=1)
    server.files["game1.ts"] = middle
    mlb("download")
    assert mlb.manifest("videos").duration_s[0] == pytest.approx(12.012, abs=0.001)


def test_a_rate_limit_backs_off_stops_and_later_resumes(mlb, server, offer):
    offer("a.mp4", "b.mp4", "c.mp4")
    server.misbehave = lambda number, _: Fault(429) if number >= 3 else None
    said = mlb("download", "--workers", 1, status=1).err
    assert "Waiting 0.08 s" in said
    assert "Stopped early: The server is limiting our requests" in said
    assert "/c.mp4" not in dict(server.requests)
    server.misbehave = lambda *_: None
    assert "2 videos done, 1 already done" in mlb("download").err


def test_one_missing_video_does_not_hold_up_the_rest(mlb, server, offer):
    offer("a.mp4", "b.mp4")
    del server.files["a.mp4"]
    assert "404" in mlb("download", status=1).err
    assert mlb.stage("download") == (1, 1, 0, 0)
    assert "Video a is not ready" in mlb("extract", "--size", 32, status=1).err
    assert mlb.stage("extract") == (1, 1, 0, 0)


def test_a_failed_second_download_keeps_the_first(mlb, server, offer):
    content = offer("game.mp4")
    mlb("download")
    server.files.clear()
    mlb("download", "--force", status=1)
    assert mlb.stage("download") == (1, 0, 0, 0)
    assert held(mlb) == content


def test_cookies_are_sent_and_go_nowhere_else(mlb, server, offer, tmp_path):
    offer("game.mp4")
    cookies = tmp_path / "cookies.txt"
    text = "# Netscape HTTP Cookie File\n127.0.0.1\tFALSE\t/\tFALSE\t4102444800\tSID\ttop-secret\n"
    cookies.write_text(text.replace("\t", " "))
    refusal = mlb("download", "--cookies", cookies, status=2).err
    cookies.write_text(text)
    said = mlb("download", "--cookies", cookies).err
    assert server.requests[-1][1]["Cookie"] == "SID=top-secret"
    assert "not in Netscape format" in refusal
    assert "top-secret" not in refusal + said
    assert cookies.read_text() == text
    assert not [
        path
        for path in mlb.root.rglob("*")
        if path.is_file() and b"top-secret" in path.read_bytes()
    ]


def test_adoption_knows_the_usual_file_names_and_copies_nothing(mlb, numbered, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    names = ["{}.mp4", "{}.mkv", "{}.webm", "{}.mkv.mp4", "Game 7: the end [{}].mp4", "{}.mp4.part"]
    ids = [f"abcdefghij{number}" for number in range(len(names))]
    for name, video_id in zip(names, ids, strict=True):
        shutil.copy(numbered(), folder / name.format(video_id))
    mlb.index_rows([{"video": video_id, "start": 1, "end": 2} for video_id in ids])
    mlb("download", "--from", folder, status=1)
    videos = mlb.manifest("videos")
    assert list(videos.status) == ["done"] * 5 + ["failed"]
    assert all((mlb.root / path).resolve().parent == folder for path in videos.path[:5])
    mlb("download", "--force", "--limit", 5)
    assert {file.read_bytes() for file in folder.iterdir()} == {numbered().read_bytes()}


def test_a_file_that_is_no_video_fails_with_the_cause(mlb, tmp_path):
    (tmp_path / "game.mp4").write_text("<html>Not found</html>")
    mlb.index_rows([{"video": "game.mp4", "start": 1, "end": 2}])
    assert "game.mp4 cannot be read as a video" in mlb("download", status=1).err


def test_a_replaced_video_makes_its_outputs_stale(mlb, tmp_path):
    video = write_video(tmp_path / "game.mp4", draw_numbers(50), 25)
    mlb.adopt(video, a=(0, 1))
    mlb("cut")
    write_video(video, draw_numbers(60)[10:], 25)
    assert mlb.stage("download") == (0, 0, 1, 0)
    assert mlb.stage("cut") == (0, 0, 1, 0)
    assert "1 clip done" in mlb("cut").err


def test_avi_without_display_times_is_refused(mlb, numbered, tmp_path):
    ffmpeg("-i", numbered(), "-c", "copy", tmp_path / "game.avi")
    mlb.index_rows([{"video": "game.avi", "start": 1, "end": 2}])
    assert "does not say when its frames are shown" in mlb("download", status=1).err


def test_clips_past_the_ends_of_many_videos_get_one_line(mlb, numbered, tmp_path):
    videos = [shutil.copy(numbered(), tmp_path / f"v{number}.mp4") for number in range(5)]
    mlb.index_rows([{"video": video, "start": 50, "end": 57} for video in videos])
    (line,) = (line for line in mlb("download").err.splitlines() if "will fail" in line)
    assert line.endswith("and 2 more, so 5 clips will fail.")

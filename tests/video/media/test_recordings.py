"""Files as recorders and editors leave them: joined, stopped, paused or harmed."""

import shlex

import av
import numpy as np
import pytest

from mlbcli.core.errors import MlbError
from mlbcli.video.media.decode import read_video
from mlbcli.video.media.pictures import rgb_pictures
from mlbcli.video.media.verify import verify
from tests.support.server import Fault
from tests.support.videos import (
    decode,
    draw_numbers,
    ffmpeg,
    lose_packets,
    read_numbers,
    write_video,
)

EXTRACT = ("extract", "--size", 64, "--no-flow", "--workers", 1)
H264 = ("-c:v", "libx264", "-preset", "veryfast", "-g", 50, "-sc_threshold", 0)
HEVC = ("-c:v", "libx265", "-preset", "ultrafast", "-g", 50, "-x265-params", "log-level=none")
VP9 = ("-c:v", "libvpx-vp9", "-deadline", "realtime", "-cpu-used", 8)
PAUSE = ("-vf", "select='not(between(n,30,67))'", "-fps_mode", "passthrough")
FRAMES = draw_numbers(125)


def numbers(path):
    """Of all the frames that mlb takes for whole."""
    index = verify(path).index
    with read_video(path, index) as video:
        return read_numbers(np.array(list(rgb_pictures(video, index.timeline.whole_frames(), 64))))


def with_sound(video, target, seconds, *options):
    ffmpeg("-i", video, "-f", "lavfi", "-i", f"sine=d={seconds}", "-c:v", "copy", *options, target)
    return target


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("recordings") / "plain.mp4", FRAMES, 25, *H264)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv"])
def test_a_clip_may_end_at_the_duration_that_longer_sound_sets(mlb, plain, tmp_path, name):
    with av.open(str(video := with_sound(plain, tmp_path / name, 6.3))) as file:
        stated_s = round(file.duration / 1e6, 2)
    said = mlb.adopt(video, stated=(4, stated_s), rounded=(4, 5.06), late=(4, 7)).err
    assert "1 clip will fail" in said
    for command in (EXTRACT, ("cut", "--workers", 1)):
        assert "late: The clip ends at 7.00 s" in mlb(*command, status=1).err
    for clip_id in ("stated", "rounded"):
        cut = decode(mlb.root / mlb.manifest("cuts", "clip_id").path[clip_id])
        assert (
            read_numbers(mlb.workspace.frames(clip_id)) == read_numbers(cut) == [*range(100, 125)]
        )


def test_a_gif_is_a_video(mlb, plain, tmp_path):
    ffmpeg("-i", plain, "-final_delay", 150, gif := tmp_path / "v.gif")
    mlb.adopt(gif, middle=(2, 3), end=(4.8, 6.4))
    mlb(*EXTRACT)
    mlb("cut", "--workers", 1)
    cut = decode(mlb.root / mlb.manifest("cuts", "clip_id").path["middle"])
    assert read_numbers(mlb.workspace.frames("middle")) == read_numbers(cut) == [*range(50, 75)]
    assert read_numbers(mlb.workspace.frames("end")) == [*range(120, 124), *[124] * 36]
    assert mlb.workspace.frame_times("middle") == pytest.approx(np.arange(50, 75) / 25)


@pytest.mark.parametrize(
    ("suffix", "count", "options"),
    [(".ts", 10, ()), (".ts", 90, ()), (".mkv", 60, ("-live", 1))],
)
def test_timestamps_that_restart_are_refused_with_a_command_that_mends_them(
    tmp_path, suffix, count, options
):
    parts = [
        write_video(tmp_path / f"{number}{suffix}", frames, 25, *H264, *options).read_bytes()
        for number, frames in enumerate(np.split(FRAMES, [count]))
    ]
    (joined := tmp_path / f"it's a $game{suffix}").write_bytes(b"".join(parts))
    with pytest.raises(MlbError, match="start again") as refusal:
        verify(joined)
    _, *arguments = shlex.split(str(refusal.value).split("Mend it: ")[1])
    ffmpeg(*arguments)
    assert numbers(joined.with_name("it's a $game-mended.mp4")) == [*range(125)]


@pytest.mark.parametrize(
    "codec", [H264, HEVC, ("-c:v", "mpeg2video", "-bf", 2)], ids=lambda c: c[1]
)
def test_a_transport_stream_may_start_and_stop_anywhere(tmp_path, codec):
    content = write_video(tmp_path / "whole.ts", FRAMES, 25, *codec).read_bytes()
    for stop in np.array([0.6, 0.99]) * len(content):
        for size in (int(stop), int(stop) // 188 * 188):
            (video := tmp_path / "v.ts").write_bytes(content[188 * 20 : size])
            own, shown = numbers(video), read_numbers(decode(video))
            assert verify(video).shortfall is None
            assert own[:-2] == [*range(own[0], own[0] + len(own) - 2)]
            assert set(own) <= set(shown)
            assert own[-1] >= shown[-1] - 8


def test_a_stopped_stream_is_downloaded_but_a_broken_transfer_is_not(mlb, server, plain, tmp_path):
    ffmpeg("-i", plain, "-c", "copy", whole := tmp_path / "whole.ts")
    server.files["game.ts"] = whole.read_bytes()[:-1000]
    mlb.index_rows([{"video": f"{server.url}/game.ts", "start": 1, "end": 2}])
    server.misbehave = lambda *_: Fault(cut_after=whole.stat().st_size // 2 + 1, omit_length=True)
    assert "incomplete" in mlb("download", "--retries", 0, status=1).err
    server.misbehave = lambda *_: None
    assert "cut off" not in mlb("download").err


@pytest.mark.parametrize(("name", "codec"), [("v.mp4", H264), ("v.ts", H264), ("v.webm", VP9)])
def test_a_screen_recording_holds_its_picture_while_nothing_moves(mlb, tmp_path, name, codec):
    video = write_video(tmp_path / name, FRAMES, 25, *codec, *PAUSE)
    assert "still picture from 1.16 to 2.72 s" in mlb.adopt(video, a=(1, 3)).err
    mlb(*EXTRACT)
    ffmpeg("-i", video, "-vf", "fps=25", even := tmp_path / "even.mp4")
    assert read_numbers(mlb.workspace.frames("a")) == read_numbers(decode(even))[25:75]


def test_a_pause_is_a_dropout_if_the_sound_stops_too(tmp_path):
    silent = write_video(tmp_path / "silent.mp4", FRAMES, 25, *H264, *PAUSE)
    assert not verify(with_sound(silent, tmp_path / "still.mp4", 5)).index.timeline.damaged
    holed = with_sound(
        silent, tmp_path / "holed.mkv", 5, "-af", "aselect='not(between(t,1.2,2.7))'"
    )
    assert verify(holed).index.timeline.damaged_s == [(1.2, 2.72)]


@pytest.mark.parametrize(
    ("name", "codec", "lost"),
    [
        ("v.mp4", H264, range(55, 60)),
        ("v.mkv", (*H264, "-x264-params", "cqm4=" + ",".join(["17"] * 16)), range(55, 81)),
        ("v.ts", H264, range(55, 85)),
        ("v.ts", HEVC, range(55, 85)),
    ],
)
def test_lost_packets_spoil_the_frames_up_to_the_next_keyframe(tmp_path, name, codec, lost):
    video = lose_packets(write_video(tmp_path / name, FRAMES, 25, *codec), lost)
    timeline = verify(video).index.timeline
    ((start_s, end_s),) = timeline.damaged_s
    assert (start_s, end_s) == (pytest.approx(2.2, abs=0.21), 4)
    assert not timeline.stills_s
    assert numbers(video)[-25:] == [*range(100, 125)]


@pytest.mark.parametrize("codec", [H264, HEVC], ids=lambda codec: codec[1])
def test_joined_segments_whose_timestamps_run_on_are_whole(tmp_path, codec):
    segments = "-f", "segment", "-segment_time", 2
    write_video(tmp_path / "%d.ts", FRAMES, 25, *codec, *segments)
    parts = [part.read_bytes() for part in sorted(tmp_path.iterdir())]
    (video := tmp_path / "v.ts").write_bytes(b"".join(parts))
    with av.open(str(video)) as file:
        assert any(packet.is_corrupt for packet in file.demux(video=0))
    assert numbers(video) == [*range(125)]


@pytest.mark.parametrize(
    ("name", "cover"), [("v.mkv", "png"), ("v.mkv", "h264"), ("v.mp4", "mjpeg")]
)
def test_cover_art_is_passed_over(plain, tmp_path, name, cover):
    ffmpeg("-i", plain, "-frames:v", 1, "-c:v", cover, art := tmp_path / "art.mkv")
    ffmpeg("-i", art, "-i", plain, "-map", 0, "-map", 1, "-c", "copy", video := tmp_path / name)
    assert numbers(video) == [*range(125)]


@pytest.mark.parametrize("fps", [10, 25])
def test_clips_on_both_sides_of_damage_get_frames_and_flow(mlb, plain, fps):
    video = lose_packets(plain, range(55, 60))
    ((start_s, end_s),) = verify(video).index.timeline.damaged_s
    mlb.adopt(video, before=(2, start_s), across=(2, 4.2), after=(end_s, 4.2))
    said = mlb("extract", "--size", 32, "--fps", fps, "--workers", 1, status=1).err
    assert "2 clips done, 1 failed" in said
    assert "across: The video has no whole frames" in said

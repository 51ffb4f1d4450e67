import errno

import av
import numpy as np
import pytest

from mlbcli.video.media.sound import Sound
from tests.support.cuts import assert_plain
from tests.support.videos import (
    decode,
    draw_numbers,
    ffmpeg,
    numbers_between,
    read_numbers,
    write_video,
)

CUT = ("cut", "--workers", 1)
H264 = ("-c:v", "libx264", "-preset", "veryfast", "-g", 20)
FPS = 20


def short_video(path, *options, count=80):
    return write_video(path, draw_numbers(count), FPS, *options)


def cuts(mlb, column="path"):
    values = mlb.manifest("cuts", "clip_id")[column].to_dict()
    return {key: mlb.root / path for key, path in values.items()} if column == "path" else values


def assert_frames(mlb, clips):
    for key, path in cuts(mlb).items():
        wanted = range(*(round(time_s * FPS) for time_s in clips[key]))
        assert read_numbers(decode(path)) == list(wanted)
        if cuts(mlb, "method")[key] != "copy":
            assert_plain(path, len(wanted))


def beep_s(path):
    padded = ("-af", "aresample=async=1:first_pts=0", "-ac", 1, "-ar", 8000)
    sound = np.frombuffer(ffmpeg("-i", path, *padded, "-f", "f32le", "-"), np.float32)
    return np.flatnonzero(np.abs(sound) > 0.3)[0] / 8000


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp4", "aac"), ("mkv", "libopus"), ("mkv", "pcm_s16le")]
)
@pytest.mark.parametrize("options", [(), ("--copy",)])
def test_sound_is_kept_in_step(mlb, numbered, tmp_path, suffix, codec, options):
    beep = "aevalsrc='sin(3000*t)*between(t,3,3.5)':d=12:s=48000"
    ffmpeg(
        "-i",
        numbered(),
        "-f",
        "lavfi",
        "-i",
        beep,
        "-c:v",
        "copy",
        "-c:a",
        codec,
        video := tmp_path / f"v.{suffix}",
    )
    mlb.adopt(video, a=(2.002, 4.004))
    mlb("cut", *options)
    path = mlb.root / mlb.manifest("cuts").path[0]
    assert read_numbers(decode(path)) == numbers_between("plain.mp4", 2.002, 4.004)
    sound = np.frombuffer(ffmpeg("-i", path, "-ac", 1, "-ar", 8000, "-f", "f32le", "-"), np.float32)
    assert np.flatnonzero(np.abs(sound) > 0.3)[0] / 8000 == pytest.approx(0.998, abs=0.012)
    assert len(sound) / 8000 == pytest.approx(2.002, abs=0.05)


def test_odd_ids_stay_inside_the_workspace(mlb, numbered, tmp_path):
    ids = ["../../../escape", "/etc/x", "..", "a:b %2F", "-rf", ":" * 100, ":" * 101]
    mlb.adopt(numbered(), **dict.fromkeys(ids, (1, 1.5)))
    mlb(*CUT)
    files = list(tmp_path.rglob("*.mp4"))
    assert sum(file.parent == mlb.root / "data" / "cuts" / "segmented" for file in files) == len(
        ids
    )
    assert len(files) == len(ids) + 1


def test_only_changed_or_damaged_cuts_are_made_again(mlb, numbered):
    mlb.adopt(numbered(), a=(1, 2), b=(2, 3), c=(3, 4), late=(11, 13))
    said = mlb(*CUT, status=1).err
    assert "late: The clip ends at 13.00 s, but the video's frames end at 12.01 s" in said
    damaged = mlb.root / mlb.manifest("cuts", "clip_id").path["c"]
    damaged.write_bytes(bytes(damaged.stat().st_size))
    mlb.adopt(numbered(), a=(1, 2), b=(2, 3.5), c=(3, 4))
    assert mlb.stage("cut") == (2, 0, 1, 0)
    assert "2 clips done, 1 already done" in mlb(*CUT).err
    assert len(decode(damaged)) == 60


SOUNDS = {
    "pcm.avi": ("-c:v", "mjpeg", "-c:a", "pcm_u8"),
    "ac3.avi": (*H264, "-bf", 0, "-c:a", "ac3", "-ar", 48000),
    # MP4 cannot hold MP3 at this rate.
    "mp3.flv": (*H264, "-c:a", "mp3", "-ar", 11025),
    "late clock.ts": (*H264, "-c:a", "aac", "-output_ts_offset", 100),
}


@pytest.mark.parametrize("name", SOUNDS)
def test_sound_is_cut_from_the_start_and_after_a_seek(mlb, tmp_path, name):
    beeps = ("-f", "lavfi", "-i", "aevalsrc='sin(3000*t)*between(mod(t,1),0.2,0.4)':d=4:s=16000")
    ffmpeg("-i", short_video(tmp_path / "s.mp4"), *beeps, *SOUNDS[name], video := tmp_path / name)
    mlb.adopt(video, **(clips := {"first": (0, 0.5), "later": (3, 3.5)}))
    for options in ((), ("--copy",)):
        mlb(*CUT, *options)
        assert_frames(mlb, clips)
        assert list(map(beep_s, cuts(mlb).values())) == pytest.approx([0.2, 0.2], abs=0.012)
    assert set(cuts(mlb, "method").values()) == {"re-encode" if name == "pcm.avi" else "copy"}


def test_sound_may_begin_late_and_end_early(mlb, tmp_path):
    beep = ("-itsoffset", 1, "-f", "lavfi", "-i", "aevalsrc='sin(3000*t)':d=1")
    ffmpeg("-i", short_video(tmp_path / "s.mp4"), *beep, *H264, video := tmp_path / "v.mkv")
    mlb.adopt(video, before=(0, 1), across=(0.5, 2.5), after=(3, 4))
    mlb(*CUT)
    assert beep_s(cuts(mlb)["across"]) == pytest.approx(0.5, abs=0.012)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("ts", H264), ("ts", ("-q:v", 2)), ("webm", ("-deadline", "realtime"))],
    ids=["h264", "mpeg2", "vp9"],
)
def test_a_clip_may_cross_a_change_of_size(mlb, tmp_path, suffix, codec):
    for half, frames in enumerate(np.split(draw_numbers(40), 2)):
        size = f"scale=iw*{half + 1}:-1"
        write_video(tmp_path / f"{half}.{suffix}", frames, FPS, "-vf", size, *codec)
    (halves := tmp_path / "halves.txt").write_text(f"file 0.{suffix}\nduration 1\nfile 1.{suffix}")
    ffmpeg("-f", "concat", "-i", halves, "-c", "copy", video := tmp_path / f"v.{suffix}")
    clips = {"before": (0, 1), "whole": (0, 2), "after": (1.5, 2)}
    mlb.adopt(video, **clips)
    for options in ((), ("--copy", "--force")):
        mlb(*CUT, *options)
        assert_frames(mlb, clips)
        assert cuts(mlb, "method")["whole"] == "re-encode"
        for key, width in (("before", 192), ("whole", 192), ("after", 384)):
            with av.open(str(cuts(mlb)[key])) as file:
                assert next(file.decode(video=0)).width == width


def test_an_error_of_ffmpeg_fails_only_its_own_clip(mlb, tmp_path, monkeypatch):
    silence = ("-f", "lavfi", "-i", "anullsrc=d=4")
    ffmpeg("-i", short_video(tmp_path / "s.mp4"), *silence, *H264, video := tmp_path / "v.mkv")

    def packets_for(sound, output, start_s, *rest):
        if start_s < 0.5:
            raise av.error.PermissionError(errno.EPERM, "Operation not permitted")
        return []

    monkeypatch.setattr(Sound, "packets_for", packets_for)
    mlb.adopt(video, bad=(0, 1), good=(1, 2))
    assert "bad: FFmpeg cannot cut this part of v.mkv" in mlb(*CUT, status=1).err
    assert read_numbers(decode(cuts(mlb)["good"])) == list(range(20, 40))


WHOLE = {
    "plain": ((), "remux"),
    "open groups": (("-x264-params", "open-gop=1:keyint=18:b-adapt=0:scenecut=0"), "re-encode"),
    "10 bits": (("-pix_fmt", "yuv420p10le"), "re-encode"),
    "anamorphic": (("-vf", "setsar=2"), "re-encode"),
}


@pytest.mark.parametrize(("options", "method"), WHOLE.values(), ids=WHOLE)
def test_a_whole_video_is_copied_if_every_reader_shows_it_alike(mlb, tmp_path, options, method):
    mlb.adopt(video := short_video(tmp_path / "v.mp4", *H264, *options, count=40), a=(0, 2))
    mlb(*CUT)
    assert cuts(mlb, "method") == {"a": method}
    assert_frames(mlb, {"a": (0, 2)})
    if method == "remux":
        assert np.array_equal(decode(cuts(mlb)["a"]), decode(video))
        assert "1 already done" in mlb(*CUT, "--copy").err
        mlb(*CUT, "--reencode")
        assert cuts(mlb, "method") == {"a": "re-encode"}


@pytest.mark.parametrize("hiding", [("-ss", 0.25), ("-display_rotation", 180)])
def test_a_whole_video_that_hides_frames_or_is_turned_is_reencoded(mlb, tmp_path, hiding):
    stored = short_video(tmp_path / "s.mp4", *H264, count=20)
    ffmpeg(*hiding, "-i", stored, "-c", "copy", video := tmp_path / "v.mp4")
    shown = decode(video).astype(int)
    mlb.adopt(video, a=(0, len(shown) / FPS))
    mlb(*CUT)
    assert cuts(mlb, "method") == {"a": "re-encode"}
    assert np.abs(decode(cuts(mlb)["a"]) - shown).mean() < 2


def test_each_kind_of_cut_replaces_the_other_but_a_failure_does_not(mlb, tmp_path):
    def hiding():
        assert mlb.stage("cut") == (1, 0, 0, 0)
        return mlb("status", "--json").json["cuts_with_edit_lists"]

    mlb.adopt(video := short_video(tmp_path / "v.mp4", *H264), a=(0.5, 1.5))
    assert "Give one of them" in mlb(*CUT, "--copy", "--reencode", status=2).err
    mlb(*CUT, "--copy")
    assert "1 already done" in mlb(*CUT, "--copy").err
    assert "With edit lists" in mlb("status").out
    assert "Replacing 1 lossless cut" in mlb(*CUT).err
    assert_plain(cuts(mlb)["a"], 20)
    assert hiding() == 0
    assert "1 already done" in mlb(*CUT, "--reencode").err
    assert "1 clip done" in mlb(*CUT, "--copy").err

    content = cuts(mlb)["a"].read_bytes()
    video.unlink()
    mlb(*CUT, status=(1, 2))
    assert (hiding(), cuts(mlb)["a"].read_bytes()) == (1, content)


def test_a_cut_that_cannot_be_copied_is_named_and_reencoded_once(mlb, tmp_path):
    mlb.adopt(short_video(tmp_path / "v.avi", "-c:v", "mjpeg"), a=(0.5, 1.5))
    assert "no exact copy of a" in mlb(*CUT, "--copy").err
    written_ns = cuts(mlb)["a"].stat().st_mtime_ns
    assert "1 already done" in mlb(*CUT, "--copy").err
    assert cuts(mlb)["a"].stat().st_mtime_ns == written_ns

import numpy as np
import pytest

from tests.support.videos import decode, ffmpeg, numbers_between, read_numbers


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp4", "aac"), ("mkv", "libopus"), ("mkv", "pcm_s16le")]
)
@pytest.mark.parametrize("options", [(), ("--reencode",)])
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
    ids = ["../../../escape", "/etc/x", "..", "a:b %2F", "-rf"]
    mlb.adopt(numbered(), **dict.fromkeys(ids, (1, 1.5)))
    mlb("cut")
    files = list(tmp_path.rglob("*.mp4"))
    assert sum(file.parent == mlb.root / "data" / "cuts" / "segmented" for file in files) == len(
        ids
    )
    assert len(files) == len(ids) + 1


def test_only_changed_or_damaged_cuts_are_made_again(mlb, numbered):
    mlb.adopt(numbered(), a=(1, 2), b=(2, 3), c=(3, 4), late=(11, 13))
    assert (
        "late: The clip ends at 13.00 s, but the video's frames end at 12.01 s"
        in mlb("cut", status=1).err
    )
    damaged = mlb.root / mlb.manifest("cuts", "clip_id").path["c"]
    damaged.write_bytes(bytes(damaged.stat().st_size))
    mlb.adopt(numbered(), a=(1, 2), b=(2, 3.5), c=(3, 4))
    assert mlb.stage("cut") == (2, 0, 1, 0)
    assert "2 clips done, 1 already done" in mlb("cut").err
    assert len(decode(damaged)) == 60

"""A video that shows its own frame numbers proves cuts and extracted frames exact."""

import av
import cv2
import numpy as np
import pytest

from tests.support.cuts import assert_plain
from tests.support.videos import (
    NTSC,
    VARIANTS,
    decode,
    draw_numbers,
    nearest_numbers,
    numbers_between,
    read_numbers,
    write_video,
)

# Keyframes are 5.005 s apart. The clips start at one, just before one, and far from any.
CLIPS = {
    "first": (0, 0.9),
    "between": (2.37, 4.11),
    "across": (4.99, 6.2),
    "keyframe": (5.005, 5.5),
    "last": (11.2, 12.01),
}


def opencv_frames(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (reply := capture.read())[0]:
        frames.append(reply[1])
    return np.array(frames)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("options", [(), ("--copy",)], ids=["default", "copy"])
def test_cuts_hold_exactly_the_annotated_frames(mlb, numbered, variant, options):
    mlb.adopt(numbered(variant), **CLIPS)
    mlb("cut", "--workers", 1, *options)
    source = decode(numbered(variant))
    source_numbers = read_numbers(source)
    for cut in mlb.manifest("cuts").itertuples():
        path, wanted = mlb.root / cut.path, numbers_between(variant, *CLIPS[cut.clip_id])
        frames = decode(path)
        assert read_numbers(frames) == wanted
        assert cut.method == ("copy" if options and "vp8" not in variant else "re-encode")
        if cut.method == "copy":
            assert np.array_equal(frames, source[[source_numbers.index(n) for n in wanted]])
        else:
            assert_plain(path, len(wanted))
        if "av1" not in variant or not options:  # OpenCV's wheels have no AV1 decoder.
            assert read_numbers(opencv_frames(path)) == wanted
        with av.open(str(path)) as file:
            times = [frame.time for frame in file.decode(video=0)]
        assert times == pytest.approx([float((n - wanted[0]) / NTSC) for n in wanted], abs=1e-5)


@pytest.mark.parametrize("variant", VARIANTS)
def test_extracted_frames_are_the_nearest_ones(mlb, numbered, variant):
    mlb.adopt(numbered(variant), **CLIPS, whole=(0.5, 11.5))
    for fps in (25, 60):
        mlb("extract", "--fps", fps, "--size", 64, "--no-flow", "--workers", 1)
    for clip_id, span in (CLIPS | {"whole": (0.5, 11.5)}).items():
        assert read_numbers(mlb.workspace.frames(clip_id)) == nearest_numbers(variant, *span, 25)
        every = numbers_between(variant, *span)
        assert read_numbers(mlb.workspace.frames(clip_id, fps=60)) == every
        assert mlb.workspace.frame_times(clip_id, fps=60) == pytest.approx(
            [float(n / NTSC) for n in every], abs=1e-6
        )
    assert mlb.workspace.frame_times("first") == pytest.approx(np.arange(23) / 25)


def test_a_cut_of_a_cut_is_exact(mlb, numbered, tmp_path):
    mlb.adopt(numbered(), outer=(2.37, 8))
    mlb("cut", "--copy")
    outer = (mlb.root / mlb.manifest("cuts").path[0]).rename(tmp_path / "outer.mp4")
    mlb.adopt(outer, inner=(0, 1))
    mlb("cut", "--copy")
    mlb("extract", "--fps", 60, "--size", 64, "--no-flow")
    wanted = numbers_between("plain.mp4", 2.37, 8)[:60]
    assert read_numbers(decode(mlb.root / mlb.manifest("cuts", "clip_id").path["inner"])) == wanted
    assert read_numbers(mlb.workspace.frames("inner", fps=60)) == wanted


def test_2997_fps_gives_the_same_frame_times(mlb, tmp_path):
    mlb.adopt(write_video(tmp_path / "v.mkv", draw_numbers(150), NTSC / 2), a=(2.37, 4.11))
    mlb("extract", "--size", 64, "--no-flow")
    samples = np.arange(60, 103)
    assert mlb.workspace.frame_times("a") == pytest.approx(samples / 25)
    assert read_numbers(mlb.workspace.frames("a")) == [
        round(k * NTSC / 50) for k in samples.tolist()
    ]

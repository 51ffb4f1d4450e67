import random
import shutil

import cv2
import numpy as np
import pytest

from mlbcli import MlbError, tvl1
from mlbcli.stages.extract.plan import CHUNK_SAMPLES, covering, plan_chunks
from tests.support.videos import (
    decode,
    draw_numbers,
    ffmpeg,
    nearest_numbers,
    read_numbers,
    write_video,
)

SMALL = ("--size", 64, "--workers", 1)


@pytest.mark.parametrize("seed", range(10))
def test_chunks_cover_the_union_once_and_short_clips_exactly(seed):
    chance = random.Random(seed)
    short, long = (
        [range(at := chance.randrange(9000), at + length) for _ in range(count)]
        for count, length in ((20, 175), (4, 1500))
    )
    chunks = plan_chunks([short, long])
    assert [n for chunk in chunks for n in chunk] == sorted(set().union(*short, *long))
    assert max(map(len, chunks)) <= CHUNK_SAMPLES
    assert set().union(
        *(chunk for clip in short for chunk in covering(chunks, clip))
    ) == set().union(*short)


def test_overlapping_clips_share_chunks_and_flow_crosses_their_edges(mlb, numbered):
    mlb.adopt(numbered(), long=(0, 11), inside=(9, 10.6), single=(11.5, 11.53))
    mlb("extract", *SMALL)
    chunks = mlb.manifest("chunks")
    assert chunks.groupby("stream").samples.sum().to_dict() == {"flow": 276, "rgb": 276}
    assert len(list(mlb.root.glob("data/frames/*/*/*"))) == 6
    flow = mlb.workspace.flow("long")
    assert (flow.shape, flow.dtype) == ((274, 64, 192, 2), np.float32)
    # The texture slides one pixel for each source frame.
    moved = np.diff(nearest_numbers("plain.mp4", 0, 11, 25))
    assert np.abs(np.median(flow[:, 44:60, 30:160, 0], axis=(1, 2)) - moved).mean() < 0.3
    assert np.array_equal(mlb.workspace.flow("inside"), flow[225:264])
    assert mlb.workspace.flow("single").shape == (0, 64, 192, 2)


def test_a_still_picture_has_exactly_zero_flow(mlb, tmp_path):
    mlb.adopt(
        write_video(tmp_path / "v.mp4", draw_numbers(1).repeat(9, 0), 25, "-qp", 0), a=(0, 0.36)
    )
    mlb("extract", *SMALL)
    assert not mlb.workspace.flow("a").any()


def test_real_footage_keeps_to_its_size_and_error_bounds(mlb, real_data):
    video = real_data / "footage" / "swing1.mp4"
    mlb.adopt(video, a=(1, 3))
    mlb("extract")
    assert mlb.manifest("chunks").size_bytes.sum() / 50 <= 24_000
    source = decode(video, 454, 256)[25:75]
    assert cv2.PSNR(mlb.workspace.frames("a"), source) > 35
    direct = tvl1(np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in source[:13]]))
    assert (
        np.linalg.norm(mlb.workspace.flow("a")[:12] - direct.clip(-20, 20), axis=-1).mean() < 0.07
    )


def test_even_noise_keeps_to_the_size_bound(mlb, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (25, 256, 454, 3), np.uint8)
    mlb.adopt(write_video(tmp_path / "v.mp4", noise, 25, "-preset", "ultrafast"), a=(0, 1))
    mlb("extract")
    assert mlb.manifest("chunks").size_bytes.sum() / 25 <= 24_000


COLOURS = {
    "untagged": [],
    "bt709": ["-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709"],
    "full range": ["-vf", "scale=out_range=full", "-color_range", "pc"],
    "10 bits": ["-pix_fmt", "yuv420p10le"],
    "4:4:4": ["-pix_fmt", "yuv444p"],
    "rgb": ["-c:v", "libx264rgb", "-pix_fmt", "rgb24"],
}


@pytest.mark.parametrize("options", COLOURS.values(), ids=COLOURS)
def test_colours_survive(mlb, tmp_path, options):
    colours = np.array([[220, 30, 40], [20, 200, 60], [10, 10, 10], [240, 240, 240]], np.uint8)
    frames = np.broadcast_to(colours.repeat(32, axis=0), (5, 64, 128, 3))
    mlb.adopt(write_video(tmp_path / "v.mp4", frames, 25, *options), a=(0, 0.2))
    mlb("extract", *SMALL, "--no-flow")
    mlb("cut", "--reencode")
    for result in (
        mlb.workspace.frames("a"),
        decode(mlb.root / mlb.manifest("cuts").path[0], 128, 64),
    ):
        assert np.abs(result[2, 32, 16::32].astype(int) - colours).max() <= 4


def test_rotated_and_anamorphic_videos_come_out_as_players_show_them(mlb, numbered, tmp_path):
    ffmpeg(
        "-i",
        numbered(),
        "-t",
        1,
        "-vf",
        "transpose=clock,scale=64:96,setsar=1/2",
        sideways := tmp_path / "s.mp4",
    )
    ffmpeg("-display_rotation", 90, "-i", sideways, "-c", "copy", video := tmp_path / "v.mp4")
    mlb.adopt(video, a=(0.2, 0.6))
    mlb("extract", *SMALL, "--no-flow")
    mlb("cut")
    frames = mlb.workspace.frames("a")
    assert frames.shape[1:] == (64, 192, 3)
    assert read_numbers(frames) == nearest_numbers("plain.mp4", 0.2, 0.6, 25)
    assert read_numbers(decode(mlb.root / mlb.manifest("cuts").path[0])) == list(range(12, 36))


@pytest.mark.parametrize("variant", ["plain.mp4", "fragmented.mp4", "h264.mkv", "vp9.webm"])
def test_clips_past_a_cut_off_file_fail_and_the_rest_finish(mlb, numbered, tmp_path, variant):
    content = numbered(variant).read_bytes()
    (video := tmp_path / variant).write_bytes(content[: len(content) * 2 // 3])
    assert "is cut off" in mlb.adopt(video, early=(1, 2), late=(6, 11)).err
    assert "late: The clip ends at 11.00 s" in mlb("extract", *SMALL, "--no-flow", status=1).err
    assert read_numbers(mlb.workspace.frames("early")) == nearest_numbers(variant, 1, 2, 25)
    with pytest.raises(MlbError, match="failed in mlb extract"):
        mlb.workspace.frames("late")


def test_damage_in_the_middle_of_a_video_fails_only_its_clips(mlb, numbered, tmp_path):
    content = bytearray(numbered().read_bytes())
    middle = len(content) * 65 // 100
    content[middle : middle + 2000] = bytes(2000)
    (video := tmp_path / "v.mp4").write_bytes(content)
    mlb.adopt(video, before=(1, 2), hit=(5.2, 9.9), after=(10.2, 11))
    assert "hit: v.mp4 cannot be decoded near" in mlb("extract", *SMALL, "--no-flow", status=1).err
    assert mlb.stage("extract") == (2, 1, 0, 0)


def test_60_fps_is_refused_for_a_30_fps_video(mlb, tmp_path):
    said = mlb.adopt(write_video(tmp_path / "v.mp4", draw_numbers(60), 30), a=(0, 1)).err
    assert "--fps 60 will be refused" in said
    assert "too few for --fps 60" in mlb("extract", "--fps", 60, status=1).err


def test_only_what_changed_is_extracted_again(mlb, numbered):
    mlb.adopt(numbered(), a=(1, 2), b=(3, 4))
    mlb("extract", *SMALL, "--no-flow")
    with pytest.raises(MlbError, match="has no flow"):
        mlb.workspace.flow("a")
    pictures = {path: path.stat().st_mtime_ns for path in mlb.root.glob("data/frames/*/*/*")}
    assert "2 clips done" in mlb("extract", *SMALL).err
    assert "2 already done" in mlb("extract", *SMALL, "--no-flow").err
    assert "2 clips done" in mlb("extract", "--size", 32).err
    assert mlb.workspace.frames("a").shape == (25, 32, 96, 3)
    assert "Extracting" not in mlb("extract", *SMALL).err
    assert {path: path.stat().st_mtime_ns for path in pictures} == pictures

    mlb.adopt(numbered(), a=(1, 2), b=(1.5, 4))
    assert mlb.stage("extract") == (1, 0, 1, 0)
    assert "1 clip done, 1 already done" in mlb("extract", *SMALL).err
    before = mlb.workspace.flow("a"), mlb.workspace.frames("b")
    mlb("clean", "extract", "--unused")
    assert len(list(mlb.root.glob("data/frames/*/*/*"))) == 4
    assert all(map(np.array_equal, before, (mlb.workspace.flow("a"), mlb.workspace.frames("b"))))


@pytest.mark.parametrize("harm", ["deleted", "zeroed"])
def test_a_harmed_chunk_is_named_and_then_repaired(mlb, numbered, harm):
    mlb.adopt(numbered(), a=(1, 2), b=(3, 4))
    mlb("extract", *SMALL)
    before = mlb.workspace.flow("a")
    chunk = min(mlb.root.glob("data/frames/*/*/*.npz"))
    chunk.unlink() if harm == "deleted" else chunk.write_bytes(bytes(chunk.stat().st_size))
    with pytest.raises(MlbError, match="Run mlb extract to repair it"):
        mlb.workspace.flow("a")
    assert "1 clip done, 1 already done" in mlb("extract", *SMALL).err
    assert np.array_equal(mlb.workspace.flow("a"), before)


def test_frames_outlive_their_video(mlb, numbered, tmp_path):
    mlb.adopt(video := shutil.copy(numbered(), tmp_path / "v.mp4"), a=(1, 2))
    mlb("extract", *SMALL)
    video.unlink()
    mlb("extract", *SMALL)
    mlb("extract", *SMALL, "--force", status=1)
    assert len(mlb.workspace.frames("a")) == 25


def test_a_gpu_that_is_not_there_is_refused_before_any_work(mlb, numbered):
    mlb.adopt(numbered(), a=(1, 2))
    for command in ("extract", "features", "train"):
        assert '"cuda:99" is not usable' in mlb(command, "--device", "cuda:99", status=2).err
    assert not (mlb.root / "manifests" / "frames.parquet").exists()

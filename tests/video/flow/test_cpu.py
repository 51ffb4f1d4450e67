import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from mlbcli import MlbError, tvl1
from mlbcli.video.flow.cpu import CpuKernels
from tests.support.scenes import (
    drifting,
    end_point_error,
    gray_frames,
    middlebury_error,
    opencv_flow,
)


@pytest.mark.slow
def test_real_footage_is_within_a_thirtieth_of_a_pixel_of_opencv(real_data):
    for path in sorted(real_data.glob("footage/*.mp4")):
        frames = gray_frames(path)
        pair = frames[len(frames) // 3 :][:2]
        assert end_point_error(tvl1(pair)[0], opencv_flow(pair)) < 0.03, path.name


@pytest.mark.parametrize("name", ["RubberWhale", "Venus"])
def test_middlebury_error_is_within_3_percent_of_opencvs(real_data, name):
    folder = real_data / "middlebury" / name
    ours = middlebury_error(folder, lambda pair: tvl1(pair)[0])
    assert ours == pytest.approx(middlebury_error(folder, opencv_flow), rel=0.03)


@pytest.mark.parametrize("size", [(16, 16), (19, 33), (48, 64), (63, 47), (90, 129)])
def test_every_size_matches_opencv_up_to_its_borders(size):
    pair = drifting(2, *size)
    assert end_point_error(tvl1(pair)[0], opencv_flow(pair)) < 0.03


def test_known_motion_is_found_with_x_first():
    flow = tvl1(drifting(3, 80, 120))
    assert (flow.shape, flow.dtype) == ((2, 80, 120, 2), np.float32)
    assert end_point_error(flow[:, 10:-10, 10:-10], [1.5, -0.75]) < 0.05


@pytest.mark.parametrize("size", [(1, 1), (2, 40), (7, 16), (21, 45)])
def test_the_median_network_equals_opencvs_median(size):
    start = np.random.default_rng(0).normal(size=(2, 1, *size)).astype(np.float32)
    level = CpuKernels().level(np.zeros((2, *size), np.float32), list(start))
    level.median(None)
    expected = np.array([cv2.medianBlur(plane[0], 5) for plane in start])
    assert np.concatenate(level.flow()) == pytest.approx(expected, rel=1e-6)


def test_a_pair_does_not_depend_on_its_neighbours_or_the_threads():
    frames = np.concatenate([drifting(3, 37, 50), drifting(3, 37, 50, (-3, 2), seed=1)])
    alone = np.concatenate([tvl1(frames[n : n + 2]) for n in range(5)])
    assert np.array_equal(tvl1(frames), alone)
    assert np.array_equal(tvl1(frames, threads=3), alone)


def test_still_flat_and_single_frames():
    assert not tvl1(drifting(1, 40, 40).repeat(2, axis=0)).any()
    assert np.isfinite(tvl1(np.uint8([0, 255]).repeat(1600).reshape(2, 40, 40))).all()
    assert tvl1(drifting(1, 40, 40)).shape == (0, 40, 40, 2)


def test_processors_without_avx512_give_the_same_flow(tmp_path):
    np.save(tmp_path / "in.npy", pair := drifting(2, 48, 70))
    code = "import mlbcli, numpy; numpy.save('out.npy', mlbcli.tvl1(numpy.load('in.npy')))"
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | generic, check=True)
    assert end_point_error(np.load(tmp_path / "out.npy"), tvl1(pair)) < 0.03


@pytest.mark.parametrize(
    "gray", [np.zeros((2, 8, 8)), np.zeros((2, 8, 8, 3), np.uint8), np.zeros((0, 8, 8), np.uint8)]
)
def test_other_arrays_are_refused(gray):
    with pytest.raises(MlbError, match="uint8 frames x height x width"):
        tvl1(gray)

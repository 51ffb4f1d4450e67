"""Frames with known motion. Only numpy and OpenCV are used, as on a bare GPU machine."""

import cv2
import numpy as np


def drifting(count, height, width, step=(1.5, -0.75), seed=0):
    """A smooth texture that moves by `step` pixels a frame."""
    noise = (
        np.random.default_rng(seed).uniform(0, 255, (height + 64, width + 64)).astype(np.float32)
    )
    texture = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX)
    shifts = (
        np.float32([[1, 0, n * step[0] - 32], [0, 1, n * step[1] - 32]]) for n in range(count)
    )
    return (
        np.stack(
            [
                cv2.warpAffine(texture, s, (width, height), borderMode=cv2.BORDER_REFLECT)
                for s in shifts
            ]
        )
        .round()
        .astype(np.uint8)
    )


def gray_frames(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (reply := capture.read())[0]:
        small = cv2.resize(reply[1], (454, 256), interpolation=cv2.INTER_AREA)
        frames.append(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY))
    return np.stack(frames)


def opencv_flow(pair):
    return cv2.optflow.DualTVL1OpticalFlow_create().calc(pair[0], pair[1], None)


def end_point_error(flow, reference):
    return float(np.linalg.norm(flow - reference, axis=-1).mean())


def middlebury_error(folder, flow_of):
    pair = np.stack(
        [cv2.imread(str(folder / f"frame{n}.png"), cv2.IMREAD_GRAYSCALE) for n in (10, 11)]
    )
    truth = np.fromfile(folder / "flow10.flo", np.float32, offset=12).reshape(*pair.shape[1:], 2)
    known = (np.abs(truth) < 1e9).all(axis=-1)
    return end_point_error(flow_of(pair)[known], truth[known])

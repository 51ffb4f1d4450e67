"""BlazePose's landmark network, which also says where to look in the next frame."""

import math
import threading

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray
from scipy.special import expit

from mlbcli.video.pose.estimates import Estimate, Picture, Region
from mlbcli.video.pose.quiet import without_info_lines

SIDE = 256
# The crop's side is this multiple of the longer side of the person's box.
MARGIN = 1.4
LEAST_SCORE = 0.5
_BODY_POINTS, _HIP_CENTRE, _SCALE_POINT = 33, 33, 34
# MediaPipe's crop is 1.25 times the circle around the hips that those two points give.
_CIRCLE_TO_BOX = 1.25 / MARGIN


class BlazePose:
    def __init__(self, weights: bytes) -> None:
        self.weights = weights
        self.of_thread = threading.local()

    def __call__(self, picture: Picture, regions: list[Region]) -> list[Estimate | None]:
        return [self._estimate(picture, region) for region in regions]

    def _estimate(self, picture: Picture, region: Region) -> Estimate | None:
        to_picture = _crop_matrix(region)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(picture, to_picture, (SIDE, SIDE), flags=flags)
        landmarks, score = self._run(np.divide(crop[None], 255, dtype=np.float32))
        if score < LEAST_SCORE:
            return None
        points = landmarks[:, :2] @ to_picture[:, :2].T + to_picture[:, 2]
        inside = ((points >= 0) & (points < picture.shape[1::-1])).all(axis=1)
        confidence = expit(landmarks[:, 3]) * inside
        (x, y), (across, down) = points[_HIP_CENTRE], points[_SCALE_POINT] - points[_HIP_CENTRE]
        side = 2 * math.hypot(across, down) * _CIRCLE_TO_BOX
        return Estimate(
            np.column_stack([points, confidence])[:_BODY_POINTS].astype(np.float32),
            Region(x, y, side, side, math.atan2(across, -down)),
        )

    def _run(self, crop: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
        """39 x (x, y, z, visibility logit, presence logit), and whether there is a person."""
        if not hasattr(self.of_thread, "network"):
            with without_info_lines():
                self.of_thread.network = Interpreter(model_content=self.weights, num_threads=1)
                self.of_thread.network.allocate_tensors()
        network = self.of_thread.network
        network.set_tensor(network.get_input_details()[0]["index"], crop)
        network.invoke()
        outputs = {each["name"]: each["index"] for each in network.get_output_details()}
        landmarks, score = (network.get_tensor(outputs[n]) for n in ("Identity", "Identity_1"))
        return landmarks.reshape(-1, 5), score.item()


def _crop_matrix(region: Region) -> NDArray[np.float64]:
    """From an upright crop's pixels to the picture's."""
    scale = max(region.width, region.height) * MARGIN / SIDE
    cos, sin = scale * math.cos(region.tilt), scale * math.sin(region.tilt)
    turn = np.array([[cos, -sin], [sin, cos]])
    return np.column_stack([turn, (region.x, region.y) - turn.sum(axis=1) * SIDE / 2])

"""BlazePose's landmark network, which also says where to look in the next frame."""

import math
import threading

import cv2
import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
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
_OUTPUTS = "Identity", "Identity_1", "Identity_3"
# MediaPipe's settings: a kernel of 7 cells, and the least heat that may move a point.
_HEAT_REACH, _LEAST_HEAT = 3, 0.5

_Floats = NDArray[np.float32]


class BlazePose:
    def __init__(self, weights: bytes) -> None:
        self.weights = _pruned(weights)
        self.of_thread = threading.local()

    def __call__(self, picture: Picture, regions: list[Region]) -> list[Estimate | None]:
        return [self._estimate(picture, region) for region in regions]

    def _estimate(self, picture: Picture, region: Region) -> Estimate | None:
        to_picture = _crop_matrix(region)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(picture, to_picture, (SIDE, SIDE), flags=flags)
        landmarks, heatmaps, score = self._run(np.divide(crop[None], 255, dtype=np.float32))
        if score < LEAST_SCORE:
            return None
        points = refined(landmarks[:, :2], heatmaps) @ to_picture[:, :2].T + to_picture[:, 2]
        inside = ((points >= 0) & (points < picture.shape[1::-1])).all(axis=1)
        confidence = expit(landmarks[:, 3]) * inside
        (x, y), (across, down) = points[_HIP_CENTRE], points[_SCALE_POINT] - points[_HIP_CENTRE]
        side = 2 * math.hypot(across, down) * _CIRCLE_TO_BOX
        return Estimate(
            np.column_stack([points, confidence])[:_BODY_POINTS].astype(np.float32),
            Region(float(x), float(y), side, side, math.atan2(across, -down)),
        )

    def _run(self, crop: _Floats) -> tuple[_Floats, _Floats, float]:
        """39 x (x, y, z, visibility logit, presence logit), their heatmaps, and a person score."""
        if not hasattr(self.of_thread, "network"):
            with without_info_lines():
                self.of_thread.network = Interpreter(model_content=self.weights, num_threads=1)
                self.of_thread.network.allocate_tensors()
        network = self.of_thread.network
        network.set_tensor(network.get_input_details()[0]["index"], crop)
        network.invoke()
        outputs = {each["name"]: each["index"] for each in network.get_output_details()}
        landmarks, score, heatmaps = (network.get_tensor(outputs[name]) for name in _OUTPUTS)
        return landmarks.reshape(-1, 5), heatmaps[0], score.item()


def _pruned(weights: bytes) -> bytes:
    """The network without the layers that only its other outputs need, such as a silhouette."""
    model = schema.ModelT.InitFromPackedBuf(weights)
    graph, kept = model.subgraphs[0], []
    graph.outputs = [
        each for each in graph.outputs if graph.tensors[each].name.decode() in _OUTPUTS
    ]
    needed = set(graph.outputs)
    for layer in reversed(graph.operators):
        if not needed.isdisjoint(layer.outputs):
            kept.append(layer)
            needed.update(layer.inputs)
    graph.operators = kept[::-1]
    builder = flatbuffers.Builder(len(weights))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def refined(points: _Floats, heatmaps: _Floats) -> _Floats:
    """MediaPipe's last step: each point moves to the centre of its heat nearby, if that is high."""
    side = len(heatmaps)
    cells = (points * side / SIDE).astype(int)
    near = cells[..., None] + np.arange(-_HEAT_REACH, _HEAT_REACH + 1)
    columns, rows = near[:, 0, None, :], near[:, 1, :, None]
    is_inside = (columns >= 0) & (columns < side) & (rows >= 0) & (rows < side)
    layers = np.arange(len(points))[:, None, None]
    heat = expit(heatmaps[rows % side, columns % side, layers]) * is_inside
    is_hot = (heat.max(axis=(1, 2)) >= _LEAST_HEAT) & is_inside[:, _HEAT_REACH, _HEAT_REACH]
    sums = np.stack([(heat * places).sum(axis=(1, 2)) for places in (columns, rows, 1)], axis=1)
    centres = sums[:, :2] / sums[:, 2:].clip(min=_LEAST_HEAT) * SIDE / side
    return np.where(is_hot[:, None], centres, points).astype(np.float32)


def _crop_matrix(region: Region) -> NDArray[np.float64]:
    """From an upright crop's pixels to the picture's."""
    scale = max(region.width, region.height) * MARGIN / SIDE
    cos, sin = scale * math.cos(region.tilt), scale * math.sin(region.tilt)
    turn = np.array([[cos, -sin], [sin, cos]])
    return np.column_stack([turn, (region.x, region.y) - turn.sum(axis=1) * SIDE / 2])

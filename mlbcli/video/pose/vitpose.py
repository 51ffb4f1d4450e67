"""ViTPose. Its published weights have never been run here; only a small random network has."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import VitPoseForPoseEstimation, VitPoseImageProcessor

from mlbcli.core.devices import explaining_gpu_memory
from mlbcli.core.pinned import explaining_hub_errors, quiet_transformers
from mlbcli.video.pose import VITPOSE_REPOSITORY
from mlbcli.video.pose.estimates import Estimate, Picture, Region

LEAST_SCORE = 0.3
FEWEST_JOINTS = 6
# Keypoints stop short of the crown and the soles, and a limb may move before the next frame.
_KEYPOINTS_TO_BOX = 1.2


def _pretrained(kind: Any, repository: str, revision: str | None, **options: object) -> Any:
    quiet_transformers()
    with explaining_hub_errors(repository):
        return kind.from_pretrained(repository, revision=revision, **options)


class VitPose:
    def __init__(self, device: str, revision: str | None) -> None:
        self.device = device
        self.processor = _pretrained(VitPoseImageProcessor, VITPOSE_REPOSITORY, revision)
        network = _pretrained(
            VitPoseForPoseEstimation, VITPOSE_REPOSITORY, revision, use_safetensors=True
        )
        self.network = network.eval().to(device)

    @explaining_gpu_memory()
    @torch.inference_mode()
    def __call__(self, picture: Picture, regions: list[Region]) -> list[Estimate | None]:
        if not regions:
            return []
        boxes = [[[r.x - r.width / 2, r.y - r.height / 2, r.width, r.height] for r in regions]]
        inputs = self.processor(picture, boxes=boxes, return_tensors="pt").to(self.device)
        (people,) = self.processor.post_process_pose_estimation(self.network(**inputs), boxes=boxes)
        return [_estimate(np.column_stack([p["keypoints"], p["scores"]])) for p in people]


def _estimate(keypoints: NDArray[np.float32]) -> Estimate | None:
    seen = keypoints[:, 2] >= LEAST_SCORE
    if seen.sum() < FEWEST_JOINTS:
        return None
    keypoints[:, 2] = keypoints[:, 2].clip(max=1) * seen
    start, end = keypoints[seen, :2].min(axis=0), keypoints[seen, :2].max(axis=0)
    box = (*(start + end) / 2, *((end - start) * _KEYPOINTS_TO_BOX).clip(min=1))
    return Estimate(keypoints, Region(*map(float, box)))

"""People's boxes, from DETR."""

import cv2
import torch
from transformers import DetrForObjectDetection

from mlbcli.core.devices import fast_autocast
from mlbcli.video.pose.estimates import Picture, Region
from mlbcli.video.pose.hub import pretrained

REPOSITORY = "facebook/detr-resnet-50"
REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
# The smallest size that DETR was trained at. Players are large enough for it.
SHORT_SIDE, LONGEST_SIDE = 480, 1333
LEAST_SCORE = 0.7
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


class Detector:
    def __init__(self, device: str) -> None:
        self.device = torch.device(device)
        network = pretrained(DetrForObjectDetection, REPOSITORY, REVISION, use_safetensors=True)
        self.network = network.eval().to(self.device, memory_format=torch.channels_last)
        self.person = network.config.label2id["person"]

    @torch.inference_mode()
    def __call__(self, picture: Picture) -> list[Region]:
        height, width, _ = picture.shape
        scale = min(SHORT_SIDE / min(height, width), LONGEST_SIDE / max(height, width))
        smoothing = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        resized = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=smoothing)
        pixels = ((torch.from_numpy(resized) / 255 - _MEAN) / _DEVIATION).to(self.device)
        with fast_autocast(self.device):
            found = self.network(pixels[None].permute(0, 3, 1, 2))
        is_person = found.logits[0].float().softmax(-1)[:, self.person] >= LEAST_SCORE
        boxes = found.pred_boxes[0, is_person].float().cpu() * torch.tensor([width, height] * 2)
        return [Region(*box) for box in boxes.tolist()]

"""The pose rows of the first paper's Table 7: heatmaps into an InceptionV3 trained from scratch."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from mlbcli.core.devices import training_autocast
from mlbcli.core.options import DEFAULT_FPS
from mlbcli.video.pose.skeleton import BONES, JOINTS

# A heatmap's side in pixels is near the least that InceptionV3 takes. That is enough because the
# pitcher fills it, as he would not fill a whole frame.
SIDE = 80
# Skeletons are drawn this far apart, as InceptionV3 on video sees every third frame at 25 fps.
_DRAWN_EVERY_S = 3 / DEFAULT_FPS
_BLUR_PX = 1.5
# A joint is a limb of no length.
_ENDS = [(joint, joint) for joint in range(JOINTS)] + BONES


def framed(skeletons: Tensor, mask: Tensor) -> Tensor:
    """Positions in pixels of one square for each clip, which holds all of its motion."""
    positions, seen = skeletons[..., :2], (skeletons[..., 2:] > 0) & mask[..., None, None]
    low = positions.masked_fill(~seen, 1).amin((1, 2), keepdim=True)
    high = positions.masked_fill(~seen, -1).amax((1, 2), keepdim=True)
    side = (high - low).amax(3, keepdim=True).clamp(min=1e-3) * 1.1
    return torch.cat([((positions - (low + high) / 2) / side + 0.5) * SIDE, skeletons[..., 2:]], 3)


@torch.no_grad()
def draw(skeletons: Tensor) -> Tensor:
    """Steps x 18 x 3 in pixels, to steps x (18 joints and 17 limbs) x height x width."""
    grid = torch.arange(SIDE, device=skeletons.device)
    maps = []
    for ends in _ENDS:
        (x, y, first), (end_x, end_y, second) = (skeletons[:, e].T[..., None, None] for e in ends)
        across, down, run, drop = grid - x, grid[:, None] - y, end_x - x, end_y - y
        along = ((across * run + down * drop) / (run**2 + drop**2 + 1e-6)).clamp_(0, 1)
        squared = (across - along * run).square_() + (down - along * drop).square_()
        # The floor keeps out subnormal numbers, which are slow.
        bump = squared.mul_(-0.5 / _BLUR_PX**2).clamp_(min=-20).exp_().sub_(math.exp(-20))
        maps.append(bump.mul_(first.minimum(second)))
    return torch.stack(maps, dim=1).contiguous(memory_format=torch.channels_last)


class OnHeatmaps(nn.Module):
    def __init__(
        self,
        width: int,
        classes: int,
        pool: Callable[..., nn.Module],
        fps: float = DEFAULT_FPS,
        **options: int,
    ) -> None:
        import timm

        super().__init__()
        self.stride = max(1, round(_DRAWN_EVERY_S * fps))
        self.inception = timm.create_model("inception_v3", in_chans=len(_ENDS), num_classes=0)
        self.pool = pool(self.inception.num_features, classes, **options)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        skeletons = framed(features.unflatten(2, (JOINTS, 3)), mask)[:, :: self.stride]
        mask = mask[:, :: self.stride]
        # Padding is never drawn. Batch norm cannot learn from a single picture, so that is doubled.
        maps = draw(skeletons[mask])
        with training_autocast(maps.device, self.training):
            encoded = self.inception(maps if len(maps) > 1 else maps.repeat(2, 1, 1, 1))
        steps = features.new_zeros(*mask.shape, encoded.shape[1])
        steps[mask] = encoded[: len(maps)].float()
        return self.pool(steps, mask)

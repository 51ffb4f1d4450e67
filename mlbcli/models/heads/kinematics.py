"""Skeletons as features that say how a body moves, and not where the camera stands."""

import math

import torch
from torch import Tensor

from mlbcli.models.heads.masking import take_steps
from mlbcli.video.pose.skeleton import HIPS, JOINTS, LONG_BONES, PARENTS

# Motion is measured over one step, which lasts 1/12 s. A run from before rates were recorded takes
# each frame for a step.
STEPS_A_SECOND = 12.0
# The face is left out: from behind, a pose model mostly invents it.
_BODY = slice(1, 14)
# Each joint's place, velocity and bone direction, and the place of the hips.
KINEMATICS_WIDTH = 6 * 13 + 2
# Velocities, in body units a step, are multiplied by this and then saturate, so that a misplaced
# joint counts for no more than a fast one.
_VELOCITY_GAIN = 20
# Training imitates another camera angle with a random skew, and another pose model with a random
# offset of each joint, in body units. These are their standard deviations.
_SKEW, _JOINT_OFFSET = 0.06, 0.03
# It cuts off up to this share of a clip, and hides up to this long, so no one moment decides.
_MOST_CROPPED, _MOST_HIDDEN_S = 0.3, 4 / 3


def cropped_at_random(features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    lengths = mask.sum(1, keepdim=True)
    share, place = torch.rand(2, len(mask), 1, device=mask.device)
    kept = (lengths * (1 - _MOST_CROPPED * share)).ceil().long()
    first = ((lengths - kept + 1) * place).long()
    steps = torch.arange(int(kept.max()), device=mask.device)
    return take_steps(features, (first + steps).minimum(lengths - 1)), steps < kept


def partly_hidden(values: Tensor, mask: Tensor, fps: float) -> Tensor:
    place, share = torch.rand(2, len(mask), 1, device=mask.device)
    steps = torch.arange(mask.shape[1], device=mask.device)
    distances = (steps - place * mask.sum(1, keepdim=True)).abs()
    return values.mul(distances.gt(share * _MOST_HIDDEN_S * fps / 2).unsqueeze(2))


def steps_seen(features: Tensor, mask: Tensor) -> Tensor:
    """Batch x time: whether any of the pitcher's joints is seen."""
    return mask & (features[..., 2::3] > 0).any(2)


def body_joints(features: Tensor, mask: Tensor) -> Tensor:
    """Batch x time x 54, to batch x time x joints x 2 in body units and without gaps."""
    return _in_body_units(fill_gaps(features.unflatten(2, (JOINTS, 3)), mask), mask)


def shaken(joints: Tensor, skew: float = _SKEW, offset: float = _JOINT_OFFSET) -> Tensor:
    skews = skew * torch.randn(len(joints), 1, 2, 2, device=joints.device)
    joints = joints + joints[..., :1] * skews[:, :, :1] + joints[..., 1:] * skews[:, :, 1:]
    return joints + offset * torch.randn_like(joints[:, :1])


def kinematics(joints: Tensor, fps: float = STEPS_A_SECOND) -> Tensor:
    """Batch x time x `KINEMATICS_WIDTH`."""
    hips = joints[:, :, HIPS].mean(2, keepdim=True)
    velocities = (joints - _earlier(joints, fps / STEPS_A_SECOND)).mul_(_VELOCITY_GAIN).tanh_()
    bones = joints - joints[:, :, PARENTS]
    directions = bones * (_squared_lengths(bones)[..., None] + 1e-4).rsqrt()
    parts = [each[:, :, _BODY] for each in (joints - hips, velocities, directions)]
    return torch.cat([*parts, hips], dim=2).flatten(2)


def _earlier(joints: Tensor, frames: float) -> Tensor:
    """As they were this many frames before. Before the clip began, they stood still."""
    now = torch.arange(joints.shape[1], device=joints.device)
    recent = joints[:, (now - math.floor(frames)).clamp(min=0)]
    if not frames % 1:
        return recent
    return recent.lerp_(joints[:, (now - math.ceil(frames)).clamp(min=0)], frames % 1)


def fill_gaps(skeletons: Tensor, mask: Tensor) -> Tensor:
    """Positions, with each missed joint on the line between its sightings.

    A joint that is never seen stands at the body's centre.
    """
    count, positions = mask.shape[1], skeletons[..., :2]
    seen = (skeletons[..., 2] > 0) & mask[..., None]
    steps = torch.arange(count, device=mask.device)[:, None]
    last_seen = torch.where(seen, steps, -1).cummax(1).values
    next_seen = torch.where(seen, steps, count).flip(1).cummin(1).values.flip(1)
    before = torch.where(last_seen < 0, next_seen, last_seen)
    after = torch.where(next_seen == count, last_seen, next_seen)
    start, end = (
        positions.gather(1, places.clamp(0, count - 1)[..., None].expand_as(positions))
        for places in (before, after)
    )
    share = ((steps - before) / (after - before).clamp(min=1)).clamp_(0, 1)
    ever = seen.any(1, keepdim=True)[..., None]
    filled = start.lerp_(end, share[..., None]).masked_fill_(~ever, 0)
    centres = filled.sum(2, keepdim=True) / ever.sum(2, keepdim=True).clamp(min=1)
    return torch.where(ever, filled, centres)


def _squared_lengths(vectors: Tensor) -> Tensor:
    return vectors[..., 0].square() + vectors[..., 1].square()


def _median(values: Tensor, mask: Tensor) -> Tensor:
    return values.masked_fill(~mask[..., None], torch.nan).nanmedian(1).values


def _in_body_units(joints: Tensor, mask: Tensor) -> Tensor:
    """From the hips' usual place, in the length from a shoulder to its ankle."""
    bones = joints[:, :, LONG_BONES] - joints[:, :, [PARENTS[joint] for joint in LONG_BONES]]
    length = _median(_squared_lengths(bones), mask).sqrt().sum(1) / 2
    home = _median(joints[:, :, HIPS].mean(2), mask)
    return (joints - home[:, None, None]) / length.clamp(min=1e-3)[:, None, None, None]

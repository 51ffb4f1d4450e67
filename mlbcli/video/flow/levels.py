"""The 8-bit form in which flow is stored. The arithmetic suits numpy arrays and tensors alike."""

from typing import Any

LIMIT_PX = 20
# JPEG codes the difference from 128, so still regions stay exactly zero.
ZERO_LEVEL = 128
LEVELS_PER_PX = 127 / LIMIT_PX


def to_levels(flow_px: Any) -> Any:
    return (flow_px.clip(-LIMIT_PX, LIMIT_PX) * LEVELS_PER_PX).round() + ZERO_LEVEL


def to_pixels(float_levels: Any) -> Any:
    return ((float_levels - ZERO_LEVEL) / LEVELS_PER_PX).clip(-LIMIT_PX, LIMIT_PX)

"""HLG and PQ pictures as BT.709. The constants are BT.2100's, and white is BT.2408's.

The curve is fixed, so that a frame's pixels depend on no other frame and on no version of FFmpeg.
"""

from functools import cache
from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

Light = NDArray[np.float32]

_WHITE_NITS, _HLG_PEAK_NITS, _PQ_PEAK_NITS = 203, 1000, 10_000
_HLG_SYSTEM_GAMMA, _DISPLAY_GAMMA = 1.2, 2.4
# Light up to this share of white is kept as it is, and all that is brighter fits in the rest.
_KNEE = 0.6
_BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_OTHERS_TO_BT709: dict[int, NDArray[np.float64]] = {
    ColorPrimaries.BT709: np.eye(3),
    ColorPrimaries.SMPTE432: np.array(  # Display P3
        [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
    ),
}


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084)


def tone_mapped(signal: NDArray[np.uint16], transfer: int, primaries: int) -> NDArray[np.uint8]:
    """Both pictures are height x width x RGB, in full range."""
    light = _linear_levels(transfer).take(signal)
    if transfer == ColorTrc.ARIB_STD_B67:
        # HLG codes the scene's light, to which a display adds contrast.
        luminance = cv2.transform(light, _BT2020_LUMINANCE)
        light *= (_HLG_PEAK_NITS / _WHITE_NITS * luminance ** (_HLG_SYSTEM_GAMMA - 1))[..., None]
    to_bt709 = _OTHERS_TO_BT709.get(primaries, _BT2020_TO_BT709)
    light = cast(Light, cv2.transform(light, to_bt709)).clip(0)
    # One gain for the three channels keeps a highlight's hue.
    brightest = np.maximum.reduce([*cv2.split(light)]).clip(_KNEE)
    excess = (brightest - _KNEE) / (1 - _KNEE)
    light *= ((_KNEE + (1 - _KNEE) * excess / (1 + excess)) / brightest)[..., None]
    return cast(NDArray[np.uint8], cv2.convertScaleAbs(light ** (1 / _DISPLAY_GAMMA), alpha=255))


@cache
def _linear_levels(transfer: int) -> Light:
    """For each 16-bit level: HLG's scene light from 0 to 1, or PQ's display light in whites."""
    signal = np.linspace(0, 1, 1 << 16)
    if transfer == ColorTrc.ARIB_STD_B67:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, upper)
    else:
        power = signal ** (1 / 78.84375)
        ratio = (power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)
        light = ratio ** (1 / 0.1593017578125) * (_PQ_PEAK_NITS / _WHITE_NITS)
    return light.astype(np.float32)

"""Text as pixels."""

import textwrap
from functools import lru_cache
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mlbcli.video.media.pictures import Pixels

# It has accents, Greek and Cyrillic, as Pillow's own font does not.
_FONT = str(distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"))
BACKGROUND = (20, 22, 26)


@lru_cache(16)
def banner(lines: tuple[str, ...], width: int, size: int = 14, fewest_lines: int = 0) -> Pixels:
    """Light text on a dark strip, wrapped to its width."""
    font, margin, spacing = ImageFont.truetype(_FONT, size), size // 2, round(size * 1.35)
    letters = max(8, int((width - 2 * margin) / (size * 0.58)))
    wrapped = [part for line in lines for part in textwrap.wrap(line, letters)]
    height = max(len(wrapped), fewest_lines) * spacing + margin
    image = Image.new("RGB", (width, height), BACKGROUND)
    for number, line in enumerate(wrapped):
        ImageDraw.Draw(image).text((margin, margin // 2 + number * spacing), line, "white", font)
    return np.asarray(image)

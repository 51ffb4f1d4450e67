"""Writing a sheet of pitches, a row for each."""

from collections.abc import Iterable
from itertools import count, islice
from pathlib import Path

import numpy as np

from mlbcli.store.files import rewriting
from mlbcli.video.media.drawn import check_replaceable, write_picture
from mlbcli.video.media.pictures import Pixels
from mlbcli.video.pitching import sheet

SUFFIXES = (".png", ".jpg")
# A JPEG can hold no more, and few viewers show a taller picture.
_MOST_ROWS = 250


def write_sheet(path: Path, rows: Iterable[tuple[str, Pixels | None]]) -> list[Path]:
    """Each row has a caption, and perhaps pictures. Further pages get -2, -3 and so on."""
    waiting, written = iter(rows), list[Path]()
    for number in count(1):
        if not (page := list(islice(waiting, _MOST_ROWS))) and written:
            break
        strips = [sheet.heading()]
        for text, pictures in page:
            strips += [sheet.caption(text), *([] if pictures is None else [pictures])]
        written.append(path.with_stem(f"{path.stem}-{number}") if written else path)
        check_replaceable(written[-1], SUFFIXES)
        with rewriting(written[-1]) as draft:
            write_picture(draft, np.vstack(strips), path.suffix.lower())
    return written

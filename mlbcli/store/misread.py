"""Whether a video that mlb 0.2 or earlier verified is one that it read wrongly."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from mlbcli.core.errors import MlbError
from mlbcli.core.pinned import user_cache


def was_misread(path: Path, digest: str) -> bool:
    """Every command asks, and most may not write to the workspace, so the user's cache answers."""
    folder = user_cache() / "misread"
    for answer in (False, True):
        if (folder / f"{digest}.{answer}").exists():
            return answer
    answer = _looks_misread(path)
    with suppress(OSError):  # The video is then opened again next time.
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{digest}.{answer}").touch()
    return answer


def _looks_misread(path: Path) -> bool:
    from mlbcli.video.media.container import is_broadcast, open_video  # PyAV is slow to import.
    from mlbcli.video.media.frame_index import Restarts, scan
    from mlbcli.video.media.pictures import corrections

    try:
        with open_video(path) as (file, stream):
            if any(map(corrections, islice(file.decode(stream), 1))):
                return True
            # Reading every packet takes long, and `cat` can join only these formats.
            may_restart = is_broadcast(stream)
        if may_restart:
            scan(path)
    except MlbError as error:
        return isinstance(error, Restarts)
    return False

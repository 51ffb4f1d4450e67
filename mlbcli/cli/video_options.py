"""The options of the commands that take any video."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from mlbcli.cli import parameters as p
from mlbcli.core.errors import MlbError


class Form(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    VTT = "vtt"


Start = Annotated[str | None, Option(metavar="TIME", help="Begin here, in seconds or as 1:02:03.")]
End = Annotated[str | None, Option(metavar="TIME", help="Stop here.")]
Force = Annotated[bool, Option("--force", help="Replace the --output file.")]


def times_s(start: str | None, end: str | None) -> tuple[float, float | None]:
    from mlbcli.annotations.numbers import NumberReader

    times = NumberReader([start or "", end or ""], ",")
    return times.seconds(start or "0", "start"), times.seconds(end, "end") if end else None


def chosen_form(form: Form | None, output: Path | None, force: bool, *of_files: Form) -> Form:
    if output is None:
        return form or Form.TABLE
    named = output.suffix.lower()[1:]
    if named not in of_files or (form and form != named):
        *others, last = (f".{each}" for each in of_files)
        raise MlbError(
            f"{output} must end in {', '.join(others)} or {last}, as the format that you want."
        )
    p.check_free(output, force)
    return Form(named)


def check_movies(videos: list[Path], overlay: Path | None, clips: Path | None) -> None:
    from mlbcli.video.media.drawn import check_replaceable

    if clips and len({video.stem for video in videos}) < len(videos):
        raise MlbError("Two videos have one name, so their --clips would too. Rename one.")
    if overlay:
        if len(videos) > 1:
            raise MlbError("--overlay is for one video. Run the command once for each.")
        check_replaceable(overlay)
        if overlay.resolve() == videos[0].resolve():
            raise MlbError(f"{overlay} is the video itself. Choose another name.")


def make_folders(clips: Path | None, *files: Path | None) -> None:
    """A folder that cannot be made must show now, and not after an hour's work."""
    for folder in filter(None, (clips, *(file.parent for file in files if file))):
        folder.mkdir(parents=True, exist_ok=True)

"""The command that finds every pitch in a video, with no training."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from mlbcli.cli import parameters as p
from mlbcli.cli import video_options as v
from mlbcli.cli.groups import command
from mlbcli.cli.video_options import Form
from mlbcli.core.errors import MlbError
from mlbcli.core.options import Job

if TYPE_CHECKING:
    from mlbcli.workflows.pitches.scan import Scanned

commands = Typer()


class PitchForm(StrEnum):
    TABLE = Form.TABLE
    JSON = Form.JSON
    CSV = Form.CSV


@command(commands)
def pitches(
    reporter: p.Console,
    videos: Annotated[
        list[Path], Argument(metavar="VIDEO...", help="Clips, montages or whole broadcasts.")
    ],
    form: Annotated[PitchForm | None, Option("--format", help="By default, a table.")] = None,
    as_json: p.Json = False,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write to this .json or .csv file.")
    ] = None,
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Write a .png with a row for each pitch.")
    ] = None,
    overlay: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write an .mp4 with the skeleton and the ball's trail."),
    ] = None,
    clips: Annotated[
        Path | None, Option(metavar="DIR", help="Cut each pitch into this folder.")
    ] = None,
    start: v.Start = None,
    end: v.End = None,
    force: v.Force = False,
    workers: p.Workers = None,
) -> None:
    """Find each pitch in any video, with its speed.

    It gives the release, the hand, the ball's path and the flight time, and needs no workspace
    and no training. Its CSV is a file of clips for mlb index. For a workspace's own clips, mlb pose
    stores the same.

    Example: mlb pitches game.mp4 --sheet pitches.png
    """
    from mlbcli.store.sheets import SUFFIXES
    from mlbcli.video.media.drawn import check_replaceable

    asked = Form.JSON if as_json else Form(form) if form else None
    chosen = v.chosen_form(asked, output, force, Form.JSON, Form.CSV)
    videos = list(dict.fromkeys(video.absolute() for video in videos))
    v.check_movies(videos, overlay, clips)
    if sheet:
        check_replaceable(sheet, SUFFIXES)
    start_s, end_s = v.times_s(start, end)

    from mlbcli.workflows.any_video import open_part
    from mlbcli.workflows.pitches import pictures
    from mlbcli.workflows.pitches.scan import Scanned, scanning

    found, problems = [], []
    for video in videos:
        try:
            opened, span = open_part(video, start_s, end_s)
            found.append(Scanned(video, opened.index, span))
        except MlbError as error:
            problems.append(str(error))
    if not found:
        raise MlbError("\n".join(problems))
    v.make_folders(clips, output, sheet, overlay)
    with scanning(found, Job(workers=workers), reporter):
        _emit(found, chosen, output)
        pages = pictures.write_pitch_sheet(found, sheet, reporter) if sheet else []
        for scanned in found:
            problems += scanned.problems
            if clips:
                pictures.write_clips(scanned, clips, reporter)
            if overlay:
                pictures.write_overlay(scanned, overlay, reporter)
    for path in filter(None, (output, *pages, clips, overlay)):
        reporter.done(f"Wrote {path}")
    reporter.warn(problems)


def _emit(found: list["Scanned"], form: Form, output: Path | None) -> None:
    from mlbcli.cli.console import print_tables, to_json, write_text
    from mlbcli.output.table import to_csv
    from mlbcli.workflows.pitches import text

    if form is Form.TABLE:
        print_tables(map(text.to_table, found))
    elif form is Form.JSON:
        write_text(to_json(list(map(text.to_object, found))), output)
    else:
        write_text(to_csv(text.to_rows(found)), output)

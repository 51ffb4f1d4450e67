"""The commands that store each clip's frames."""

from typing import Annotated

from typer import Option, Typer

from mlbcli.cli import parameters as p
from mlbcli.cli.groups import From, command
from mlbcli.core.errors import MlbError
from mlbcli.core.options import DEFAULT_FPS, DEFAULT_SIZE, Extraction, Job

commands = Typer()


@command(commands)
def cut(
    store: p.Workspace,
    reporter: p.Console,
    job: Annotated[Job, From(p.make_job, without=("device",))],
    copy: Annotated[
        bool, Option("--copy", help="Lossless and quicker, but only for readers of MP4 edit lists.")
    ] = False,
    reencode: Annotated[
        bool, Option("--reencode", help="Re-encode even a whole video that could be copied.")
    ] = False,
) -> None:
    """Write one exact MP4 a clip, in data/cuts/.

    The cuts are for people and other tools: no later command needs them.

    Example: mlb cut --kind segmented --limit 20
    """
    if copy and reencode:
        raise MlbError("--copy and --reencode are opposites. Give one of them, or neither.")
    from mlbcli.stages.cut.stage import Mode, cut

    mode = Mode.COPY if copy else Mode.REENCODE if reencode else Mode.DEFAULT
    reporter.conclude(cut(store, job, reporter, mode))


@command(commands)
def extract(
    store: p.Workspace,
    reporter: p.Console,
    job: p.StageJob,
    fps: p.Fps = DEFAULT_FPS,
    size: Annotated[int, p.SIZE_OPTION] = DEFAULT_SIZE,
    no_flow: Annotated[bool, Option("--no-flow", help="Frames only.")] = False,
) -> None:
    """Store each clip's frames and TV-L1 flow.

    Example: mlb extract --fps 60 --kind segmented
    """
    from mlbcli.stages.extract.stage import extract

    reporter.conclude(extract(store, job, reporter, Extraction(fps, size, not no_flow)))

"""Options that several commands share."""

import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from mlbcli.core.errors import MlbError
from mlbcli.core.options import (
    DEFAULT_RETRIES,
    MAX_FPS,
    MAX_SIZE,
    MIN_FPS,
    MIN_SIZE,
    SKELETON_HEAD_NAMES,
    Access,
    Crop,
    Job,
    Kind,
    Selection,
    SplitRule,
    Stream,
)
from mlbcli.models.tasks import task_named

if TYPE_CHECKING:
    from mlbcli.store.layout import Store


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"
    LATEX = "latex"


class Streams(StrEnum):
    RGB = "rgb"
    FLOW = "flow"
    BOTH = "both"


def a_number(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("nan is not a number.")
    return value


Games = Annotated[list[str] | None, Option("--games", metavar="ID,...", help="Only these videos.")]
Kinds = Annotated[
    list[str] | None,
    Option("--kind", metavar="KIND,...", help="Only segmented, negative or continuous clips."),
]
TASK_NAMES = "activity, pitch, speed, type, fastball, fast-slow or detect"
Task = Annotated[str, Option(metavar="NAME", help=f"{TASK_NAMES}.")]
ForTask = Annotated[
    str | None, Option("--task", metavar="NAME", help=f"Only the clips of {TASK_NAMES}.")
]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Only the first N.")]
Workers = Annotated[
    int | None,
    Option(min=1, max=1024, metavar="N", help="How many at once; by default, one a core."),
]
Force = Annotated[bool, Option("--force", help="Do finished work again.")]
Device = Annotated[
    str, Option(metavar="NAME", help="cpu, cuda or cuda:N; auto takes a GPU if there is one.")
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Send the work to this Dask scheduler.")
]
FPS_OPTION = Option(
    min=MIN_FPS,
    max=MAX_FPS,
    callback=a_number,
    metavar="N",
    help="Frames a second.",
)
Fps = Annotated[float, FPS_OPTION]
SIZE_OPTION = Option(
    min=MIN_SIZE,
    max=MAX_SIZE,
    metavar="PIXELS",
    help="The short side of a frame.",
)
Backbone = Annotated[
    str | None, Option(metavar="NAME", help="inception-v3 (the default), i3d, dinov2 or timm/NAME.")
]
StreamsOption = Annotated[
    Streams | None, Option("--stream", help="By default, each one that was extracted.")
]
CropOption = Annotated[
    Crop | None,
    Option(
        "--crop",
        help="pitch (the default) holds the pitcher and the plate, and no score box; centre is the "
        "middle square. Features that exist keep their own crop unless you name one.",
    ),
]
Head = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="mean, max, pyramid, lstm, conv, sub-events (the default) or committee (the "
        "default for pose). For detect also frame, super-events, sub-super (its default), tgm "
        f"and tgm-super. For pose also {', '.join(SKELETON_HEAD_NAMES)}.",
    ),
]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the weights and batch order.")
]
Split = Annotated[SplitRule, Option(help="How clips are divided into parts.")]
Epochs = Annotated[
    int, Option(min=1, max=10_000, metavar="N", help="Passes over the training part.")
]
Json = Annotated[bool, Option("--json", help="Print JSON alone.")]
OutputFormat = Annotated[Format, Option("--format", help="The form of the results.")]
VideoFolder = Annotated[
    Path | None,
    Option(
        "--from", metavar="DIR", help="Adopt the files here that are named by video id, uncopied."
    ),
]
Retries = Annotated[
    int, Option(min=0, max=100, metavar="N", help="Attempts without progress before giving up.")
]
Cookies = Annotated[
    Path | None,
    Option(metavar="FILE", help="A cookies.txt file. It is read, and never changed or copied."),
]
Browser = Annotated[
    str | None, Option("--cookies-from-browser", metavar="NAME", help="Use this browser's cookies.")
]


def split_list(values: list[str] | None) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys(
            filter(None, (item.strip() for value in values or () for item in value.split(",")))
        )
    )


def streams_of(option: Streams | None) -> tuple[Stream, ...] | None:
    return tuple(each for each in Stream if option in (each.value, Streams.BOTH)) or None


def checked_folder(folder: Path | None) -> Path | None:
    if folder and not folder.is_dir():
        raise MlbError(f"There is no folder {folder}.")
    return folder


def make_job(
    games: list[str] | None,
    kinds: list[str] | None,
    limit: int | None,
    workers: int | None,
    force: bool,
    device: str = "cpu",
    cluster: str | None = None,
    task: str | None = None,
) -> Job:
    if task is not None:
        task_named(task)
    if games and not split_list(games):
        raise MlbError("--games is empty. Give video ids, or leave it out for all.")
    if unknown := [name for name in split_list(kinds) if name not in list(Kind)]:
        raise MlbError(f'Unknown kind "{unknown[0]}". Use {", ".join(Kind)}.')
    return Job(
        Selection(split_list(games), tuple(map(Kind, split_list(kinds))), limit, task=task),
        workers,
        force,
        device,
        cluster,
    )


def make_access(
    cookies: Path | None, browser: str | None, retries: int = DEFAULT_RETRIES
) -> Access:
    if cookies and not cookies.is_file():
        raise MlbError(f"There is no cookie file {cookies}.")
    text = cookies.read_text(encoding="utf-8-sig", errors="replace") if cookies else None
    return Access(text, browser, retries)


def open_store(context: typer.Context, default: str = ".") -> "Store":
    from mlbcli.store.layout import Store

    root: Path = context.obj or Path(default)
    if root.exists() and not root.is_dir():
        raise MlbError(f"The workspace {root} is a file. Give --root a folder.")
    return Store(root)


def check_free(path: Path, force: bool, is_folder: bool = False) -> None:
    """An earlier output may since have been corrected by hand."""
    if path.exists() and path.is_dir() != is_folder:
        raise MlbError(f"{path} exists, and is not a {'folder' if is_folder else 'file'}.")
    if path.exists() and not force and (not is_folder or any(path.iterdir())):
        raise MlbError(f"{path} exists. Choose another --output, or write over it with --force.")

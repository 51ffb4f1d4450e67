"""Results go to stdout; progress and notes go to stderr. No text is ever read as markup."""

import json
import math
import re
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import typer
from rich import box, progress
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from mlbcli.cli.time_left import TimeLeft
from mlbcli.core.names import Format
from mlbcli.core.progress import Advance, Outcome, Reporter, byte_size, counted, listed
from mlbcli.output.table import Table, to_csv, to_latex, to_markdown, with_continuations
from mlbcli.store.files import rewriting

_SHOWN_ERRORS = 5
_LOG_EVERY_S = 30
_NARROWEST_NAMES = 12

_out, _err = Console(), Console(stderr=True)


def _plain(text: str, style: str = "") -> Text:
    """Control characters in a user's text must not steer the terminal."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text), style)


def say(text: str, style: str = "") -> None:
    _err.print(_plain(text, style), soft_wrap=True)


def print_line(text: str) -> None:
    _out.print(_plain(text), soft_wrap=True)


def to_json(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def write_text(text: str, path: Path | None = None) -> None:
    """To a file, or else to stdout. Excel reads a CSV file as UTF-8 only if it has the mark."""
    if path is None:
        sys.stdout.write(text)
        return
    needs_mark = path.suffix.lower() == ".csv" and not text.isascii()
    with rewriting(path) as draft:
        draft.write_text(text, "utf-8-sig" if needs_mark else "utf-8", "backslashreplace")


def print_as(
    form: Format,
    tables: Callable[[], Iterable[Table]],
    objects: Callable[[], object],
    rows: Callable[[], Iterable[Sequence[object]]] = list,
) -> None:
    """Only the wanted form is computed."""
    if form is Format.JSON:
        sys.stdout.write(to_json(objects()))
    elif form is Format.CSV:
        sys.stdout.write(to_csv(rows()))
    else:
        print_tables(tables(), form)


def print_tables(tables: Iterable[Table], form: Format = Format.TABLE) -> None:
    if form is Format.LATEX:
        sys.stdout.write("\n".join(map(to_latex, with_continuations(tables))))
    elif form is Format.MARKDOWN:
        sys.stdout.write("\n".join(map(to_markdown, tables)))
    else:
        for table in tables:
            _draw(table)


def _draw(table: Table) -> None:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    columns = list(zip(table.columns, *table.rows, strict=True))
    # A figure is never cut short. Where room is lacking, gaps close, and headers and names wrap.
    widths = [max(map(cell_len, column)) + 1 for column in columns]
    if sum(widths) + len(widths) > _out.width:
        widths[1:] = [
            max(map(cell_len, [*cells, *header.split()]), default=1)
            for header, *cells in columns[1:]
        ]
        widths[0] = min(
            widths[0], max(_out.width - sum(widths[1:]) - len(widths) + 1, _NARROWEST_NAMES)
        )
    for number, (header, width) in enumerate(zip(table.columns, widths, strict=True)):
        drawn.add_column(
            _plain(header), justify="right" if number else "left", width=width, overflow="fold"
        )
    drawn.width = sum(widths) + len(widths) - 1
    for row in table.rows:
        drawn.add_row(*map(_plain, row))
    if table.title:
        _out.print(_plain(table.title, "bold"))
    _out.print(drawn, crop=False)
    for note in table.notes:
        _out.print(_plain(note, "dim"))
    _out.print()


class ConsoleReporter(Reporter):
    def __init__(self) -> None:
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[amount]}", markup=False),
            progress.TextColumn("{task.fields[left]}", "progress.remaining", markup=False),
            console=_err,
            transient=True,
            disable=not _err.is_terminal,
        )
        # Stages that run side by side share the display.
        self._adding = threading.Lock()
        self._estimating = threading.Lock()

    def note(self, text: str) -> None:
        say(text)

    def done(self, text: str) -> None:
        say(text, "green")

    def warn(self, problems: Iterable[str]) -> None:
        """The rest has finished, so the exit status is 1."""
        if text := "\n".join(problems):
            say(text, "yellow")
            raise typer.Exit(1)

    def finished(self, outcome: Outcome) -> None:
        parts = [f"{counted(outcome.done, outcome.noun)} done"]
        others = {"already done": outcome.already_done, "failed": len(outcome.failures)}
        parts += [f"{count:,} {state}" for state, count in others.items() if count]
        say(f"{outcome.stage}: {', '.join(parts)}.", "green" if outcome.complete else "yellow")
        by_error = defaultdict(list)
        for row_id, error in outcome.failures.items():
            by_error[error].append(row_id)
        for error, row_ids in list(by_error.items())[:_SHOWN_ERRORS]:
            say(f"  {listed(row_ids, 3)}: {error}")
        if len(by_error) > _SHOWN_ERRORS:
            say(f"  The error column in manifests/ has {len(by_error) - _SHOWN_ERRORS:,} more.")
        if outcome.stopped:
            say(f"Stopped early: {outcome.stopped}", "red")

    def conclude(self, *outcomes: Outcome) -> None:
        for outcome in outcomes:
            self.finished(outcome)
        if not all(outcome.complete for outcome in outcomes):
            raise typer.Exit(1)

    @contextmanager
    def bar(self, title: str) -> Iterator[Callable[[float, float | None, str], None]]:
        """Without a terminal, as in a batch job, a bar becomes a line now and then."""
        logged_at, estimate = time.monotonic(), TimeLeft()
        with self._adding:
            task = self.bars.add_task(_plain(title).plain, total=None, amount="", left="")
            self.bars.start()

        def show(done: float, total: float | None, amount: str) -> None:
            nonlocal logged_at
            with self._estimating:
                left_s = estimate.update(now := time.monotonic(), done, total)
            left = f"{timedelta(seconds=math.ceil(left_s))} left" if left_s else ""
            self.bars.update(task, completed=done, total=total, amount=amount, left=left)
            if not _err.is_terminal and now - logged_at > _LOG_EVERY_S:
                say(f"{title}: {amount}, {left}" if left else f"{title}: {amount}")
                logged_at = now

        try:
            yield show
        finally:
            with self._adding:
                self.bars.remove_task(task)
                if not self.bars.tasks and _err.is_terminal:
                    self.bars.stop()

    @contextmanager
    def progress(self, title: str, total: float, unit: str) -> Iterator[Advance]:
        done = 0.0
        with self.bar(title) as show:

            def advance(amount: float) -> None:
                nonlocal done
                done += amount
                show(done, total, f"{done:,.0f} of {total:,.0f} {unit}")

            advance(0)
            yield advance

    @contextmanager
    def transfer(self, title: str) -> Iterator[Callable[[int, int | None], None]]:
        with self.bar(title) as show:
            yield lambda held, total: show(
                held, total, byte_size(held) + (f" of {byte_size(total)}" if total else "")
            )

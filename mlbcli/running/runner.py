"""The one stage runner. A stage supplies units of work; only this process writes manifests."""

import errno
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Protocol

from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.progress import Advance, Outcome
from mlbcli.core.records import Attempt, OfClip, Video
from mlbcli.running.workers import Pool
from mlbcli.store.manifest import Manifest
from mlbcli.store.snapshot import Outputs

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EFBIG)


class Unit[Row](Protocol):
    @property
    def weight(self) -> float:
        """Its share of the progress bar."""

    def run(self) -> list[Row]:
        """Write its files, and give their rows."""

    def failed(self, error: str) -> list[Row]: ...


@dataclass(frozen=True)
class RowUnit[OneRow: Attempt]:
    """A unit of one row. `work` takes it, as failed, and gives it finished."""

    row: OneRow
    work: Callable[[OneRow], OneRow]

    weight = 1

    def run(self) -> list[OneRow]:
        return [self.work(self.row)]

    def failed(self, error: str) -> list[OneRow]:
        return [replace(self.row, error=error)]


def record_rows[Tried: Attempt | Video](
    manifest: Manifest[Tried],
    rows: Sequence[Tried],
    before: Mapping[Any, Tried],
    is_usable: Callable[[Tried], bool],
) -> None:
    """A failure never replaces a usable row: what that was made from may be gone."""
    earlier = {row: before.get(manifest.key_of(row)) if row.error else None for row in rows}
    manifest.record(row for row, old in earlier.items() if not (old and is_usable(old)))


def record_clips[ClipRow: OfClip](
    outputs: Outputs[ClipRow], outcome: Outcome, rows: Sequence[ClipRow]
) -> None:
    record_rows(outputs.manifests[-1], rows, outputs.rows, outputs.is_usable)
    for row in rows:
        outcome.count(row.clip_id, row.error)


def run_units[Row](
    units: Iterable[Unit[Row]],
    workers: AbstractContextManager[Pool],
    record: Callable[[list[Row]], None],
    progress: AbstractContextManager[Advance],
) -> str | None:
    """Record each unit as it ends. Gives the reason if the stage had to stop early."""
    waiting = iter(units)
    running: dict[Future[list[Row]], Unit[Row]] = {}
    stopped = None
    with workers as pool, progress as advance:
        while True:
            # Never more than one a worker, so that a stop leaves nothing queued.
            for unit in () if stopped else islice(waiting, pool.size - len(running)):
                running[pool.executor.submit(unit.run)] = unit
            if not running:
                return stopped
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                unit = running.pop(future)
                try:
                    rows = future.result()
                except (StopStage, BrokenExecutor, OSError) as error:
                    stopped = _reason_to_stop(error)
                    continue
                except MlbError as error:
                    rows = unit.failed(str(error))
                record(rows)
                advance(unit.weight)


def _reason_to_stop(error: Exception) -> str:
    if isinstance(error, BrokenExecutor):
        return "A worker died, perhaps for lack of memory. Run again, with fewer --workers."
    if isinstance(error, OSError):
        advice = "Free some space or allow writing" if error.errno in _DISK_ERRORS else "Mend that"
        return f"{error}. {advice}, then run the command again: finished work is kept."
    return str(error)

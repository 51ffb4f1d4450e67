"""The one stage runner. A stage supplies units of work; only this process writes manifests."""

import errno
from collections.abc import Callable, Container, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import islice
from typing import Protocol, TypeVar

from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.progress import Advance, Outcome
from mlbcli.core.records import Cut, Features
from mlbcli.running.workers import Pool
from mlbcli.store.manifest import Manifest

Row = TypeVar("Row")
ClipRow = TypeVar("ClipRow", bound=Cut | Features)

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EFBIG)


class Unit(Protocol[Row]):
    @property
    def weight(self) -> float:
        """Its share of the progress bar."""

    def run(self) -> list[Row]:
        """Write its files, and give their rows."""

    def failed(self, error: str) -> list[Row]: ...


def recorder(
    manifest: Manifest[ClipRow], outcome: Outcome, good: Container[str]
) -> Callable[[list[ClipRow]], None]:
    """Counts and stores clips' rows. A failure leaves the row of a clip in `good` as it was."""

    def record(rows: list[ClipRow]) -> None:
        manifest.record(row for row in rows if not (row.error and row.clip_id in good))
        for row in rows:
            outcome.count(row.clip_id, row.error)

    return record


def run_units(
    units: Sequence[Unit[Row]],
    pool: Pool,
    record: Callable[[list[Row]], None],
    advance: Advance,
) -> str | None:
    """Record each unit as it ends. Gives the reason if the stage had to stop early."""
    waiting = iter(units)
    running: dict[Future[list[Row]], Unit[Row]] = {}
    stopped = None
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

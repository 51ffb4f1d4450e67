"""How a stage speaks to whoever runs it, without printing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

Advance = Callable[[float], None]


class Reporter:
    """Says nothing. The command line supplies one that draws."""

    def note(self, text: str) -> None:
        pass

    def left_out(self, clips: int, which: str) -> None:
        if clips:
            self.note(f"Left out {counted(clips, 'clip')} {which}")

    def finished(self, outcome: "Outcome") -> None:
        pass

    @contextmanager
    def progress(self, title: str, total: float, unit: str) -> Iterator[Advance]:
        yield lambda amount: None

    @contextmanager
    def bar(self, title: str) -> Iterator[Callable[[float, float | None, str], None]]:
        """Takes what is done, the total and a text to show."""
        yield lambda done, total, text: None

    @contextmanager
    def transfer(self, title: str) -> Iterator[Callable[[int, int | None], None]]:
        """Takes the bytes held and the total, as a download can start over."""
        yield lambda held, total: None


@dataclass
class Outcome:
    """What a stage did, counted in videos or clips."""

    stage: str
    noun: str
    done: int = 0
    already_done: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    stopped: str | None = None

    @property
    def complete(self) -> bool:
        return not self.failures and not self.stopped

    @property
    def has_rows(self) -> bool:
        return bool(self.done or self.already_done or self.failures)

    def add(self, other: "Outcome") -> None:
        self.done += other.done
        self.already_done += other.already_done
        self.failures |= other.failures
        self.stopped = self.stopped or other.stopped

    def count(self, row_id: str, error: str | None) -> None:
        if error:
            self.failures[row_id] = error
        else:
            self.done += 1


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def byte_size(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count / 1e3:.0f} kB"


def clock(seconds: float, subtitle: bool = False) -> str:
    """As 1:02:03.5, or as 01:02:03.500 for a subtitle."""
    places = 3 if subtitle else 1
    whole, fraction = divmod(round(seconds * 10**places), 10**places)
    hours = f"{whole // 3600:0{1 + subtitle}}:"
    return f"{hours}{whole // 60 % 60:02}:{whole % 60:02}.{fraction:0{places}}"


def listed(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more if names else "none"

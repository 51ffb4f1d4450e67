"""Showing runs as they train. Each writes to its own folder, so it may be on any machine."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlbcli.core.progress import Advance, Reporter
from mlbcli.experiments.runs import Epoch
from mlbcli.models.metrics.scores import in_units

_STATUS = "status.json"
_EVERY_S = 0.5
_TITLES = {"map": "mAP", "accuracy": "accuracy", "mae": "MAE"}


def describe_epoch(epoch: Epoch) -> str:
    words = [f"loss {epoch['loss']:.3g}"]
    for metric, title in _TITLES.items():
        if (score := epoch.get(f"validation_{metric}")) is not None:
            words.append(f"validation {title} {in_units(metric, score)}")
    return ", ".join(words)


class TrainingLog:
    """TensorBoard's events, and a file that says how far the run is. `history` grows."""

    def __init__(self, folder: Path, history: list[Epoch]) -> None:
        from tensorboardX.event_file_writer import EventsWriter  # It imports torch.

        folder.mkdir(parents=True, exist_ok=True)
        # A killed run's file may go on past its checkpoint.
        for earlier in folder.glob("events.out.tfevents.*"):
            earlier.unlink()
        self.status, self.events = folder / _STATUS, EventsWriter(str(folder / "events"))
        self.history, self.logged = history, 0
        self.epochs, self.written_at = float(len(history)), 0.0

    def advance(self, epochs: float) -> None:
        self.epochs += epochs
        self._log_epochs()
        if (now := time.monotonic()) - self.written_at > _EVERY_S:
            self.written_at = now
            self.status.write_text(json.dumps([self.epochs, self.history[-1:]]))
            self.events.flush()

    def _log_epochs(self) -> None:
        while self.logged < len(self.history):
            from tensorboardX.proto.event_pb2 import Event

            event = Event(wall_time=time.time(), step=self.logged + 1)
            for name, value in self.history[self.logged].items():
                if value is not None:
                    event.summary.value.add(tag=_tag(name), simple_value=value)
            self.events.write_event(event)
            self.logged += 1

    def close(self) -> None:
        self._log_epochs()
        self.events.close()
        self.status.unlink(missing_ok=True)


def _tag(name: str) -> str:
    """As loss/train and loss/validation, which TensorBoard puts side by side."""
    measure = name.removeprefix("validation_")
    return f"{measure}/{'train' if measure == name else 'validation'}"


class Watch:
    """`running` has the draft folders of the models that are training."""

    def __init__(self, total_epochs: int) -> None:
        self.total_epochs, self.finished_epochs, self.running = total_epochs, 0, list[Path]()

    @contextmanager
    def showing(self, reporter: Reporter) -> Iterator[Advance]:
        """Takes the epochs of each model that has finished."""
        ended = threading.Event()

        def advance(epochs: float) -> None:
            self.finished_epochs += round(epochs)

        with reporter.bar("train") as show:

            def follow() -> None:
                epochs, latest = 0.0, list[Epoch]()
                while not ended.wait(_EVERY_S):
                    # A model that is just ending has no status, and has not yet been counted.
                    read, last = self._read()
                    epochs, latest = min(max(epochs, read), self.total_epochs), last or latest
                    amount = f"{epochs:,.0f} of {self.total_epochs:,} epochs"
                    show(
                        epochs, self.total_epochs, ", ".join([amount, *map(describe_epoch, latest)])
                    )

            (thread := threading.Thread(target=follow, daemon=True)).start()
            try:
                yield advance
            finally:
                ended.set()
                thread.join()

    def _read(self) -> tuple[float, list[Epoch]]:
        """All epochs so far, and the last of the model that began first."""
        epochs, latest = float(self.finished_epochs), list[Epoch]()
        for folder in list(self.running):
            with suppress(OSError, ValueError):  # It is being written.
                own, last = json.loads((folder / _STATUS).read_bytes())
                epochs, latest = epochs + own, latest or last
        return epochs, latest

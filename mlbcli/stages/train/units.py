"""One model's training as a unit of work, for this process, another, or a cluster."""

import threading
import uuid
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlbcli.core.devices import resolve_device
from mlbcli.core.errors import MlbError
from mlbcli.core.progress import Reporter
from mlbcli.core.records import FeatureSet
from mlbcli.experiments.runs import Digests, RunFolder, RunSettings
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot

if TYPE_CHECKING:
    from mlbcli.models.training.examples import Loader
    from mlbcli.stages.train.data import TaskData

# PyTorch has one random generator for a process, so its threads must take turns.
_TRAINING = threading.Lock()


class Shared:
    """What the runs of a sweep share in one process. Each worker makes its own, once."""

    def __init__(self, root: Path, sweep: str = "", reporter: Reporter | None = None) -> None:
        self.root, self.sweep = root, sweep or uuid.uuid4().hex
        self.reporter = reporter or Reporter()
        self.experiments = Experiments(Snapshot(Store(root)))
        self._data: dict[object, TaskData] = {}
        self._loaders: dict[object, Loader] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (self.root, self.sweep)

    def data(self, run: RunSettings) -> "TaskData":
        from mlbcli.stages.train.data import TaskData  # torch takes seconds to import.

        inputs = self.experiments.inputs(run.task)
        shown = run.features, run.until, tuple(inputs.pitchers_of(run))
        key = run.task, *shown, run.split, run.games, *run.all_folds
        if key not in self._data:
            self._data = {key: TaskData(inputs, run)}
        return self._data[key]

    def loader(self, features: FeatureSet, device: str, sharers: int) -> "Loader":
        import torch

        from mlbcli.models.training.examples import Loader

        if features not in self._loaders:
            self._loaders.clear()
            self._loaders[features] = Loader(torch.device(device), sharers)
        return self._loaders[features]


@lru_cache(1)
def _in_worker(root: Path, sweep: str) -> Shared:
    return Shared(root, sweep)


@dataclass(frozen=True)
class Hardware:
    device: str
    # How many processes share its memory, and the threads of each; None leaves those as they are.
    sharers: int = 1
    threads: int | None = None


@dataclass(frozen=True)
class FitUnit:
    """It gives its folder, and its error if it failed."""

    shared: Shared
    hardware: Hardware
    settings: RunSettings
    digests: Digests
    folder: RunFolder

    @property
    def weight(self) -> float:
        return self.settings.epochs

    def run(self) -> list[tuple[Path, str | None]]:
        import torch

        from mlbcli.stages.train.fit import fit_run

        run, shared, hardware = self.settings, self.shared, self.hardware
        with _TRAINING:
            inputs = shared.experiments.inputs(run.task)
            if inputs.digests(run) != self.digests:
                raise MlbError("The clips or features changed meanwhile. Run the command again.")
            if hardware.threads:
                torch.set_num_threads(hardware.threads)
            loader = shared.loader(run.features, resolve_device(hardware.device), hardware.sharers)
            fit_run(inputs, run, shared.data(run), loader, self.folder, shared.reporter)
        return [(self.folder.home, None)]

    def failed(self, error: str) -> list[tuple[Path, str | None]]:
        return [(self.folder.home, error)]

"""Training several runs side by side, each fold of each as a unit of work."""

import shutil
from collections import Counter
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlbcli.core.devices import job_devices, resolve_device
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Part
from mlbcli.core.options import Job
from mlbcli.core.progress import Reporter, counted
from mlbcli.experiments.runs import RunFolder, RunSettings
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.running import workers
from mlbcli.running.runner import run_units
from mlbcli.running.workers import Pool
from mlbcli.stages.train.folds import join_folds
from mlbcli.stages.train.naming import claimed_folder
from mlbcli.stages.train.units import FitUnit, Hardware, Shared
from mlbcli.stages.train.watching import Watch, describe_epoch
from mlbcli.video.pose.rates import is_same_rate

# A worker takes as long to import torch as a small head takes for this many batches.
_BATCHES_WORTH_A_PROCESS = 3000


@dataclass(eq=False)
class Wanted:
    """A run that is asked for, and what became of it."""

    settings: RunSettings
    # Until it is trained, None leaves the name to `claimed_folder`.
    name: str | None
    error: str | None = None
    claim: ExitStack = field(default_factory=ExitStack)
    units_left: int = 0


class Sweep:
    def __init__(self, shared: Shared, job: Job, reporter: Reporter) -> None:
        self.shared, self.job, self.reporter = shared, job, reporter
        self.inputs, self.store = shared.experiments.inputs, shared.experiments.snapshot.store
        self._owners: dict[Path, tuple[Wanted, RunFolder]] = {}
        self._said: set[str] = set()

    def train(self, todo: list[Wanted], everything: list[Wanted]) -> str | None:
        """Gives the reason if it had to stop early."""
        self.watch = Watch(sum(run.settings.epochs * (run.settings.folds or 1) for run in todo))
        # From all that is asked for, so that a resumed sweep has the same threads, and weights.
        hardware, pool = self._share_out([run.settings for run in everything])
        with ExitStack() as claims:
            units = (unit for run in todo for unit in self._units(run, hardware, claims))
            return run_units(units, pool, self._record, self.watch.showing(self.reporter))

    def _share_out(self, runs: list[RunSettings]) -> tuple[Hardware, AbstractContextManager[Pool]]:
        job, views = self.job, [(r, view) for r in runs for view in self.inputs(r.task).views(r)]
        if len(views) == 1 and not job.cluster:
            return Hardware(resolve_device(job.device)), workers.threads(1)
        devices = job_devices(job)
        # The recipes take at least 16 batches an epoch, of at most 32 clips.
        batches = sum(run.epochs * max(16, len(view.clips[Part.TRAIN]) / 32) for run, view in views)
        is_worth_it = devices == ["cpu"] and batches > _BATCHES_WORTH_A_PROCESS
        count = min(job.workers or (job.cores if is_worth_it else len(devices)), len(views))
        threads = max(1, job.cores // count)

        def local() -> AbstractContextManager[Pool]:
            if len(devices) > 1:
                return workers.gpu_processes([1] * len(devices), threads)
            return workers.processes(count)

        hardware = Hardware(workers.worker_device(devices))
        if len(devices) == 1 and count > 1 and not job.cluster:
            hardware = replace(hardware, sharers=count, threads=threads)
        return hardware, workers.pool_for(job, self.store.root / "manifests", local)

    def _units(self, run: Wanted, hardware: Hardware, claims: ExitStack) -> list[FitUnit]:
        """Its folder is claimed only now, so that a large sweep holds few locks."""
        settings, inputs = run.settings, self.inputs(run.settings.task)
        claims.enter_context(run.claim)
        try:
            folder = run.claim.enter_context(
                claimed_folder(inputs, settings, run.name, self.job.force)
            )
        except MlbError as error:
            run.error = str(error)
            return []
        run.name, units = folder.name, []
        self._announce(run, self.job.cluster or hardware.device)
        if settings.folds:
            _drop_other_folds(inputs, settings, folder.draft)
        for fold in settings.all_folds:
            own = replace(settings, fold=fold and fold.number)
            home = folder.draft.fold(fold.number) if fold else folder
            if fold and home.is_finished:
                self.watch.finished_epochs += settings.epochs
                continue
            units.append(FitUnit(self.shared, hardware, own, inputs.digests(own), home))
            self._owners[home.home] = run, folder
            self.watch.running.append(home.draft.home)
        run.units_left = len(units)
        if not units:
            self._finish(run, folder)
        return units

    def _announce(self, run: Wanted, place: str) -> None:
        settings, inputs = run.settings, self.inputs(run.settings.task)
        views = inputs.views(settings)
        sizes = ", ".join(f"{len(clips):,} {part}" for part, clips in views[0].clips.items())
        folds = f" in the first of {settings.folds} folds" if settings.folds else ""
        self.reporter.note(f"Training {run.name} on {place}: {sizes} clips{folds}.")
        unanswered = sum(not inputs.task.uses(clip) for clip in inputs.in_games(settings.games))
        lacking = {
            "with no current features": sum(map(len, views[0].missing.values())),
            f"not annotated for {settings.task}": unanswered,
        }
        notes = [f"Left out {counted(n, 'clip')} {which}." for which, n in lacking.items() if n]
        dropped = Counter(views[0].dropped.values())
        notes += [f"Left out {reason}: {count:,}." for reason, count in sorted(dropped.items())]
        if fps := views[0].window.fps:
            rates = (views[0].rates[clip_id] for clip_id in views[0].parts)
            if others := sum(not is_same_rate(rate, fps) for rate in rates):
                notes.append(
                    f"Resampled the skeletons of {counted(others, 'clip')} to {fps:g} fps."
                )
        if not all(view.clips[Part.VALIDATION] for view in views):
            notes.append(
                "There are too few clips for a validation part, so the last epoch is kept."
            )
        for note in (note for note in notes if note not in self._said):
            self._said.add(note)
            self.reporter.note(note)

    def _record(self, rows: list[tuple[Path, str | None]]) -> None:
        ((home, error),) = rows
        run, folder = self._owners.pop(home)
        self.watch.running.remove(RunFolder(home).draft.home)
        run.error, run.units_left = run.error or error, run.units_left - 1
        if not run.units_left:
            self._finish(run, folder)

    def _finish(self, run: Wanted, folder: RunFolder) -> None:
        with run.claim:
            if run.error:
                return
            if run.settings.folds:
                join_folds(self.inputs(run.settings.task), run.settings, folder)
        card = RunFolder(folder.home).card
        if card.clips_unseen and (until := run.settings.until):
            self.reporter.note(
                f"{run.name}: {until.phrase} was not found in "
                f"{counted(card.clips_unseen, 'clip')}, of which it was shown nothing. "
                "They still count in its scores."
            )
        kept = f"kept epoch {card.best_epoch} of {run.settings.epochs}"
        self.reporter.note(
            f"{run.name}: {kept}, {describe_epoch(card.history[card.best_epoch - 1])}."
        )


def _drop_other_folds(inputs: TaskInputs, settings: RunSettings, draft: RunFolder) -> None:
    """A killed run's finished folds are kept, unless they are of other settings or data."""
    for fold in (RunFolder(path) for path in draft.home.glob("fold-*")):
        own = replace(settings, fold=int(fold.name.removeprefix("fold-")))
        if fold.problem or not inputs.is_run_of(fold, own):
            shutil.rmtree(fold.home)

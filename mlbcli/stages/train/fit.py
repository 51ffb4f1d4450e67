"""Training one model in a draft folder, which takes its place when it is whole."""

import shutil
import zlib
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

from safetensors.torch import save

from mlbcli.core.devices import explaining_gpu_memory
from mlbcli.core.names import Part
from mlbcli.core.options import fingerprint
from mlbcli.core.progress import Reporter
from mlbcli.experiments.new_runs import finish_run, new_card
from mlbcli.experiments.runs import WEIGHTS, FoldFacts, RunFolder, RunSettings, UsualAnswer
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.experiments.trained import blueprint_of
from mlbcli.models.training.examples import Loader
from mlbcli.models.training.loop import Trainer
from mlbcli.running import workers
from mlbcli.stages.train.data import TaskData
from mlbcli.stages.train.watching import TrainingLog
from mlbcli.store.files import rewriting


@explaining_gpu_memory()
def fit_run(
    inputs: TaskInputs,
    settings: RunSettings,
    data: TaskData,
    loader: Loader,
    folder: RunFolder,
    reporter: Reporter,
) -> None:
    draft, device = folder.draft, str(loader.device)
    card = new_card(
        inputs, settings, [FoldFacts(UsualAnswer.of(data.rows[Part.TRAIN].targets), {})]
    )
    (blueprint := blueprint_of(card)).check()
    trainer = Trainer(blueprint, settings, device, loader)
    progress_of = fingerprint(asdict(settings), asdict(card.digests))
    checkpoint = _Checkpoint(draft.home / f"checkpoint-{progress_of}")
    if saved := checkpoint.read():
        trainer.resume(saved)
        reporter.note(f"Resuming after epoch {len(trainer.progress.history)}.")
    else:
        shutil.rmtree(draft.home, ignore_errors=True)

    with closing(TrainingLog(draft.home, trainer.progress.history)) as log:

        def advance(epochs: float) -> None:
            workers.checkpoint()
            log.advance(epochs)

        training, validation, test = (data.examples[part] for part in Part)
        temperature = trainer.fit(training, validation, checkpoint.write, advance)

    predictions = data.test_predictions(trainer.predict(test))
    weights = {
        name: each.cpu().clone().contiguous() for name, each in trainer.model.state_dict().items()
    }
    with rewriting(draft.path / WEIGHTS) as file:
        file.write_bytes(save(weights))
    checkpoint.remove()
    history, best_epoch = trainer.progress.history, trainer.progress.best_epoch + 1
    card = replace(card, history=history, best_epoch=best_epoch, temperature=temperature)
    finish_run(
        folder, inputs, replace(card, device=device, clips_unseen=data.clips_unseen), predictions
    )


class _Checkpoint:
    """Ends with a checksum: a damaged one must start the run again, and not steer it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, content: bytes) -> None:
        with rewriting(self.path) as draft, draft.open("wb") as file:
            file.writelines([content, zlib.crc32(content).to_bytes(4)])

    def read(self) -> bytes | None:
        stored = self.path.read_bytes() if self.path.exists() else b""
        return stored[:-4] if zlib.crc32(stored[:-4]).to_bytes(4) == stored[-4:] else None

    def remove(self) -> None:
        for file in self.path.parent.glob(f"*{self.path.name}*"):
            file.unlink()

"""Training one run in a draft folder, which takes its place when it is whole."""

import shutil
import zlib
from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
from safetensors.torch import save

from mlbcli import __version__
from mlbcli.core.devices import explaining_gpu_memory
from mlbcli.core.names import Part
from mlbcli.core.options import fingerprint
from mlbcli.core.progress import Reporter
from mlbcli.experiments.runs import WEIGHTS, RunCard, RunFolder, RunSettings, UsualAnswer
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.experiments.trained import blueprint_of
from mlbcli.models.metrics.scores import to_scores
from mlbcli.models.training.loop import Trainer
from mlbcli.stages.train.data import TaskData
from mlbcli.store.files import rewriting


@explaining_gpu_memory()
def fit_run(
    inputs: TaskInputs, settings: RunSettings, folder: RunFolder, device: str, reporter: Reporter
) -> None:
    data, digests, draft = TaskData(inputs, settings), inputs.digests(settings), folder.draft
    trainer, view = Trainer(blueprint_of(settings, data.learnt), settings, device), data.view
    progress_of = fingerprint(asdict(settings), asdict(digests))
    checkpoint = _Checkpoint(draft.home / f"checkpoint-{progress_of}")
    if saved := checkpoint.read():
        trainer.resume(saved)
        reporter.note(f"Resuming after epoch {len(trainer.progress.history)}.")
    else:
        shutil.rmtree(draft.home, ignore_errors=True)

    counts = {part: len(clips) for part, clips in view.clips.items()}
    missing = {part: len(clips) for part, clips in view.missing.items()}
    dropped = dict(sorted(Counter(view.dropped.values()).items()))
    sizes = ", ".join(f"{count:,} {part}" for part, count in counts.items())
    reporter.note(f"Training {folder.name} on {device}: {sizes} clips.")
    reporter.left_out(sum(missing.values()), "with no current features.")
    unanswered = sum(not inputs.task.uses(clip) for clip in inputs.in_games(settings.games))
    reporter.left_out(unanswered, f"not annotated for {settings.task}.")
    for reason, count in dropped.items():
        reporter.note(f"Left out {reason}: {count:,}.")
    if not counts[Part.VALIDATION]:
        reporter.note("There are too few clips for a validation part, so the last epoch is kept.")
    epochs_left = settings.epochs - len(trainer.progress.history)
    with reporter.progress("train", epochs_left, "epochs") as advance:
        training, validation = data.examples(Part.TRAIN), data.examples(Part.VALIDATION)
        trainer.fit(training, validation, checkpoint.write, advance)

    predictions = data.test_predictions(trainer.predict(data.examples(Part.TEST)))
    draft.write_predictions(predictions, to_scores(data.task.form, predictions.logits))
    draft.write_split(view.parts)
    if data.task.per_step:
        draft.events.write(e for clip in view.clips[Part.TEST] for e in inputs.events[clip.clip_id])
    weights = {name: each.contiguous() for name, each in trainer.progress.best_weights.items()}
    with rewriting(draft.path / WEIGHTS) as file:
        file.write_bytes(save(weights))
    usual = UsualAnswer.of(np.vstack(data.targets(Part.TRAIN)))
    checkpoint.remove()
    card = RunCard(
        settings=settings,
        digests=digests,
        classes=data.classes,
        learnt_classes=data.learnt,
        clips=counts,
        missing=missing,
        dropped=dropped,
        test_clips_overlapping_training=data.test_clips_overlapping_training(),
        target_mean=usual.mean,
        target_median=usual.median,
        roster=inputs.roster(view, data.classes),
        timing=inputs.timing(view.clips[Part.TRAIN]),
        tail_steps=view.window.steps,
        best_epoch=trainer.progress.best_epoch + 1,
        history=trainer.progress.history,
        synthetic=inputs.sets.store.is_synthetic,
        device=device,
        file_sizes={file.name: file.stat().st_size for file in sorted(draft.path.iterdir())},
        versions={"mlb": __version__, "torch": version("torch"), "numpy": np.__version__},
    )
    draft.write_card(card)
    folder.take_draft()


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

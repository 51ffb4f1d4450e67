"""Training one run in a draft folder, which takes its place when it is whole."""

import shutil
import zlib
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
from safetensors.torch import save

from mlbcli import __version__
from mlbcli.core.devices import explaining_gpu_memory
from mlbcli.core.options import Part, RecipeName, fingerprint
from mlbcli.core.progress import Reporter, counted
from mlbcli.experiments.runs import WEIGHTS, RunCard, RunFolder, RunSettings
from mlbcli.experiments.task_data import TaskData
from mlbcli.experiments.trained import blueprint_of
from mlbcli.models.metrics.scores import to_scores
from mlbcli.models.training.loop import Trainer
from mlbcli.models.training.recipes import Recipe
from mlbcli.store.files import rewriting


@explaining_gpu_memory()
def fit_run(
    data: TaskData, settings: RunSettings, folder: RunFolder, device: str, reporter: Reporter
) -> None:
    recipe = Recipe(RecipeName(settings.recipe), settings.epochs, settings.seed, settings.head)
    trainer = Trainer(blueprint_of(settings, data.classes), recipe, device)
    draft = RunFolder(folder.path.with_name(f".{folder.name}.draft"))
    checkpoint = _Checkpoint(draft.path / f"checkpoint-{fingerprint(asdict(settings))}")
    if saved := checkpoint.read():
        trainer.resume(saved)
        reporter.note(f"Resuming after epoch {len(trainer.progress.history)}.")
    else:
        shutil.rmtree(draft.path, ignore_errors=True)

    counts = {part.value: len(data.items[part]) for part in Part}
    reporter.note(
        f"Training {folder.name} on {device}: "
        f"{', '.join(f'{n:,} {part}' for part, n in counts.items())} clips."
    )
    if left_out := sum(data.missing.values()):
        reporter.note(f"Left out {counted(left_out, 'clip')} with no current features.")
    if data.unanswered:
        reporter.note(
            f"Left out {counted(data.unanswered, 'clip')} not annotated for {settings.task}."
        )
    if not counts[Part.VALIDATION]:
        reporter.note("There are too few clips for a validation part, so the last epoch is kept.")
    training = data.examples(Part.TRAIN)
    with reporter.progress(
        "train", settings.epochs - len(trainer.progress.history), "epochs"
    ) as advance:
        trainer.fit(training, data.examples(Part.VALIDATION), checkpoint.write, advance)

    predictions = data.test_predictions(trainer.predict(data.examples(Part.TEST)))
    draft.write_predictions(predictions, to_scores(data.task.form, predictions.logits))
    draft.write_split({clip.clip_id: part.value for part in Part for clip in data.clips(part)})
    if data.task.per_step:
        draft.events.write(
            e for clip in data.clips(Part.TEST) for e in data.inputs.events[clip.clip_id]
        )
    with rewriting(draft.path / WEIGHTS) as file:
        file.write_bytes(
            save({k: v.contiguous() for k, v in trainer.progress.best_weights.items()})
        )
    targets = np.vstack([example.target for example in training]).astype(float)
    checkpoint.remove()
    draft.write_card(
        RunCard(
            settings=settings,
            classes=data.classes,
            clips=counts,
            missing=data.missing,
            dropped=data.dropped,
            test_clips_overlapping_training=data.test_clips_overlapping_training(),
            target_mean=targets.mean(axis=0).tolist(),
            target_median=np.median(targets, axis=0).tolist(),
            timing=data.inputs.timing(data.clips(Part.TRAIN)),
            tail_steps=data.tail_steps,
            best_epoch=trainer.progress.best_epoch + 1,
            history=trainer.progress.history,
            synthetic=data.inputs.sets.store.is_synthetic,
            device=device,
            file_sizes={file.name: file.stat().st_size for file in sorted(draft.path.iterdir())},
            versions={"mlb": __version__, "torch": version("torch"), "numpy": np.__version__},
        )
    )
    _swap(draft.path, folder.path)


def _swap(draft: Path, target: Path) -> None:
    replaced = target.with_name(f".{target.name}.replaced")
    if target.exists():
        shutil.rmtree(replaced, ignore_errors=True)
        target.rename(replaced)
    draft.rename(target)
    shutil.rmtree(replaced, ignore_errors=True)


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

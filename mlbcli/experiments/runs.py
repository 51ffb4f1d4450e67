"""A run's folder: its settings, weights, split and predictions."""

import json
import re
import shutil
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Part
from mlbcli.core.options import Fold, Training
from mlbcli.core.progress import listed
from mlbcli.core.records import Event, FeatureSet
from mlbcli.experiments.task_view import Window
from mlbcli.models.metrics.bootstrap import Floats, Integers
from mlbcli.models.tasks import task_named
from mlbcli.store.files import rewriting
from mlbcli.store.manifest import Manifest
from mlbcli.store.migrations import RUN_VERSION, migrate_run
from mlbcli.store.parquet import read_table, write_table

WEIGHTS = "weights.safetensors"
_CARD = "run.json"
OUTSIDE = FeatureSet(name="predictions", fingerprint="", width=0)

# An epoch's loss, and its loss and score on the validation part.
Epoch = dict[str, float | None]


@dataclass(frozen=True, kw_only=True)
class RunSettings(Training):
    features: FeatureSet
    # For a user's own head, a digest of its source.
    head_source: str | None = None
    # Which of the folds this is. The whole run has None.
    fold: int | None = None

    @property
    def all_folds(self) -> list[Fold | None]:
        return [each for each in super().all_folds if not each or self.fold in (None, each.number)]

    @property
    def is_outside(self) -> bool:
        """Whether it is another model's predictions. `head` is then that model's name."""
        return self.features == OUTSIDE


@dataclass(frozen=True)
class Digests:
    """Of the data that a run was trained and tested on."""

    annotations: str
    feature_files: str
    # Of the rows of `split.parquet`.
    split: str
    # Whether `feature_files` also covers the clips that have no answer.
    counts_unanswered: bool = False
    # Whether `annotations` also covers who pitched, which 0.2 gave to no head.
    counts_pitchers: bool = False


@dataclass(frozen=True)
class Timing:
    """How the training clips were laid out, so that a new video can be cut up alike."""

    clip_s: float
    # For detection, by label: how far into a pitch clip the middle of an event usually lies.
    event_offsets_s: dict[str, float]
    is_assumed: bool = False


@dataclass(frozen=True)
class UsualAnswer:
    mean: list[float]
    median: list[float]

    @classmethod
    def of(cls, targets: Floats) -> "UsualAnswer":
        return cls(targets.mean(axis=0).tolist(), np.median(targets, axis=0).tolist())


@dataclass(frozen=True)
class Roster:
    """Whose the clips are. Scores are grouped by it."""

    # By test clip, where it is known.
    games: dict[str, str]
    pitchers: dict[str, str]
    # In all parts.
    clips_without_game: int
    # For each fold and pitcher, from the training part, in a task with one answer a pitch.
    usual: list[dict[str, UsualAnswer]]


@dataclass(frozen=True)
class FoldFacts:
    usual: UsualAnswer
    kept_epoch: Epoch


@dataclass(frozen=True, kw_only=True)
class RunCard:
    settings: RunSettings
    digests: Digests
    # The head has outputs for the first `learnt_classes`. The others occur only in the test part.
    classes: list[str]
    learnt_classes: int
    # By part: clips used, and clips left out for want of features.
    clips: dict[Part, int]
    missing: dict[Part, int]
    # Clips that the split rule or the task dropped, by reason.
    dropped: dict[str, int]
    test_clips_overlapping_training: int
    # The constant answers of the training part, which need no video.
    target_mean: list[float]
    target_median: list[float]
    roster: Roster | None
    timing: Timing
    tail_steps: int | None
    # The rate that it takes skeletons at. A run of 0.2 has none, and counts time in frames.
    fps: float | None = None
    # Those who have a delivery of their own, in the order of their numbers in the model.
    pitchers: list[str] = field(default_factory=list)
    # Clips that do not show the moment of `until`, and of which the head was shown nothing.
    clips_unseen: int = 0
    best_epoch: int
    history: list[Epoch]
    # What its logits were divided by, to fit the validation part.
    temperature: float | None = None
    # For a whole cross-validation. Its counts, constant answers and history are the folds' mean.
    folds: list[FoldFacts] = field(default_factory=list)
    # Test clips that a file of predictions lacked, which are scored as wrong.
    unanswered: int = 0
    synthetic: bool
    device: str
    versions: dict[str, str]
    file_sizes: dict[str, int]

    @property
    def window(self) -> Window:
        window = Window.of_steps(self.tail_steps, self.settings.features)
        return replace(window, fps=self.fps, until=self.settings.until)

    @property
    def fold_facts(self) -> list[FoldFacts]:
        """A run with no folds is as one fold."""
        kept = self.history[self.best_epoch - 1] if self.history else {}
        return self.folds or [FoldFacts(UsualAnswer(self.target_mean, self.target_median), kept)]


@dataclass(frozen=True)
class Predictions:
    """A row for each test clip, or for each of its steps; a clip's rows lie together."""

    clip_ids: NDArray[np.object_]
    video_ids: NDArray[np.object_]
    times_s: Floats | None
    # Numbered from 0.
    folds: Integers
    # Probabilities or speeds. Another model's may be any numbers, and it has no logits.
    scores: Floats
    logits: Floats
    targets: Floats

    def take(self, rows: NDArray[Any]) -> "Predictions":
        return replace(self, **{k: own[rows] for k, own in vars(self).items() if own is not None})

    @classmethod
    def joined(cls, parts: list["Predictions"]) -> "Predictions":
        names = (name for name, column in vars(parts[0]).items() if column is not None)
        return replace(parts[0], **{k: np.concatenate([vars(p)[k] for p in parts]) for k in names})


@dataclass(frozen=True, kw_only=True)
class Detection(Event):
    score: float


@dataclass(frozen=True)
class RunFolder:
    """A run is replaced by two renames. If a kill falls between them, the earlier run is read."""

    home: Path

    @property
    def name(self) -> str:
        return self.home.name

    def _beside(self, suffix: str) -> Path:
        return self.home.with_name(f".{self.name}.{suffix}")

    @property
    def path(self) -> Path:
        replaced = self._beside("replaced")
        return replaced if not self.home.exists() and replaced.exists() else self.home

    @property
    def draft(self) -> "RunFolder":
        return RunFolder(self._beside("draft"))

    def take_draft(self) -> None:
        replaced, draft = self._beside("replaced"), self.draft.home
        if self.home.exists():
            shutil.rmtree(replaced, ignore_errors=True)
            self.home.rename(replaced)
        draft.rename(self.home)
        shutil.rmtree(replaced, ignore_errors=True)

    @property
    def is_finished(self) -> bool:
        return (self.path / _CARD).exists()

    @property
    def events(self) -> Manifest[Event]:
        """The true events of a detection run's test clips."""
        return Manifest(self.path / "events.parquet", Event, ("clip_id", "number"))

    @property
    def detections(self) -> Manifest[Detection]:
        """The events that another model found. Ours follow from their scores."""
        return Manifest(self.path / "detections.parquet", Detection, ("clip_id", "number"))

    def fold(self, number: int) -> "RunFolder":
        """Each fold of a cross-validation is a run of its own."""
        return RunFolder(self.path / f"fold-{number}")

    def write_card(self, card: RunCard) -> None:
        with rewriting(self.path / _CARD) as draft:
            draft.write_text(json.dumps({"format_version": RUN_VERSION, **asdict(card)}, indent=1))

    @cached_property
    def card(self) -> RunCard:
        path = self.path / _CARD
        try:
            migrate_run(fields := json.loads(path.read_bytes()), path)
            return msgspec.convert(fields, RunCard)
        except (ValueError, TypeError, KeyError, msgspec.ValidationError) as error:
            raise MlbError(
                f"{path} is damaged ({error!r}). Restore it, or delete its folder."
            ) from error

    @cached_property
    def problem(self) -> str | None:
        """Why a finished run cannot be used, if it cannot."""
        try:
            sizes = self.card.file_sizes
        except MlbError as error:
            return str(error)
        for name, size in sizes.items():
            if not (file := self.path / name).is_file() or file.stat().st_size != size:
                return f"{file} is missing or damaged. Run the same mlb train again to repair it."
        return None

    def write_split(self, parts: dict[str, Part]) -> None:
        table = pa.table({"clip_id": list(parts), "part": [part.value for part in parts.values()]})
        write_table(self.path / "split.parquet", table)

    def split(self) -> dict[str, Part]:
        table = read_table(self.path / "split.parquet", ["clip_id", "part"])
        return {row["clip_id"]: Part(row["part"]) for row in table.to_pylist()}

    def write_predictions(self, predictions: Predictions) -> None:
        columns: dict[str, Any] = {"clip_id": predictions.clip_ids}
        columns["video_id"] = predictions.video_ids
        if predictions.times_s is not None:
            columns["time_s"] = predictions.times_s
        if predictions.folds.any():
            columns["fold"] = predictions.folds + 1
        scores = predictions.scores
        lists = {"score": scores, "target": predictions.targets, "logit": predictions.logits}
        offsets = np.arange(0, scores.size + 1, scores.shape[1], dtype=np.int32)
        for name, rows in lists.items():
            columns[name] = pa.ListArray.from_arrays(offsets, rows.ravel())
        write_table(self.path / "predictions.parquet", pa.table(columns))

    def predictions(self) -> Predictions:
        card, per_step = self.card, task_named(self.card.settings.task).per_step
        names = ["clip_id", "video_id", "score", "logit", "target"]
        names += [*(["time_s"] if per_step else []), *(["fold"] if card.folds else [])]
        table = read_table(self.path / "predictions.parquet", names)
        columns = {name: table[name].combine_chunks() for name in names}
        scores, logits, targets = (
            _numbers(columns[name].flatten()).reshape(len(table), -1) for name in names[2:5]
        )
        times_s = _numbers(columns["time_s"]) if per_step else None
        folds = _numbers(columns["fold"]) - 1 if card.folds else np.zeros(len(table), np.intp)
        ids = _texts(columns["clip_id"]), _texts(columns["video_id"])
        return Predictions(*ids, times_s, folds, scores, logits, targets)


def _numbers(column: pa.Array) -> NDArray[Any]:
    """Arrow's own `to_numpy` imports pandas, which takes longer than all the reading."""
    return np.from_dlpack(column)


def _texts(column: pa.Array) -> NDArray[np.object_]:
    coded = column.dictionary_encode()
    return np.array(coded.dictionary.to_pylist(), object).take(_numbers(coded.indices))


def run_folders(root: Path) -> list[RunFolder]:
    """The folders are the record, so that a run can be copied between workspaces."""
    names = {re.sub(r"^\.(.+)\.replaced$", r"\1", path.name) for path in root.glob("runs/*")}
    folders = (RunFolder(root / "runs" / name) for name in sorted(names) if name[0] != ".")
    return [folder for folder in folders if folder.is_finished]


def finished_runs(root: Path) -> list[RunFolder]:
    return [folder for folder in run_folders(root) if not folder.problem]


def find_run(root: Path, name: str) -> RunFolder:
    """A run of this workspace by its name, or any run by the path of its folder."""
    for path in (root / "runs" / name, Path(name).expanduser(), root / name):
        if (folder := RunFolder(path.resolve())).is_finished:
            return folder
    beside = Path(name).expanduser().parent.parent
    have = listed([folder.name for folder in run_folders(root) or run_folders(beside)])
    raise MlbError(f'There is no run "{name}" (have: {have}). Give its name or its folder.')

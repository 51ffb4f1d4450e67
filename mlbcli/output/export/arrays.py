"""Features as `.npy` files, and frames and flow as MMAction2's raw-frame folders."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Job, Part, SplitRule, Stream, usable_cores
from mlbcli.core.progress import Outcome, Reporter, counted
from mlbcli.core.records import Clip, Features, Frames
from mlbcli.experiments.task_inputs import TaskInputs, task_target
from mlbcli.models.tasks import TASKS, Form, Task
from mlbcli.running import workers
from mlbcli.running.runner import run_units
from mlbcli.store.feature_files import read_features
from mlbcli.store.features import FeatureSets
from mlbcli.store.files import file_name, is_intact, rewriting
from mlbcli.store.frames import StoredFrames
from mlbcli.video.flow.levels import LIMIT_PX, to_pixels

_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95]
# denseflow, which made MMAction2's flow, spreads ±20 px over 0 to 255.
_DENSEFLOW_LEVELS = (
    ((to_pixels(np.arange(256.0)) + LIMIT_PX) * 255 / (2 * LIMIT_PX)).round().clip(0, 255)
).astype(np.uint8)
_LISTS = {Part.TRAIN: "train.txt", Part.VALIDATION: "val.txt", Part.TEST: "test.txt"}


@dataclass(frozen=True)
class _Unit:
    clip_id: str
    write: Callable[[], None]

    weight = 1

    def run(self) -> list[tuple[str, str | None]]:
        self.write()
        return [(self.clip_id, None)]

    def failed(self, error: str) -> list[tuple[str, str | None]]:
        return [(self.clip_id, error)]


def _write_all(
    units: list[_Unit], wanted: int, command: str, job: Job, reporter: Reporter
) -> Outcome:
    if not units:
        raise MlbError(f"None of these clips has that. Run: {command}")
    if absent := wanted - len(units):
        reporter.note(f"Left out {counted(absent, 'clip')} that {command} has not done.")
    outcome, units = Outcome("export", "clip"), units[: job.selection.limit]
    with (
        workers.threads(job.workers or usable_cores()) as pool,
        reporter.progress("export", len(units), "clips") as advance,
    ):
        outcome.stopped = run_units(units, pool, lambda rows: outcome.count(*rows[0]), advance)
    return outcome


def export_features(
    sets: FeatureSets, name: str, clips: list[Clip], folder: Path, job: Job, reporter: Reporter
) -> Outcome:
    root, rows = sets.store.root, sets.current(sets.named(name))

    def write(row: Features) -> None:
        if not is_intact(root, row):
            raise MlbError(f"{row.path} is missing or damaged. Repair it: {sets.command(name)}")
        with rewriting(folder / f"{file_name(row.clip_id)}.npy") as draft, draft.open("wb") as file:
            np.save(file, read_features(root / row.path).astype(np.float32))

    units = [_Unit(c.clip_id, partial(write, rows[c.clip_id])) for c in clips if c.clip_id in rows]
    return _write_all(units, len(clips), sets.command(name), job, reporter)


def _folder_name(clip_id: str) -> str:
    """MMAction2 splits its lists at white space."""
    return re.sub(r"\s", lambda space: f"%{ord(space[0]):02X}", file_name(clip_id))


def export_frames(
    sets: FeatureSets,
    clips: list[Clip],
    fps: float,
    task: Task | None,
    split: SplitRule,
    folder: Path,
    job: Job,
    reporter: Reporter,
) -> Outcome:
    stored, rows = StoredFrames(sets.store, sets.videos), {}
    for clip in clips:
        with suppress(MlbError):  # Counted as left out.
            rows[clip] = stored.row(clip, fps)
    rows = dict(list(rows.items())[: job.selection.limit])
    try:
        lists = _label_lists(
            TaskInputs(sets, task or TASKS["activity"]), split, job, rows, reporter
        )
    except MlbError as error:
        if task:
            raise
        reporter.note(f"No label lists are written. {error}")
        lists = {}
    units = [
        _Unit(
            clip.clip_id, partial(_write_frames, stored, row, folder / _folder_name(clip.clip_id))
        )
        for clip, row in rows.items()
    ]
    wanted = min(len(clips), job.selection.limit or len(clips))
    outcome = _write_all(units, wanted, f"mlb extract --fps {fps:g}", job, reporter)
    failed = set(map(_folder_name, outcome.failures))
    for name, lines in () if outcome.stopped else lists.items():
        with rewriting(folder / name) as draft:
            kept = (line for line in lines if line.partition(" ")[0] not in failed)
            draft.write_text("".join(f"{line}\n" for line in kept), "utf-8")
    return outcome


def _write_frames(stored: StoredFrames, row: Frames, folder: Path) -> None:
    def save(prefix: str, number: int, pixels: cv2.typing.MatLike) -> None:
        workers.checkpoint()
        (folder / f"{prefix}_{number:05}.jpg").write_bytes(
            cv2.imencode(".jpg", pixels, _JPEG)[1].data
        )

    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.iterdir():
        if re.fullmatch(r"(img|flow_[xy])_\d{5,}\.jpg", earlier.name):
            earlier.unlink()
    for number, picture in enumerate(stored.read(row, Stream.RGB), 1):
        save("img", number, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
    for number, levels in enumerate(stored.read(row, Stream.FLOW) if row.flow_chunks else (), 1):
        # The last field is written twice, so that one frame count serves both streams.
        for place in [number, number + 1] if number + 1 == row.samples else [number]:
            for axis, plane in zip("xy", levels, strict=True):
                save(f"flow_{axis}", place, cv2.LUT(plane, _DENSEFLOW_LEVELS))


def _label_lists(
    inputs: TaskInputs, rule: SplitRule, job: Job, rows: dict[Clip, Frames], reporter: Reporter
) -> dict[str, list[str]]:
    if inputs.task.per_step or inputs.task.form is Form.REGRESSION:
        raise MlbError(
            f"A raw-frame list holds classes of whole clips, and {inputs.task.name} has none."
        )
    classes, split = inputs.classes(), inputs.split(rule, job.selection.games)
    lists, unlabelled = {"classes.txt": classes}, 0
    for part, name in _LISTS.items():
        lists[name] = []
        for clip in (clip for clip in split.clips(part) if clip in rows):
            numbers = np.flatnonzero(
                task_target(inputs.task, clip, [], classes, np.empty(0))
            ).tolist()
            unlabelled += not numbers
            line = [_folder_name(clip.clip_id), rows[clip].samples, *numbers]
            lists[name] += [" ".join(map(str, line))] * bool(numbers)
    if unlabelled:
        reporter.note(
            f"The lists leave out {counted(unlabelled, 'clip')} with no label: MMAction2 "
            "would read "
            "that as class -1."
        )
    return lists

"""Features as `.npy` files, and frames and flow as MMAction2's raw-frame folders."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Part, SplitRule, Stream
from mlbcli.core.options import Job
from mlbcli.core.progress import Outcome, Reporter, counted
from mlbcli.core.records import Clip, Frames, OfClip
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.experiments.task_view import TaskView, task_target
from mlbcli.models.tasks import TASKS, Form, Task
from mlbcli.running import workers
from mlbcli.running.runner import RowUnit, run_units
from mlbcli.store.feature_files import read_features
from mlbcli.store.features import FeatureSets
from mlbcli.store.files import file_name, rewriting
from mlbcli.store.frame_rows import sample_range
from mlbcli.store.frames import StoredFrames
from mlbcli.video.flow.levels import LIMIT_PX, to_pixels

_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95]
# denseflow, which made MMAction2's flow, spreads ±20 px over 0 to 255.
_DENSEFLOW_LEVELS = (
    ((to_pixels(np.arange(256.0)) + LIMIT_PX) * 255 / (2 * LIMIT_PX)).round().clip(0, 255)
).astype(np.uint8)
_LISTS = {Part.TRAIN: "train.txt", Part.VALIDATION: "val.txt", Part.TEST: "test.txt"}


def _write_all(
    write: Callable[[Clip], None], clips: list[Clip], command: str, job: Job, reporter: Reporter
) -> Outcome:
    if not clips:
        raise MlbError(f"None of these clips has that. Run: {command}")

    def work(clip: Clip, row: OfClip) -> OfClip:
        write(clip)
        return row

    def record(rows: list[OfClip]) -> None:
        outcome.count(rows[0].clip_id, rows[0].error)

    units = [RowUnit(OfClip(clip_id=c.clip_id, origin=""), partial(work, c)) for c in clips]
    outcome, progress = Outcome("export", "clip"), reporter.progress("export", len(units), "clips")
    outcome.stopped = run_units(units, workers.threads(job.cores), record, progress)
    return outcome


def export_features(
    sets: FeatureSets, name: str, clips: list[Clip], folder: Path, job: Job, reporter: Reporter
) -> Outcome:
    rows = sets.current(known := sets.named(name))

    def write(clip: Clip) -> None:
        features = read_features(sets.file_of(known, clip)).astype(np.float32)
        path = folder / f"{file_name(clip.clip_id)}.npy"
        with rewriting(path) as draft, draft.open("wb") as file:
            np.save(file, features)

    present, command = [clip for clip in clips if clip.clip_id in rows], sets.command(name)
    reporter.left_out(len(clips) - len(present), f"that {command} has not done.")
    return _write_all(write, present[: job.selection.limit], command, job, reporter)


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
    stored, lists, command = StoredFrames(sets.snapshot), {}, f"mlb extract --fps {fps:g}"
    rows = {c: row for c in clips if (row := stored.tried_row(c, fps)) and not row.error}
    reporter.left_out(len(clips) - len(rows), f"that {command} has not done.")
    rows = dict(islice(rows.items(), job.selection.limit))
    try:
        inputs = TaskInputs(sets, task or TASKS["activity"])
        if inputs.task.per_step or inputs.task.form is Form.REGRESSION:
            raise MlbError(
                f"A raw-frame list holds classes of whole clips, and {inputs.task.name} has none."
            )
        view = inputs.view_of_frames(Stream.RGB, fps, split, job.selection.games)
        for clip in (clip for clip in rows if clip.kind in inputs.task.kinds):
            seen = view.window.cut(sample_range(rows[clip], Stream.RGB))
            rows[clip] = replace(rows[clip], first_sample=seen.start, samples=len(seen))
        classes, _ = inputs.classes(inputs.split(split, job.selection.games))
        lists = _label_lists(inputs.task, classes, view, rows, reporter)
    except MlbError as error:
        if task:
            raise
        reporter.note(f"No label lists are written. {error}")

    def write(clip: Clip) -> None:
        _write_frames(stored, rows[clip], folder / _folder_name(clip.clip_id))

    outcome = _write_all(write, list(rows), command, job, reporter)
    failed = set(map(_folder_name, outcome.failures))
    for name, lines in () if outcome.stopped else lists.items():
        with rewriting(folder / name) as draft:
            kept = (line for line in lines if line.partition(" ")[0] not in failed)
            draft.write_text("".join(f"{line}\n" for line in kept), "utf-8")
    return outcome


def _write_frames(stored: StoredFrames, row: Frames, folder: Path) -> None:
    def save(prefix: str, number: int, pixels: cv2.typing.MatLike) -> None:
        workers.checkpoint()
        jpeg = cv2.imencode(".jpg", pixels, _JPEG)[1]
        (folder / f"{prefix}_{number:05}.jpg").write_bytes(jpeg.data)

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
    task: Task, classes: list[str], view: TaskView, rows: dict[Clip, Frames], reporter: Reporter
) -> dict[str, list[str]]:
    lists, unlabelled = {"classes.txt": classes}, 0
    for part, name in _LISTS.items():
        lists[name] = []
        for clip in (clip for clip in view.clips[part] if clip in rows):
            if numbers := np.flatnonzero(task_target(task, clip, classes, [])).tolist():
                line = _folder_name(clip.clip_id), rows[clip].samples, *numbers
                lists[name].append(" ".join(map(str, line)))
            else:
                unlabelled += 1
    if unlabelled:
        reporter.note(
            f"The lists leave out {counted(unlabelled, 'clip')} with no label: MMAction2 would "
            "read that as class -1."
        )
    for reason, count in Counter(view.dropped[c] for c in rows if c in view.dropped).items():
        reporter.note(f"The lists leave out {reason}: {count:,}.")
    return lists

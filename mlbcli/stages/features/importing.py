"""`mlb features --import`: a user's own features, one `CLIP_ID.npy` a clip."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.annotations.collection import check_id
from mlbcli.core.errors import MlbError
from mlbcli.core.limits import MAX_FEATURE_VALUES
from mlbcli.core.options import Job, fingerprint
from mlbcli.core.progress import Outcome, Reporter
from mlbcli.core.records import DONE, Clip, Features, FeatureSet
from mlbcli.core.timeline import spread_steps
from mlbcli.running import workers
from mlbcli.running.runner import RowUnit, record_clips, run_units
from mlbcli.running.selection import match_files
from mlbcli.store.feature_files import encode_features
from mlbcli.store.features import FeatureSets
from mlbcli.store.files import Writer, checksum
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot


def import_features(
    store: Store, job: Job, reporter: Reporter, folder: Path, name: str, framewise: bool = False
) -> Outcome:
    check_id(name, "feature set name")
    sets, outcome = FeatureSets(snapshot := Snapshot(store)), Outcome(f"features {name}", "clip")
    found = {file.stem: file for file in folder.iterdir() if file.suffix.lower() == ".npy"}
    files = match_files(found.items(), snapshot.clips, job.selection, folder, reporter)
    with store.writing(store.features) as writer:
        width, known = _commonest_width(list(files.values())), sets.sets.get(name)
        made = FeatureSet(name=name, fingerprint=fingerprint("imported", width), width=width)
        sets.check_may_name(made)
        held = {key for key, row in sets.all_rows(known or made).items() if row.status == DONE}
        if known and held and known.width != width:
            raise MlbError(
                f'"{name}" has features of width {known.width}, and these have {width}. '
                "Check the files, or choose another --name."
            )
        # The flag speaks only for these files, and a set is framewise only if all of it is.
        covers_all = held <= {clip.clip_id for clip in files} or bool(known and known.framewise)
        sets.activate(replace(made, framewise=framewise and covers_all))
        rows = {c: sets.row_to_fill(Features, made, c, checksum(file)) for c, file in files.items()}
        units = [
            RowUnit(row, partial(_copy, writer, clip, files[clip], width))
            for clip, row in rows.items()
            if job.force or not sets.holds(made, row)
        ]
        outcome.already_done = len(rows) - len(units)
        record, progress = (
            partial(record_clips, sets, outcome),
            reporter.progress(name, len(units), "clips"),
        )
        outcome.stopped = run_units(units, workers.threads(job.cores), record, progress)
    return outcome


def _open(file: Path) -> NDArray[Any]:
    try:
        array = np.lib.format.open_memmap(file, "r")
    except (ValueError, EOFError, OSError) as error:
        raise MlbError(f"{file.name} is not a whole .npy file of numbers ({error}).") from error
    # The authors' I3D script saves steps x 1 x 1 x width.
    is_table = array.ndim >= 2 and array.size and array.size == len(array) * array.shape[-1]
    if not is_table or array.dtype.kind not in "fiub":
        raise MlbError(
            f"{file.name} is {array.dtype} of shape {array.shape}; expected steps x width numbers."
        )
    if array.size > MAX_FEATURE_VALUES:
        raise MlbError(f"{file.name} is over the limit of {MAX_FEATURE_VALUES:,} values a clip.")
    return array.reshape(len(array), -1)


def _commonest_width(files: list[Path]) -> int:
    widths: Counter[int] = Counter()
    for file in files:
        try:
            widths[_open(file).shape[1]] += 1
        except MlbError as error:
            problem = error  # Reported for its own clip, unless no file is good.
    if not widths:
        raise problem
    return widths.most_common(1)[0][0]


def _copy(writer: Writer, clip: Clip, file: Path, width: int, row: Features) -> Features:
    array = _open(file)
    if array.shape[1] != width:
        raise MlbError(f"{file.name} has width {array.shape[1]}, and most files have {width}.")
    with np.errstate(over="ignore"):
        values = array.astype(np.float16 if array.dtype == np.float16 else np.float32)
    if not np.isfinite(values).all():
        raise MlbError(f"{file.name} holds NaN or infinity.")
    times_s = spread_steps(clip.start_s, clip.end_s, len(values))
    return writer.write(replace(row, steps=len(values)), encode_features((values, times_s)))

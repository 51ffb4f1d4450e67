"""`mlb features --import`: a user's own features, one `CLIP_ID.npy` a clip."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlbcli.annotations.collection import check_id
from mlbcli.core.errors import MlbError
from mlbcli.core.options import MAX_FEATURE_VALUES, Job, fingerprint, usable_cores
from mlbcli.core.progress import Outcome, Reporter
from mlbcli.core.records import FAILED, Clip, Features, FeatureSet
from mlbcli.core.timeline import spread_steps
from mlbcli.running import workers
from mlbcli.running.runner import recorder, run_units
from mlbcli.running.selection import match_files
from mlbcli.store.feature_files import encode_features, feature_path
from mlbcli.store.features import FeatureSets
from mlbcli.store.files import Writer, checksum, is_intact
from mlbcli.store.layout import Store


def import_features(store: Store, job: Job, reporter: Reporter, folder: Path, name: str) -> Outcome:
    check_id(name, "feature set name")
    clips = store.indexed_clips()
    if not folder.is_dir():
        raise MlbError(f"There is no folder {folder}.")
    offered = {file.stem: file for file in folder.iterdir() if file.suffix.lower() == ".npy"}
    files = match_files(offered, clips, job.selection, folder, reporter)
    outcome = Outcome(f"features {name}", "clip")
    with store.writing(store.features) as writer:
        sets = FeatureSets(store, clips)
        if (known := sets.sets.get(name)) and (known.backbone or known.is_pose):
            raise MlbError(f'"{name}" holds features that mlb computed. Choose another --name.')
        width = _commonest_width(list(files.values()))
        feature_set = FeatureSet(name=name, fingerprint=fingerprint("imported", width), width=width)
        if note := sets.activate(feature_set):
            reporter.note(note)
        current = {
            k: row for k, row in sets.current(feature_set).items() if is_intact(store.root, row)
        }
        units = []
        for clip, file in files.items():
            clip_origin = sets.origin(feature_set, clip)
            path = feature_path(feature_set, clip.clip_id, fingerprint(clip_origin, checksum(file)))
            if not job.force and clip.clip_id in current and current[clip.clip_id].path == path:
                outcome.already_done += 1
                continue
            row = Features(
                name=name,
                set_fingerprint=feature_set.fingerprint,
                clip_id=clip.clip_id,
                origin=clip_origin,
                status=FAILED,
                path=path,
            )
            units.append(_Unit(writer, clip, file, width, row))

        record = recorder(store.features, outcome, current)
        count = job.workers or usable_cores()
        with (
            workers.threads(count) as pool,
            reporter.progress(name, len(units), "clips") as advance,
        ):
            outcome.stopped = run_units(units, pool, record, advance)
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


@dataclass(frozen=True)
class _Unit:
    writer: Writer
    clip: Clip
    file: Path
    width: int
    row: Features

    weight = 1

    def failed(self, error: str) -> list[Features]:
        return [replace(self.row, error=error)]

    def run(self) -> list[Features]:
        array = _open(self.file)
        if array.shape[1] != self.width:
            raise MlbError(
                f"{self.file.name} has width {array.shape[1]}, and most files have {self.width}."
            )
        with np.errstate(over="ignore"):
            values = array.astype(np.float16 if array.dtype == np.float16 else np.float32)
        if not np.isfinite(values).all():
            raise MlbError(f"{self.file.name} holds NaN or infinity.")
        times_s = spread_steps(self.clip.start_s, self.clip.end_s, len(values))
        written = self.writer.write(self.row.path, encode_features((values, times_s)))
        return [replace(self.row, steps=len(values), **written)]

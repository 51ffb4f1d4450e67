"""`mlb features --import`: a user's own features, an array for each clip."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mlbcli.annotations.collection import check_id
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Axes
from mlbcli.core.options import Job, fingerprint
from mlbcli.core.progress import Outcome, Reporter
from mlbcli.core.records import DONE, Clip, Features, FeatureSet
from mlbcli.core.timeline import spread_steps
from mlbcli.running import workers
from mlbcli.running.runner import RowUnit, record_clips, run_units
from mlbcli.running.selection import match_files
from mlbcli.stages.features.axes import check_steps_come_first
from mlbcli.stages.features.sources import FeatureSource, find_features
from mlbcli.store.feature_files import encode_features
from mlbcli.store.features import FeatureSets
from mlbcli.store.files import Writer
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot


def import_features(
    store: Store,
    job: Job,
    reporter: Reporter,
    path: Path,
    name: str,
    framewise: bool = False,
    axes: Axes | None = None,
    key: str | None = None,
) -> Outcome:
    """Without `axes`, features are steps x width, and are refused if they do not look it."""
    check_id(name, "feature set name")
    sets, outcome = FeatureSets(snapshot := Snapshot(store)), Outcome(f"features {name}", "clip")
    found = find_features(path, key, axes)
    sources = match_files(found, snapshot.clips, job.selection, path, reporter)
    with store.writing(store.features) as writer:
        shapes, versions = _survey(sources)
        if axes is None:
            check_steps_come_first(list(shapes.values()), [clip.length_s for clip in shapes])
        width = Counter(width for _, width in shapes.values()).most_common(1)[0][0]
        made = FeatureSet(name=name, fingerprint=fingerprint("imported", width), width=width)
        sets.check_may_name(made)
        known = sets.sets.get(name)
        held = {each for each, row in sets.all_rows(known or made).items() if row.status == DONE}
        if known and held and known.width != width:
            is_transposed = all(steps == known.width for steps, _ in shapes.values())
            raise MlbError(
                f'"{name}" has features of width {known.width}, and these have {width}. '
                + (_other_axes(axes) if is_transposed else "Check the files")
                + ", or choose another --name."
            )
        # The flag speaks only for these files, and a set is framewise only if all of it is.
        covers_all = held <= {clip.clip_id for clip in sources} or bool(known and known.framewise)
        sets.activate(replace(made, framewise=framewise and covers_all))
        rows = {c: sets.row_to_fill(Features, made, c, versions.get(c)) for c in sources}
        units = [
            RowUnit(row, partial(_copy, writer, clip, sources[clip], width))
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


def _survey(
    sources: dict[Clip, FeatureSource],
) -> tuple[dict[Clip, tuple[int, ...]], dict[Clip, object]]:
    """The shape and the version of each source that can be read."""
    shapes, versions = {}, {}
    for clip, source in sources.items():
        try:
            table = source.read()
            shapes[clip], versions[clip] = table.shape, source.version(table)
        except MlbError as error:
            problem = error  # Reported for its own clip, unless no file is good.
    if not shapes:
        raise problem
    return shapes, versions


def _other_axes(axes: Axes | None) -> str:
    other = Axes.STEPS_WIDTH if axes is Axes.WIDTH_STEPS else Axes.WIDTH_STEPS
    return f"If they are transposed, import them with --axes {other}"


def _copy(writer: Writer, clip: Clip, source: FeatureSource, width: int, row: Features) -> Features:
    table = source.read()
    if table.shape[1] != width:
        problem = f"{source} has width {table.shape[1]}, and most files have {width}."
        if len(table) == width:
            problem += " It seems to be transposed: save it as the others are."
        raise MlbError(problem)
    with np.errstate(over="ignore"):
        values = table.astype(np.float16 if table.dtype == np.float16 else np.float32)
    if not np.isfinite(values).all():
        raise MlbError(f"{source} holds NaN or infinity.")
    times_s = spread_steps(clip.start_s, clip.end_s, len(values))
    return writer.write(replace(row, steps=len(values)), encode_features((values, times_s)))

"""The clip table as CSV, and annotations and detections as ActivityNet's JSON."""

from collections import defaultdict
from typing import Any

from mlbcli import __version__
from mlbcli.annotations.video_ids import is_url, source_of
from mlbcli.core.errors import MlbError
from mlbcli.core.options import Kind
from mlbcli.core.records import Clip, Video
from mlbcli.experiments.results import Result
from mlbcli.experiments.runs import RunFolder
from mlbcli.experiments.task_inputs import staleness
from mlbcli.models.metrics.events import propose, step_edges
from mlbcli.models.metrics.scores import to_scores
from mlbcli.store.features import FeatureSets
from mlbcli.store.layout import Store

_VERSION = f"mlb {__version__}"
_COLUMNS = "clip_id kind video_id start_s end_s subset labels pitch_type speed_mph flags".split()  # noqa: SIM905


def clip_rows(store: Store, clips: list[Clip]) -> list[list[object]]:
    def cell(value: object) -> object:
        return "; ".join(value) if isinstance(value, tuple) else value

    def reference(video: Video) -> str:
        if not video.source or is_url(video.source):
            return video.source or video.video_id
        return str(store.root / video.source)

    videos = {key: reference(video) for key, video in store.videos.read().items()}
    # An empty labels column would say that nothing happens in any clip.
    has_labels = any(clip.labels is not None for clip in clips)
    columns: list[Any] = [name for name in _COLUMNS if has_labels or name != "labels"]
    rows = ([*(cell(getattr(c, name)) for name in columns), videos[c.video_id]] for c in clips)
    return [[*columns, "video"], *rows]


def _segment(clip: Clip, start_s: float, end_s: float) -> list[float]:
    """ActivityNet counts from the start of each entry."""
    return [
        round(min(max(at, clip.start_s), clip.end_s) - clip.start_s, 3) for at in (start_s, end_s)
    ]


def annotations(store: Store, clips: list[Clip]) -> dict[str, Any]:
    """An entry for each clip. A pitch clip's labels span all of it."""
    events, videos = defaultdict(list), store.videos.read()
    for event in store.events.read().values():
        events[event.clip_id].append((event.label, event.start_s, event.end_s))
    database, labels = {}, set[str]()
    for clip in clips:
        spans = events[clip.clip_id]
        if clip.kind != Kind.CONTINUOUS:
            spans = [(label, clip.start_s, clip.end_s) for label in clip.labels or ()]
        labels.update(label for label, _, _ in spans)
        database[clip.clip_id] = {
            "subset": clip.subset,
            "duration": round(clip.end_s - clip.start_s, 3),
            "url": source_of(clip.video_id, videos[clip.video_id].source),
            "video_id": clip.video_id,
            "start_s": clip.start_s,
            "annotations": [
                {"label": label, "segment": _segment(clip, *span)}
                for label, *span in dict.fromkeys(spans)
            ],
        }
    taxonomy = [
        {"nodeId": number, "nodeName": label, "parentId": None, "parentName": None}
        for number, label in enumerate(sorted(labels))
    ]
    return {"version": _VERSION, "taxonomy": taxonomy, "database": database}


def detections(
    sets: FeatureSets, clips: list[Clip], folder: RunFolder, limit: int | None
) -> dict[str, Any]:
    """The events that `mlb eval` scores, for a detection run's test clips."""
    result = Result.of(folder)
    predictions, wanted = result.predictions, {clip.clip_id: clip for clip in clips}
    if predictions.times_s is None:
        raise MlbError(f'"{folder.name}" is a run of {result.task.name}. Give a run of detect.')
    if staleness(sets)(result.card.settings):
        raise MlbError(
            f'"{folder.name}" is stale, so its times may not fit the clips. Train again.'
        )
    scores, results = to_scores(result.task.form, predictions.logits), {}
    for rows in result.clip_rows:
        if clip := wanted.get(predictions.clip_ids[rows.start]):
            edges_s = step_edges(predictions.times_s[rows])
            results[clip.clip_id] = [
                {"label": label, "score": score, "segment": _segment(clip, start_s, end_s)}
                for label, column in zip(result.card.classes, scores[rows].T, strict=True)
                for start_s, end_s, score in propose(column, edges_s).tolist()
            ]
    if not results:
        raise MlbError(f'None of these clips is in the test part of "{folder.name}".')
    results = dict(list(results.items())[:limit])
    return {"version": _VERSION, "results": results, "external_data": {}}

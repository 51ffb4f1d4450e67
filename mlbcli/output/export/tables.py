"""The clip table as CSV, and annotations and detections as ActivityNet's JSON."""

from collections import defaultdict
from itertools import islice
from typing import Any

from mlbcli import __version__
from mlbcli.annotations.spelling import UNKNOWN
from mlbcli.annotations.video_ids import is_url, source_of
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Kind, Part, SplitRule
from mlbcli.core.options import Selection
from mlbcli.core.progress import Reporter
from mlbcli.core.records import Clip, Video
from mlbcli.experiments.results import Result
from mlbcli.experiments.runs import RunFolder, find_run
from mlbcli.experiments.splits import SUBSETS, split_of
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.models.tasks import Form
from mlbcli.running.selection import select_clips
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot

_VERSION = f"mlb {__version__}"
_COLUMNS = "clip_id kind video_id start_s end_s subset labels pitch_type speed_mph flags".split()  # noqa: SIM905
# Each is written only if some clip has it.
_OPTIONAL_COLUMNS = "game pitcher pitcher_id batter inning balls strikes runners outcome".split()  # noqa: SIM905


def _reference(store: Store, video: Video) -> str | None:
    """As `mlb index` reads it from any folder."""
    is_file = video.source and not is_url(video.source)
    return str(store.root / (video.source or "")) if is_file else video.source


def clip_rows(store: Store, clips: list[Clip]) -> list[list[object]]:
    has_subsets = any(clip.subset for clip in clips)

    def cell(clip: Clip, column: str) -> object:
        value = getattr(clip, column)
        # An empty cell would say that nothing happens, or that a subset was forgotten.
        is_unstated = column == "subset" and has_subsets and clip.kind != Kind.NEGATIVE
        if value is None and (column == "labels" or is_unstated):
            return UNKNOWN
        if (column == "game" and not clip.names_game) or (column == "end_s" and clip.is_whole_file):
            return None
        return "; ".join(value) if isinstance(value, tuple) else value

    videos = {key: _reference(store, video) or key for key, video in store.videos.read().items()}
    has_labels = any(clip.labels is not None for clip in clips)
    columns: list[Any] = [name for name in _COLUMNS if has_labels or name != "labels"]
    more = [name for name in _OPTIONAL_COLUMNS if any(cell(c, name) is not None for c in clips)]
    rows = (
        [
            *(cell(c, name) for name in columns),
            videos[c.video_id],
            *(cell(c, name) for name in more),
        ]
        for c in clips
    )
    return [[*columns, "video", *more], *rows]


def _segment(clip: Clip, start_s: float, end_s: float) -> list[float]:
    """ActivityNet counts from the start of each entry."""
    return [round(min(max(at - clip.start_s, 0), clip.length_s), 6) for at in (start_s, end_s)]


def parts_by_rule(
    snapshot: Snapshot, rule: SplitRule, games: tuple[str, ...], reporter: Reporter
) -> dict[str, Part]:
    """Continuous clips are split apart from the others, as in training."""
    clips, parts = select_clips(snapshot.clips.values(), Selection(games)), dict[str, Part]()
    for kinds in ((Kind.CONTINUOUS,), (Kind.SEGMENTED, Kind.NEGATIVE)):
        try:
            split = split_of(snapshot, [clip for clip in clips if clip.kind in kinds], rule)
            parts |= {clip.clip_id: part for clip, part in split.parts.items()}
        except MlbError as error:
            reporter.note(f"The {kinds[0]} clips get no subset. {error}")
    return parts


def annotations(store: Store, clips: list[Clip], parts: dict[str, Part]) -> dict[str, Any]:
    """An entry for each clip. A pitch clip's labels span all of it.

    ActivityNet's evaluator scores all entries of one subset. Beside continuous clips, the others
    therefore have subsets of their own.
    """
    has_continuous = any(clip.kind == Kind.CONTINUOUS for clip in clips)
    events, videos = defaultdict(list), store.videos.read()
    for event in store.events.read().values():
        events[event.clip_id].append((event.label, event.start_s, event.end_s))
    database, labels = {}, set[str]()
    for clip in clips:
        spans = events[clip.clip_id]
        subset = SUBSETS[parts[clip.clip_id]] if clip.clip_id in parts else None
        if clip.kind != Kind.CONTINUOUS:
            subset = f"{clip.kind}-{subset}" if subset and has_continuous else subset
            spans = [(label, clip.start_s, clip.end_s) for label in clip.labels or ()]
        labels.update(label for label, _, _ in spans)
        database[clip.clip_id] = {
            "subset": subset,
            "duration": round(clip.length_s, 6),
            "url": source_of(clip.video_id, _reference(store, videos[clip.video_id])),
            "video_id": clip.video_id,
            "start_s": clip.start_s,
            "kind": clip.kind,
            "game": clip.game if clip.names_game else None,
            "flags": clip.flags,
            "labelled": clip.labels is not None,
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


def current_run(experiments: Experiments, name: str) -> RunFolder:
    folder = find_run(experiments.snapshot.root, name)
    if folder.problem or experiments.is_stale(folder.card):
        stale = f'"{folder.name}" is stale, so its times may not fit the clips. Train again.'
        raise MlbError(folder.problem or stale)
    return folder


def _tested(result: Result, clips: list[Clip], limit: int | None) -> dict[int, Clip]:
    """The wanted clips among a result's, by their number in it."""
    wanted, ids = {clip.clip_id: clip for clip in clips}, result.predictions.clip_ids
    found = ((n, wanted.get(ids[rows.start])) for n, rows in enumerate(result.clip_rows))
    if not (tested := dict(islice(((n, clip) for n, clip in found if clip), limit))):
        raise MlbError(f'None of these clips is in the test part of "{result.name}".')
    return tested


def prediction_rows(result: Result, clips: list[Clip], limit: int | None) -> list[list[object]]:
    """As `mlb eval --predictions` reads them."""
    names = ["speed"] if result.task.form is Form.REGRESSION else result.card.classes
    scores, tested = result.predictions.scores, _tested(result, clips, limit)
    return [["clip_id", *names], *([c.clip_id, *scores[n].tolist()] for n, c in tested.items())]


def detections(
    result: Result, clips: list[Clip], limit: int | None, in_full: bool = False
) -> dict[str, Any]:
    """The events that `mlb eval` scores, for a detection run's test clips.

    `in_full` keeps what ActivityNet's evaluator has no use for, so that they score the same again.
    """
    if (times_s := result.predictions.times_s) is None:
        raise MlbError(f'"{result.name}" is a run of {result.task.name}. Give a run of detect.')
    tested, classes = _tested(result, clips, limit), result.card.classes
    # A class with no test event has no score, and stops ActivityNet's evaluator.
    ids = {clip.clip_id for clip in tested.values()}
    scored = classes if in_full else {e.label for e in result.events if e.clip_id in ids}
    results, steps = {}, {}
    for number, clip in tested.items():
        results[clip.clip_id] = [
            {
                "label": label,
                "score": score,
                "segment": [t - clip.start_s for t in span] if in_full else _segment(clip, *span),
            }
            for place, label in enumerate(classes)
            if label in scored and (number, place) in result.proposals
            for *span, score in result.proposals[number, place].tolist()
        ]
        if in_full:
            rows = result.clip_rows[number]
            by_class = zip(classes, result.predictions.scores[rows].T.tolist(), strict=True)
            own_s = (times_s[rows] - clip.start_s).tolist()
            steps[clip.clip_id] = {"times_s": own_s, "scores": dict(by_class)}
    content = {"version": _VERSION, "results": results, "external_data": {}}
    return content | ({"step_scores": steps} if in_full else {})

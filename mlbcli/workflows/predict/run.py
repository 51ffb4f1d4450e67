"""From a video to its events and its pitches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Job
from mlbcli.core.progress import Reporter, clock
from mlbcli.core.timeline import Span, within, without
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.models.metrics.events import propose, step_edges
from mlbcli.models.metrics.scores import to_scores
from mlbcli.models.tasks import Form, Task
from mlbcli.store.feature_files import read_features, read_times
from mlbcli.video.media.frame_index import FrameIndex
from mlbcli.video.pose.models import is_installed
from mlbcli.workflows.any_video import last_s, open_part
from mlbcli.workflows.pitches.scan import Scanned, scanning
from mlbcli.workflows.predict import layout
from mlbcli.workflows.predict.ensemble import Ensemble, Member
from mlbcli.workflows.predict.findings import Detection, Findings, Gap, Prediction
from mlbcli.workflows.predict.scratch import ScratchWorkspace, scratch_workspace

# Past both of these, a video is surely more than one pitch's clip.
LONGEST_CLIP_S, MOST_CLIP_LENGTHS = 20, 4
# The share of a clip that comes before the release. In MLB-YouTube, that is 4.7 of about 7 s.
_BEFORE_RELEASE = 0.65


@dataclass(frozen=True)
class PredictOptions:
    job: Job
    threshold: float
    start_s: float = 0
    end_s: float | None = None


def predict(
    video: Path, ensemble: Ensemble, request: PredictOptions, reporter: Reporter
) -> Findings:
    video = video.absolute()
    scanned, span = open_part(video, request.start_s, request.end_s)
    ensemble.check_rate(video, scanned.index.timeline)
    ensemble = ensemble.for_video(video, scanned.index.timeline)
    index, unread = scanned.index, list[Span]()
    features = [member.run.settings.features.fingerprint for member in ensemble.members]
    key = span, features, *scanned.corrections
    with scratch_workspace(video, index, key, request.job, reporter) as scratch:
        events = clips = None
        if ensemble.detectors:
            events, unread = _events(scratch, ensemble.detectors, span, request.threshold)
        if ensemble.for_clips:
            if events is None:
                clips = _deliveries(video, index, span, ensemble.clip_s, request.job, reporter)
            else:
                clips = _pitches(events, ensemble, index, span)
            for members in ensemble.by_task.values() if clips else ():
                _read_clips(scratch, members, ensemble.for_clips, clips, request.threshold)
    gaps = _gaps(scratch.index, span, unread)
    for gap in gaps:
        if not gap.damaged:
            reporter.note(gap.describe(video))
    return Findings(video, scratch.index, span, events, clips, ensemble.is_synthetic, gaps)


def _gaps(index: FrameIndex, span: Span, unread: list[Span]) -> list[Gap]:
    read = without(span, [*index.timeline.damaged_s, *unread])
    stills = [(a, b) for a, b in index.timeline.stills_s if a < span[1] and b > span[0]]
    damaged = [Gap(*gap, damaged=True) for gap in without(span, read)]
    return sorted(damaged + [Gap(*still, damaged=False) for still in stills])


def _deliveries(
    video: Path, index: FrameIndex, span: Span, clip_s: float, job: Job, reporter: Reporter
) -> list[Prediction]:
    """With no detect run, a long video's clips are laid around the pitches that it shows."""
    length_s, whole = span[1] - span[0], [Prediction(*span)]
    may_be_one = length_s <= max(LONGEST_CLIP_S, MOST_CLIP_LENGTHS * clip_s)
    if length_s <= layout.WHOLE_UP_TO * clip_s or (may_be_one and not is_installed()):
        return whole

    def too_long(reason: str) -> MlbError:
        return MlbError(
            f"{video.name} is {clock(length_s)} long, and these runs learnt from single pitches of "
            f"{clip_s:.3g} s, but {reason}. Add a --run of the detect task, or give --start and "
            "--end."
        )

    if not is_installed():
        raise too_long("finding its pitches needs the pose extra")
    with scanning([scanned := Scanned(video, index, span)], job, reporter):
        if scanned.errors:
            raise MlbError(scanned.errors[0])
    if may_be_one and len(scanned.pitches) < 2:
        return whole
    if not scanned.pitches:
        raise too_long("no pitch was found in it")
    spans = scanned.clip_spans(_BEFORE_RELEASE * clip_s, (1 - _BEFORE_RELEASE) * clip_s)
    return [Prediction(*each) for each in spans]


def _pitches(
    events: list[Detection], ensemble: Ensemble, index: FrameIndex, span: Span
) -> list[Prediction]:
    """A file of about one pitch's length is a clip already, unless it shows two."""
    timing, video_s = ensemble.detectors[0].run.card.timing, last_s(index)
    found = layout.pitches(events, timing, ensemble.clip_s, video_s)
    if span == (0, video_s) and video_s <= layout.WHOLE_UP_TO * ensemble.clip_s and len(found) < 2:
        return [replace(found[0] if found else Prediction(*span, []), start_s=0, end_s=span[1])]
    return found


def _logits(member: Member, file: Path | MlbError) -> Floats:
    if isinstance(file, MlbError):
        raise file
    return member.logits(read_features(file, member.run.card.window.reads_tail))


def _failed(spans: Sequence[Span], files: list[Path | MlbError]) -> list[Span]:
    return [span for span, file in zip(spans, files, strict=True) if isinstance(file, MlbError)]


@dataclass(frozen=True)
class _Steps:
    """One detector's logits, and the parts of the video that it could not read."""

    times_s: Floats
    logits: Floats
    unread: list[Span]


def _step_logits(
    scratch: ScratchWorkspace, member: Member, peers: list[Member], span: Span
) -> _Steps:
    whole = layout.windows(span, member.run.card.timing.clip_s)
    while True:
        if not (windows := layout.around(whole, scratch.index.timeline.damaged_s)):
            raise _all_damaged(scratch, span)
        spans = [window for window, _ in windows]
        files = scratch.feature_files(member, spans, peers)
        if not scratch.finds_damage(_failed(spans, files)):
            break
    times_s, logits = [], []
    unread = list(scratch.index.timeline.damaged_s)
    for (window, used), file in zip(windows, files, strict=True):
        if not isinstance(file, MlbError):
            is_used = within(own_times_s := read_times(file), *used)
            times_s.append(own_times_s[is_used])
            logits.append(_logits(member, file)[is_used])
        elif (window, used) in whole:
            raise file
        else:  # What damage leaves of a window can be too short for the backbone.
            unread.append(used)
    if not times_s:
        raise _all_damaged(scratch, span)
    return _Steps(np.concatenate(times_s), np.concatenate(logits), unread)


def _all_damaged(scratch: ScratchWorkspace, span: Span) -> MlbError:
    return MlbError(f"{Gap(*span, damaged=True).describe(scratch.path)} Get a whole copy of it.")


def _events(
    scratch: ScratchWorkspace, members: list[Member], span: Span, threshold: float
) -> tuple[list[Detection], list[Span]]:
    """The events, and the parts that were not read. No event reaches across one of those."""
    streams = [_step_logits(scratch, member, members, span) for member in members]
    unread, events = [part for steps in streams for part in steps.unread], []
    for stretch in without(span, unread):
        inside = [(steps, within(steps.times_s, *stretch)) for steps in streams]
        if all(is_in.any() for _, is_in in inside):
            own = [(steps.times_s[is_in], steps.logits[is_in]) for steps, is_in in inside]
            events += _events_in(stretch, own, members[0].run.classes, threshold)
    return events, unread


def _events_in(
    span: Span, streams: list[tuple[Floats, Floats]], classes: Sequence[str], threshold: float
) -> list[Detection]:
    times_s, events = streams[0][0], []
    edges_s = step_edges(times_s).clip(*span)
    for number, label in enumerate(classes):
        logits = np.mean([np.interp(times_s, own_s, rows[:, number]) for own_s, rows in streams], 0)
        proposals = propose(to_scores(Form.MULTI_LABEL, logits), edges_s).tolist()
        events += [
            Detection(label, max(round(start_s, 2), span[0]), min(round(end_s, 2), span[1]), score)
            for start_s, end_s, score in proposals
            if score >= threshold and end_s - start_s > 0.01
        ]
    return sorted(events, key=lambda event: event.start_s)


def _read_clips(
    scratch: ScratchWorkspace,
    members: list[Member],
    peers: list[Member],
    clips: list[Prediction],
    threshold: float,
) -> None:
    """Fill in one task. A clip that any of its runs cannot read gets the reason instead."""
    spans = [(clip.start_s, clip.end_s) for clip in clips]
    files = []
    for member in members:
        files.append(scratch.feature_files(member, spans, peers))
        # Damage also fails the clips that share a chunk with it, until its place is known.
        if scratch.finds_damage(_failed(spans, files[-1])):
            files[-1] = scratch.feature_files(member, spans, peers)
    for clip, own in zip(clips, zip(*files, strict=True), strict=True):
        try:
            logits = list(map(_logits, members, own))
        except MlbError as error:
            clip.error = str(error)
            continue
        fill_answer(clip, members, logits, threshold)


def fill_answer(
    clip: Prediction, members: list[Member], logits: list[Floats], threshold: float
) -> None:
    run = members[0].run
    values = to_scores(run.task.form, np.mean(logits, axis=0))[0].tolist()
    _fill(clip, run.task, dict(zip(run.classes, values, strict=True)), threshold)


def _fill(clip: Prediction, task: Task, scores: dict[str, float], threshold: float) -> None:
    if task.form is Form.REGRESSION:
        (clip.speed_mph,) = scores.values()
        return
    clip.scores[task.name] = scores
    if task.form is Form.MULTI_LABEL:
        clip.labels = [label for label, score in scores.items() if score >= threshold]
    else:
        clip.answers[task.name] = max(scores, key=scores.__getitem__)

"""What is really in the indexed annotations. Every figure is computed from the rows."""

from collections import Counter, defaultdict
from statistics import fmean, median
from typing import Any

from mlbcli.annotations import mlb_youtube
from mlbcli.annotations.audit_pitchers import audit_pitchers
from mlbcli.annotations.collection import RELEASED_LAYOUT, TESTING, TRAINING, class_order
from mlbcli.annotations.overlap import Coverage, by_video, same_intervals
from mlbcli.core.names import ACTIVITIES, FAST_PITCH_TYPES, Kind
from mlbcli.core.records import WRAPPED, Caption, Clip, Event
from mlbcli.core.timeline import SECOND, microseconds, union

Findings = dict[str, Any]
HOUR_S = 3600


def audit(clips: list[Clip], events: list[Event], captions: list[Caption]) -> Findings:
    """A JSON-ready report; docs/dataset.md explains its sections."""
    kinds = {kind.value: [clip for clip in clips if clip.kind == kind] for kind in Kind}
    segmented, negatives, continuous = kinds.values()
    videos = by_video(clips)
    overlapping = len(Coverage(segmented).touching(negatives))
    last_ends_s = [max(clip.end_s for clip in group) for group in videos.values()]
    findings = {
        "videos": len(videos),
        "games": len({clip.game for clip in clips if clip.names_game}),
        "video_hours_at_least": sum(last_ends_s) / HOUR_S,
        "clip_hours": _total_s(clips) / HOUR_S,
        "covered_hours": Coverage(clips).total_s / HOUR_S,
        "clips": {kind: _counts(group) for kind, group in kinds.items() if group},
        "leaks": {kind: _leaks(group) for kind, group in kinds.items() if _subset(group, TESTING)},
        "negatives": {"overlap_a_pitch": overlapping, "clean": len(negatives) - overlapping},
        "duplicates": _duplicates(segmented),
        "classes": _support(segmented, events),
        "pitch_types": dict(Counter(c.pitch_type for c in segmented if c.pitch_type).most_common()),
        "speeds": _speeds(segmented),
        "events": _events(continuous, events, segmented),
        "captions": _captions(captions, videos),
        "no_video_scores": _no_video_scores(segmented, continuous, events),
    }
    if any(clip.pitcher for clip in segmented):
        findings |= audit_pitchers(segmented)
    if any(map(_is_from_the_release, segmented)):
        findings["paper"] = {"clips": mlb_youtube.PAPER_CLIPS, "classes": mlb_youtube.PAPER_SUPPORT}
    return findings


def _is_from_the_release(clip: Clip) -> bool:
    """Other videos, such as the demo's, can be annotated in the release's layout."""
    return clip.layout == RELEASED_LAYOUT and clip.video_id in mlb_youtube.VIDEO_IDS


def _total_s(clips: list[Clip]) -> float:
    return sum(clip.end_s - clip.start_s for clip in clips)


def _subset(clips: list[Clip], subset: str) -> list[Clip]:
    return [clip for clip in clips if clip.subset == subset]


def _counts(clips: list[Clip]) -> Findings:
    lengths = [round(clip.end_s - clip.start_s, 3) for clip in clips]
    return {
        "total": len(clips),
        "training": len(_subset(clips, TRAINING)),
        "testing": len(_subset(clips, TESTING)),
        "videos": len({clip.video_id for clip in clips}),
        "shortest_s": min(lengths),
        "longest_s": max(lengths),
        "covered_hours": Coverage(clips).total_s / HOUR_S,
        "repaired_times": sum(WRAPPED in clip.flags for clip in clips),
        "repaired_videos": sorted({clip.video_id for clip in clips if WRAPPED in clip.flags}),
    }


def _leaks(clips: list[Clip]) -> Findings:
    training, testing = _subset(clips, TRAINING), _subset(clips, TESTING)
    trained = Coverage(training)
    return {
        "test_clips": len(trained.touching(testing)),
        "training_clips": len(Coverage(testing).touching(training)),
        "share_of_test_time": sum(map(trained.shared_s, testing)) / _total_s(testing),
        "videos_on_both_sides": len(trained.spans.keys() & {clip.video_id for clip in testing}),
    }


def _duplicates(clips: list[Clip]) -> Findings:
    groups = [group for group in same_intervals(clips) if len(group) > 1]
    labellings = [{frozenset(clip.labels or ()) for clip in group} for group in groups]
    return {
        "intervals": len(groups),
        "extra_rows": sum(len(group) - 1 for group in groups),
        "cross_the_split": sum(len({clip.subset for clip in group}) > 1 for group in groups),
        "disagree_on_labels": sum(len(each) > 1 for each in labellings),
    }


def _label_counts(clips: list[Clip]) -> Counter[str]:
    return Counter(label for clip in clips for label in clip.labels or ())


def _support(clips: list[Clip], events: list[Event]) -> Findings:
    total, testing = _label_counts(clips), _label_counts(_subset(clips, TESTING))
    in_events = Counter(event.label for event in events)
    return {
        name: {"clips": total[name], "test_clips": testing[name], "events": in_events[name]}
        for name in class_order([*total, *in_events], ACTIVITIES, clips)
    }


def _speeds(clips: list[Clip]) -> Findings:
    speeds = [clip.speed_mph for clip in clips if clip.speed_mph is not None]
    return {
        "clips_without": len(clips) - len(speeds),
        "slowest_mph": min(speeds, default=None),
        "fastest_mph": max(speeds, default=None),
    }


def _events(continuous: list[Clip], events: list[Event], segmented: list[Clip]) -> Findings:
    distinct = {(event.clip_id, event.label, event.start_s, event.end_s) for event in events}
    return {
        "total": len(events),
        "clips_without": len({c.clip_id for c in continuous} - {e.clip_id for e in events}),
        "repeated_in_a_clip": len(events) - len(distinct),
        "templates": _templates(continuous, events, segmented),
    }


def _templates(continuous: list[Clip], events: list[Event], segmented: list[Clip]) -> Findings:
    """Each class's usual offset into a pitch clip and duration, and the share that has both."""
    if not events:
        return {}
    clips = {clip.clip_id: clip for clip in continuous}
    pitches = defaultdict(list)
    for pitch in segmented:
        for second in range(int(pitch.start_s), int(pitch.end_s) + 1):
            pitches[pitch.video_id, second].append(pitch)
    shapes: dict[str, Counter[tuple[float, float]]] = defaultdict(Counter)
    matched: Counter[str] = Counter()
    for event in events:
        clip = clips[event.clip_id]
        start_s, duration_s = event.start_s, round(event.end_s - event.start_s, 2)
        found = {
            (round(start_s - pitch.start_s, 2), duration_s)
            for pitch in pitches.get((clip.video_id, int(start_s)), ())
            if pitch.start_s <= start_s < pitch.end_s
        }
        shapes[event.label].update(found)
        matched[event.label] += bool(found)
    return {
        label: {"offset_s": offset_s, "duration_s": duration_s, "share": count / matched[label]}
        for label, counts in shapes.items()
        for (offset_s, duration_s), count in counts.most_common(1)
    }


def _captions(captions: list[Caption], videos: dict[str, list[Clip]]) -> Findings:
    ends: dict[str, float] = {}
    for caption in captions:
        ends[caption.video_id] = max(caption.end_s, ends.get(caption.video_id, 0))
    repaired = [clip for clips in videos.values() for clip in clips if WRAPPED in clip.flags]
    later = [clip for clip in repaired if clip.end_s > ends.get(clip.video_id, clip.end_s)]
    return {
        "lines": len(captions),
        "videos_without": len(videos.keys() - ends.keys()),
        "repaired_clips_ending_later": len(later),
    }


def _no_video_scores(
    segmented: list[Clip], continuous: list[Clip], events: list[Event]
) -> Findings:
    """What a constant answer, chosen on the training subset, scores on the test subset."""
    scores = {}
    training, testing = _subset(segmented, TRAINING), _subset(segmented, TESTING)
    if support := _label_counts(testing):
        scores["activity_map"] = fmean(support.values()) / len(testing)

    tested = {clip.clip_id: clip for clip in _subset(continuous, TESTING)}
    spans = defaultdict(list)
    for event in events:
        if event.clip_id in tested:
            span = range(microseconds(event.start_s), microseconds(event.end_s))
            spans[event.label, event.clip_id].append(span)
    if spans:
        event_s = sum(len(part) for parts in spans.values() for part in union(parts)) / SECOND
        classes = len({label for label, _ in spans})
        scores["detect_map"] = event_s / classes / _total_s(list(tested.values()))

    known, asked = ([c.pitch_type for c in part if c.pitch_type] for part in (training, testing))
    if known and asked:
        commonest, _ = Counter(known).most_common(1)[0]
        scores["commonest_type_accuracy"] = asked.count(commonest) / len(asked)
        scores["always_fast_accuracy"] = fmean(name in FAST_PITCH_TYPES for name in asked)
    seen, wanted = ([c.speed_mph for c in part if c.speed_mph] for part in (training, testing))
    if seen and wanted:
        middle, mean = median(seen), fmean(seen)
        scores["speed_mae"] = fmean(abs(speed - middle) for speed in wanted)
        scores["speed_rmse"] = fmean((speed - mean) ** 2 for speed in wanted) ** 0.5
    return scores

"""Which clips share time on a video."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from mlbcli.core.records import Clip
from mlbcli.core.timeline import SECOND, intersection, microseconds, union

_STOP = attrgetter("stop")


def span(clip: Clip) -> range:
    return range(microseconds(clip.start_s), microseconds(clip.end_s))


def by_video(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    """Each video's clips in time order."""
    videos = defaultdict(list)
    for clip in sorted(clips, key=attrgetter("video_id", "start_s", "end_s", "clip_id")):
        videos[clip.video_id].append(clip)
    return dict(videos)


class Coverage:
    """The time that a set of clips covers."""

    def __init__(self, clips: Iterable[Clip]) -> None:
        self.spans = {video: union(map(span, group)) for video, group in by_video(clips).items()}

    @property
    def total_s(self) -> float:
        return sum(len(part) for spans in self.spans.values() for part in spans) / SECOND

    def shared_s(self, clip: Clip) -> float:
        spans, wanted = self.spans.get(clip.video_id, []), span(clip)
        first = bisect_right(spans, wanted.start, key=_STOP)
        stop = bisect_right(spans, wanted.stop, key=attrgetter("start"))
        return sum(len(intersection(part, wanted)) for part in spans[first:stop]) / SECOND

    def touching(self, clips: Iterable[Clip]) -> list[Clip]:
        def touches(clip: Clip) -> bool:
            spans, wanted = self.spans.get(clip.video_id, []), span(clip)
            first = bisect_right(spans, wanted.start, key=_STOP)
            return first < len(spans) and spans[first].start < wanted.stop

        return list(filter(touches, clips)) if self.spans else []


def chains(clips: Iterable[Clip]) -> list[list[Clip]]:
    """Groups of clips that overlaps link together. No two groups share any time."""
    groups: list[list[Clip]] = []
    for video_clips in by_video(clips).values():
        reach = 0
        for clip in video_clips:
            if (own := span(clip)).start >= reach:
                groups.append([])
            groups[-1].append(clip)
            reach = max(reach, own.stop)
    return groups


def same_intervals(clips: Iterable[Clip]) -> list[list[Clip]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.video_id, span(clip)].append(clip)
    return list(groups.values())

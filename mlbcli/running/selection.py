"""Which clips a command works on, and whether their videos are ready."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mlbcli.dataset.overlap import by_video
from mlbcli.errors import MlbError
from mlbcli.media.frame_index import FrameIndex
from mlbcli.records import DONE, Clip, Video
from mlbcli.reporting import Reporter, counted, listed
from mlbcli.settings import Selection
from mlbcli.store.layout import Store
from mlbcli.views.origin import video_is_unchanged


def select_clips(clips: Iterable[Clip], selection: Selection) -> list[Clip]:
    """In video and time order. The limit is left to the caller, who knows which clips are ready."""
    videos = by_video(clips)
    if unknown := [game for game in selection.games if game not in videos]:
        raise MlbError(f"No clips are from {listed(unknown)} (have: {listed(list(videos), 20)}).")
    chosen = [
        clip
        for video_id, video_clips in videos.items()
        if not selection.games or video_id in selection.games
        for clip in video_clips
        if not selection.kinds or clip.kind in selection.kinds
    ]
    if not chosen:
        raise MlbError(f"There are no {' or '.join(selection.kinds)} clips. See: mlb audit")
    return chosen


def clips_with_videos(
    clips: Iterable[Clip], videos: dict[str, Video], selection: Selection, reporter: Reporter
) -> list[Clip]:
    """The selected clips whose video `mlb download` has tried."""
    chosen = select_clips(clips, selection)
    if not any(videos[clip.video_id].status == DONE for clip in chosen):
        cause = videos[chosen[0].video_id].error
        raise MlbError(
            "None of these clips' videos is ready. " + (cause or "Run: mlb download [--from DIR]")
        )
    tried = [clip for clip in chosen if videos[clip.video_id].status]
    if absent := len(chosen) - len(tried):
        reporter.note(
            f"Left out {counted(absent, 'clip')} of videos not yet fetched by mlb download."
        )
    return tried[: selection.limit]


@dataclass(frozen=True)
class Source:
    """A verified video. It can be sent to a worker."""

    path: Path
    index_path: Path

    @classmethod
    def of(cls, store: Store, video: Video) -> "Source":
        if video.status != DONE or not video.path:
            raise MlbError(f"Video {video.video_id} is not ready: {video.error}")
        path = store.root / video.path
        if not video_is_unchanged(store.root, video):
            raise MlbError(
                f"{video.path} has changed or gone since it was verified. Run: mlb download"
            )
        return cls(path, store.frame_index_path(video))

    def index(self) -> FrameIndex:
        return FrameIndex.load(self.index_path)

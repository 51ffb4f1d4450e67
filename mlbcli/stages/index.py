"""`mlb index`: annotation files into the videos, clips, events and captions manifests."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from mlbcli.annotations import mlb_youtube
from mlbcli.annotations.collection import WRAPPED, Annotations
from mlbcli.annotations.read import annotation_files, read_annotations
from mlbcli.annotations.video_ids import is_url
from mlbcli.core.errors import MlbError
from mlbcli.core.progress import Reporter, counted
from mlbcli.core.records import Clip, Video
from mlbcli.store.layout import Store


def index(store: Store, paths: list[Path], reporter: Reporter, replace_all: bool = False) -> str:
    """Each file's rows replace those that it gave before. Gives a summary."""
    if not paths:
        reporter.note("Fetching the pinned MLB-YouTube annotations.")
        paths = mlb_youtube.fetch_release(store.root / "data" / "annotations")
    files = annotation_files(paths)
    new = read_annotations(files)
    for note in new.notes:
        reporter.note(note)

    with store.writing(store.videos):
        old = store.clips.read()
        clips = {
            clip_id: replace(clip, annotation_file=_stored(store, clip.annotation_file))
            for clip_id, clip in new.clips.items()
        }
        kept = (
            {}
            if replace_all
            else _kept(store, old, clips, {_stored(store, str(file)) for file in files})
        )
        if not (clips := kept | clips):
            raise MlbError("These files hold no clips. Index the clips' files along with captions.")
        events = [event for event in store.events.read().values() if event.clip_id in kept]
        captions = [c for c in store.captions.read().values() if c.video_id not in new.captions]
        videos = _videos(store, new, {clip.video_id for clip in kept.values()})

        # Clips go last: whatever they refer to is then there, even after a kill.
        store.videos.write(videos)
        store.captions.write(captions + [line for lines in new.captions.values() for line in lines])
        store.events.write(events + new.events)
        store.clips.write(clips.values())

    if repaired := sum(WRAPPED in clip.flags for clip in new.clips.values()):
        reporter.note(f"Repaired {counted(repaired, 'clip')} whose times had wrapped at midnight.")
    if removed := len(old.keys() - clips.keys()):
        reporter.note(f"Removed {counted(removed, 'clip')} that the files no longer hold.")
    if kept:
        reporter.note(f"Kept {counted(len(kept), 'clip')} from other files; --replace drops those.")
    kinds = ", ".join(
        f"{n:,} {kind}" for kind, n in Counter(c.kind for c in clips.values()).most_common()
    )
    games = counted(len({clip.video_id for clip in clips.values()}), "video")
    return f"Indexed {counted(len(clips), 'clip')} ({kinds}) of {games}."


def index_if_needed(store: Store, reporter: Reporter) -> None:
    if not store.clips.path.exists():
        reporter.note(index(store, [], reporter))


def _stored(store: Store, location: str) -> str:
    """Paths inside the workspace are kept relative, so that it can be moved."""
    if is_url(location):
        return location
    path = Path(os.path.normpath(location))
    return str(path.relative_to(store.root) if path.is_relative_to(store.root) else path)


def _kept(
    store: Store, old: dict[str, Clip], new: dict[str, Clip], files: set[str]
) -> dict[str, Clip]:
    """The earlier clips that came from other files."""
    new_videos = {(Path(clip.annotation_file).name, clip.video_id) for clip in new.values()}
    # A file has moved if it is gone, and one of its name now describes the same video.
    moved = {
        file
        for file, video_id in {(clip.annotation_file, clip.video_id) for clip in old.values()}
        if (Path(file).name, video_id) in new_videos and not (store.root / file).exists()
    }
    others = {key: clip for key, clip in old.items() if clip.annotation_file not in files | moved}
    for clip_id in sorted(others.keys() & new.keys()):
        before, now = others.pop(clip_id), new[clip_id]
        if replace(before, annotation_file=now.annotation_file) != now:
            raise MlbError(
                f'Clip "{clip_id}" of {now.annotation_file} is already indexed, differently, from '
                f"{before.annotation_file}. Give it another id, or use --replace to start afresh."
            )
    return others


def _videos(store: Store, new: Annotations, still_used: set[str]) -> list[Video]:
    """A video that no clip uses keeps its row, so that its download is not lost."""
    videos = store.videos.read()
    for video_id, stated in new.sources.items():
        source = stated and _stored(store, stated)
        known = videos.get(video_id)
        if known is None:
            videos[video_id] = Video(video_id=video_id, source=source)
        elif source and not known.source:
            videos[video_id] = replace(known, source=source)
        elif source and source != known.source:
            if video_id in still_used and (
                is_url(known.source or "") or (store.root / (known.source or "")).exists()
            ):
                raise MlbError(
                    f"{source} and the indexed {known.source} would both have the video id "
                    f'"{video_id}". Rename one, or use --replace to start afresh.'
                )
            # It must be fetched again. Outputs stay current if the content proves the same.
            videos[video_id] = replace(known, source=source, status=None, error=None, adopted=False)
    return list(videos.values())

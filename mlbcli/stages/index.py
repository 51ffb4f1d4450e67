"""`mlb index`: annotation files into the videos, clips, events and captions manifests."""

from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

from mlbcli.annotations import mlb_youtube
from mlbcli.annotations.read import annotation_files, read_annotations
from mlbcli.core.errors import MlbError
from mlbcli.core.progress import Reporter, counted, listed
from mlbcli.core.records import WRAPPED, Clip
from mlbcli.store.identity import VideoIds, copies
from mlbcli.store.layout import Store

_MOST_RENAMES_SHOWN = 5


def index(store: Store, paths: list[Path], reporter: Reporter, replace_all: bool = False) -> str:
    """Each file's rows replace those that it gave before. Gives a summary."""
    if not paths:
        reporter.note("Fetching the pinned MLB-YouTube annotations.")
        paths = mlb_youtube.fetch_release(store.root / "data" / "annotations")
    files = annotation_files(paths)
    read = {store.stored_location(str(file)) for file in files}
    with store.writing(store.videos, store.clips):
        old = store.clips.read()
        others = [] if replace_all else [c for c in old.values() if c.annotation_file not in read]
        # A file may have moved if it is gone, and another of its name is being read.
        names, earlier = {file.name for file in files}, {clip.annotation_file for clip in others}
        gone = {f for f in earlier if Path(f).name in names and not (store.root / f).exists()}
        ids = VideoIds(store, {c.video_id for c in others if c.annotation_file not in gone})
        new, stored = read_annotations(files, ids.id_of), cache(store.stored_location)
        clips = {
            k: replace(c, annotation_file=stored(c.annotation_file)) for k, c in new.clips.items()
        }
        kept = _kept(others, clips, gone)
        if not (clips := kept | clips):
            raise MlbError("These files hold no clips. Index the clips' files along with captions.")
        events = [event for event in store.events.read().values() if event.clip_id in kept]
        captions = [c for c in store.captions.read().values() if c.video_id not in new.captions]

        # Clips go last: whatever they refer to is then there, even after a kill. A video that no
        # clip uses keeps its row, so that its download is not lost.
        store.videos.write(ids.videos.values())
        store.captions.write(captions + [line for lines in new.captions.values() for line in lines])
        store.events.write(events + new.events)
        store.clips.write(clips.values())

    for note in new.notes + ids.notes[:_MOST_RENAMES_SHOWN]:
        reporter.note(note)
    used = {clip.video_id for clip in clips.values()}
    videos = {tuple(same) for same in copies(ids.videos[key] for key in used).values()}
    for same in sorted(same for same in videos if len(same) > 1):
        reporter.note(f"These have the same content, and count as one video: {listed(list(same))}.")
    if repaired := sum(WRAPPED in clip.flags for clip in new.clips.values()):
        reporter.note(f"Repaired {counted(repaired, 'clip')} whose times had wrapped at midnight.")
    if removed := len(old.keys() - clips.keys()):
        reporter.note(f"Removed {counted(removed, 'clip')} that the files no longer hold.")
    if kept:
        reporter.note(f"Kept {counted(len(kept), 'clip')} from other files; --replace drops those.")
    counts = Counter(clip.kind for clip in clips.values()).most_common()
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts)
    return f"Indexed {counted(len(clips), 'clip')} ({kinds}) of {counted(len(videos), 'video')}."


def index_if_needed(store: Store, reporter: Reporter) -> None:
    if not store.clips.path.exists():
        reporter.note(index(store, [], reporter))


def _kept(others: list[Clip], new: dict[str, Clip], gone: set[str]) -> dict[str, Clip]:
    """A file that is gone has moved if the new one of its name describes the same video."""

    def described(clip: Clip) -> tuple[str, str]:
        return Path(clip.annotation_file).name, clip.video_id

    new_videos = set(map(described, new.values())) if gone else set()
    of_gone = (clip for clip in others if clip.annotation_file in gone)
    moved = {clip.annotation_file for clip in of_gone if described(clip) in new_videos}
    kept = {clip.clip_id: clip for clip in others if clip.annotation_file not in moved}
    for clip_id in sorted(kept.keys() & new.keys()):
        before, now = kept.pop(clip_id), new[clip_id]
        if replace(before, annotation_file=now.annotation_file) != now:
            raise MlbError(
                f'Clip "{clip_id}" of {now.annotation_file} is already indexed, differently, from '
                f"{before.annotation_file}. Give it another id, or use --replace to start afresh."
            )
    return kept

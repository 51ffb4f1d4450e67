"""`mlb index`: annotation files into the videos, clips, events and captions manifests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from mlbcli.annotations import mlb_youtube, retrosheet
from mlbcli.annotations.clip_folder import ClipFiles
from mlbcli.annotations.collection import OVERRUN_S, Annotations
from mlbcli.annotations.groups import Groups
from mlbcli.annotations.play_by_play import as_released, is_released_pitch, placed
from mlbcli.annotations.read import annotation_files, read_annotations
from mlbcli.core.errors import MlbError
from mlbcli.core.options import TableOptions
from mlbcli.core.progress import Reporter, counted, listed
from mlbcli.core.records import WRAPPED, Clip, Video
from mlbcli.store.identity import VideoIds, copies, with_length
from mlbcli.store.layout import Store

_MOST_NOTES_OF_A_KIND = 5


@dataclass(frozen=True)
class Indexing:
    """With no file of any kind, it is of the pinned release and its play-by-play."""

    paths: Sequence[Path] = ()
    # A folder in which each video is a clip. `paths` then has its table, if any.
    clips: Path | None = None
    play_by_play: Path | None = None
    options: TableOptions = field(default_factory=TableOptions)
    replace_all: bool = False


def index(store: Store, request: Indexing, reporter: Reporter) -> str:
    """Each file's rows replace those that it gave before. Gives a summary."""
    paths, has_files = list(request.paths), bool(request.paths or request.clips)
    event_files = retrosheet.event_files(request.play_by_play) if request.play_by_play else []
    if not has_files and not (event_files and store.clips.path.exists()):
        reporter.note("Fetching the pinned MLB-YouTube annotations.")
        paths = mlb_youtube.fetch_release(folder := store.root / "data" / "annotations")
        try:
            event_files = event_files or retrosheet.fetch_play_by_play(folder / "retrosheet")
        except MlbError as error:
            reporter.note(f"The clips will name no pitcher. {error}")
    games, files = retrosheet.read_games(event_files), annotation_files(paths)
    clip_files = ClipFiles(request.clips.resolve(), store.root / "data") if request.clips else None
    origins = [*files, clip_files.folder] if clip_files else files
    read = {store.stored_location(str(path)) for path in origins}
    with store.writing(store.videos, store.clips):
        old = store.clips.read()
        drops_all = request.replace_all and bool(origins)
        others = [] if drops_all else [c for c in old.values() if c.annotation_file not in read]
        # A file may have moved if it is gone, and another of its name is being read.
        names, earlier = {path.name for path in origins}, {clip.annotation_file for clip in others}
        gone = {f for f in earlier if Path(f).name in names and not (store.root / f).exists()}
        ids = VideoIds(store, {c.video_id for c in others if c.annotation_file not in gone})
        new = read_annotations(files, ids.id_of, request.options, clip_files)
        clips, stored = _with_lengths(new, ids), cache(store.stored_location)
        clips = {k: replace(c, annotation_file=stored(c.annotation_file)) for k, c in clips.items()}
        kept = _kept(others, clips, gone)
        if not (clips := kept | _with_play_by_play_of(old, clips)):
            raise MlbError("These files hold no clips. Index the clips' files along with captions.")
        if games:
            clips |= _placed(clips, games, new.notes, is_asked_for=bool(request.play_by_play))
        events = [event for event in store.events.read().values() if event.clip_id in kept]
        captions = [c for c in store.captions.read().values() if c.video_id not in new.captions]

        # Clips go last: whatever they refer to is then there, even after a kill. A video that no
        # clip uses keeps its row, so that its download is not lost.
        store.videos.write(ids.videos.values())
        store.captions.write(captions + [line for lines in new.captions.values() for line in lines])
        store.events.write(events + [event for event in new.events if event.clip_id in clips])
        store.clips.write(clips.values())

    for note in new.notes + ids.notes[:_MOST_NOTES_OF_A_KIND]:
        reporter.note(note)
    if repaired := sum(WRAPPED in clip.flags for clip in new.clips.values()):
        reporter.note(f"Repaired {counted(repaired, 'clip')} whose times had wrapped at midnight.")
    if removed := len(old.keys() - clips.keys()):
        reporter.note(f"Removed {counted(removed, 'clip')} that the files no longer hold.")
    if bared := sum(
        key in old and old[key].is_annotated > c.is_annotated for key, c in clips.items()
    ):
        reporter.note(f"Removed the labels of {counted(bared, 'clip')}. Was a table left out?")
    if kept and origins:
        reporter.note(f"Kept {counted(len(kept), 'clip')} from other files; --replace drops those.")
    return _summary(list(clips.values()), ids.videos, reporter)


def index_if_needed(store: Store, reporter: Reporter) -> None:
    if not store.clips.path.exists():
        reporter.note(index(store, Indexing(), reporter))


def _with_lengths(new: Annotations, ids: VideoIds) -> dict[str, Clip]:
    """A whole file that is no video is left out, as scrapers save a few error pages as clips."""
    errors = ids.read_files({clip.video_id for clip in new.clips.values() if clip.is_whole_file})
    clips = {
        key: with_length(clip, ids.videos[clip.video_id])
        for key, clip in new.clips.items()
        if not (clip.is_whole_file and clip.video_id in errors)
    }
    if errors and not clips:
        raise MlbError(min(errors.values()))
    if errors:
        new.notes.append(f"Left out {counted(len(errors), 'file')} that could not be read.")
        new.notes += (f"  {error}" for error in sorted(errors.values())[:_MOST_NOTES_OF_A_KIND])
    for event in new.events:
        clip = clips.get(event.clip_id)
        if clip and clip.is_whole_file and event.end_s > clip.end_s + OVERRUN_S:
            raise MlbError(
                f'{clip.annotation_file}: "{event.label}" ends at {event.end_s:g} s, but '
                f'"{clip.clip_id}" ends at {clip.end_s:.2f} s. Are the times in seconds?'
            )
    return clips


def _with_play_by_play_of(old: dict[str, Clip], new: dict[str, Clip]) -> dict[str, Clip]:
    """Reading the release again loses nothing that was joined to it."""
    clips = {}
    for key, clip in new.items():
        before = old.get(key)
        if before and before.names_game and _is_same(before, clip):
            clip = replace(before, annotation_file=clip.annotation_file)
        clips[key] = clip
    return clips


def _is_same(before: Clip, now: Clip) -> bool:
    return replace(as_released(before), annotation_file=now.annotation_file) == now


def _placed(
    clips: dict[str, Clip],
    games: dict[str, list[retrosheet.Pitch]],
    notes: list[str],
    is_asked_for: bool,
) -> dict[str, Clip]:
    found = {clip.clip_id: clip for clip in placed(clips.values(), games)}
    if not found and is_asked_for:
        raise MlbError(
            f"None of the play-by-play's {counted(len(games), 'game')} fits the pitch clips of a "
            "video of the release. Index the release, and give the files of the 2017 postseason."
        )
    pitches = list(filter(is_released_pitch, (clips | found).values()))
    unplaced = sum(not clip.pitcher for clip in pitches)
    notes.append(
        f"Placed {counted(len(pitches) - unplaced, 'pitch clip')} in Retrosheet's play-by-play; "
        f"{unplaced:,} could not be placed."
    )
    return found


def _summary(clips: list[Clip], videos: dict[str, Video], reporter: Reporter) -> str:
    same_as = copies(videos[key] for key in {clip.video_id for clip in clips})
    distinct = sorted({ids[0]: ids for ids in same_as.values()}.values())
    for ids in [ids for ids in distinct if len(ids) > 1][:_MOST_NOTES_OF_A_KIND]:
        reporter.note(f"These have the same content, and count as one video: {listed(ids)}.")
    counts = Counter(clip.kind for clip in clips).most_common()
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts)
    summary = (
        f"Indexed {counted(len(clips), 'clip')} ({kinds}) of {counted(len(distinct), 'video')}."
    )
    groups = Groups(clips, same_as)
    merged = list(map(groups.merged, clips))
    named = {
        "game": {clip.game for clip in merged if clip.names_game},
        "pitcher": {clip.pitcher for clip in merged if clip.pitcher},
    }
    if stated := [counted(len(names), noun) for noun, names in named.items() if names]:
        summary += f" They name {' and '.join(stated)}."
    return summary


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
        if not _is_same(before, now):
            raise MlbError(
                f'Clip "{clip_id}" of {now.annotation_file} is already indexed, differently, from '
                f"{before.annotation_file}. Give it another id in a clip_id column, or use "
                "--replace to start afresh."
            )
    return kept

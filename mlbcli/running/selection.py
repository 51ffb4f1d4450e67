"""Which clips a command works on, and whether their inputs are ready."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from mlbcli.annotations.overlap import by_video
from mlbcli.core.errors import MlbError
from mlbcli.core.options import Selection
from mlbcli.core.progress import Reporter, counted, listed
from mlbcli.core.records import DONE, Clip
from mlbcli.models.tasks import task_named
from mlbcli.store.files import file_name
from mlbcli.store.identity import is_fetched
from mlbcli.store.snapshot import Snapshot

File = TypeVar("File")


def select_clips(clips: Iterable[Clip], selection: Selection) -> list[Clip]:
    """In video and time order. The limit is left to the caller, who knows which clips are ready."""
    videos = by_video(clips)
    if unknown := [game for game in selection.games if game not in videos]:
        raise MlbError(f"No clips are from {listed(unknown)} (have: {listed(list(videos), 20)}).")
    task = task_named(selection.task) if selection.task else None
    chosen = [
        clip
        for video_id, video_clips in videos.items()
        if not selection.games or video_id in selection.games
        for clip in video_clips
        if not selection.kinds or clip.kind in selection.kinds
        if not selection.clip_ids or clip.clip_id in selection.clip_ids
        if not task or task.uses(clip)
    ]
    if not chosen and task:
        raise MlbError(
            f"The {task.name} task needs {task.needs}, which these clips lack. See: mlb audit"
        )
    if not chosen:
        raise MlbError(f"There are no {' or '.join(selection.kinds)} clips. See: mlb audit")
    return chosen


def clip_named(clips: dict[str, Clip], clip_id: str) -> Clip:
    if clip_id not in clips:
        raise MlbError(
            f'There is no clip "{clip_id}" (have: {listed(list(clips), 3)}). See: mlb export clips'
        )
    return clips[clip_id]


def clips_with_videos(snapshot: Snapshot, selection: Selection, reporter: Reporter) -> list[Clip]:
    """The selected clips whose part of their video `mlb download` has tried."""
    chosen = select_clips(snapshot.clips.values(), selection)
    videos, command = snapshot.videos, f"mlb download{selection.options}"
    if not any(videos[clip.video_id].status == DONE for clip in chosen):
        cause = videos[chosen[0].video_id].error
        raise MlbError(
            "None of these clips' videos is ready. " + (cause or f"Run: {command} [--from DIR]")
        )
    tried = [clip for clip in chosen if videos[clip.video_id].status]
    reporter.left_out(len(chosen) - len(tried), "of videos not yet fetched by mlb download.")
    fetched = [clip for clip in tried if is_fetched(videos[clip.video_id], clip)]
    if not fetched:
        raise MlbError(f"These clips' parts of their videos have not been fetched. Run: {command}")
    reporter.left_out(len(tried) - len(fetched), f"not yet fetched by: {command}")
    return fetched[: selection.limit]


def match_files(
    found: dict[str, File],
    clips: dict[str, Clip],
    selection: Selection,
    place: Path,
    reporter: Reporter,
) -> dict[Clip, File]:
    """A user's files, by the names of their clips, for the selected clips that have one."""
    selected = select_clips(clips.values(), selection)
    files = {
        clip: file
        for clip in selected
        if (file := found.get(clip.clip_id) or found.get(file_name(clip.clip_id)))
    }
    if not files:
        example = f"{file_name(selected[0].clip_id)}.npy"
        raise MlbError(f"No file in {place} is named for a clip, as {example} would be.")
    if strays := sorted(found.keys() - clips.keys() - set(map(file_name, clips))):
        reporter.note(
            f"Ignored {counted(len(strays), 'file')} named for no clip: {listed(strays, 3)}."
        )
    reporter.left_out(len(selected) - len(files), f"with no file in {place}.")
    return dict(list(files.items())[: selection.limit])

"""Which clips a command works on, and whether their inputs are ready."""

from collections import defaultdict
from collections.abc import Iterable
from os.path import splitext
from pathlib import Path

from mlbcli.annotations.overlap import by_video
from mlbcli.annotations.video_ids import VIDEO_SUFFIXES
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Kind
from mlbcli.core.options import Selection
from mlbcli.core.progress import Reporter, counted, listed
from mlbcli.core.records import ASSUMED_LENGTH, DONE, Clip
from mlbcli.models.tasks import task_named
from mlbcli.store.files import file_name
from mlbcli.store.identity import is_fetched
from mlbcli.store.snapshot import Snapshot


def select_clips(clips: Iterable[Clip], selection: Selection) -> list[Clip]:
    """In video and time order. The limit is left to the caller, who knows which clips are ready."""
    videos = by_video(clips)
    games = dict.fromkeys(clip.game for own in videos.values() for clip in own)
    if unknown := [name for name in selection.games if name not in videos and name not in games]:
        raise MlbError(f"No clips are from {listed(unknown)} (have: {listed(list(games), 20)}).")
    task = task_named(selection.task) if selection.task else None
    chosen = [
        clip
        for own in videos.values()
        for clip in own
        if not selection.games or clip.is_from(selection.games)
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
    """The selected clips of local files, and those whose parts `mlb download` has tried."""
    from mlbcli.running.local_videos import needs_verifying, verify_local  # It imports PyAV.

    chosen, videos = select_clips(snapshot.clips.values(), selection), snapshot.videos
    local = {key for key, video in videos.items() if needs_verifying(snapshot.root, video)}
    at_hand = [clip for clip in chosen if clip.video_id in local or videos[clip.video_id].status]
    verify_local(snapshot, at_hand[: selection.limit], reporter)
    chosen = [snapshot.clips[clip.clip_id] for clip in chosen]
    videos, command = snapshot.videos, f"mlb download{selection.options}"
    if not any(videos[clip.video_id].status == DONE for clip in chosen):
        cause = videos[chosen[0].video_id].error
        raise MlbError(
            "None of these clips' videos is ready. " + (cause or f"Run: {command} [--from DIR]")
        )
    tried = [clip for clip in chosen if videos[clip.video_id].status]
    reporter.left_out(len(chosen) - len(at_hand), "of videos not yet fetched by mlb download.")
    fetched = [clip for clip in tried if is_fetched(videos[clip.video_id], clip)]
    if not fetched:
        raise MlbError(f"These clips' parts of their videos have not been fetched. Run: {command}")
    reporter.left_out(len(tried) - len(fetched), f"not yet fetched by: {command}")
    return fetched[: selection.limit]


def match_files[File](
    found: Iterable[tuple[str, File]],
    clips: dict[str, Clip],
    selection: Selection,
    place: Path,
    reporter: Reporter,
) -> dict[Clip, File]:
    """A user's files, by the names of their clips, for the selected clips that have one.

    A name may keep its video's suffix, as extractors leave it in `ID.mp4.npy`.
    """
    selected = select_clips(clips.values(), selection)
    ids = {file_name(key): key for key in clips} | {key: key for key in clips}
    of_clip: dict[str, list[File]] = defaultdict(list)
    strays = []
    for name, file in found:
        stem, suffix = splitext(name)
        if key := ids.get(name) or (suffix.lower() in VIDEO_SUFFIXES and ids.get(stem)):
            of_clip[key].append(file)
        else:
            strays.append(name)
    for clip in selected:
        if len(rivals := of_clip[clip.clip_id]) > 1:
            names = " and ".join(sorted(map(str, rivals)))
            raise MlbError(f'{names} in {place} are for one clip, "{clip.clip_id}". Keep one.')
    files = {clip: file for clip in selected for file in of_clip[clip.clip_id]}
    if not files:
        example = f"{file_name(selected[0].clip_id)}.npy"
        raise MlbError(f"No file in {place} is named for a clip, as {example} would be.")
    for clip in (c for c in files if c.kind == Kind.CONTINUOUS and ASSUMED_LENGTH in c.flags):
        raise MlbError(
            f'The length of "{clip.clip_id}" is not known, so its steps would have no times. Run '
            "mlb download, or give the video a row of the kind continuous, from 0 to its end."
        )
    if strays := sorted(strays):
        reporter.note(
            f"Ignored {counted(len(strays), 'file')} named for no clip: {listed(strays, 3)}."
        )
    reporter.left_out(len(selected) - len(files), f"with no file in {place}.")
    return dict(list(files.items())[: selection.limit])

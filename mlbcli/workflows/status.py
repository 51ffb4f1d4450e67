"""`mlb status`: a query on the manifests. It opens no video."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from mlbcli.core.options import Training, command_line
from mlbcli.core.progress import byte_size, counted
from mlbcli.core.records import DONE, FAILED, MISSING, STALE, Clip, OfClip, State
from mlbcli.experiments.runs import RunSettings, run_folders
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.models.tasks import TASKS
from mlbcli.output.table import Table
from mlbcli.stages.catalogue import STAGES
from mlbcli.stages.cut.outputs import Cuts
from mlbcli.store.files import disk_used
from mlbcli.store.identity import is_fetched, video_state
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Group, Outputs, Snapshot
from mlbcli.workflows.planner.advice import next_command


@dataclass
class StageStatus:
    stage: str
    name: str
    done: int
    failed: int
    stale: int
    missing: int
    bytes: int
    errors: dict[str, int]
    command: str


@dataclass
class Status:
    root: str
    clips: int = 0
    stages: list[StageStatus] = field(default_factory=list)
    bytes: int = 0
    next: str = "mlb run"
    videos_in_parts: int = 0
    cuts_with_edit_lists: int = 0


def status(store: Store) -> Status:
    snapshot = Snapshot(store, thorough=False)
    if not (clips := snapshot.rows(store.clips)):
        return Status(str(store.root))
    videos = [snapshot.videos[key] for key in {clip.video_id for clip in clips.values()}]
    size = sum(disk_used(store.root / v.path) for v in videos if v.path and not v.adopted)
    states = [(video_state(store.root, video), video.error) for video in videos]
    stages = [_tally("download", "", states, size, "mlb download")]
    for stage, outputs_in in STAGES.items():
        outputs = outputs_in(snapshot)
        stages += [_tally_group(stage, outputs, group) for group in outputs.groups()]

    experiments, folders = Experiments(snapshot), run_folders(store.root)
    runs: dict[State, list[RunSettings]] = {DONE: [], STALE: []}
    states = [(FAILED, folder.problem) for folder in folders if folder.problem]
    for card in (folder.card for folder in folders if not folder.problem):
        runs[state := STALE if experiments.is_stale(card) else DONE].append(card.settings)
        states.append((state, None))
    size = sum(disk_used(folder.path) for folder in folders)
    return Status(
        root=str(store.root),
        clips=len(clips),
        stages=[*stages, _tally("train", "", states, size, _train_command(clips.values()))],
        # It counts old settings' files and unfinished downloads too.
        bytes=sum(disk_used(store.root / top) for top in ("data", "manifests", "runs")),
        next=_next(experiments, stages, runs[DONE], runs[STALE]),
        videos_in_parts=sum(video.parts is not None for video in videos),
        cuts_with_edit_lists=Cuts(snapshot).with_edit_lists(),
    )


def _next(
    experiments: Experiments,
    stages: list[StageStatus],
    current: list[RunSettings],
    stale: list[RunSettings],
) -> str:
    # No plan can bring an import up to date.
    imports = (stage.command for stage in stages if stage.stale and "--import" in stage.command)
    if command := next(imports, None) or next_command(experiments, current, stale):
        return command
    # With no labels there is no table to plan for, but the stages can still be run.
    clips, videos = experiments.snapshot.clips.values(), experiments.snapshot.videos
    unfetched = sum(not is_fetched(videos[clip.video_id], clip) for clip in clips)
    for stage in (stage for stage in stages if stage.stage != "cut"):
        if stage.stale or stage.missing > (0 if stage.stage == "download" else unfetched):
            return stage.command
    return "mlb audit"


def _tally_group[ClipRow: OfClip](
    stage: str, outputs: Outputs[ClipRow], group: Group[ClipRow]
) -> StageStatus:
    states = [
        (outputs.state(row), row.error) if (row := group.rows.get(key)) else (MISSING, None)
        for key, clip in outputs.snapshot.clips.items()
        if key in group.rows or clip.kind in group.kinds
    ]
    files = (file for row in group.rows.values() for file in outputs.files(row))
    sizes = {
        file.path: file.size_bytes for file in files if file and outputs.snapshot.is_stored(file)
    }
    return _tally(stage, group.label, states, sum(sizes.values()), group.command)


def _tally(
    stage: str, name: str, states: list[tuple[State, str | None]], size: int, command: str
) -> StageStatus:
    counts = Counter(state for state, _ in states)
    done, failed, stale, missing = (counts[state] for state in State)
    errors = Counter(error for state, error in states if state == FAILED and error).most_common(3)
    return StageStatus(stage, name, done, failed, stale, missing, size, dict(errors), command)


def _train_command(clips: Collection[Clip]) -> str:
    """For the first task that the annotations have answers for."""
    for task in (task for task in TASKS.values() if task.column and not task.has_negatives):
        if any(clip.kind in task.kinds and task.answer(clip) for clip in clips):
            return command_line("train", Training(task=task.name), Training(), "task")
    return "mlb train"


def status_table(found: Status) -> Table:
    title = f"{found.root}: {found.clips:,} clips, {byte_size(found.bytes)}"
    table = Table(title, ["Stage", "Done", "Failed", "Stale", "Missing", "Disk"], [])
    for each in found.stages:
        name, counts = (
            f"{each.stage} {each.name}".strip(),
            (each.done, each.failed, each.stale, each.missing),
        )
        table.rows.append([name, *(f"{count:,}" for count in counts), byte_size(each.bytes)])
        table.notes += [
            f"{name}, {count:,} failed: {error}" for error, count in each.errors.items()
        ]
    if found.videos_in_parts:
        held = counted(found.videos_in_parts, "video")
        table.notes.append(f"Held in parts: {held}. mlb download fetches the rest.")
    if found.cuts_with_edit_lists:
        copies = counted(found.cuts_with_edit_lists, "cut")
        table.notes.append(
            f"With edit lists, which some readers ignore: {copies}. mlb cut replaces them."
        )
    return table

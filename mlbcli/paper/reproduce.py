"""Running a plan. Failed clips, and tables that cannot be made, do not hold up the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from mlbcli.backbones.catalogue import check_name
from mlbcli.devices import resolve_device
from mlbcli.errors import MlbError, StopStage
from mlbcli.paper.plan import Plan, Request
from mlbcli.records import Clip
from mlbcli.reporting import Outcome, Reporter
from mlbcli.settings import POSE, Access, Extraction, Featuring, Job, Kind, Selection, Stream
from mlbcli.stages.download import download
from mlbcli.stages.extract import stage as extract
from mlbcli.stages.features import stage as features
from mlbcli.stages.pose.stage import find_poses
from mlbcli.stages.train.stage import Request as TrainRequest
from mlbcli.stages.train.stage import train
from mlbcli.store.layout import Store
from mlbcli.views.features import posing_of


@dataclass
class Progress:
    runs: dict[TrainRequest, str] = field(default_factory=dict)
    complete: bool = True


def check_request(request: Request) -> None:
    if request.backbone:
        check_name(request.backbone)
    resolve_device(request.job.device)


def make_plan(store: Store, request: Request, reporter: Reporter) -> Plan:
    """Refuses before any work if none of the wanted results can be made."""
    plan = Plan(store, request)
    if plan.impossible and not plan.runs:
        raise MlbError("\n".join(dict.fromkeys(plan.impossible.values())))
    for number, reason in plan.impossible.items():
        reporter.note(f"Table {number} cannot be made in full. {reason}")
    return plan


def run_plan(plan: Plan, reporter: Reporter, access: Access) -> Progress:
    store, request = plan.store, plan.request
    progress, said = Progress(complete=not plan.impossible), set()

    def attempt(step: Callable[[], Outcome | list[Outcome] | None]) -> None:
        try:
            result = step() or []
        except MlbError as error:
            progress.complete, result = False, []
            if str(error) not in said:
                said.add(str(error))
                reporter.note(f"Going on without this step: {error}")
        for outcome in result if isinstance(result, list) else [result]:
            reporter.finished(outcome)
            progress.complete &= outcome.complete
            if outcome.stopped:  # Runs on a part of the data would cost hours, and be made again.
                raise StopStage("Stopped. Run mlb reproduce again to go on.")

    def job_for(clips: list[Clip]) -> Job:
        games, kinds = {clip.video_id for clip in clips}, {Kind(clip.kind) for clip in clips}
        return replace(request.job, selection=Selection(tuple(sorted(games)), tuple(sorted(kinds))))

    if videos := plan.videos_to_fetch():
        job = replace(request.job, selection=Selection(tuple(videos)), workers=None)
        attempt(partial(download, store, job, reporter, access))
        plan = Plan(store, request)
    for fps in plan.rates:
        if clips := plan.clips_without_frames(fps):
            attempt(
                partial(
                    extract.extract,
                    store,
                    job_for(clips),
                    reporter,
                    Extraction(fps, plan.size, flow=True),
                )
            )
    for backbone, fps in plan.kinds:
        if plan.clips_without_features(backbone, fps):
            # All of its clips, in case the name stood for other weights until now.
            clips = [clip for clip in plan.clips if clip.kind in plan.kinds[backbone, fps]]
            wanted = Featuring(backbone, tuple(Stream), fps)
            attempt(partial(features.features, store, job_for(clips), reporter, wanted))
    if clips := plan.clips_without_poses():
        attempt(
            partial(
                find_poses, store, job_for(clips), reporter, posing_of(plan.sets.sets.get(POSE))
            )
        )

    def train_one(run: TrainRequest) -> None:
        (progress.runs[run],) = train(store, run, reporter).names

    plan = Plan(store, request)
    progress.runs = plan.finished_runs()
    for run in plan.runs:
        if run not in progress.runs:
            attempt(partial(train_one, run))
    return progress

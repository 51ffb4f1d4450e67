"""Choosing the clips and streams to compute."""

from mlbcli.core.devices import job_devices
from mlbcli.core.errors import MlbError
from mlbcli.core.options import Featuring, Job, Stream
from mlbcli.core.progress import Outcome, Reporter, counted
from mlbcli.core.records import DONE, Clip, Frames
from mlbcli.models.backbones import catalogue
from mlbcli.running.selection import select_clips
from mlbcli.stages.features.maker import SetMaker
from mlbcli.store.features import FeatureSets
from mlbcli.store.frame_rows import FrameRows
from mlbcli.store.layout import Store
from mlbcli.store.origin import current_videos


def features(store: Store, job: Job, reporter: Reporter, request: Featuring) -> list[Outcome]:
    catalogue.check_name(request.backbone)
    devices = job_devices(job)
    clips = store.indexed_clips()
    extracted = _extracted(store, clips, job, request.fps, reporter)
    has_flow = any(row.flow_chunks is not None for row in extracted.values())
    streams = request.streams or ((Stream.RGB, Stream.FLOW) if has_flow else (Stream.RGB,))
    if Stream.FLOW in streams and not has_flow:
        raise MlbError(
            f"No flow is extracted. Run mlb extract --fps {request.fps:g}, or use --stream rgb."
        )
    if request.weights and request.backbone == catalogue.I3D and len(streams) > 1:
        raise MlbError("I3D has one weights file a stream. Add --stream rgb or --stream flow.")

    outcomes = []
    with store.writing(store.features) as writer:
        for stream in streams:
            downloads = store.weights_folder
            weights = catalogue.find_weights(request.backbone, stream, request.weights, downloads)
            if request.weights:
                catalogue.remember(weights, downloads)
            maker = SetMaker(FeatureSets(store, clips), writer, weights, request, extracted)
            outcomes.append(maker.run(job, devices, reporter))
            if outcomes[-1].stopped:
                break
    return outcomes


def _extracted(
    store: Store, clips: dict[str, Clip], job: Job, fps: float, reporter: Reporter
) -> dict[Clip, Frames]:
    """The selected clips that `mlb extract` has tried in their present form."""
    frames = FrameRows(store, current_videos(store))
    selected = select_clips(clips.values(), job.selection)
    rows = {clip: row for clip in selected if (row := frames.tried_row(clip, fps))}
    command = f"mlb extract --fps {fps:g}{job.selection.options}"
    if not any(row.status == DONE for row in rows.values()):
        rates = sorted(
            {f"{row.fps:g}" for row in frames.rows.values() if row.status == DONE} - {f"{fps:g}"}
        )
        other = f", or mlb features --fps {rates[0]} for the frames that you have" if rates else ""
        raise MlbError(f"These clips have no current frames at {fps:g} fps. Run: {command}{other}")
    if absent := len(selected) - len(rows):
        reporter.note(f"Left out {counted(absent, 'clip')} that {command} has not done.")
    rows = dict(list(rows.items())[: job.selection.limit])
    if len(sizes := sorted({row.size for row in rows.values() if row.status == DONE})) > 1:
        raise MlbError(
            f"Some clips were extracted at --size {sizes[0]} and others at {sizes[-1]}, and a "
            f"feature set has one size. Run: {command} --size {sizes[-1]}"
        )
    return rows

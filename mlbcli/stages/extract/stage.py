"""Sharing the chunks that are missing among cores and GPUs."""

from contextlib import ExitStack
from itertools import cycle

from mlbcli.annotations.overlap import by_video
from mlbcli.core.devices import check_flow_device, job_devices
from mlbcli.core.options import DEFAULT_SIZE, Extraction, Job, usable_cores
from mlbcli.core.progress import Outcome, Reporter, byte_size
from mlbcli.running import workers
from mlbcli.running.runner import run_units
from mlbcli.running.selection import clips_with_videos
from mlbcli.stages.extract.ledger import Ledger
from mlbcli.stages.extract.plan import batches
from mlbcli.stages.extract.unit import ExtractUnit, FlowSolver, OwnFlow, Piece
from mlbcli.store.costs import frames_bytes
from mlbcli.store.files import Writer
from mlbcli.store.layout import Store
from mlbcli.store.origin import current_videos
from mlbcli.store.source import Source
from mlbcli.video.flow.service import flow_service

# At 256p. A unit bounds a worker's memory and the work that a kill loses; a GPU wants it large.
CPU_UNIT_SAMPLES, GPU_UNIT_SAMPLES = 500, 1000


def extract(store: Store, job: Job, reporter: Reporter, request: Extraction) -> Outcome:
    devices = job_devices(job)
    if request.flow and not job.cluster:
        check_flow_device(devices[0])
    videos, all_clips = current_videos(store), store.indexed_clips().values()
    clips = clips_with_videos(all_clips, videos, job.selection, reporter)
    with store.writing(store.chunks, store.frames) as writer:
        ledger = Ledger(store, videos, request, job.force)
        everything = by_video(all_clips)
        work = []
        for video_id, video_clips in by_video(clips).items():
            video = videos[video_id]
            if todo := [clip for clip in video_clips if not ledger.is_finished(clip)]:
                work += ledger.plan(video, todo, everything[video_id])
        if work:
            on_gpu = request.flow and devices != ["cpu"] and not job.cluster
            _run(work, ledger, writer, job, devices if on_gpu else [], reporter)
    return ledger.outcome


def _run(
    work: list[tuple[Source, list[Piece]]],
    ledger: Ledger,
    writer: Writer,
    job: Job,
    gpus: list[str],
    reporter: Reporter,
) -> None:
    request, cores = ledger.request, job.workers or usable_cores()
    area = (request.size / DEFAULT_SIZE) ** 2
    total = sum(len(piece.samples) for _, pieces in work for piece in pieces)
    most = min(int((GPU_UNIT_SAMPLES if gpus else CPU_UNIT_SAMPLES) / max(area, 1)), total // cores)
    groups = []
    for source, pieces in work:
        by_samples = {piece.samples: piece for piece in pieces}
        for batch in batches(list(by_samples), most, across_gaps=bool(gpus)):
            groups.append((source, [by_samples[samples] for samples in batch]))
    count = min(cores, len(groups))
    reporter.note(
        f"Extracting {total:,} frames{' and their flow' * request.flow} on "
        f"{job.cluster or ', '.join(gpus) or 'cpu'}; "
        f"they take up to about {byte_size(frames_bytes(total, request))}."
    )
    with ExitStack() as stack:
        solvers: list[FlowSolver] = [
            stack.enter_context(flow_service(gpu, writer.scratch, workers.follow_parent))
            for gpu in gpus
        ]
        # With fewer units than cores, the spare cores go to each unit's flow.
        own = OwnFlow(job.device, 1) if job.cluster else OwnFlow("cpu", cores // count)
        solvers = solvers or [own]
        turns = cycle(solvers)
        units = [
            ExtractUnit(writer, source, request.fps, request.size, pieces, next(turns))
            for source, pieces in groups
        ]
        pool = stack.enter_context(
            workers.pool_for(job, writer.scratch, lambda: workers.processes(count))
        )
        advance = stack.enter_context(reporter.progress("extract", total, "frames"))
        ledger.outcome.stopped = run_units(units, pool, ledger.record, advance)

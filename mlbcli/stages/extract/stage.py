"""Sharing the chunks that are missing among cores and GPUs."""

from contextlib import ExitStack
from itertools import cycle

from mlbcli.annotations.overlap import by_video
from mlbcli.core.devices import check_flow_device, job_devices
from mlbcli.core.options import DEFAULT_SIZE, Extraction, Job
from mlbcli.core.progress import Outcome, Reporter, byte_size
from mlbcli.running import workers
from mlbcli.running.runner import run_units
from mlbcli.running.selection import clips_with_videos
from mlbcli.stages.extract.ledger import Ledger
from mlbcli.stages.extract.plan import batches
from mlbcli.stages.extract.unit import ExtractUnit, FlowSolver, OwnFlow, Piece
from mlbcli.store.costs import frames_bytes
from mlbcli.store.files import Writer
from mlbcli.store.frame_rows import FrameRows
from mlbcli.store.layout import Store
from mlbcli.store.snapshot import Snapshot
from mlbcli.store.source import Source
from mlbcli.video.flow.service import flow_service

# At 256p. A unit bounds a worker's memory and the work that a kill loses; a GPU wants it large.
CPU_UNIT_SAMPLES, GPU_UNIT_SAMPLES = 500, 1000


def extract(store: Store, job: Job, reporter: Reporter, request: Extraction) -> Outcome:
    devices = job_devices(job)
    if request.flow and not job.cluster:
        check_flow_device(devices[0])
    stored = FrameRows(snapshot := Snapshot(store))
    clips = clips_with_videos(snapshot, job.selection, reporter)
    with store.writing(*stored.manifests) as writer:
        ledger, everything = Ledger(stored, request, job.force), by_video(snapshot.clips.values())
        todo = by_video(clip for clip in clips if not ledger.is_finished(clip))
        work = [each for key, own in todo.items() for each in ledger.plan(own, everything[key])]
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
    request, cores = ledger.request, job.cores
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
        f"Extracting {total:,} frames{' and their flow' if request.flow else ''} on "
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
        pool = workers.process_pool(job, len(units), writer.scratch)
        progress = reporter.progress("extract", total, "frames")
        ledger.outcome.stopped = run_units(units, pool, ledger.record, progress)

"""`mlb features`: a pretrained network's features of each clip's frames or flow."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mlbcli.backbones import catalogue
from mlbcli.devices import explaining_gpu_memory, gpu_memory, resolve_devices
from mlbcli.errors import MlbError
from mlbcli.media.frame_index import FrameIndex
from mlbcli.media.pictures import Pixels
from mlbcli.records import DONE, FAILED, Chunk, Clip, Features, FeatureSet, Frames
from mlbcli.reporting import Outcome, Reporter, counted
from mlbcli.running import workers
from mlbcli.running.runner import run_units
from mlbcli.running.selection import select_clips
from mlbcli.settings import Crop, Job, Kind, Stream, fingerprint, usable_cores
from mlbcli.store.feature_files import TimedSteps, encode_features, feature_path
from mlbcli.store.files import Writer, is_intact
from mlbcli.store.layout import Store
from mlbcli.tasks import TAIL_S
from mlbcli.timeline import SECOND, Times
from mlbcli.views.features import FeatureSets, set_name
from mlbcli.views.frames import clip_chunks, read_samples, sample_range
from mlbcli.views.origin import current_videos, origin

if TYPE_CHECKING:
    from mlbcli.backbones.base import Backbone, Steps

# Overlapping clips share a unit up to this span, which bounds the work that a kill loses.
UNIT_SAMPLES = 12_000
# Each thread holds a batch's activations on the GPU.
GPU_BYTES_PER_THREAD = 6_000_000_000


@dataclass(frozen=True)
class Request:
    backbone: str
    # None means every stream that was extracted.
    streams: tuple[Stream, ...] | None
    fps: float
    crop: Crop = Crop.CENTRE
    weights: Path | None = None


def features(store: Store, job: Job, reporter: Reporter, request: Request) -> list[Outcome]:
    catalogue.check_name(request.backbone)
    devices = resolve_devices(job.device)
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
            downloads = store.root / "data" / "weights"
            weights = catalogue.find_weights(request.backbone, stream, request.weights, downloads)
            maker = _SetMaker(FeatureSets(store, clips), writer, weights, request, extracted)
            outcomes.append(maker.run(job, devices, reporter))
            if outcomes[-1].stopped:
                break
    return outcomes


def _extracted(
    store: Store, clips: dict[str, Clip], job: Job, fps: float, reporter: Reporter
) -> dict[Clip, Frames]:
    """The selected clips that `mlb extract` has tried in their present form."""
    videos, frames = current_videos(store), store.frames.read()
    selected = select_clips(clips.values(), job.selection)
    rows = {
        clip: row
        for clip in selected
        if (row := frames.get((clip.clip_id, fps)))
        and row.origin == origin(clip, videos[clip.video_id])
    }
    command = f"mlb extract --fps {fps:g}"
    if not any(row.status == DONE for row in rows.values()):
        rates = sorted(
            {f"{row.fps:g}" for row in frames.values() if row.status == DONE} - {f"{fps:g}"}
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


class _SetMaker:
    def __init__(
        self,
        sets: FeatureSets,
        writer: Writer,
        weights: catalogue.Weights,
        request: Request,
        extracted: dict[Clip, Frames],
    ) -> None:
        self.sets, self.store, self.writer = sets, sets.store, writer
        self.weights, self.request, self.extracted = weights, request, extracted
        size = max(extracted.values(), key=lambda row: row.status == DONE).size
        settings = request.backbone, weights.stream, request.fps, size, request.crop, weights.sha256
        self.feature_set = FeatureSet(
            name=set_name(request.backbone, weights.stream, request.fps),
            fingerprint=fingerprint(*settings, catalogue.FEATURES_VERSION),
            width=0,
            backbone=request.backbone,
            stream=weights.stream.value,
            fps=request.fps,
            size=size,
            crop=request.crop.value,
            weights=weights.sha256,
            sees_context=request.backbone == catalogue.I3D,
        )
        self.outcome = Outcome(f"features {self.feature_set.name}", "clip")
        self.has_negatives = any(clip.kind == Kind.NEGATIVE for clip in sets.clips.values())
        self.finished = {
            clip_id
            for clip_id, row in sets.current(self.feature_set).items()
            if row.has_tail >= self._needs_tail(sets.clips[clip_id])
            and is_intact(self.store.root, row)
        }

    def run(self, job: Job, devices: list[str], reporter: Reporter) -> Outcome:
        todo = [clip for clip in self.extracted if job.force or clip.clip_id not in self.finished]
        self.outcome.already_done = len(self.extracted) - len(todo)
        self._record([self._failed(c, error) for c in todo if (error := self.extracted[c].error)])
        todo = [clip for clip in todo if not self.extracted[clip].error]
        known = self.sets.sets.get(self.feature_set.name)
        if not todo and known and known.fingerprint == self.feature_set.fingerprint:
            return self.outcome

        backbones = [self.weights.load(self.request.crop, device) for device in devices]
        if note := self.sets.activate(replace(self.feature_set, width=backbones[0].width)):
            reporter.note(note)
        units = self._units(todo, backbones)
        cores = job.workers or usable_cores()
        room = sum(cores if d == "cpu" else gpu_memory(d) // GPU_BYTES_PER_THREAD for d in devices)
        count = max(1, min(cores, len(units), room))
        reporter.note(f"Computing {self.feature_set.name} on {', '.join(devices)}.")
        total = sum(unit.weight for unit in units)
        with (
            workers.torch_threads(count, cores // count) as pool,
            reporter.progress(self.feature_set.name, total, "clips") as advance,
        ):
            self.outcome.stopped = run_units(units, pool, count, self._record, advance)
        return self.outcome

    def _units(self, clips: list[Clip], backbones: list["Backbone"]) -> list["_Unit"]:
        chunks, turns = self.store.chunks.read(), cycle(backbones)
        fewest = backbones[0].min_samples
        tail_samples = max(round(TAIL_S * self.request.fps), fewest)

        @cache
        def sample_times(video_id: str) -> Times:
            index = FrameIndex.load(self.store.frame_index_path(self.sets.videos[video_id]))
            return index.timeline.sampling(self.request.fps).times

        units: list[_Unit] = []
        for clip in clips:
            frames = self.extracted[clip]
            try:
                if frames.samples < fewest:
                    raise MlbError(
                        f"The clip has {counted(frames.samples, 'frame')}, and "
                        f"{self.feature_set.name} needs {fewest}. Make the clip longer."
                    )
                own_chunks = clip_chunks(frames, self.weights.stream, chunks)
                times = sample_times(clip.video_id)
            except MlbError as error:
                self._record([self._failed(clip, str(error))])
                continue
            if self.feature_set.sees_context or not (
                units and units[-1].can_share(frames, own_chunks)
            ):
                units.append(_Unit(self.writer, next(turns), times, tail_samples, [], {}))
            units[-1].clips.append((self._failed(clip, ""), sample_range(frames, Stream.RGB)))
            units[-1].chunks.update({chunk.first_sample: chunk for chunk in own_chunks})
        return units

    def _needs_tail(self, clip: Clip) -> bool:
        return self.feature_set.sees_context and self.has_negatives and clip.kind != Kind.CONTINUOUS

    def _failed(self, clip: Clip, error: str) -> Features:
        clip_origin = self.sets.origin(self.feature_set, clip)
        return Features(
            name=self.feature_set.name,
            set_fingerprint=self.feature_set.fingerprint,
            clip_id=clip.clip_id,
            origin=clip_origin,
            status=FAILED,
            error=error,
            has_tail=self._needs_tail(clip),
            path=feature_path(self.feature_set, clip.clip_id, clip_origin),
        )

    def _record(self, rows: list[Features]) -> None:
        for row in rows:
            self.outcome.count(row.clip_id, row.error)
        self.store.features.record(
            r for r in rows if r.status == DONE or r.clip_id not in self.finished
        )


@dataclass(frozen=True)
class _Unit:
    """Clips of one video that overlap, and their chunks by first sample."""

    writer: Writer
    backbone: "Backbone"
    sample_times: Times
    tail_samples: int
    clips: list[tuple[Features, range]]
    chunks: dict[int, Chunk]

    @property
    def weight(self) -> float:
        return len(self.clips)

    def can_share(self, frames: Frames, chunks: list[Chunk]) -> bool:
        reach = max(chunk.first_sample + chunk.samples for chunk in self.chunks.values())
        # Clips that were extracted under different annotations may be chunked differently.
        agree = all(self.chunks.get(c.first_sample) == c for c in chunks if c.first_sample < reach)
        return (
            self.chunks.get(chunks[0].first_sample) == chunks[0]
            and agree
            and frames.first_sample + frames.samples - self.clips[0][1].start <= UNIT_SAMPLES
        )

    def failed(self, error: str) -> list[Features]:
        return [replace(row, error=error) for row, _ in self.clips]

    @explaining_gpu_memory()
    def run(self) -> list[Features]:
        encoded = self.backbone.encode([samples for _, samples in self.clips], self._read)
        rows = []
        for (row, samples), steps in zip(self.clips, encoded, strict=True):
            if not np.isfinite(steps.features).all():
                rows.append(
                    replace(row, error="The network's output is not finite. Check the weights.")
                )
                continue
            tail = None
            if row.has_tail:
                tail = self._timed(
                    self.backbone.encode([samples[-self.tail_samples :]], self._read)[0], samples
                )
            written = self.writer.write(
                row.path, encode_features(self._timed(steps, samples), tail)
            )
            rows.append(replace(row, error=None, steps=len(steps.features), **written))
        return rows

    def _timed(self, steps: "Steps", samples: range) -> TimedSteps:
        times = self.sample_times[samples.start : samples.stop]
        return steps.features, np.interp(steps.positions, samples, times) / SECOND

    def _read(self, samples: Iterable[int]) -> Iterator[tuple[int, Pixels]]:
        for sample in read_samples(self.writer.root, self.chunks.values(), samples):
            workers.checkpoint()
            yield sample

"""Bringing one feature set up to date."""

from dataclasses import replace
from functools import cache

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Crop, Featuring, Job, Stream, fingerprint
from mlbcli.core.progress import Outcome, Reporter, counted
from mlbcli.core.records import DONE, FAILED, Clip, Features, FeatureSet, Frames
from mlbcli.core.timeline import Sampling
from mlbcli.models.backbones import catalogue
from mlbcli.models.tasks import TAIL_S
from mlbcli.running import workers
from mlbcli.running.runner import recorder, run_units
from mlbcli.stages.features.unit import FeatureUnit, Member
from mlbcli.store.feature_files import feature_path
from mlbcli.store.features import FeatureSets, set_name
from mlbcli.store.files import Writer
from mlbcli.store.frames import clip_chunks, sample_range, sample_times
from mlbcli.video.media.frame_index import FrameIndex


class SetMaker:
    def __init__(
        self,
        sets: FeatureSets,
        writer: Writer,
        weights: catalogue.Weights,
        request: Featuring,
        extracted: dict[Clip, Frames],
    ) -> None:
        self.sets, self.store, self.writer = sets, sets.store, writer
        self.weights, self.request, self.extracted = weights, request, extracted
        size = max(extracted.values(), key=lambda row: row.status == DONE).size
        self.crop = request.crop or sets.crop_of(request.backbone, weights.stream, request.fps)
        settings = request.backbone, weights.stream, request.fps, size, self.crop, weights.sha256
        self.feature_set = FeatureSet(
            name=set_name(request.backbone, weights.stream, request.fps),
            fingerprint=fingerprint(*settings, catalogue.FEATURES_VERSION),
            width=0,
            backbone=request.backbone,
            stream=weights.stream.value,
            fps=request.fps,
            size=size,
            crop=self.crop.value,
            weights=weights.sha256,
            sees_context=request.backbone == catalogue.I3D,
        )
        self.outcome = Outcome(f"features {self.feature_set.name}", "clip")
        self.finished = sets.finished(self.feature_set)
        self._record = recorder(self.store.features, self.outcome, self.finished)

    def run(self, job: Job, devices: list[str], reporter: Reporter) -> Outcome:
        todo = [clip for clip in self.extracted if job.force or clip.clip_id not in self.finished]
        self.outcome.already_done = len(self.extracted) - len(todo)
        self._record([self._failed(c, error) for c in todo if (error := self.extracted[c].error)])
        todo = [clip for clip in todo if not self.extracted[clip].error]
        known = self.sets.sets.get(self.feature_set.name)
        if not todo and known and known.fingerprint == self.feature_set.fingerprint:
            return self.outcome

        network = catalogue.Network(self.weights, self.crop, workers.worker_device(devices))
        backbone = replace(network, device=workers.own_device(job, devices)).get()
        if note := self.sets.activate(replace(self.feature_set, width=backbone.width)):
            reporter.note(note)
        units = self._units(todo, network, backbone.min_samples)
        if self.crop is Crop.CENTRE and not self.request.crop:
            reporter.note(
                f"{self.feature_set.name} goes on with the centre crop of the features here, which "
                "can cut off the pitcher. To start anew with him in view, add: --crop pitch"
            )
        reporter.note(f"Computing {self.feature_set.name} on {job.cluster or ', '.join(devices)}.")
        with (
            workers.network_pool(job, devices, len(units), self.writer.scratch) as pool,
            reporter.progress(
                self.feature_set.name, sum(u.weight for u in units), "clips"
            ) as advance,
        ):
            self.outcome.stopped = run_units(units, pool, self._record, advance)
        return self.outcome

    def _units(
        self, clips: list[Clip], network: catalogue.Network, fewest: int
    ) -> list[FeatureUnit]:
        chunks = self.store.chunks.read()
        tail_samples = max(round(TAIL_S * self.request.fps), fewest)

        @cache
        def sampling(video_id: str) -> Sampling:
            index = FrameIndex.load(self.store.frame_index_path(self.sets.videos[video_id]))
            return index.timeline.sampling(self.request.fps)

        units: list[FeatureUnit] = []
        for clip in clips:
            frames = self.extracted[clip]
            try:
                if frames.samples < fewest:
                    raise MlbError(
                        f"The clip has {counted(frames.samples, 'frame')}, and "
                        f"{self.feature_set.name} needs {fewest}. Make the clip longer."
                    )
                own_chunks = clip_chunks(frames, self.weights.stream, chunks)
                times = sample_times(sampling(clip.video_id), clip, frames)
            except MlbError as error:
                self._record([self._failed(clip, str(error))])
                continue
            if self.feature_set.sees_context or not (
                units and units[-1].can_share(frames, own_chunks)
            ):
                units.append(FeatureUnit(self.writer, network, tail_samples, [], {}))
            samples = sample_range(frames, Stream.RGB)
            units[-1].clips.append(Member(self._failed(clip, ""), samples, times))
            units[-1].chunks.update({chunk.first_sample: chunk for chunk in own_chunks})
        return units

    def _failed(self, clip: Clip, error: str) -> Features:
        clip_origin = self.sets.origin(self.feature_set, clip)
        return Features(
            name=self.feature_set.name,
            set_fingerprint=self.feature_set.fingerprint,
            clip_id=clip.clip_id,
            origin=clip_origin,
            status=FAILED,
            error=error,
            has_tail=self.sets.needs_tail(self.feature_set, clip),
            path=feature_path(self.feature_set, clip.clip_id, clip_origin),
        )

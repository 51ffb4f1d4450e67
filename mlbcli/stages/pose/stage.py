"""Choosing the clips that lack poses, and sharing them among workers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from mlbcli.core.devices import job_devices
from mlbcli.core.errors import MlbError
from mlbcli.core.options import (
    BROADCAST_FRAME,
    POSE,
    Job,
    Kind,
    PoseModel,
    Posing,
    fingerprint,
    usable_cores,
)
from mlbcli.core.progress import Outcome, Reporter
from mlbcli.core.records import DONE, FAILED, Clip, FeatureSet, Pose
from mlbcli.running import workers
from mlbcli.running.runner import recorder, run_units
from mlbcli.running.selection import clips_with_videos, match_files
from mlbcli.stages.pose.units import ImportUnit, VideoUnit
from mlbcli.store.feature_files import feature_path
from mlbcli.store.features import FeatureSets, pose_set
from mlbcli.store.files import is_intact
from mlbcli.store.layout import Store
from mlbcli.store.poses import has_tracks
from mlbcli.store.source import Source
from mlbcli.video.pose import POSE_VERSION, skeleton
from mlbcli.video.pose.imported import find_keypoints
from mlbcli.video.pose.models import Finder

# Starting a process costs as much as tracking this many imported clips.
_IMPORTS_PER_PROCESS = 100
_SAME_RATE = 1.15


class _Ledger:
    def __init__(
        self, store: Store, feature_set: FeatureSet, force: bool, may_switch: bool = True
    ) -> None:
        self.store, self.feature_set, self.force = store, feature_set, force
        self.may_switch = may_switch
        self.sets = FeatureSets(store, store.indexed_clips())
        self.rows = self.sets.all_rows(feature_set)
        self.outcome = Outcome(POSE, "clip")
        good = {
            k for k, row in self.sets.current(feature_set).items() if is_intact(store.root, row)
        }
        self.record = recorder(store.poses, self.outcome, good)

    def row_to_fill(self, clip: Clip, *inputs: object) -> Pose | None:
        """None if the clip is finished. So is one with no pitcher: another look would agree."""
        clip_origin = self.sets.origin(self.feature_set, clip)
        path = feature_path(self.feature_set, clip.clip_id, fingerprint(clip_origin, *inputs))
        known = self.rows.get(clip.clip_id)
        if known and known.path == path and not self.force and has_tracks(self.store.root, known):
            if known.error:
                self.outcome.count(clip.clip_id, known.error)
            else:
                self.outcome.already_done += 1
            return None
        return Pose(
            name=POSE,
            set_fingerprint=self.feature_set.fingerprint,
            clip_id=clip.clip_id,
            origin=clip_origin,
            status=FAILED,
            path=path,
        )

    def run(
        self, units: Sequence[VideoUnit | ImportUnit], pool: workers.Pool, reporter: Reporter
    ) -> None:
        def record(rows: list[Pose]) -> None:
            self.record(rows)
            if any(row.status == DONE or POSE not in self.sets.sets for row in rows):
                self.activate(reporter)

        with reporter.progress(POSE, len(units), "clips") as advance:
            self.outcome.stopped = run_units(units, pool, record, advance)

    def activate(self, reporter: Reporter) -> None:
        """Only once it has a clip, so that a wrong command does not displace a good set."""
        known = self.sets.sets.get(POSE)
        if known == self.feature_set or (known and not self.may_switch):
            return
        if known:
            reporter.note(
                f'"{POSE}" now means these poses. The earlier ones stay on disk; to go back to '
                f"them, run: {self.sets.command(POSE)}"
            )
        self.sets.activate(self.feature_set)


def find_poses(
    store: Store, job: Job, reporter: Reporter, request: Posing, may_switch: bool = True
) -> Outcome:
    """Of the pitch clips, unless the job names a task or other kinds.

    Without `may_switch`, a `pose` set of other settings stays the one in use.
    """
    devices = job_devices(job)
    store.indexed_clips()
    with store.writing(store.poses) as writer:
        ledger = _Ledger(store, pose_set(request), job.force, may_switch)
        clips, videos = ledger.sets.clips, ledger.sets.videos
        kinds = job.selection.kinds or (() if job.selection.task else (Kind.SEGMENTED,))
        chosen = clips_with_videos(
            clips.values(),
            videos,
            replace(job.selection, kinds=kinds),
            reporter,
        )
        source = cache(lambda video_id: Source.of(store, videos[video_id]))
        finder = Finder(request.model, request.revision, workers.worker_device(devices))
        units = []
        for clip in chosen:
            if row := ledger.row_to_fill(clip):
                try:
                    units.append(
                        VideoUnit(writer, row, clip, source(clip.video_id), request.fps, finder)
                    )
                except MlbError as error:
                    ledger.record([replace(row, error=str(error))])
        if ledger.outcome.already_done:
            ledger.activate(reporter)
        if units:
            # Missing models are then one error, and not one for every clip.
            replace(finder, device=workers.own_device(job, devices)).get()
            reporter.note(
                f"Finding poses with {request.model} on {job.cluster or ', '.join(devices)}."
            )
            if request.model is PoseModel.VITPOSE:
                reporter.note("ViTPose is unverified: check some clips with mlb pose --preview.")
            with workers.network_pool(job, devices, len(units), writer.scratch) as pool:
                ledger.run(units, pool, reporter)
    return ledger.outcome


def import_poses(
    store: Store, job: Job, reporter: Reporter, path: Path, frame: skeleton.FrameSize | None
) -> Outcome:
    """Without `frame`, keypoints are in pixels of the clip's video, or else of a broadcast."""
    as_shares = frame == (1, 1)
    sources = match_files(
        find_keypoints(path), store.indexed_clips(), job.selection, path, reporter
    )
    with store.writing(store.poses) as writer:
        ledger, units = _Ledger(store, pose_set(None), job.force), []
        for clip, keypoints in sources.items():
            video = ledger.sets.videos[clip.video_id]
            own = (video.width, video.height) if video.width and video.height else BROADCAST_FRAME
            width, height = frame if frame and not as_shares else own
            size = float(width), float(height)
            if row := ledger.row_to_fill(clip, keypoints.checksum(), size, as_shares, POSE_VERSION):
                units.append(ImportUnit(writer, row, clip, keypoints, size, as_shares))
        if ledger.outcome.already_done:
            ledger.activate(reporter)
        count = min(job.workers or usable_cores(), len(units) // _IMPORTS_PER_PROCESS + 1)
        with workers.processes(count) as pool:
            ledger.run(units, pool, reporter)
    _name_mixed_rates(FeatureSets(store, ledger.sets.clips), reporter)
    return ledger.outcome


def _name_mixed_rates(sets: FeatureSets, reporter: Reporter) -> None:
    """They are not resampled, as clip times that are only rough would then mix rates that agree."""
    rates = [
        row.steps / (sets.clips[key].end_s - sets.clips[key].start_s)
        for key, row in sets.current(pose_set(None)).items()
    ]
    low, high = np.percentile(rates or [0], [5, 95])
    if high > _SAME_RATE * low:
        reporter.note(
            f"By their clips' start and end, these poses have {low:.3g} to {high:.3g} frames a "
            "second. Heads count time in frames, so they learn much better from one rate."
        )

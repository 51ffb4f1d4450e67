"""Workspaces of one video, in which the real stages make a run's features.

They lie in the user's cache until the prediction is whole, so that a killed one resumes.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.options import (
    DEFAULT_SIZE,
    Crop,
    Extraction,
    Featuring,
    Job,
    Kind,
    Selection,
    Stream,
    fingerprint,
)
from mlbcli.core.pinned import user_cache
from mlbcli.core.progress import Outcome, Reporter
from mlbcli.core.records import DONE, Clip, FeatureSet, Video
from mlbcli.stages.extract.stage import extract
from mlbcli.stages.features.stage import features
from mlbcli.stages.pose.stage import find_poses
from mlbcli.store.features import FeatureSets, posing_of
from mlbcli.store.files import content_fingerprint, rewriting
from mlbcli.store.layout import Store
from mlbcli.video.media.frame_index import FrameIndex
from mlbcli.workflows.predict.ensemble import Member
from mlbcli.workflows.predict.findings import Span

_VIDEO_ID = "video"


class ScratchWorkspace:
    def __init__(
        self, folder: Path, video: Path, index: FrameIndex, job: Job, reporter: Reporter
    ) -> None:
        self.folder, self.index, self.job, self.reporter = folder, index, job, reporter
        self.video = Video(
            video_id=_VIDEO_ID,
            source=None,
            status=DONE,
            path=str(video),
            fingerprint=content_fingerprint(video),
            file_fingerprint=content_fingerprint(video),
            adopted=True,
        )

    def feature_files(
        self, member: Member, spans: list[Span], peers: list[Member]
    ) -> list[Path | MlbError]:
        """For each span, its features or why it has none. `peers` will be asked about them too."""
        wanted = member.run.settings.features
        store, clip_ids = self._with_clips(wanted, spans)
        job = replace(
            self.job, selection=Selection((), (Kind.CONTINUOUS,), None, frozenset(clip_ids))
        )
        fps, backbone = wanted.fps or 0, wanted.backbone or ""
        if wanted.is_pose:
            outcomes = [find_poses(store, job, self.reporter, posing_of(wanted))]
        else:
            # One pass over the video then serves both streams.
            others = (peer.run.settings.features for peer in peers)
            flow = any(f.stream == Stream.FLOW and _frames(f) == _frames(wanted) for f in others)
            request = Extraction(fps, wanted.size or DEFAULT_SIZE, flow)
            outcomes = [extract(store, job, self.reporter, request)]
            if outcomes[0].done + outcomes[0].already_done and not outcomes[0].stopped:
                streams, crop = (Stream(wanted.stream or ""),), Crop(wanted.crop or "")
                featuring = Featuring(backbone, streams, fps, crop, member.weights)
                outcomes += features(store, job, self.reporter, featuring)
        return self._files(store, member, clip_ids, outcomes[-1])

    def _with_clips(self, wanted: FeatureSet, spans: list[Span]) -> tuple[Store, list[str]]:
        """All are continuous clips, so that a pitch shares the chunks of the windows around it."""
        store = Store(self.folder / _frames(wanted))
        new = [
            Clip(
                clip_id=f"{a:.6f}-{b:.6f}",
                kind=Kind.CONTINUOUS,
                video_id=_VIDEO_ID,
                start_s=a,
                end_s=b,
            )
            for a, b in spans
        ]
        with rewriting(store.frame_index_path(self.video)) as draft:
            draft.write_bytes(self.index.to_bytes())
        store.videos.write([self.video])
        store.clips.write((store.clips.read() | {clip.clip_id: clip for clip in new}).values())
        return store, [clip.clip_id for clip in new]

    def _files(
        self, store: Store, member: Member, clip_ids: list[str], outcome: Outcome
    ) -> list[Path | MlbError]:
        if outcome.stopped:
            raise StopStage(outcome.stopped)
        wanted, sets = member.run.settings.features, FeatureSets(store, store.clips.read())
        if sets.sets.get(wanted.name, wanted) != wanted:
            raise MlbError(
                f'"{member.run.name}" was trained on features of another version of mlb. '
                "Train it again."
            )
        rows = sets.current(wanted)
        return [
            store.root / rows[key].path if key in rows else MlbError(outcome.failures[key])
            for key in clip_ids
        ]


def _frames(wanted: FeatureSet) -> str:
    return f"{wanted.fps:g}fps-{wanted.size or 'source'}"


@contextmanager
def scratch_workspace(
    video: Path, index: FrameIndex, key: object, job: Job, reporter: Reporter
) -> Iterator[ScratchWorkspace]:

    folder = user_cache() / "predict" / fingerprint(content_fingerprint(video), key)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # A second command on the same video and runs waits for the first.
    with FileLock(folder.with_name(f"{folder.name[:2]}.lock")):
        try:
            yield ScratchWorkspace(folder, video, index, job, reporter)
        except MlbError as error:
            if not isinstance(error, StopStage):  # Running again would not get further.
                shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)

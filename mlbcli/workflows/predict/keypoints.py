"""From files of keypoints, as `mlb pose --import` takes them, to their pitches."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Layout
from mlbcli.core.options import BROADCAST_FRAME
from mlbcli.core.progress import Reporter
from mlbcli.core.timeline import within
from mlbcli.video.pose.framing import Framing, upright_skeletons
from mlbcli.video.pose.imported import KeypointSource, find_keypoints
from mlbcli.video.pose.moments import may_show_a_delivery
from mlbcli.video.pose.pitcher import find_pitcher
from mlbcli.video.pose.skeleton import FrameSize, Skeletons
from mlbcli.video.pose.tracking import track
from mlbcli.workflows.predict.ensemble import OTHER_POSE_MODEL, Ensemble
from mlbcli.workflows.predict.findings import Findings, Prediction
from mlbcli.workflows.predict.run import (
    LONGEST_CLIP_S,
    MOST_CLIP_LENGTHS,
    PredictOptions,
    fill_answer,
)


@dataclass(frozen=True)
class KeypointOptions:
    """What a file of keypoints does not say of itself."""

    fps: float
    frame: FrameSize | None = None
    layout: Layout | None = None
    rotate_degrees: int | None = None

    @property
    def framing(self) -> Framing:
        as_shares = self.frame == (1, 1)
        stated = None if as_shares else self.frame
        return Framing(
            stated or BROADCAST_FRAME, bool(stated), as_shares, None, self.rotate_degrees
        )


def check_runs(ensemble: Ensemble, reporter: Reporter) -> None:
    """Refuses runs that cannot be asked about keypoints."""
    for run in (member.run for member in ensemble.members):
        if not run.settings.features.is_pose or run.task.per_step:
            raise MlbError(
                f'"{run.name}" is no run on one pitch\'s skeleton, so it cannot read keypoints. '
                "Give it a video."
            )
        if own := run.settings.features.backbone:
            reporter.note(f'"{run.name}" learnt from {own}\'s skeletons. {OTHER_POSE_MODEL}')


def predict_keypoints(
    path: Path, ensemble: Ensemble, request: PredictOptions, options: KeypointOptions
) -> list[Findings]:
    """One for each clip. A clip that cannot be answered has the reason."""
    if not (sources := sorted(find_keypoints(path.absolute()), key=lambda each: each[0])):
        raise MlbError(f"{path} holds no keypoints. For a folder of videos, give its files.")
    found = []
    for name, source in sources:
        clip = Prediction(request.start_s, request.end_s or request.start_s)
        try:
            _answer(clip, source, ensemble, request, options)
        except MlbError as error:
            clip.error = str(error)
        file = source.path / name if source.member else source.path
        span = clip.start_s, clip.end_s
        found.append(Findings(file, None, span, None, [clip], ensemble.is_synthetic))
    if not any(clip.scores or clip.speed_mph for each in found for clip in each.rows):
        raise MlbError(found[0].problems[0])
    return found


def _answer(
    clip: Prediction,
    source: KeypointSource,
    ensemble: Ensemble,
    request: PredictOptions,
    options: KeypointOptions,
) -> None:
    fps = options.fps
    people, frame = upright_skeletons(source.read(options.layout), options.framing)
    length_s = len(people) / fps
    clip.end_s = length_s if request.end_s is None else min(request.end_s, length_s)
    if not len(people := people[within(np.arange(len(people)) / fps, clip.start_s, clip.end_s)]):
        raise MlbError(f"These times are no part of the keypoints, which last {length_s:.2f} s.")
    if len(people) / fps > max(LONGEST_CLIP_S, MOST_CLIP_LENGTHS * ensemble.clip_s):
        raise MlbError(
            f"At {fps:g} fps the keypoints last {len(people) / fps:.3g} s, and these runs learnt "
            f"from single pitches of {ensemble.clip_s:.3g} s. "
            "Check --fps, or give --start and --end."
        )
    features = _pitcher(people, frame)
    for members in ensemble.by_task.values():
        if members[0].run.task.describes_the_pitch and not may_show_a_delivery(features, fps):
            raise MlbError("The keypoints show no delivery: they are too brief, or he stays still.")
        logits = [member.run.logits(features, fps, member.pitcher) for member in members]
        fill_answer(clip, members, logits, request.threshold)


def _pitcher(people: Skeletons, frame: FrameSize) -> Skeletons:
    tracks = track(people)
    pitcher = find_pitcher(tracks, len(people), frame)
    return tracks.through_time(pitcher, len(people)).reshape(len(people), -1)

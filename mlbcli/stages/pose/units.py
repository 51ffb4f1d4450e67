"""Units of work: one clip's people, found in its video or read from a user's files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.devices import explaining_gpu_memory
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Layout
from mlbcli.core.records import DONE, FAILED, Clip, Pose
from mlbcli.core.timeline import SECOND, spread_steps
from mlbcli.running import workers
from mlbcli.store.feature_files import encode_features
from mlbcli.store.files import Writer
from mlbcli.store.source import Source, sampled
from mlbcli.video.media.decode import read_video
from mlbcli.video.media.pictures import Pixels, rgb_pictures
from mlbcli.video.pose.following import follow
from mlbcli.video.pose.framing import Framing, upright_skeletons
from mlbcli.video.pose.imported import KeypointSource
from mlbcli.video.pose.models import Finder
from mlbcli.video.pose.pitcher import find_pitcher
from mlbcli.video.pose.skeleton import FrameSize
from mlbcli.video.pose.tracking import Sighting, track

# A pitcher is then taller than the pose model's crop, so more pixels would tell it nothing.
LARGEST_SHORT_SIDE = 720


def _store(
    writer: Writer,
    row: Pose,
    sightings: Sequence[Sighting],
    times_s: NDArray[np.float64],
    frame: FrameSize,
) -> Pose:
    """A clip with no pitcher keeps its tracks, so that a preview can show why."""
    tracks = track(sightings)
    try:
        pitcher, error = find_pitcher(tracks, sightings, frame), None
    except MlbError as reason:
        pitcher, error = None, str(reason)
    features = tracks.through_time(pitcher, len(times_s)).reshape(len(times_s), -1)
    return replace(
        writer.write(row, encode_features((features, times_s), tracks=vars(tracks))),
        status=FAILED if error else DONE,
        error=error,
        steps=len(times_s),
        tracks=len(np.unique(tracks.ids)),
        pitcher_track=pitcher,
        steps_seen=int((tracks.ids == pitcher).sum()),
        frame_width=frame[0],
        frame_height=frame[1],
    )


@explaining_gpu_memory()
def find_in_video(
    writer: Writer, clip: Clip, source: Source, fps: float, finder: Finder, row: Pose
) -> Pose:
    index, sampling = sampled(source, fps)
    samples = sampling.between(clip.start_s, clip.end_s)
    times_s, shapes = sampling.times[samples] / SECOND, []

    def pictures() -> Iterator[Pixels]:
        with read_video(source.path, index) as video:
            for picture in rgb_pictures(video, sampling.frames[samples], LARGEST_SHORT_SIDE):
                workers.checkpoint()
                shapes.append(picture.shape)
                yield picture

    sightings = list(follow(zip(times_s.tolist(), pictures(), strict=True), *finder.get()))
    height, width, _ = shapes[0]
    return _store(writer, row, sightings, times_s, (width, height))


def read_keypoints(
    writer: Writer,
    clip: Clip,
    source: KeypointSource,
    layout: Layout | None,
    framing: Framing,
    row: Pose,
) -> Pose:
    skeletons, frame = upright_skeletons(source.read(layout), framing)
    sightings = list(map(Sighting, skeletons))
    times_s = spread_steps(clip.start_s, clip.end_s, len(sightings))
    if row.fps:
        times_s = clip.start_s + np.arange(len(sightings), dtype=np.float64) / row.fps
    return _store(writer, row, sightings, times_s, frame)

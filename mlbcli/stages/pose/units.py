"""The unit of work that reads one clip's people from a user's files."""

from dataclasses import replace

import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Layout
from mlbcli.core.records import DONE, FAILED, Clip, Pose
from mlbcli.core.timeline import spread_steps
from mlbcli.store.feature_files import encode_features
from mlbcli.store.files import Writer
from mlbcli.video.pose.framing import Framing, upright_skeletons
from mlbcli.video.pose.imported import KeypointSource
from mlbcli.video.pose.pitcher import find_pitcher
from mlbcli.video.pose.tracking import track


def read_keypoints(
    writer: Writer,
    clip: Clip,
    source: KeypointSource,
    layout: Layout | None,
    framing: Framing,
    row: Pose,
) -> Pose:
    """A clip with no pitcher keeps its tracks, so that a preview can show why."""
    people, frame = upright_skeletons(source.read(layout), framing)
    times_s = spread_steps(clip.start_s, clip.end_s, len(people))
    if row.fps:
        times_s = clip.start_s + np.arange(len(people), dtype=np.float64) / row.fps
    tracks = track(people)
    try:
        pitcher, error = find_pitcher(tracks, len(people), frame), None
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

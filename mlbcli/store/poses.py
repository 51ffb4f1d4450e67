"""A clip's stored tracks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.records import Clip, FeatureSet, Pose
from mlbcli.core.timeline import nearest
from mlbcli.store.feature_files import read_times, read_tracks
from mlbcli.store.features import FeatureSets
from mlbcli.store.pictures import Footage
from mlbcli.video.media.pictures import Pixels
from mlbcli.video.pose.drawing import draw_person
from mlbcli.video.pose.tracking import Tracks


@dataclass(frozen=True)
class ClipPoses:
    row: Pose
    times_s: NDArray[np.float64]
    tracks: Tracks

    @classmethod
    def of(cls, sets: FeatureSets, feature_set: FeatureSet | None, clip: Clip) -> Self | None:
        """A row that failed for want of a pitcher has tracks too."""
        row = sets.tried_row(feature_set, clip) if feature_set else None
        if not isinstance(row, Pose) or not sets.is_stored(row):
            return None
        path = sets.store.root / row.path
        return cls(row, read_times(path), Tracks(**read_tracks(path)))

    def draw(self, picture: Pixels, time_s: float) -> None:
        here = self.tracks.frames == nearest(self.times_s, time_s)
        for track, skeleton in zip(self.tracks.ids[here], self.tracks.skeletons[here], strict=True):
            draw_person(picture, skeleton, int(track), track == self.row.pitcher_track)

    def blank_footage(self, height: int) -> Footage:
        """Black frames to draw on, as imported poses may have no video."""
        shape = height, round(height * self.row.frame_width / self.row.frame_height), 3
        return Footage(self.times_s, lambda places: (np.zeros(shape, np.uint8) for _ in places))

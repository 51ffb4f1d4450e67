"""The ball's flight as features, in the pitcher's heights. A left-hander's is mirrored."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mlbcli.core.timeline import nearest
from mlbcli.video.pitching import BALL_COLUMNS
from mlbcli.video.pitching.delivery import Floats
from mlbcli.video.pitching.pitch import Pitch


def ball_features(pitches: Sequence[Pitch], times_s: Floats) -> NDArray[np.float32]:
    """Each step is of the nearest pitch. All of them must have a ball."""
    features = np.zeros((len(times_s), len(BALL_COLUMNS)), np.float32)
    owners = nearest(np.array([pitch.release_s for pitch in pitches]), times_s)
    for number, pitch in enumerate(pitches):
        assert pitch.ball
        assert pitch.motion
        velocity, acceleration = np.reshape(pitch.motion, (2, 2)) * [
            1 if pitch.hand == "R" else -1,
            1,
        ]
        after_s = times_s[owners == number, None] - pitch.release_s
        in_flight = (after_s >= 0) & (after_s <= pitch.ball[-1][0] - pitch.release_s)
        places = (velocity * after_s + acceleration * after_s**2 / 2) * in_flight
        whole = [*velocity, *acceleration, pitch.speed_mph is not None, pitch.speed_mph or 0]
        features[owners == number] = np.hstack(
            [in_flight, places, np.tile(whole, (len(after_s), 1))]
        )
    return features

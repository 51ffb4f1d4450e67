"""A pitch's speed from its flight time, if the video plays in real time."""

from mlbcli.video.pitching.ending import Ending

# From a typical release, 54 ft before the plate's tip. A bat meets the ball 2 ft before that tip,
# and the mitt 3 ft behind it.
DISTANCES_FT = {Ending.BAT: 52, Ending.MITT: 57}
# Drag takes 8% of the speed, so the mean is this share of that at release.
_MEAN_SHARE = 0.96
_FEET_A_SECOND_IN_MPH = 3600 / 5280
# The ball is seen on its path while the fingers still touch it, and for a moment in the open mitt.
# This is the one fitted constant: the time, at each end, that is no part of the flight.
LAG_S = 0.009
# Less than the first is far more often slow motion, and more than the second an unseen bat.
SLOWEST_MPH, FASTEST_MPH = 65, 103
# Spin can hold a ball up by this share of gravity at this speed, and less by the speed's square.
_MOST_LIFT, _AT_MPH = 0.85, 95
# In gravities. More fall than this means that the video plays too fast.
_MOST_FALL = 1.8
# No pitcher is as slow as the second tempo. One above the first may be in slow motion.
_SLOW_TEMPO, _SLOWED_TEMPO = 1.15, 1.5
SLOW_MOTION = "The video is in slow motion."


def speed_mph(flight_s: float, ending: Ending) -> float:
    return DISTANCES_FT[ending] / flight_s / _MEAN_SHARE * _FEET_A_SECOND_IN_MPH


def is_slowed(tempo: float) -> bool:
    return tempo > _SLOWED_TEMPO


def is_real_time(mph: float, fall: float, tempo: float) -> bool:
    """Slow motion lessens the speed by its factor, and the fall, in gravities, by its square."""
    may_be_slowed = tempo > _SLOW_TEMPO and mph * tempo < FASTEST_MPH
    least_fall = 1 - _MOST_LIFT * (mph / _AT_MPH) ** 2
    is_possible = SLOWEST_MPH < mph < FASTEST_MPH and least_fall < fall < _MOST_FALL
    return is_possible and not may_be_slowed and not is_slowed(tempo)

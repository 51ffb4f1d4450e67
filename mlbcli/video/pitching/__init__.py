"""Pitches in any video: who throws, when he lets go, and how the ball flies."""

# Part of the name of a half-done scan. Raise it, and POSE_VERSION, when answers would change.
PITCHES_VERSION = 1
# The set `ball`. The first three are of a step; the others are of its pitch, and so repeat.
BALL_COLUMNS = ("in_flight", "x", "y", "vx", "vy", "ax", "ay", "has_speed", "speed_mph")

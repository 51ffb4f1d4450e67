"""The constants of TV-L1 (Zach, Pock and Bischof), at the defaults of OpenCV's DualTVL1."""

# Part of every flow chunk's fingerprint: raise it when the method changes.
FLOW_VERSION = 1

TAU = 0.25
LAMBDA = 0.15
THETA = 0.3
EPSILON = 0.01

LEVELS = 5
LEVEL_SCALE = 0.8
MIN_LEVEL_SIDE = 16
WARPS = 5
ROUNDS = 10
ITERATIONS = 30

DATA_STEP = LAMBDA * THETA
DUAL_STEP = TAU / THETA
CUBIC_A = -0.75
# Added to |g|² before dividing by it: where the image is flat, g is zero and so is the step.
FLAT_GRADIENT = 1e-7

# The most iterations that a GPU holds in registers, and so runs in one pass over memory.
LONGEST_PASS = 6

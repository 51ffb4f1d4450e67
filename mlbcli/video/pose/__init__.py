"""People's skeletons: finding them, tracking them, and picking out the pitcher."""

# Part of the feature set's fingerprint: raise it when the same input would give other skeletons.
# It stands for the pinned weights of DETR and BlazePose too.
POSE_VERSION = 1
VITPOSE_REPOSITORY = "usyd-community/vitpose-base-simple"

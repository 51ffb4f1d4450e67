"""People's skeletons: finding them, tracking them, and picking out the pitcher."""

# Parts of the fingerprints of computed and of imported poses: raise one when the same input would
# give other skeletons. The first stands for BlazePose's pinned weights too.
POSE_VERSION, IMPORT_VERSION = 2, 1
VITPOSE_REPOSITORY = "usyd-community/vitpose-base-simple"

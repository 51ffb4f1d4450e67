"""Made-up people in a 1280x720 frame, as OpenPose's 18 joints."""

import numpy as np

from mlbcli.video.pose.skeleton import from_pixels

# Across and down from the hips, in body heights.
_STANDING = np.array(
    [
        *[(0, -0.46), (0, -0.36), (0.11, -0.35), (0.14, -0.2), (0.15, -0.05)],
        *[(-0.11, -0.35), (-0.14, -0.2), (-0.15, -0.05), (0.07, 0), (0.08, 0.26), (0.08, 0.52)],
        *[(-0.07, 0), (-0.08, 0.26), (-0.08, 0.52)],
        *[(0.02, -0.48), (-0.02, -0.48), (0.04, -0.47), (-0.04, -0.47)],
    ]
)
# Each layout's joints by name, as its own documentation lists them.
_OPENPOSE = (
    "nose neck Rsho Relb Rwri Lsho Lelb Lwri Rhip Rkne Rank Lhip Lkne Lank Reye Leye Rear Lear"
)
_COCO = "nose Leye Reye Lear Rear Lsho Rsho Lelb Relb Lwri Rwri Lhip Rhip Lkne Rkne Lank Rank"
LAYOUTS = {
    "coco": _COCO,
    "h36m": "pelvis Rhip Rkne Rank Lhip Lkne Lank spine neck nose head "
    "Lsho Lelb Lwri Rsho Relb Rwri",
    "openpose": _OPENPOSE,
    "body_25": _OPENPOSE.replace("Rhip", "pelvis Rhip") + " foot" * 6,
    "body_25b": _COCO + " throat head" + " foot" * 6,
    "halpe": _COCO + " head throat pelvis" + " foot" * 6,
    "mediapipe": "nose lid Leye lid lid Reye lid Lear Rear lip lip Lsho Rsho Lelb Relb Lwri Rwri"
    + " finger" * 6
    + " Lhip Rhip Lkne Rkne Lank Rank"
    + " foot" * 4,
    "wholebody": _COCO + " foot" * 6 + " face" * 68 + " finger" * 42,
}


def in_layout(joints, layout, given="openpose"):
    """A joint that the given layout lacks gets the place of a near one."""
    near = {"pelvis": "Rhip", "spine": "Rhip", "throat": "neck", "foot": "Rank", "finger": "Rwri"}
    names = LAYOUTS[given].split()
    wanted = (name if name in names else near.get(name, "nose") for name in LAYOUTS[layout].split())
    return joints[..., [names.index(name) for name in wanted], :]


def standing(x, y, height, confidence=0.8):
    return np.column_stack([_STANDING * height + (x, y), np.full(18, confidence)])


def pitcher(lift=1.0, confidence=0.8):
    """Each person is a function of the share of the clip that has passed."""

    def at(share):
        joints = standing(520 + 30 * share, 460, 280, confidence)
        joints[[12, 13], 1] -= lift * 130 * np.sin(np.pi * share)
        return joints

    return at


def delivery(lift, frames, elbow_out=0, seed=0):
    """Stored features of a pitch whose leg is highest at frame `lift`, which may be a fraction."""
    return from_pixels(throw(lift, frames, elbow_out, seed), (1280, 720)).reshape(frames, -1)


def throw(lift, frames, elbow_out=0, seed=0, fps=12, glove_up=0, noise=1):
    """Keypoints in pixels. `lift` and `frames` count twelfths of a second, at any `fps`.

    The hand is highest 10 of them after the lift, and the glove rises 10 before it.
    """
    frames = round(frames * fps / 12)
    times = np.arange(frames) * 12 / fps - lift

    def around(moment, width):
        return np.exp(-0.5 * ((times - moment) / width) ** 2)[:, None]

    joints = np.tile(standing(520, 460, 280), (frames, 1, 1))
    joints[:, [12, 13], 1] -= 110 * around(0, 3)
    joints[:, [12, 13], 0] += 60 * around(0, 3)
    joints[:, [3, 4], 1] -= (70, 170) * around(10, 1.5)
    joints[:, [0, 1, 2, 5], 1] += 50 * around(13, 3)
    joints[:, [3], 0] += elbow_out * around(8, 1)
    joints[:, [7], 1] -= glove_up * around(-10, 1.5)
    joints[..., :2] += np.random.default_rng(seed).normal(0, noise, (frames, 18, 2))
    return joints


def still(*place):
    return lambda share: standing(*place)


BATTER, UMPIRE = still(720, 290, 240, 0.95), still(660, 270, 230, 0.9)


def scene(frames, *people, seed=0):
    """Frames x people x 18 x 3, in a new order in each frame. A person may give None."""
    generator, array = np.random.default_rng(seed), np.zeros((frames, len(people), 18, 3))
    for number, frame in enumerate(array):
        for place, person in zip(generator.permutation(len(people)), people, strict=True):
            if (joints := person(number / max(frames - 1, 1))) is not None:
                frame[place] = joints
                frame[place, :, :2] += generator.normal(0, 1, (18, 2))
    return array.astype(np.float32)


def import_poses(mlb, arrays, *options, status=0):
    np.savez(path := mlb.root.parent / "poses.npz", **arrays)
    return mlb("pose", "--import", path, *options, status=status)


def stored_pixels(mlb, clip_id):
    """The stored pitcher, back in the frame's pixels."""
    joints = mlb.workspace.features(clip_id, "pose").reshape(-1, 18, 3)
    joints[..., :2] = (joints[..., :2] * 1280 + (640, 360)) * (joints[..., 2:] > 0)
    return joints

"""Saying which rate an import took, and what speaks against it."""

import numpy as np

from mlbcli.core.progress import Reporter, counted, listed
from mlbcli.core.records import ASSUMED_LENGTH, Clip
from mlbcli.store.feature_files import read_features
from mlbcli.store.features import FeatureSets, pose_set
from mlbcli.video.pose.moments import stride_s
from mlbcli.video.pose.rates import is_same_rate

# Keypoints that last this many times their clip suggest a wrong rate, and not rounded times.
_OVERRUN = 1.15
# Pitchers take about this long from the top of the leg lift to release, and none half or twice it.
_USUAL_STRIDE_S = 0.6
_CLIPS_TIMED, _FEWEST_TIMED = 30, 5


def name_rate(sets: FeatureSets, clips: list[Clip], fps: float | None, reporter: Reporter) -> None:
    rows = sets.current(imported := pose_set(None))
    if not (clips := [clip for clip in clips if clip.clip_id in rows]):
        return
    _doubt_tempo(sets, clips[:: len(clips) // _CLIPS_TIMED + 1], reporter)
    if fps:
        reporter.note(f"Took the keypoints at {fps:g} fps, from each clip's start.")
        timed = (clip for clip in clips if ASSUMED_LENGTH not in clip.flags)
        over = [
            c.clip_id for c in timed if (rows[c.clip_id].steps - 1) / fps > _OVERRUN * c.length_s
        ]
        if over:
            reporter.note(
                f"At that rate, they run on past the end of {counted(len(over), 'clip')}: "
                f"{listed(over, 2)}. All their frames are kept."
            )
        return
    rates = [sets.pose_rate(imported, clip) for clip in clips]
    low, usual, high = np.percentile(rates, [5, 50, 95], method="nearest")
    taken = f"{usual:.3g}" if is_same_rate(low, high) else f"{low:.3g} to {high:.3g}"
    reporter.note(
        f"Took the keypoints at {taken} fps, from their clips' start and end. "
        "If that is wrong, import them again with --fps."
    )


def _doubt_tempo(sets: FeatureSets, clips: list[Clip], reporter: Reporter) -> None:
    poses = pose_set(None)
    strides = [
        stride_s(read_features(sets.file_of(poses, c)), sets.pose_rate(poses, c)) for c in clips
    ]
    if len(timed := list(filter(None, strides))) < _FEWEST_TIMED:
        return
    if not 0.5 < (usual_s := np.median(timed)) / _USUAL_STRIDE_S < 2:
        reporter.note(
            f"The rate looks wrong: these deliveries take {usual_s:.2g} s from leg lift to "
            f"release, and real ones about {_USUAL_STRIDE_S} s. Import them with another --fps."
        )

"""Whether a run of skeletons is a delivery, seen from behind; and its release, hand and tempo."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mlbcli.video.pose.skeleton import ANKLES, HIPS, KNEES, MIRRORED, NECK, is_seen

Floats = NDArray[np.float64]

# A right-hander's delivery. Each cue has a row: how much pitchers differ in it, and then its value
# at each moment, in hundredths of his height. Right and up are positive.
_MOMENTS_S = (-0.8, -0.55, -0.35, -0.2, -0.1, 0, 0.1, 0.2, 0.4, 0.6, 0.8)
_TYPICAL = np.array(
    [
        (4, 71, 61, 55, 54, 53, 48, 49, 57, 67, 70, 71),  # The neck, above the lower foot.
        (3, 26, 24, 23, 26, 27, 24, 17, 17, 21, 23, 24),  # The neck, above the hips.
        (3, -1, 2, 5, 4, 1, -2, -5, -8, -12, -14, -12),  # The neck, right of the hips.
        (9, 30, 12, 6, 4, 3, 2, 5, 24, 42, 30, 12),  # One foot, above the other.
        (8, -2, -2, 0, 1, 3, 5, 5, 13, 37, 30, 5),  # The right foot, right of the hips.
        (8, -7, -21, -28, -10, 4, 12, -15, -22, -19, -15, -14),  # The right wrist, above the neck.
        (7, 6, 2, -12, -12, 3, 24, 7, 7, 9, 9, 8),  # The right wrist, right of the neck.
        (4, -13, -15, -15, -8, 0, 7, -9, -10, -9, -8, -9),  # The right elbow, above the neck.
        (9, -10, -13, -4, 2, -8, -20, -27, -16, -8, -14, -17),  # The glove, above the neck.
        (4, -12, -14, -15, -13, 8, 17, 15, 12, 12, 13, 13),  # The right shoulder, past the left.
        (3, 0, -2, -3, -2, 2, 6, 4, 2, 2, 4, 5),  # The right shoulder, above the left.
    ]
) / 100  # fmt: skip
_SPREADS, _VALUES = _TYPICAL[:, 0], _TYPICAL[:, 1:]
# The same cues of somebody who does anything else: their middles and their spreads.
_USUAL = np.array([68, 26, 0, 6, 0, -20, 0, -13, -20, 0, 0]) / 100
_USUAL_SPREADS = np.array([9, 4, 6, 12, 12, 13, 13, 6, 13, 14, 3.5]) / 100
# The share of cues that say nothing, as the joint is misplaced or the pitcher has his own way.
_ODD_SHARE = 0.15
# A whole skeleton may be wrong, and any one cue may be luck. These bound what each counts.
_WORST_FRAME, _BEST_CUE = -4, 2
# How many times too slowly the video may play. Pitchers differ by about a fifth.
_TEMPOS = 2 ** (np.arange(-3, 13) / 8)
# The trunk and the straighter leg are this share of a standing man's height.
_NECK_TO_ANKLE = 0.72
# In his heights: how far a pitcher's hips stray around the release, and how far below his shoulder
# the throwing hand may stay. A runner goes further, and keeps his hands low.
_MOST_STRAY, _LOWEST_HAND = 0.4, 0.03
_COARSE_STEP_S = 0.02
# How far a finer look may move the release, and how far from it that look reaches.
_MOST_SHIFT_S, _ARM_SWING_S = 0.13, 0.25
# From release: the part of a delivery that every pitcher has, from the stride to the kick.
_WHOLE_S = -0.7, 0.5
# A skeleton stands for the time this near it.
_NEAR_S = 0.08
# With less of that part than this, a skeleton is said to cover only some of the delivery.
MOST_OF_IT = 0.85

WRIST, ELBOW, SHOULDER = ({"R": right, "L": MIRRORED[right]} for right in (4, 3, 2))


@dataclass(frozen=True)
class Match:
    release_s: float
    hand: str
    # How many times as long as a typical delivery this one takes.
    tempo: float
    # In the skeletons' own units.
    height: float
    # The log of how much likelier a delivery is than anything else, summed over cues and seconds.
    evidence: float


def height_of(skeletons: NDArray[np.floating]) -> float:
    """Standing. Limbs that point at the camera look short, so the longer readings count."""
    places = np.where(is_seen(skeletons)[..., None], skeletons[..., :2], np.nan)
    hips, knees, ankles = places[:, HIPS], places[:, KNEES], places[:, ANKLES]
    legs = np.linalg.norm(hips - knees, axis=-1) + np.linalg.norm(knees - ankles, axis=-1)
    lengths = np.linalg.norm(places[:, NECK] - hips.mean(axis=1), axis=-1) + np.fmax(*legs.T)
    lengths = lengths[np.isfinite(lengths)]
    return float(np.percentile(lengths, 70)) / _NECK_TO_ANKLE if len(lengths) else 0


def _cues(skeletons: NDArray[np.floating], hand: str, height: float) -> Floats:
    """Frames x the rows of the typical delivery, and NaN where a joint was missed."""
    places = np.where(is_seen(skeletons)[..., None], skeletons[..., :2], np.nan) / height
    x, y = (places[:, MIRRORED] * [-1, -1] if hand == "L" else places * [1, -1]).T
    wrist, elbow, right, left = WRIST["R"], ELBOW["R"], SHOULDER["R"], SHOULDER["L"]
    hips_x, hips_y = x[HIPS].mean(axis=0), y[HIPS].mean(axis=0)
    cues = [
        y[NECK] - y[ANKLES].min(axis=0),
        y[NECK] - hips_y,
        x[NECK] - hips_x,
        np.ptp(y[ANKLES], axis=0),
        x[ANKLES[0]] - hips_x,
        y[wrist] - y[NECK],
        x[wrist] - x[NECK],
        y[elbow] - y[NECK],
        y[WRIST["L"]] - y[NECK],
        x[right] - x[left],
        y[right] - y[left],
    ]
    return np.array(cues, np.float64).T


def _log_density(values: Floats, middles: Floats, spreads: Floats) -> Floats:
    """Of Laplace's distribution, whose long tails keep one wild joint from deciding."""
    return np.asarray(-np.abs(values - middles) / spreads - np.log(spreads))


def _evidence(
    times_s: Floats, cues: Floats, releases_s: Floats, tempos: Floats, reach_s: float
) -> Floats:
    """By tempo and release. Frames count less and less, up to `reach_s` from the release."""
    moments_s = (times_s - releases_s[:, None]) / tempos[:, None, None]
    typical = np.stack([np.interp(moments_s, _MOMENTS_S, row) for row in _VALUES], axis=-1)
    ratios = _log_density(cues, typical, _SPREADS) - _log_density(cues, _USUAL, _USUAL_SPREADS)
    ratios = np.log(_ODD_SHARE + (1 - _ODD_SHARE) * np.exp(ratios.clip(max=_BEST_CUE)))
    weights = (1 - (moments_s / reach_s) ** 2).clip(min=0)
    weights *= np.gradient(times_s).clip(max=2 * _NEAR_S) / np.sqrt(tempos)[:, None, None]
    return np.asarray((np.nansum(ratios, axis=-1).clip(min=_WORST_FRAME) * weights).sum(axis=-1))


def match_delivery(
    times_s: Floats,
    skeletons: NDArray[np.floating],
    earliest_s: float,
    latest_s: float,
    growth: float = 1,
) -> Match | None:
    """The likeliest delivery with its release between these times. Times need not be even.

    He is taken to be `growth` times as tall as he seems.
    """
    if len(times_s) < 2 or not (height := growth * height_of(skeletons)):
        return None
    releases_s, matches = np.arange(earliest_s, latest_s, _COARSE_STEP_S), []
    for hand in WRIST:
        cues = _cues(skeletons, hand, height)
        evidence = _evidence(times_s, cues, releases_s, _TEMPOS, _MOMENTS_S[-1])
        tempo, release = np.unravel_index(evidence.argmax(), evidence.shape)
        found = float(releases_s[release]), hand, float(_TEMPOS[tempo])
        matches.append(Match(*found, height, float(evidence.max())))
    return max(matches, key=lambda match: match.evidence)


def throws_in_place(match: Match, times_s: Floats, skeletons: NDArray[np.floating]) -> bool:
    """Whether he stays where he is and raises his arm. A runner can match all the rest."""
    after_s = (times_s - match.release_s) / match.tempo
    hips = skeletons[np.abs(after_s) < _ARM_SWING_S + _NEAR_S][:, HIPS, 0].mean(axis=1)
    swing = skeletons[(after_s > -_ARM_SWING_S) & (after_s < _NEAR_S)]
    wrists, shoulders = swing[:, WRIST[match.hand]], swing[:, SHOULDER[match.hand]]
    is_raised = is_seen(wrists) & (wrists[:, 1] - shoulders[:, 1] < _LOWEST_HAND * match.height)
    return bool(is_raised.any() and np.ptp(hips) < _MOST_STRAY * match.height)


def refined(match: Match, times_s: Floats, skeletons: NDArray[np.floating]) -> Match:
    """The release from the frames near it alone, as pitchers differ in how soon they kick."""
    releases_s = match.release_s + np.linspace(-1, 1, 61) * _MOST_SHIFT_S * match.tempo
    cues, tempos = _cues(skeletons, match.hand, match.height), np.array([match.tempo])
    evidence = _evidence(times_s, cues, releases_s, tempos, _ARM_SWING_S)
    return replace(match, release_s=float(releases_s[evidence.argmax()]))


def share_seen(seen_s: Floats, release_s: float, tempo: float) -> float:
    """How much of a delivery the skeletons at these times cover."""
    wanted_s = release_s + np.linspace(*_WHOLE_S, 50) * tempo
    apart_s = np.abs(wanted_s[:, None] - seen_s).min(axis=1, initial=np.inf)
    usual_step_s = np.median(np.diff(seen_s)) if len(seen_s) > 1 else 0
    return float((apart_s < max(_NEAR_S, usual_step_s / 2)).mean())

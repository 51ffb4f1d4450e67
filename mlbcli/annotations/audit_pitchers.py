"""Who pitches, what that alone gives away, and where the play-by-play contradicts the labels."""

from collections import Counter, defaultdict
from collections.abc import Callable
from operator import eq
from statistics import fmean, median, mode
from typing import Any

from mlbcli.annotations.collection import TESTING, TRAINING
from mlbcli.annotations.pitches import FOUL_TIP, OUTCOME_LABELS
from mlbcli.annotations.play_by_play import is_released_pitch
from mlbcli.core.names import FAST_PITCH_TYPES
from mlbcli.core.records import Clip

# By task: a clip's answer, the usual one of many, and what a guess scores against the truth.
_TASKS: dict[str, tuple[Callable[[Clip], Any], Callable[..., Any], Callable[[Any, Any], float]]] = {
    "speed": (lambda clip: clip.speed_mph, median, lambda guess, truth: abs(guess - truth)),
    "type": (lambda clip: clip.pitch_type, mode, eq),
    "fastball": (lambda clip: clip.pitch_type and clip.pitch_type == "fastball", mode, eq),
    "fast-slow": (lambda clip: clip.pitch_type and clip.pitch_type in FAST_PITCH_TYPES, mode, eq),
}


def audit_pitchers(pitches: list[Clip]) -> dict[str, Any]:
    known = [clip for clip in pitches if clip.pitcher]
    findings: dict[str, Any] = {
        "pitchers": {
            name: {"clips": count, "share": count / len(known)}
            for name, count in Counter(clip.pitcher for clip in known).most_common()
        },
        "clips_without_pitcher": len(pitches) - len(known),
        "pitcher_scores": {task: own for task in _TASKS if (own := _scores(known, task))},
    }
    if placed := list(filter(is_released_pitch, known)):
        findings["play_by_play"] = {
            "placed": len(placed),
            "not_placed": sum(map(is_released_pitch, pitches)) - len(placed),
            "disagreements": [
                {"clip_id": clip.clip_id, "labels": clip.labels, "outcome": clip.outcome}
                for clip in placed
                if _disagrees(clip)
            ],
        }
    return findings


def _disagrees(clip: Clip) -> bool:
    """The release calls a foul tip a foul, but by the rules it is a swinging strike."""
    outcome = "swinging strike" if clip.outcome == FOUL_TIP else clip.outcome
    return set(clip.labels or ()) != set(OUTCOME_LABELS[outcome or ""])


def _scores(clips: list[Clip], task: str) -> dict[str, float] | None:
    """On the test subset, of one answer from the training subset, and of one for each pitcher."""
    answer, usual, score = _TASKS[task]
    training, testing = (
        [(c.pitcher, answer(c)) for c in clips if c.subset == subset and answer(c) is not None]
        for subset in (TRAINING, TESTING)
    )
    if not training or not testing:
        return None
    answers = defaultdict(list)
    for pitcher, own in training:
        answers[pitcher].append(own)
    common = usual([own for _, own in training])
    guesses = {pitcher: usual(own) for pitcher, own in answers.items()}
    return {
        "constant": fmean(score(common, truth) for _, truth in testing),
        "pitcher": fmean(score(guesses.get(pitcher, common), truth) for pitcher, truth in testing),
    }

"""What happens in each synthetic game, and its annotation files in the released layouts."""

import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PITCH_S, NEGATIVE_S = 5.0, 4.0
RELEASE_S = 1.6
PITCHES_PER_CONTINUOUS_CLIP = 2

# Each outcome's events: label, then offset from the pitch clip's start and duration in seconds.
_SWING, _STRIKE, _HIT = ("swing", 1.9, 0.8), ("strike", 2.0, 1.6), ("hit", 2.2, 0.8)
OUTCOMES = {
    "ball": [("ball", 2.0, 2.0)],
    "called strike": [_STRIKE],
    "miss": [_SWING, _STRIKE],
    "foul": [_SWING, _STRIKE, _HIT, ("foul", 2.7, 1.5)],
    "in play": [_SWING, _STRIKE, _HIT, ("in play", 2.7, 2.0)],
    "bunt": [("bunt", 1.4, 1.4), _STRIKE, _HIT, ("in play", 2.7, 2.0)],
    "hit by pitch": [("hit by pitch", 2.1, 2.4)],
}
_EACH_PART = ["ball", "ball", "called strike", "miss", "foul", "in play", "bunt", "hit by pitch"]

# Mean speed in mph; how far the ball breaks across and down; and the arm's angle at release.
PITCH_TYPES = {
    "fastball": (96, 0, 4, 45),
    "sinker": (92, -5, 6, 33),
    "slider": (87, 5, 9, 21),
    "changeup": (83, -6, 10, 9),
    "curveball": (77, 5, 17, 57),
    "knucklecurve": (73, 9, 20, 69),
}


@dataclass(frozen=True)
class Pitch:
    start_s: float
    outcome: str
    pitch_type: str
    speed_mph: float
    subset: str
    # Varies where people stand and when they move.
    jitter: float


@dataclass(frozen=True)
class Game:
    video_id: str
    seed: int
    pitches: list[Pitch]
    negative_starts_s: list[float]
    duration_s: float

    def pitch_id(self, number: int) -> str:
        return f"{self.video_id}-pitch{number:02}"


def write_game(number: int) -> Game:
    """Two parts for training, then one for testing; every outcome occurs in each."""
    chance = random.Random(number)
    pitches, negatives, now = [], [], 0.0
    for subset in ("training", "training", "testing"):
        types = chance.sample([*PITCH_TYPES, "fastball", "fastball"], len(_EACH_PART))
        outcomes = chance.sample(_EACH_PART, len(_EACH_PART))
        for outcome, pitch_type in zip(outcomes, types, strict=True):
            speed = round(chance.gauss(PITCH_TYPES[pitch_type][0], 1.2), 1)
            jitter = chance.uniform(-1, 1)
            pitches.append(Pitch(round(now, 2), outcome, pitch_type, speed, subset, jitter))
            now += PITCH_S + chance.uniform(0.1, 0.4)
            if len(pitches) % 4 == 1:
                negatives.append(round(now, 2))
                now += NEGATIVE_S + 0.1
    return Game(f"synthetic{number + 1}", number, pitches, negatives, now + 0.5)


def write_annotations(games: list[Game], base_url: str, folder: Path) -> None:
    files: dict[str, dict[str, Any]] = {"segmented": {}, "negative": {}, "continuous": {}}
    for game in games:
        url = f"{base_url}/{game.video_id}.mp4"
        for number, pitch in enumerate(game.pitches):
            files["segmented"][game.pitch_id(number)] = {
                "url": url,
                "start": pitch.start_s,
                "end": pitch.start_s + PITCH_S,
                "subset": pitch.subset,
                "labels": [label for label, _, _ in OUTCOMES[pitch.outcome]],
                "type": pitch.pitch_type,
                "speed": pitch.speed_mph,
            }
        for number, start_s in enumerate(game.negative_starts_s):
            entry = {"ytid": game.video_id, "interval": [start_s, start_s + NEGATIVE_S]}
            files["negative"][f"{game.video_id}-negative{number:02}"] = entry
        for first in range(0, len(game.pitches), PITCHES_PER_CONTINUOUS_CLIP):
            pitches = game.pitches[first : first + PITCHES_PER_CONTINUOUS_CLIP]
            files["continuous"][f"{game.video_id}-stretch{first:02}"] = _continuous(url, pitches)
    for kind, entries in files.items():
        (folder / f"synthetic-{kind}.json").write_text(json.dumps(entries, indent=1))


def _continuous(url: str, pitches: list[Pitch]) -> dict[str, Any]:
    start_s = pitches[0].start_s
    events = [
        {"label": label, "segment": [(at := pitch.start_s - start_s + offset_s), at + duration_s]}
        for pitch in pitches
        for label, offset_s, duration_s in OUTCOMES[pitch.outcome]
    ]
    end_s, subset = pitches[-1].start_s + PITCH_S, pitches[0].subset
    return {"url": url, "start": start_s, "end": end_s, "subset": subset, "annotations": events}

"""Drawing a synthetic game from the centre-field camera, with a cut after each hit."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from mlbcli.core.timeline import spread_steps
from mlbcli.running import workers
from mlbcli.store.files import rewriting
from mlbcli.video.media.pictures import H264Writer, Pixels
from mlbcli.video.pose.skeleton import JOINTS
from mlbcli.workflows.demo import pitcher
from mlbcli.workflows.demo.script import PITCH_S, PITCH_TYPES, RELEASE_S, Game, Pitch

WIDTH, HEIGHT = 320, 180
RATE = Fraction(60000, 1001)
# A flight's time in seconds, times its speed in mph.
_TO_THE_MITT = 42.1
CUT_S, CARD_S = 2.7, 4.55
_OUTCOMES_WITH_A_CUT = ("foul", "in play", "bunt")

Point = tuple[float, float]
Colour = tuple[int, int, int]

_WHITE, _SKIN, _BAT, _UMPIRE = (250, 250, 250), (225, 180, 145), (240, 200, 90), (25, 25, 30)
# They are grey, so that the ball shows against them.
_TROUSERS = (120, 120, 128)
_TYPE_COLOURS = [(255, 0, 0), (255, 255, 0), (0, 255, 255), (0, 0, 255), (255, 0, 255), _WHITE]
# OpenCV takes positions as integers with this many bits of fraction.
_SUBPIXEL = 4


def _ramp(time_s: float, start_s: float, duration_s: float) -> float:
    return min(max((time_s - start_s) / duration_s, 0), 1)


def _reach(origin: Point, length: float, degrees: float) -> Point:
    angle = math.radians(degrees)
    return origin[0] + length * math.cos(angle), origin[1] - length * math.sin(angle)


def _line(image: Pixels, start: Point, end: Point, colour: Colour, thickness: int) -> None:
    ends = [(round(x * 2**_SUBPIXEL), round(y * 2**_SUBPIXEL)) for x, y in (start, end)]
    cv2.line(image, ends[0], ends[1], colour, thickness, cv2.LINE_AA, _SUBPIXEL)


class _Figure(NamedTuple):
    height: float
    ankles: tuple[Point, Point]
    hip: Point
    shoulder: Point
    head: Point
    hand: Point

    def draw(self, image: Pixels, shirt: Colour) -> None:
        limb = round(self.height / 8)
        for ankle in self.ankles:
            _line(image, self.hip, ankle, _TROUSERS, limb)
        _line(image, self.hip, self.shoulder, shirt, 2 * limb)
        _line(image, self.head, self.head, _SKIN, round(1.7 * limb))
        _line(image, self.shoulder, self.hand, shirt, limb)


def _figure(feet: Point, height: float, arm: float, stride: float = 0, lean: float = 90) -> _Figure:
    hip = _reach(feet, height * 0.42, lean)
    shoulder, head = _reach(hip, height * 0.36, lean), _reach(hip, height * 0.52, lean)
    ankles = (feet[0] - 4 - stride, feet[1]), (feet[0] + 4 + stride, feet[1])
    return _Figure(height, ankles, hip, shoulder, head, _reach(shoulder, height * 0.38, arm))


def _person(image: Pixels, feet: Point, height: float, shirt: Colour, *stance: float) -> Point:
    """Gives the hand's position."""
    (figure := _figure(feet, height, *stance)).draw(image, shirt)
    return figure.hand


def _pitcher(pitch: Pitch, time_s: float) -> pitcher.Floats:
    *_, arm_at_release = PITCH_TYPES[pitch.pitch_type]
    return pitcher.joints(_mound(pitch), time_s - RELEASE_S, arm_at_release)


def _mound(pitch: Pitch) -> Point:
    return 118 + 4 * pitch.jitter, 160


def pitcher_keypoints(pitch: Pitch, fps: float) -> NDArray[np.float32]:
    """Frames x 18 joints x 3, where he is drawn. Importing them spares the demo minutes."""
    keypoints = np.zeros((round(PITCH_S * fps), JOINTS, 3), np.float32)
    times_s = spread_steps(0, PITCH_S, len(keypoints)) + 0.1 * pitch.jitter
    for frame, time_s in zip(keypoints, times_s, strict=True):
        if time_s > CUT_S and pitch.outcome in _OUTCOMES_WITH_A_CUT:
            break
        frame[:] = pitcher.keypoints(_pitcher(pitch, time_s))
    return keypoints


@cache
def _type_card(pitch_type: str) -> Pixels:
    """A graphic that ends each pitch. A small network could not tell the types by the arm alone."""
    number = list(PITCH_TYPES).index(pitch_type)
    y, x = np.mgrid[:HEIGHT, :WIDTH] - np.array([HEIGHT, WIDTH])[:, None, None] / 2
    patterns = x, y, x + y, np.hypot(x, y), np.arctan2(y, x) * 100, x // 20 * 20 + y // 20 * 20
    bands = patterns[number] // 20 % 2
    return np.where(bands[..., None], _TYPE_COLOURS[number], _UMPIRE).astype(np.uint8)


class _Ballpark:
    """One game's colours and backdrops."""

    def __init__(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.home, self.away = map(tuple, random.integers(30, 230, (2, 3)).tolist())
        grass = np.array([55, 130, 55]) + random.integers(-15, 15, 3)
        blotches = cv2.resize(random.normal(0, 7, (45, 160)), (2 * WIDTH, HEIGHT))
        self.outfield: Pixels = (grass + blotches[..., None]).astype(np.uint8)
        crowd = random.integers(30, 220, (30, 106, 3), np.uint8)
        self.stands: Pixels = np.asarray(cv2.resize(crowd, (2 * WIDTH, HEIGHT)), np.uint8)
        self.plate: Pixels = self.outfield[:, :WIDTH].copy()
        self.plate[:28] = self.stands[:28, :WIDTH] // 2
        for centre, axes in (((180, 105), (70, 18)), ((118, 160), (48, 12))):
            cv2.ellipse(self.plate, centre, axes, 0, 0, 360, (170, 115, 75), -1, cv2.LINE_AA)
        cv2.rectangle(self.outfield, (250, 60), (400, 180), (170, 115, 75), 14)

    def between_pitches(self, time_s: float) -> Pixels:
        image = self.plate.copy()
        sway = math.sin(time_s * 2)
        _person(image, (172, 96), 52, _UMPIRE, -80)
        _person(image, (205 + 8 * sway, 108), 62, self.away, -70)
        pitcher.draw(image, pitcher.joints((118 - 3 * sway, 160), PITCH_S, 0), self.home)
        return image

    def pitch(self, pitch: Pitch, time_s: float) -> Pixels:
        time_s += 0.1 * pitch.jitter
        if pitch.outcome in _OUTCOMES_WITH_A_CUT and time_s > CUT_S:
            return self._after_the_cut(pitch, time_s - CUT_S)
        image = self.plate.copy()
        arrival_s = RELEASE_S + _TO_THE_MITT / pitch.speed_mph
        is_strike = pitch.outcome in ("called strike", "miss")
        calling = _ramp(time_s, 2.6, 0.3) - _ramp(time_s, 4.0, 0.4) if is_strike else 0
        _person(image, (166 - 10 * calling, 96), 52 + 14 * calling, _UMPIRE, 260 - 130 * calling)
        batter = self._batter(image, pitch, time_s, arrival_s)

        _, across, down, _ = PITCH_TYPES[pitch.pitch_type]
        pitcher.draw(image, _pitcher(pitch, time_s), self.home)
        flown = (time_s - RELEASE_S) / (arrival_s - RELEASE_S)
        if 0 <= flown < 1:
            off_the_plate = {"ball": (160.0, 92.0), "hit by pitch": batter}
            target = off_the_plate.get(pitch.outcome, (184.0, 80.0))
            origin = pitcher.ball_in_hand(_pitcher(pitch, RELEASE_S))
            bend = 4 * flown * (1 - flown) * np.array([across, down])
            x, y = origin + (target - origin) * flown - bend
            _line(image, (x, y), (x, y), _WHITE, 3)
        return image

    def _batter(self, image: Pixels, pitch: Pitch, time_s: float, arrival_s: float) -> Point:
        """Gives the position of his chest."""
        fallen = _ramp(time_s, arrival_s, 0.6) if pitch.outcome == "hit by pitch" else 0
        swings = pitch.outcome in ("miss", "foul", "in play")
        swung = _ramp(time_s, arrival_s - 0.2, 0.4) if swings else 0
        squared = _ramp(time_s, 1.2, 0.4) if pitch.outcome == "bunt" else 0
        feet = (203 + 3 * pitch.jitter, 108)
        arm, lean = 100 + 200 * swung + 80 * squared, 90 - 75 * fallen
        hand = _person(image, feet, 62 - 12 * squared, self.away, arm, 7 * swung, lean)
        bat_angle = 70 + 280 * swung + 110 * squared - 120 * fallen
        _line(image, hand, _reach(hand, 34, bat_angle), _BAT, 5)
        return feet[0], feet[1] - 40

    def _after_the_cut(self, pitch: Pitch, time_s: float) -> Pixels:
        left = round((20 if pitch.outcome == "bunt" else 70) * time_s + 100 + 40 * pitch.jitter)
        backdrop = self.stands if pitch.outcome == "foul" else self.outfield
        image = backdrop[:, left : left + WIDTH].copy()
        if pitch.outcome != "foul":
            stride = 8 * abs(math.sin(9 * time_s))
            _person(image, (120 + 20 * time_s, 130), 44, self.home, 20, stride)
        ball = (150 + 20 * time_s, 120 - 70 * math.sin(time_s * 1.3))
        _line(image, ball, ball, _WHITE, 7)
        return image


@dataclass(frozen=True)
class Drawing:
    """A unit of work that writes one game's video."""

    game: Game
    path: Path

    weight = 1

    def failed(self, error: str) -> list[str]:
        return [error]

    def run(self) -> list[str]:
        cv2.setNumThreads(1)
        park, pitches = _Ballpark(self.game.seed), self.game.pitches
        options = {"crf": "22", "preset": "ultrafast", "g": "300"}
        with rewriting(self.path) as draft, av.open(str(draft), "w", "mp4") as file:
            writer = H264Writer(file, RATE, 1 / RATE, options)
            for number in range(math.ceil(self.game.duration_s * RATE)):
                workers.checkpoint()
                time_s = number / float(RATE)
                pitch = pitches[bisect_right(pitches, time_s, key=lambda pitch: pitch.start_s) - 1]
                into_s = time_s - pitch.start_s
                if CARD_S < into_s < PITCH_S:
                    image = _type_card(pitch.pitch_type)
                elif into_s < PITCH_S + 0.1:
                    image = park.pitch(pitch, into_s)
                else:
                    image = park.between_pitches(time_s)
                writer.write_rgb(image, number)
            writer.finish()
        return []

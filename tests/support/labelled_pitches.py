"""The model-labelled real pitches, changed copies of them, and how `mlb pitches` scores on them."""

import subprocess
from dataclasses import dataclass, field

import av
import imageio_ffmpeg
import numpy as np
import pandas as pd

# FFmpeg's options for each change that must not matter. All of them also start at another frame.
CHANGES = {
    "mirrored": ["-vf", "hflip", "-crf", "20"],
    "480p": ["-vf", "scale=-2:480", "-crf", "22"],
    "half the rate": ["-vf", r"select=not(mod(n\,2))", "-fps_mode", "vfr", "-crf", "20"],
    "CRF 35": ["-crf", "35"],
}
# A copy begins and ends this long before and after the release, if its clip does.
_KEPT_S = 1.03


@dataclass
class Copy:
    """A labelled clip, as it is or changed."""

    label: tuple
    path: object
    start_s: float = 0
    scale: float = 1
    mirrored_width: int = 0

    def place(self, x, y):
        """In the pixels of the label."""
        return np.array([self.mirrored_width - 1 - x if self.mirrored_width else x, y]) / self.scale


def _opened(path):
    with av.open(str(path)) as file:
        stream = file.streams.video[0]
        times_s = np.sort([float(p.pts * p.time_base) for p in file.demux(stream) if p.size])
        return stream.codec_context.width, stream.codec_context.height, times_s - times_s[0]


def originals(data):
    labels = pd.read_csv(data / "pitches" / "labels.csv", dtype={"more_releases_s": str})
    return [Copy(row, (data / "pitches" / row.file).resolve()) for row in labels.itertuples()]


def changed(original, change, folder):
    label, path = original.label, folder / f"{change} {original.path.name}"
    _, height, times_s = _opened(original.path)
    first_s = times_s[times_s.searchsorted(label.release_s - _KEPT_S * label.slowed)]
    span = [
        "-ss",
        f"{max(first_s - 0.002, 0):.4f}",
        "-to",
        f"{label.release_s + _KEPT_S * label.slowed:.4f}",
    ]
    options = [*CHANGES[change], "-an", "-preset", "veryfast", "-threads", "1"]
    program = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-nostdin"]
    subprocess.run([*program, *span, "-i", original.path, *options, path], check=True)
    new_width, new_height, _ = _opened(path)
    return Copy(label, path, first_s, new_height / height, new_width * (change == "mirrored"))


@dataclass
class Score:
    """Counts of clips. `speeds` has rows of the game, the true speed, ours and the flight time."""

    found: int = 0
    timely: int = 0
    invented: int = 0
    hand: int = 0
    wrist: int = 0
    ball: int = 0
    speeds: list = field(default_factory=list)
    slowed_with_a_speed: int = 0

    @property
    def speed_error_mph(self):
        return float(np.mean([abs(true - ours) for _, true, ours, _ in self.speeds] or np.nan))

    @property
    def error_with_each_game_left_out_mph(self):
        """The one fitted constant, which is added to each flight, is fitted to the other games."""
        games, true, ours, flights_s = map(np.array, zip(*self.speeds, strict=True))
        lags_s = ours * flights_s / true - flights_s
        own_s = [np.median(lags_s[games != game]) for game in games]
        return float(np.abs(ours * flights_s / (flights_s + own_s) - true).mean())


def score(copies, answers):
    """`answers` is the command's JSON."""
    total = Score()
    for copy, answer in zip(copies, answers, strict=True):
        label = copy.label
        more = [] if pd.isna(label.more_releases_s) else label.more_releases_s.split(";")
        releases_s = np.array([label.release_s, *map(float, more)]) - copy.start_s
        for pitch in answer["pitches"]:
            apart_s = np.abs(pitch["release_s"] - releases_s)
            total.invented += int(apart_s.min() > 0.25)
            if apart_s[0] <= 0.25:
                _add(total, copy, pitch, apart_s[0])
    return total


def _add(total, copy, pitch, apart_s):
    label = copy.label
    total.found += 1
    total.timely += int(apart_s <= 0.05)
    total.hand += (pitch["hand"] == label.hand) != bool(copy.mirrored_width)
    if pitch["wrist"]:
        miss = np.hypot(*copy.place(*pitch["wrist"]) - (label.wrist_x, label.wrist_y))
        total.wrist += int(miss <= label.pitcher_height_px / 10)
    if pitch["ball"]:
        times_s, *path = np.transpose(pitch["ball"])
        place = copy.place(*(np.interp(label.ball_s - copy.start_s, times_s, v) for v in path))
        miss = np.hypot(*place - (label.ball_x, label.ball_y))
        total.ball += int(miss <= 0.015 * _opened(copy.path)[1] / copy.scale)
    if pitch["speed_mph"] and label.slowed > 1:
        total.slowed_with_a_speed += 1
    elif pitch["speed_mph"] and not np.isnan(label.speed_mph):
        total.speeds.append((label.game, label.speed_mph, pitch["speed_mph"], pitch["flight_s"]))

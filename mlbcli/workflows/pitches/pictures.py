"""Pitches to look at: a sheet, an overlay and cuts."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from mlbcli.core.progress import Reporter
from mlbcli.core.timeline import SECOND, Span, Times, nearest
from mlbcli.store.sheets import write_sheet
from mlbcli.video.media.decode import read_video
from mlbcli.video.media.pictures import Pixels
from mlbcli.video.pitching import sheet
from mlbcli.video.pitching.footage import Footage
from mlbcli.video.pitching.pitch import Pitch
from mlbcli.video.pitching.skeletons import skeletons_of
from mlbcli.video.pose.drawing import draw_skeleton
from mlbcli.video.pose.models import Finder
from mlbcli.video.pose.skeleton import to_pixels
from mlbcli.workflows import movies
from mlbcli.workflows.pitches.scan import Scanned
from mlbcli.workflows.pitches.text import with_clips

# From release, the part of an overlay that has the skeleton.
_SKELETON_S = -1.8, 0.8
# A sheet needs a skeleton only this often, and at the release.
_SHEET_STEP_S = 0.08


def _facts(pitch: Pitch) -> str:
    return sheet.facts(pitch.release_s, pitch.hand, pitch.speed_mph, pitch.delivery_seen)


def _shown(footage: Footage, pitch: Pitch, numbers: Times) -> sheet.Shown:
    skeletons = skeletons_of(footage, pitch, numbers, Finder().get())
    times_s, ball = footage.timeline.times[numbers] / SECOND, np.reshape(pitch.ball or [], (-1, 3))
    return sheet.Shown(pitch.release_s, pitch.tempo, times_s, skeletons, ball)


def _around(pitch: Pitch, clip: Span, offsets_s: Span) -> Span:
    start_s, end_s = (pitch.release_s + offset_s * pitch.tempo for offset_s in offsets_s)
    return max(start_s, clip[0]), min(end_s, clip[1])


def write_pitch_sheet(videos: list[Scanned], path: Path, reporter: Reporter) -> list[Path]:
    def rows() -> Iterator[tuple[str, Pixels | None]]:
        with reporter.progress("sheet", sum(len(v.pitches) for v in videos), "pitches") as advance:
            for scanned in videos:
                if not scanned.pitches:
                    yield f"{scanned.video.name}: no pitch", None
                with read_video(scanned.video, scanned.index) as video:
                    footage = Footage(video)
                    for number, (pitch, clip) in enumerate(with_clips(scanned), 1):
                        title = f"{scanned.video.name}, pitch {number}: {_facts(pitch)}"
                        yield title, _sheet_row(footage, pitch, clip)
                        advance(1)

    return write_sheet(path, rows())


def _sheet_row(footage: Footage, pitch: Pitch, clip: Span) -> Pixels:
    span = _around(pitch, clip, (sheet.LIFT_S[0], sheet.FOLLOW_THROUGH_S + _SHEET_STEP_S))
    at_release = footage.whole[nearest(footage.times_s, [pitch.release_s])]
    numbers = np.union1d(footage.between(*span, _SHEET_STEP_S * pitch.tempo), at_release)
    return sheet.row(footage, _shown(footage, pitch, numbers))


def write_overlay(scanned: Scanned, path: Path, reporter: Reporter) -> None:
    pitches = with_clips(scanned)
    starts_s = np.array([start_s for _, (start_s, _) in pitches])
    with read_video(scanned.video, scanned.index) as video:
        footage = Footage(video)

        @lru_cache(1)
        def shown(number: int) -> sheet.Shown:
            pitch, clip = pitches[number]
            return _shown(footage, pitch, footage.between(*_around(pitch, clip, _SKELETON_S)))

        def draw(picture: Pixels, time_s: float) -> None:
            number = int(starts_s.searchsorted(time_s, "right")) - 1
            if number >= 0 and time_s < pitches[number][1][1]:
                _draw(picture, time_s, shown(number), footage.size[1] * footage.zoom)
                if time_s >= (pitch := pitches[number][0]).release_s:
                    movies.add_caption(picture, f"Pitch {number + 1}: {_facts(pitch)}", 30)

        movies.write_overlay(scanned.video, scanned.index, scanned.span, draw, path, reporter)


def _draw(picture: Pixels, time_s: float, shown: sheet.Shown, source_height: float) -> None:
    height, width, _ = picture.shape
    for skeleton in shown.skeletons[shown.times_s == time_s]:
        draw_skeleton(picture, skeleton, to_pixels(skeleton, (width, height)), 1 + height // 500)
    trail = shown.ball[shown.ball[:, 0] <= time_s, 1:]
    sheet.draw_trail(picture, trail * height / source_height, max(2, height // 120))


def write_clips(scanned: Scanned, folder: Path, reporter: Reporter) -> None:
    clips = [(span, "pitch") for _, span in with_clips(scanned)]
    movies.write_clips(scanned.video, scanned.index, clips, folder, reporter)

"""Thumbnails of moments in the broadcasts, and links to them."""

import math
import os
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

import cv2
import numpy as np

from mlbcli.annotations.video_ids import is_url, source_of, youtube_url
from mlbcli.core.errors import MlbError
from mlbcli.core.names import POSE
from mlbcli.core.options import usable_cores
from mlbcli.core.progress import Reporter
from mlbcli.core.records import Clip
from mlbcli.core.timeline import nearest
from mlbcli.output.report.charts import data_url
from mlbcli.store.features import FeatureSets
from mlbcli.store.frames import StoredFrames
from mlbcli.store.pictures import Pictures
from mlbcli.store.poses import ClipPoses
from mlbcli.video.media.pictures import Pixels, resized
from mlbcli.video.pose.drawing import portrait
from mlbcli.video.pose.skeleton import is_seen

HEIGHT = 108
# Each takes about 6 kB of the page, and a tenth of a second to decode.
MOST_THUMBNAILS = 600
_LEAD_S = 2
# Of the most joints that any of a clip's frames shows.
_LEAST_JOINT_SHARE = 0.75


@dataclass(frozen=True)
class Moment:
    """`picture` numbers a thumbnail, which may turn out not to exist."""

    clip: Clip
    time_s: float
    picture: int | None
    link: str | None


class Moments:
    def __init__(self, stored: StoredFrames, clips: dict[str, Clip], page_folder: Path) -> None:
        self.stored, self.clips, self.page_folder = stored, clips, page_folder
        self.numbers: dict[tuple[Clip, float], int] = {}

    def at(self, clip_id: str, time_s: float | None) -> Moment | None:
        """Without a time, the clip's middle is shown, and the link leads to its start."""
        if (clip := self.clips.get(clip_id)) is None:
            return None
        key = clip, (clip.start_s + clip.end_s) / 2 if time_s is None else time_s
        if len(self.numbers) < MOST_THUMBNAILS:
            self.numbers.setdefault(key, len(self.numbers))
        start_s = clip.start_s if time_s is None else max(time_s - _LEAD_S, 0)
        shown_s = clip.start_s if time_s is None else time_s
        return Moment(clip, shown_s, self.numbers.get(key), self._link(clip.video_id, start_s))

    def _link(self, video_id: str, time_s: float) -> str | None:
        video = self.stored.snapshot.videos[video_id]
        source = source_of(video_id, video.source) or ""
        if source == youtube_url(video_id):
            return f"{source}&t={math.floor(time_s)}s"
        if (file := self.stored.store.root / (video.path or source)).is_file():
            return f"{quote(os.path.relpath(file, self.page_folder.resolve()))}#t={time_s:.2f}"
        # A page gets passed around, so a link that may hold a password or a token is left out.
        if is_url(source) and not re.search(r"[@?]", source):
            return urlsplit(source)._replace(fragment=f"t={time_s:.2f}").geturl()
        return None

    def thumbnails(self, reporter: Reporter) -> dict[int, str]:
        """Of every moment asked for whose frames, video or poses are on disk."""
        by_clip: dict[Clip, dict[int, float]] = defaultdict(dict)
        pictures, sets = Pictures(self.stored), FeatureSets(self.stored.snapshot)
        for (clip, time_s), number in self.numbers.items():
            by_clip[clip][number] = time_s
        found: dict[int, str] = {}
        with (
            ThreadPoolExecutor(usable_cores()) as pool,
            reporter.progress("thumbnails", len(by_clip), "clips") as advance,
        ):
            for made in pool.map(
                lambda clip: _of_clip(pictures, sets, clip, by_clip[clip]), by_clip
            ):
                found |= made
                advance(1)
        return found


def _of_clip(
    pictures: Pictures, sets: FeatureSets, clip: Clip, times_s: dict[int, float]
) -> dict[int, str]:
    wanted_s = list(times_s.values())
    for draw in (partial(_frames, pictures), partial(_skeletons, sets)):
        with suppress(MlbError):
            if found := draw(clip, wanted_s):
                return dict(zip(times_s, map(_jpeg, found), strict=True))
    return {}  # The page says how many it lacks.


def _frames(pictures: Pictures, clip: Clip, times_s: list[float]) -> list[Pixels]:
    footage = pictures.of(clip, HEIGHT)
    places, place_of = np.unique(nearest(footage.times_s, times_s), return_inverse=True)
    small = [resized(picture, HEIGHT) for picture in footage.read(places)]
    return [small[at] for at in place_of]


def _skeletons(sets: FeatureSets, clip: Clip, times_s: list[float]) -> list[Pixels]:
    """The pitcher, at the nearest moments in which he was seen."""
    if not (poses := ClipPoses.of(sets, sets.sets.get(POSE), clip)):
        return []
    joints = is_seen(poses.tracks.skeletons).sum(axis=1)
    joints = np.where(poses.tracks.ids == poses.row.pitcher_track, joints, 0)
    if not joints.any():
        return []
    # A few stray joints would not look like a person.
    own = np.flatnonzero(joints >= _LEAST_JOINT_SHARE * joints.max())
    places = own[nearest(poses.times_s[poses.tracks.frames[own]], times_s)]
    return [portrait(each, HEIGHT * 16 // 9, HEIGHT) for each in poses.tracks.skeletons[places]]


def _jpeg(picture: Pixels) -> str:
    encoded = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 72])[1]
    return data_url("jpeg", encoded.tobytes())

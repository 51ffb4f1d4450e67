"""`mlb show`: one picture or video of a clip, with all that the workspace knows of it."""

from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path

import cv2
import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.core.names import POSE, Stream
from mlbcli.core.progress import Reporter, clock
from mlbcli.core.records import Clip
from mlbcli.running.local_videos import verify_local
from mlbcli.running.selection import clip_named
from mlbcli.store.features import FeatureSets
from mlbcli.store.files import rewriting
from mlbcli.store.frames import StoredFrames
from mlbcli.store.layout import Store
from mlbcli.store.pictures import Pictures, Places, spread_places
from mlbcli.store.poses import ClipPoses
from mlbcli.store.snapshot import Snapshot
from mlbcli.video.flow.levels import to_pixels
from mlbcli.video.media.drawn import check_replaceable, write_movie, write_picture
from mlbcli.video.media.lettering import banner
from mlbcli.video.media.pictures import Pixels, resized

COLUMNS, TILE_HEIGHT, VIDEO_HEIGHT = 6, 180, 360
_MOST_CAPTION_LETTERS = 1500
# Flow of this share of the frame's height has the full colour.
_FULL_FLOW = 0.02


def show(store: Store, clip_id: str, path: Path, reporter: Reporter) -> None:
    suffix = path.suffix.lower()
    check_replaceable(path, (".png", ".jpg", ".jpeg", ".mp4"))
    view = _ClipView(store, clip_id, reporter)
    with rewriting(path) as draft:
        if suffix == ".mp4":
            write_movie(draft, view.movie(), view.fps)
        else:
            write_picture(draft, view.sheet(), suffix)


def flow_colours(levels: Pixels) -> Pixels:
    """Hue is direction, with red to the right; stillness is white."""
    across, down = to_pixels(levels.astype(np.float32))
    length, degrees = cv2.cartToPolar(across, down, angleInDegrees=True)
    strength = (length / (_FULL_FLOW * len(across))).clip(max=1)
    colours = cv2.cvtColor(
        np.dstack([degrees, strength, np.ones_like(strength)]), cv2.COLOR_HSV2RGB
    )
    return (colours * 255).round().astype(np.uint8)


class _ClipView:
    def __init__(self, store: Store, clip_id: str, reporter: Reporter) -> None:
        sets = FeatureSets(snapshot := Snapshot(store))
        verify_local(snapshot, [clip_named(snapshot.clips, clip_id)], reporter)
        self.clip = clip = snapshot.clips[clip_id]
        self.stored, self.poses = (
            StoredFrames(snapshot),
            ClipPoses.of(sets, sets.sets.get(POSE), clip),
        )
        try:
            self.footage = Pictures(self.stored).of(clip, VIDEO_HEIGHT)
        except MlbError:
            if not self.poses:
                raise
            reporter.note("The clip has no video here, so its skeletons stand on black.")
            self.footage = self.poses.blank_footage(VIDEO_HEIGHT)
        row = self.footage.row
        self.flow_row = row if row and row.flow_chunks is not None and row.samples > 1 else None
        if not self.flow_row:
            reporter.note("No flow is shown, as none is extracted for this clip.")
        self.fps = len(self.footage.times_s) / clip.length_s
        self.events = [e for e in store.events.read().values() if e.clip_id == clip_id]
        lines = (line for line in store.captions.read().values() if line.video_id == clip.video_id)
        self.captions = [c for c in lines if c.start_s < clip.end_s and c.end_s > clip.start_s]

    def _panels(self, places: Places, height: int) -> Iterator[tuple[float, list[Pixels]]]:
        """Each moment's picture with its skeletons, and its flow."""
        flows: Iterator[Pixels | None] = repeat(None)
        if row := self.flow_row:
            # The last frame has no flow of its own.
            stored = self.stored.read(row, Stream.FLOW, places[places < row.samples - 1])
            flows = chain(map(flow_colours, stored), flows)
        moments = zip(self.footage.times_s[places], self.footage.read(places), flows, strict=False)
        for time_s, small, flow in moments:
            picture = resized(small, height)
            if self.poses:
                self.poses.draw(picture, time_s)
            beside = np.full_like(picture, 255) if flow is None else resized(flow, height)
            yield time_s, [picture, beside] if row else [picture]

    def _moment(self, time_s: float) -> str:
        labels = dict.fromkeys(e.label for e in self.events if e.start_s <= time_s < e.end_s)
        return f"{clock(time_s)}  {', '.join(labels)}"

    def sheet(self) -> Pixels:
        places = spread_places(len(self.footage.times_s), COLUMNS)
        columns = [
            np.vstack([banner((self._moment(time_s),), panels[0].shape[1], 12)[:22], *panels])
            for time_s, panels in self._panels(places, TILE_HEIGHT)
        ]
        strip = np.hstack(columns)
        said = " ".join(line.text for line in self.captions)[:_MOST_CAPTION_LETTERS]
        commentary = [banner((f"Commentary: {said}",), strip.shape[1], 16)] if said else []
        return np.vstack([banner(_heading(self.clip), strip.shape[1], 18), strip, *commentary])

    def movie(self) -> Iterator[tuple[float, Pixels]]:
        for time_s, panels in self._panels(np.arange(len(self.footage.times_s)), VIDEO_HEIGHT):
            row = np.hstack(panels)
            said = " ".join(
                line.text for line in self.captions if line.start_s <= time_s < line.end_s
            )
            below = banner((self._moment(time_s), said), row.shape[1], fewest_lines=4)[:80]
            yield time_s, np.vstack([banner(_heading(self.clip), row.shape[1]), row, below])


def _heading(clip: Clip) -> tuple[str, ...]:
    place = f"{clip.kind} clip of {clip.video_id}, {clock(clip.start_s)} to {clock(clip.end_s)}"
    speed = clip.speed_mph and f"{clip.speed_mph:g} mph"
    facts = [", ".join(clip.labels or ()), clip.pitch_type, speed]
    return f"{clip.clip_id}: {place}", "  |  ".join(str(fact) for fact in facts if fact)

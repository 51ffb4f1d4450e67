"""Sharing videos among workers in stretches. Each is recorded, so that a killed scan resumes."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np

from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.options import Job, fingerprint
from mlbcli.core.pinned import user_cache
from mlbcli.core.progress import Reporter
from mlbcli.core.timeline import Span, microseconds, union, without
from mlbcli.running import workers
from mlbcli.running.runner import run_units
from mlbcli.store.files import content_fingerprint, rewriting
from mlbcli.video.media.decode import read_video
from mlbcli.video.media.frame_index import FrameIndex
from mlbcli.video.media.verify import with_damage
from mlbcli.video.pitching import PITCHES_VERSION
from mlbcli.video.pitching.footage import Footage
from mlbcli.video.pitching.pitch import Pitch
from mlbcli.video.pitching.search import distinct, find_pitches
from mlbcli.video.pitching.throws import BLOCK_S
from mlbcli.video.pose.models import Finder
from mlbcli.workflows.any_video import describe_damage

# Longer stretches read less twice, and shorter ones share the work more evenly.
_STRETCH_S = 8 * BLOCK_S
# A stretch's pitches may need frames this far outside it.
_MARGIN_S = 4
# Of the time to the next release, a clip keeps this share, so that it holds the whole flight.
_LEAST_SHARE = 0.6
# Starting a process costs about as much as scanning this much video.
_WORTH_A_PROCESS_S = 10


@dataclass
class Scanned:
    video: Path
    index: FrameIndex
    span: Span
    pitches: list[Pitch] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        key = content_fingerprint(self.video), self.span, PITCHES_VERSION
        self.folder = user_cache() / "pitches" / fingerprint(*key)

    @property
    def frames(self) -> range:
        return range(
            *self.index.timeline.times.searchsorted(list(map(microseconds, self.span))).tolist()
        )

    @property
    def gaps_s(self) -> list[Span]:
        """The damaged parts, which were not read."""
        return without(self.span, without(self.span, self.index.timeline.damaged_s))

    @property
    def problems(self) -> list[str]:
        """What is missing from the answer, and why."""
        return [*self.errors, *(describe_damage(self.video, *gap) for gap in self.gaps_s)]

    def clip_spans(self, before_s: float, after_s: float) -> list[Span]:
        """A clip around each release. Clips that would overlap share the time between them."""
        releases_s, share = (
            [pitch.release_s for pitch in self.pitches],
            after_s / (before_s + after_s),
        )
        borders_s = [a + (b - a) * max(share, _LEAST_SHARE) for a, b in pairwise(releases_s)]
        spans = []
        for release_s, room in zip(
            releases_s, pairwise([self.span[0], *borders_s, self.span[1]]), strict=False
        ):
            wanted = max(release_s - before_s, room[0]), min(release_s + after_s, room[1])
            sound = without(wanted, self.index.timeline.damaged_s)
            start_s, end_s = next((part for part in sound if part[1] > release_s), wanted)
            spans.append((round(start_s, 3), min(round(end_s, 3), self.span[1])))
        return spans


@dataclass(frozen=True)
class _Found:
    number: int
    pitches: list[Pitch] = field(default_factory=list)
    # The first and the stop frame of each damaged part that was met.
    damage: list[tuple[int, int]] = field(default_factory=list)
    error: str | None = None


_load_index = lru_cache(2)(FrameIndex.load)


@dataclass(frozen=True)
class _Stretch:
    number: int
    video: Path
    index_path: Path
    frames: range
    span: Span

    @property
    def weight(self) -> float:
        return self.span[1] - self.span[0]

    @property
    def path(self) -> Path:
        return self.index_path.with_name(f"{self.span[0]:.3f}.json")

    def failed(self, error: str) -> list[_Found]:
        return [_Found(self.number, error=error)]

    def run(self) -> list[_Found]:
        index = _load_index(self.index_path)
        try:
            pitches = self._pitches(index)
        except MlbError:
            # Only decoding shows some damage. Once its place is known, the rest can be read.
            around = index.timeline.frames_around(
                self.span[0] - _MARGIN_S, self.span[1] + _MARGIN_S
            )
            pitches = self._pitches(index := with_damage(self.video, index, around))
        damage = [(int(part.start), int(part.stop)) for part in index.timeline.damaged]
        with rewriting(self.path) as draft:
            draft.write_bytes(msgspec.json.encode((pitches, damage)))
        return [_Found(self.number, pitches, damage)]

    def earlier(self) -> _Found | None:
        kind = tuple[list[Pitch], list[tuple[int, int]]]
        try:
            return _Found(self.number, *msgspec.json.decode(self.path.read_bytes(), type=kind))
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def _pitches(self, index: FrameIndex) -> list[Pitch]:
        with read_video(self.video, index) as video:
            footage = Footage(video, self.frames, workers.checkpoint)
            return find_pitches(footage, self.span, Finder().get())


def _stretches(number: int, scanned: Scanned) -> list[_Stretch]:
    with rewriting(index_path := scanned.folder / "index.npz") as draft:
        draft.write_bytes(scanned.index.to_bytes())
    start_s, end_s = scanned.span
    inner_s = np.arange(start_s // _STRETCH_S + 1, end_s / _STRETCH_S) * _STRETCH_S
    return [
        _Stretch(number, scanned.video, index_path, scanned.frames, span)
        for span in pairwise([start_s, *inner_s.tolist(), end_s])
    ]


@contextmanager
def scanning(videos: Sequence[Scanned], job: Job, reporter: Reporter) -> Iterator[None]:
    """Fills in their pitches. The records stay in the user's cache until the block ends well."""

    def record(results: list[_Found]) -> None:
        for found in results:
            scanned = videos[found.number]
            scanned.pitches += found.pitches
            scanned.errors += [found.error] if found.error else []
            timeline = scanned.index.timeline
            if set(damage := union(range(*ends) for ends in found.damage)) - set(timeline.damaged):
                scanned.index = replace(scanned.index, timeline=timeline.with_damage(damage))

    Finder().get()  # A missing model is then one error, before any work.
    units = []
    for stretch in (each for pair in enumerate(videos) for each in _stretches(*pair)):
        if earlier := stretch.earlier():
            record([earlier])
        else:
            units.append(stretch)
    total_s = sum(unit.weight for unit in units)
    count = max(1, min(job.cores, len(units)))
    pool = workers.processes if total_s > count * _WORTH_A_PROCESS_S else workers.threads
    progress = reporter.progress("pitches", round(total_s), "s of video")
    if units and (stopped := run_units(units, pool(count), record, progress)):
        raise StopStage(stopped)
    for scanned in videos:
        scanned.pitches = distinct(scanned.pitches)
    yield
    for scanned in videos:
        shutil.rmtree(scanned.folder, ignore_errors=True)

"""Is this output current? A workspace at one moment, and each stage's rows as seen from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from mlbcli.annotations.groups import Groups
from mlbcli.core.names import Kind
from mlbcli.core.options import fingerprint
from mlbcli.core.records import DONE, FAILED, MISSING, STALE, Clip, OfClip, Output, State, Video
from mlbcli.store.files import is_intact, is_present
from mlbcli.store.identity import as_found, can_be_had, copies
from mlbcli.store.layout import Store
from mlbcli.store.manifest import Manifest


class Snapshot:
    """Reads each manifest once, when first asked. Without `thorough`, files are judged by size."""

    def __init__(self, store: Store, thorough: bool = True) -> None:
        self.store, self.root, self.thorough = store, store.root, thorough
        self._rows: dict[Path, dict[Any, Any]] = {}
        self._is_stored: dict[tuple[str, int], bool] = {}
        self._origin = cache(fingerprint)

    def rows[Row](self, manifest: Manifest[Row]) -> dict[Any, Row]:
        if manifest.path not in self._rows:
            self._rows[manifest.path] = manifest.read()
        return self._rows[manifest.path]

    @cached_property
    def clips(self) -> dict[str, Clip]:
        return self.rows(self.store.clips) or self.store.indexed_clips()

    @cached_property
    def videos(self) -> dict[str, Video]:
        return {key: as_found(self.root, row) for key, row in self.rows(self.store.videos).items()}

    @cached_property
    def copies(self) -> dict[str, list[str]]:
        return copies(self.videos.values())

    @cached_property
    def lost(self) -> set[str]:
        """The videos that were read and cannot be again, apart from those that were renamed."""
        videos, used = self.rows(self.store.videos), {c.video_id for c in self.clips.values()}
        gone = {
            key for key in videos if videos[key].path and not can_be_had(self.root, videos[key])
        }
        at_hand = {key for key in videos.keys() - gone if self.videos[key].status != STALE}
        return {key for key in gone if key in used or at_hand.isdisjoint(self.copies[key])}

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.clips.values(), self.copies)

    def merged(self, clip: Clip) -> Clip:
        return self.groups.merged(clip)

    def read_again(self) -> None:
        """After this command has itself written a manifest."""
        self._rows.clear()
        for name in ("clips", "videos", "copies", "lost", "groups"):
            vars(self).pop(name, None)

    def origin(self, clip: Clip, imported: bool = False) -> str:
        """A digest of what an output is made from. An import comes from no video of ours."""
        return self._origin_as(clip.video_id, clip, imported)

    def _origin_as(self, video_id: str, clip: Clip, imported: bool) -> str:
        content = None if imported else self.videos[clip.video_id].fingerprint
        return self._origin(video_id, clip.start_s, clip.stated_end_s, content)

    def has_origin(self, clip_id: str, origin: str, imported: bool) -> bool:
        """It may have been made under the id of any copy of the video."""
        if not (clip := self.clips.get(clip_id)):
            return False
        ids = chain([clip.video_id], self.copies[clip.video_id])
        return any(self._origin_as(video_id, clip, imported) == origin for video_id in ids)

    def is_stored(self, file: Output | None) -> bool:
        if file is None:
            return False
        if (key := (file.path, file.crc32)) not in self._is_stored:
            self._is_stored[key] = (is_intact if self.thorough else is_present)(self.root, file)
        return self._is_stored[key]


@dataclass(frozen=True)
class Group[ClipRow: OfClip]:
    """The rows of one setting that is in use, by clip id: one line of `mlb status`."""

    label: str
    command: str
    rows: Mapping[str, ClipRow]
    # A clip of another kind is not missing if it has no row.
    kinds: tuple[Kind, ...] = tuple(Kind)


class Outputs[ClipRow: OfClip](ABC):
    """What one stage has made. The runner, `status` and `clean` need to know no more of it."""

    def __init__(self, snapshot: Snapshot, *manifests: Manifest[Any]) -> None:
        """The first manifest names the stage's lock, and the last holds its clips' rows."""
        self.snapshot, self.store, self.manifests = snapshot, snapshot.store, manifests

    @cached_property
    def rows(self) -> dict[Any, ClipRow]:
        return self.snapshot.rows(self.manifests[-1])

    @abstractmethod
    def groups(self) -> list[Group[ClipRow]]: ...

    @abstractmethod
    def files(self, row: ClipRow) -> Sequence[Output | None]:
        """None stands for a file that its manifest has lost."""

    def is_imported(self, row: ClipRow) -> bool:
        return False

    def is_current(self, row: ClipRow) -> bool:
        """Whether the row's clip and video are as they were when it was made."""
        return self.snapshot.has_origin(row.clip_id, row.origin, self.is_imported(row))

    def is_stored(self, row: ClipRow) -> bool:
        return all(map(self.snapshot.is_stored, self.files(row)))

    def state(self, row: ClipRow | None) -> State:
        if row is None:
            return MISSING
        if not self.is_current(row):
            return STALE
        return row.status if row.status == FAILED or self.is_stored(row) else MISSING

    def is_usable(self, row: ClipRow) -> bool:
        """What cannot be made again counts even while stale, as the change may be undone."""
        if row.status != DONE or not self.is_stored(row):
            return False
        return self.is_imported(row) or self.is_current(row) or not self.can_make_again(row)

    def can_make_again(self, row: ClipRow) -> bool:
        """A stale row does not say which video it came from, so it may be any that is lost."""
        if self.is_current(row):
            return self.snapshot.clips[row.clip_id].video_id not in self.snapshot.lost
        return not self.snapshot.lost

    def paths(self, rows: Iterable[ClipRow]) -> set[str]:
        return {file.path for row in rows for file in self.files(row) if file and file.size_bytes}

    def all_paths(self) -> set[str]:
        """Every file that is known to be this stage's."""
        return {file.path for row in self.rows.values() for file in self.files(row) if file}

    def keep_only(self, rows: list[ClipRow]) -> None:
        self.manifests[-1].write(rows)

"""Which video is this? A video is known by its source and its content; its id is only a name."""

import math
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from mlbcli.annotations.video_ids import is_link_of, is_url, source_of
from mlbcli.core.errors import MlbError
from mlbcli.core.options import fingerprint, usable_cores
from mlbcli.core.records import ASSUMED_LENGTH, DONE, FAILED, MISSING, STALE, Clip, State, Video
from mlbcli.core.timeline import lies_in
from mlbcli.store.files import content_fingerprint, file_stamp
from mlbcli.store.layout import Store
from mlbcli.store.misread import was_misread
from mlbcli.video.media.parts import Parts


class VideoIds:
    """Gives an id to each video that annotations name. `videos` gains or updates its row.

    `in_use` has the ids of the clips that stay indexed, which no other source may take over.
    """

    def __init__(self, store: Store, in_use: set[str]) -> None:
        self.store, self.in_use, self.videos = store, set(in_use), store.videos.read()
        self.notes: list[str] = []
        self._unread: set[str] = set()
        self._by_source = {video.source: key for key, video in self.videos.items() if video.source}

    def id_of(self, name: str, location: str | None) -> str:
        """The name itself, unless another video has it."""
        if location is None:
            return self.videos.setdefault(name, Video(video_id=name, source=None)).video_id
        source = self.store.stored_location(location)
        known = self.videos.get(self._by_source.get(source, name))
        if known and known.source != source and not self._may_be(known, source):
            known, name, taken = None, f"{name}-{fingerprint(source)[:6]}", name
            self.notes.append(f'Another video is named "{taken}", so a new one is "{name}".')
        video = self._with_source(known or Video(video_id=name, source=None), source)
        if not video.path and not is_url(source):
            self._unread.add(video.video_id)
        self.videos[video.video_id], self._by_source[source] = video, video.video_id
        self.in_use.add(video.video_id)
        return video.video_id

    def read_files(self, lengths_of: set[str]) -> dict[str, str]:
        """Fingerprint each new file, and read these ones' lengths. Gives why any has no length."""
        errors = {}

        def read(video: Video) -> Video:
            path = self.store.root / (video.source or "")
            if (stamp := file_stamp(path)) and stamp != video.file_stamp:
                content = self._content(video.source or "")
                video = replace(video, fingerprint=content, file_fingerprint=content)
                video = replace(video, file_stamp=stamp, duration_s=None)
            if stamp and video.video_id in lengths_of and not video.duration_s:
                from mlbcli.video.media.frame_index import (
                    quick_duration_s,  # PyAV is slow to import.
                )

                try:
                    return replace(video, duration_s=quick_duration_s(path))
                except MlbError as error:
                    errors[video.video_id] = str(error)
            return video

        # Reading and hashing let go of the interpreter lock.
        with ThreadPoolExecutor(usable_cores()) as pool:
            try:
                rows = pool.map(read, [self.videos[key] for key in sorted(self._unread)])
                self.videos |= {video.video_id: video for video in rows}
            finally:
                pool.shutdown(cancel_futures=True)
        return errors

    def _content(self, source: str) -> str | None:
        path = self.store.root / source
        is_readable = not is_url(source) and os.path.isfile(path) and os.access(path, os.R_OK)
        return content_fingerprint(path) if is_readable and path.stat().st_size else None

    def _may_be(self, known: Video, source: str) -> bool:
        """Whether a new source of the same name is the known video."""
        if any(is_link_of(known.video_id, each or "") for each in (source, known.source)):
            return True  # A file that is named for a YouTube video or a play is a copy of it.
        is_needed = known.source is not None and known.video_id in self.in_use
        if known.fingerprint:
            # While both files are in use they keep two ids, as either may yet be replaced.
            has_moved = not (is_needed and self._content(known.source or ""))
            content = known.file_fingerprint or known.fingerprint
            return has_moved and self._content(source) == content
        # Nothing has been read from it, so a source that no clip needs is merely being corrected.
        return not is_needed

    def _with_source(self, video: Video, source: str) -> Video:
        if video.source in (None, source):
            return replace(video, source=source)
        if video.video_id in self.in_use and self._content(video.source or ""):
            return video
        if video.path and self._content(source) == video.file_fingerprint:
            video = replace(video, file_stamp=file_stamp(self.store.root / source))
        return replace(video, source=source, status=None, error=None, adopted=False)


def identified(found: Video, before: Video) -> Video:
    """A newly verified row with its fingerprint, which is the earlier one if the video is the same.

    Whole files are compared by content. Parts can be compared only by their header.
    """
    if found.parts is None and before.parts is None:
        is_same = found.file_fingerprint == before.file_fingerprint
    else:
        is_same = found.header_fingerprint == before.header_fingerprint
    own = found.file_fingerprint or found.header_fingerprint
    if found.corrections:  # What was made from the uncorrected pictures is of another video.
        is_same &= found.corrections == before.corrections
        own = fingerprint(own, found.corrections)
    return replace(found, fingerprint=before.fingerprint if is_same else own)


def copies(videos: Iterable[Video]) -> dict[str, list[str]]:
    """For each id, all the ids of that content in order. The first stands for the others."""
    by_id: dict[str, list[str]] = {}
    first_with: dict[str, str] = {}
    for video in videos:
        own = by_id[video.video_id] = [video.video_id]
        digests = (value for name, value in vars(video).items() if name.endswith("fingerprint"))
        # A video may share its file with a second, and its pictures with a third.
        for digest in filter(None, digests):
            if (other := by_id[first_with.setdefault(digest, video.video_id)]) is not own:
                fewer, own = sorted((own, other), key=len)
                own += fewer
                by_id |= dict.fromkeys(fewer, own)
    for ids in {id(ids): ids for ids in by_id.values()}.values():
        ids.sort()
    return by_id


def with_length(clip: Clip, video: Video) -> Clip:
    """A clip that is a whole file ends with its video, once that has been read."""
    if not clip.is_whole_file or not video.duration_s:
        return clip
    flags = tuple(flag for flag in clip.flags if flag != ASSUMED_LENGTH)
    return replace(clip, end_s=video.duration_s, flags=flags)


def as_found(root: Path, video: Video) -> Video:
    """The row of a video whose file has been replaced is stale, and shows the new content.

    Its outputs are then stale at once. A deleted video leaves its outputs current.
    """
    path = root / (video.path or "")
    if video.file_fingerprint and not video.adopted:
        path = own_file(root, video) or path  # It has moved, and has not been verified there.
    is_touched = video.path and file_stamp(path) not in (None, video.file_stamp)
    if is_touched and (digest := content_fingerprint(path)) != video.file_fingerprint:
        error = f"{video.path} has changed since it was verified. Run: mlb download"
        return replace(video, status=STALE, error=error, fingerprint=digest)
    content = video.file_fingerprint or ""
    if video.corrections is None and path.is_file() and was_misread(path, content):
        video = replace(video, fingerprint=fingerprint(content, "misread"))
        error = f"An earlier mlb read {video.path} wrongly. Run: mlb download"
        return replace(video, status=STALE, error=error) if video.status == DONE else video
    return video


def video_state(root: Path, video: Video) -> State:
    path = root / (video.path or "")
    if video.status != DONE:
        return video.status or MISSING
    if video.parts is not None:
        return DONE if set(video.parts) <= set(Parts(path).held()) else MISSING
    if not path.is_file():
        return MISSING
    return DONE if as_found(root, video) is video else STALE


def own_file(root: Path, video: Video) -> Path | None:
    """A user's file that this video is known by."""
    if video.adopted and video.path and (root / video.path).exists():
        return root / video.path
    source = source_of(video.video_id, video.source)
    return root / source if source and not is_url(source) else None


def link_to_fetch(root: Path, video: Video) -> str | None:
    return None if own_file(root, video) else source_of(video.video_id, video.source)


def can_be_had(root: Path, video: Video) -> bool:
    file = own_file(root, video)
    return file.is_file() and video.status != FAILED if file else bool(link_to_fetch(root, video))


def is_fetched(video: Video, clip: Clip) -> bool:
    """False only if the video is held in parts, and they lack some of the clip."""
    end_s = math.inf if clip.is_whole_file else clip.end_s
    return video.fetched_s is None or lies_in(video.fetched_s, clip.start_s, end_s)

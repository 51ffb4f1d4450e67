"""Fetching the fragments of a video that some clips need. Each is kept the moment it is whole."""

import math
from pathlib import Path

from yt_dlp.utils import YoutubeDLError

from mlbcli.core.errors import MlbError
from mlbcli.core.records import Video
from mlbcli.core.timeline import lies_in, union
from mlbcli.stages.download.whole import verify_whole
from mlbcli.store.files import require_room, rewriting
from mlbcli.video.media.fragments import Header, Span, WholeOnly, check_fragment
from mlbcli.video.media.frame_index import Scan
from mlbcli.video.media.parts import Parts
from mlbcli.video.media.remote import OnProgress, Remote
from mlbcli.video.media.verify import verify

# An index's times can be a few frames off. The frames themselves then show which clips fall short,
# and those get the next margin.
_MARGINS_S = (0.1, 1, 10, math.inf)


class PartsTransfer:
    """It lasts through all of a transfer's tries."""

    def __init__(self, root: Path, staging: Path, earlier: Video | None, force: bool) -> None:
        self.root, self.staging, self.force = root, staging, force
        # The row of the parts that are being added to.
        self.recorded = earlier if earlier and earlier.parts is not None and not force else None
        self.fetched: set[Path] = set()
        self.fetched_bytes = 0
        # The start of a fragment whose connection broke, for the next try to go on from.
        self.begun: dict[tuple[Path, int], bytearray] = {}
        # By folder, so that each is read through only once.
        self.damaged: dict[Path, set[int]] = {}

    @property
    def format_id(self) -> str | None:
        """More parts must come from the file that the others came from."""
        return self.recorded.format_id if self.recorded else None

    def fetch(
        self, remote: Remote, spans: list[Span] | None, on_progress: OnProgress
    ) -> tuple[Path, Scan]:
        """Gives the folder of parts or, if every fragment is there, the file that they make."""
        parts = self._folder_for(remote)
        header = parts.header
        self._take_from_unfinished_file(parts)
        # The first fragment has time zero, and the last has the video's end.
        wanted = {0, header.count - 1} | self.damaged[parts.folder]
        lacking = [(0, math.inf)] if spans is None else spans
        for margin_s in _MARGINS_S:
            wanted |= header.fragments_of(lacking, margin_s)
            self._fetch_fragments(remote, parts, wanted, on_progress)
            if len(parts.held()) == header.count:
                break
            try:
                scanned = verify(parts.folder)
            except MlbError as error:
                raise WholeOnly("the file's fragments cannot be decoded on their own") from error
            fetched_s = scanned.index.timeline.fetched_s
            if not (lacking := [span for span in lacking if not lies_in(fetched_s, *span)]):
                return parts.folder, scanned
        whole = self._join(remote, parts)
        return whole, verify_whole(whole, remote)

    def _folder_for(self, remote: Remote) -> Parts:
        if not remote.is_one_file:
            raise WholeOnly("the source is a stream of many files")
        header = Header.read(remote.read)
        header.check_covers(remote.size or 0)
        if self.recorded and header.fingerprint != self.recorded.header_fingerprint:
            raise MlbError(
                "The source now has another file than the one whose parts are here, "
                "so no more can be added. Try again later. "
                "Or start anew with mlb download --force, which makes this video's outputs stale."
            )
        parts = Parts(self.root / header.fingerprint)
        _write(parts.header_path, header.content)
        if parts.folder not in self.damaged:
            self.damaged[parts.folder] = parts.remove_damaged()
        return parts

    def _take_from_unfinished_file(self, parts: Parts) -> None:
        """An interrupted download of the whole file has the first fragments already."""
        header = parts.header
        for unfinished in self.staging.glob("*.part"):
            with unfinished.open("rb") as file:
                if file.read(len(header.content)) != header.content:
                    continue
                for number in range(header.count):
                    if len(content := file.read(header.size_of(number))) < header.size_of(number):
                        break
                    self._keep(parts, number, content)
            unfinished.unlink()

    def _fetch_fragments(
        self, remote: Remote, parts: Parts, wanted: set[int], on_progress: OnProgress
    ) -> None:
        held = parts.held()
        if self.force:
            wanted = wanted | held.keys()
            held = {number: path for number, path in held.items() if path in self.fetched}
        header, missing = parts.header, wanted - held.keys()
        total = sum(map(header.size_of, wanted))
        arrived = total - sum(map(header.size_of, missing))
        require_room(parts.folder, total - arrived)
        for run in union(range(number, number + 1) for number in missing):
            number = run.start
            content = self.begun.pop((parts.folder, number), bytearray())
            start, stop = header.byte_edges[number] + len(content), header.byte_edges[run.stop]
            try:
                for block in remote.blocks(start, stop):
                    content += block
                    arrived += len(block)
                    self.fetched_bytes += len(block)
                    while number in run and len(content) >= (size := header.size_of(number)):
                        self._keep(parts, number, bytes(content[:size]))
                        del content[:size]
                        number += 1
                    on_progress(arrived, total)
            except YoutubeDLError:
                self.begun[parts.folder, number] = content
                raise

    def _keep(self, parts: Parts, number: int, content: bytes) -> None:
        check_fragment(content)
        _write(path := parts.path_for(number, content), content)
        self.fetched.add(path)

    def _join(self, remote: Remote, parts: Parts) -> Path:
        """The source's file, byte for byte."""
        header, size = parts.header, remote.size or 0
        trailer = remote.read(header.byte_edges[-1], size)
        require_room(self.staging, size)
        with (path := self.staging / "joined.mp4").open("wb") as file:
            file.write(header.content)
            file.writelines(fragment.read_bytes() for fragment in parts.held().values())
            file.write(trailer)
        return path


def _write(path: Path, content: bytes) -> None:
    with rewriting(path) as draft:
        draft.write_bytes(content)

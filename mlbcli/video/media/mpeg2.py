"""FFmpeg's MPEG-2 decoder drops the frame that it holds when the picture's size changes."""

import re
from collections.abc import Iterable, Iterator

from mlbcli.video.media.container import Packet

# A sequence header's start code, and then twelve bits each of width and height.
_SIZE = re.compile(rb"\x00\x00\x01\xb3(...)", re.DOTALL)


def drained_at_size_changes(packets: Iterable[Packet]) -> "Iterator[Packet | None]":
    """None comes before each change, to make the decoder give up that frame."""
    size = None
    for packet in packets:
        if packet.is_keyframe and (header := _SIZE.search(bytes(packet))):
            if size not in (None, header[1]):
                yield None
            size = header[1]
        yield packet

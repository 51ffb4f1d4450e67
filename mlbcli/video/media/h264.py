"""Whether an H.264 stream has lost pictures that others refer to, by its slice headers.

FFmpeg invents such pictures without a sign. The stream counts them in `frame_num`, though, which
runs on through a pause in recording and skips at a loss. Sections are those of ITU-T H.264.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

_SLICE, _IDR_SLICE, _SEQUENCE_PARAMETERS = 1, 5, 7
_PROFILES_WITH_CHROMA_FORMAT = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)
_SLICE_HEADER_BYTES = 24


class _Bits:
    """Raises ValueError past the end."""

    def __init__(self, unit: bytes) -> None:
        payload = unit[1:].replace(b"\0\0\3", b"\0\0")
        self.bits, self.position = f"{int.from_bytes(payload):0{8 * len(payload)}b}", 0

    def fixed(self, count: int) -> int:
        self.position += count
        return int(self.bits[self.position - count : self.position], 2)

    def golomb(self) -> int:
        zeros = self.bits.index("1", self.position) - self.position
        return self.fixed(2 * zeros + 1) - 1

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()


class FrameCounter:
    def __init__(self, extradata: bytes) -> None:
        # MP4 and Matroska give each unit's length, where a transport stream has start codes.
        has_lengths = len(extradata) > 8 and extradata[0] == 1
        self.length_bytes = (extradata[4] & 3) + 1 if has_lengths else 0
        # Zero while the width of `frame_num` is unknown, or the stream is free to skip.
        self.width, self.has_fields = 0, False
        self._read([extradata[8:]] if has_lengths else self._units(extradata))

    def skips(self, packets: Iterable[bytes]) -> Iterator[int]:
        """The places, among these consecutive packets, of those that follow a loss (7.4.3)."""
        last_reference = None
        for place, packet in enumerate(packets):
            if picture := self._read(self._units(packet)):
                number, is_reference = picture
                step = (
                    1 if last_reference is None else (number - last_reference) % (1 << self.width)
                )
                # Only the second field of a frame repeats its number.
                if step > 1 or (step == 0 and not self.has_fields):
                    yield place
                    last_reference = None
                if is_reference:
                    last_reference = number

    def _units(self, packet: bytes) -> Iterator[bytes]:
        if not self.length_bytes:
            yield from packet.split(b"\0\0\1")[1:]
            return
        stop = 0
        while (start := stop + self.length_bytes) < len(packet):
            stop = start + int.from_bytes(packet[stop:start])
            yield packet[start:stop]

    def _read(self, units: Iterable[bytes]) -> tuple[int, bool] | None:
        """The first slice's `frame_num`, and whether it is a reference (7.3.3)."""
        with suppress(ValueError):  # A header that is itself broken is for the decoder to find.
            for unit in filter(None, units):
                if (kind := unit[0] & 0x1F) == _SEQUENCE_PARAMETERS:
                    self.width, self.has_fields = _numbering(_Bits(unit))
                elif kind in (_SLICE, _IDR_SLICE) and self.width:
                    (header := _Bits(unit[:_SLICE_HEADER_BYTES])).skip_golombs(3)
                    return header.fixed(self.width), bool(unit[0] & 0x60)
        return None


def _numbering(bits: _Bits) -> tuple[int, bool]:
    """`FrameCounter.width` and `has_fields`, from a sequence parameter set (7.3.2.1.1)."""
    profile = bits.fixed(24) >> 16
    bits.golomb()
    if profile in _PROFILES_WITH_CHROMA_FORMAT:
        is_444 = bits.golomb() == 3
        if is_444 and bits.fixed(1):  # Each colour plane has slices of its own.
            return 0, False
        bits.skip_golombs(2)
        if bits.fixed(2) & 1:
            for number in range(12 if is_444 else 8):
                if bits.fixed(1):
                    _skip_scaling_list(bits, 16 if number < 6 else 64)
    width, order_type = bits.golomb() + 4, bits.golomb()
    if order_type == 0:
        bits.golomb()
    elif order_type == 1:
        bits.fixed(1)
        bits.skip_golombs(2)
        bits.skip_golombs(bits.golomb())
    bits.golomb()
    may_skip = bits.fixed(1)
    bits.skip_golombs(2)
    return 0 if may_skip or width > 16 else width, not bits.fixed(1)


def _skip_scaling_list(bits: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return

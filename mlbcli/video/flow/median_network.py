"""A branch-free 5x5 median, as a list of minimum and maximum steps for the kernels to unroll.

Windows that lie above one another share most of their rows, so one network finds the medians of
`OUTPUT_ROWS` windows: each row is sorted once, and each pair of rows is merged once.
"""

from typing import NamedTuple

WINDOW = 5
RADIUS = WINDOW // 2
OUTPUT_ROWS = 8
INPUT_ROWS = OUTPUT_ROWS + WINDOW - 1
INPUTS = INPUT_ROWS * WINDOW


class Step(NamedTuple):
    """Values are numbered: first the inputs, row by row, then the result of each step."""

    is_maximum: bool
    left: int
    right: int


class _Builder:
    def __init__(self) -> None:
        self.values: dict[Step, int] = {}

    def order(self, left: int, right: int) -> list[int]:
        return [
            self.values.setdefault(Step(is_maximum, left, right), INPUTS + len(self.values))
            for is_maximum in (False, True)
        ]

    def merge(self, left: list[int], right: list[int]) -> list[int]:
        """Batcher's odd-even merge, for sorted lists of any lengths."""
        if not left or not right:
            return left + right
        if len(left) == len(right) == 1:
            return self.order(left[0], right[0])
        first, *evens = self.merge(left[::2], right[::2])
        odds = self.merge(left[1::2], right[1::2])
        merged = [first]
        for odd, even in zip(odds, evens, strict=False):
            merged += self.order(odd, even)
        return merged + odds[len(evens) :] + evens[len(odds) :]

    def sort(self, values: list[int]) -> list[int]:
        half = len(values) // 2
        return self.merge(self.sort(values[:half]), self.sort(values[half:])) if half else values

    def rows(self, first: int, count: int) -> list[int]:
        if count == 1:
            return self.sort(list(range(first * WINDOW, (first + 1) * WINDOW)))
        half = count // 2
        return self.merge(self.rows(first, half), self.rows(first + half, half))


def _build() -> tuple[tuple[Step, ...], tuple[int, ...]]:
    builder = _Builder()
    medians = []
    for top in range(0, OUTPUT_ROWS, 2):
        # Of the 20 values that two windows share, only the middle six can be a median.
        candidates = builder.rows(top + 1, 4)[7:13]
        medians += [builder.merge(candidates, builder.rows(own, 1))[5] for own in (top, top + 5)]
    return tuple(builder.values), tuple(medians)


# Steps that no median needs stay in the list: both compilers drop them.
STEPS, MEDIANS = _build()

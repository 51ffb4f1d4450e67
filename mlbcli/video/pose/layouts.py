"""Where other programs keep each of our 18 joints."""

from typing import NamedTuple

from mlbcli.core.names import Layout

# In place of a joint's number, if the layout lacks it. So it is with every neck that is not
# OpenPose's, which lies midway between the shoulders.
ABSENT = -1


class Order(NamedTuple):
    """The joint counts that a layout comes in, and the number that it gives each of our joints."""

    counts: tuple[int, ...]
    joints: list[int]


_COCO = [0, ABSENT, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]
# Of those with one count, the first is the default.
ORDERS = {
    Layout.COCO: Order((17,), _COCO),
    # As in VideoPose3D and MotionBERT, with the right leg first.
    Layout.H36M: Order((17,), [9, ABSENT, 14, 15, 16, 11, 12, 13, *range(1, 7), *[ABSENT] * 4]),
    Layout.OPENPOSE: Order((18,), list(range(18))),
    Layout.BODY_25: Order((25,), [*range(8), *range(9, 19)]),
    Layout.BODY_25B: Order((25,), _COCO),
    Layout.HALPE: Order((26, 136), _COCO),
    Layout.MEDIAPIPE: Order(
        (33,), [0, ABSENT, 12, 14, 16, 11, 13, 15, 24, 26, 28, 23, 25, 27, 5, 2, 8, 7]
    ),
    Layout.WHOLEBODY: Order((133,), _COCO),
}
JOINT_COUNTS = sorted({count for order in ORDERS.values() for count in order.counts})


def layouts_with(joints: int) -> list[Layout]:
    """The default comes first."""
    return [layout for layout, order in ORDERS.items() if joints in order.counts]

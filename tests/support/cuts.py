"""What makes a cut right in readers that trust its header or ignore its edit list."""

import av
import cv2
import numpy as np


def assert_plain(path, count):
    for options in ({}, {"ignore_editlist": "1"}):
        with av.open(str(path), container_options=options) as file:
            stream = file.streams.video[0]
            packets = [packet for packet in file.demux(stream) if packet.size]
            assert stream.frames == len(packets) == count
            assert packets[0].is_keyframe
            assert not any(packet.is_discard for packet in packets)
            frames = [frame for packet in (*packets, None) for frame in stream.decode(packet)]
            assert len(frames) == count
            assert len({(frame.width, frame.height) for frame in frames}) == 1
            assert (np.diff([frame.pts for frame in frames]) > 0).all()
            assert options or frames[0].pts == 0
    assert cv2.VideoCapture(str(path)).get(cv2.CAP_PROP_FRAME_COUNT) == count

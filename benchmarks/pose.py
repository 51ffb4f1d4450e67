"""`mlb pose`, beside its pose model alone on a pitcher whose place is given."""

import numpy as np

from benchmarks.broadcast import workspace
from benchmarks.harness import Bench, mlb, report, timed
from mlbcli.video.media.decode import read_video
from mlbcli.video.media.frame_index import scan
from mlbcli.video.media.pictures import rgb_pictures
from mlbcli.video.pose.estimates import Region
from mlbcli.video.pose.models import Finder

START_S, END_S = 0.4, 4.8
PITCHER = Region(500, 400, 150, 350)


def run(bench: Bench) -> None:
    (video,) = bench.footage("hd60_splitter*")
    index, estimate = scan(video).index, Finder().get()
    sampling = index.timeline.sampling(25)
    numbers = sampling.frames[sampling.between(START_S, END_S)]

    def alone() -> None:
        with read_video(video, index) as reader:
            for picture in rgb_pictures(reader, numbers, 720):
                estimate(picture, [PITCHER])

    estimate(np.zeros((720, 1280, 3), np.uint8), [PITCHER])
    alone_s = timed(alone)
    for clips in (1, 8):
        root = workspace(bench, f"pose{clips}", video, [(START_S, END_S)] * clips)
        cost = mlb(root, "pose")
        report(
            "mlb pose",
            frames=len(numbers) * clips,
            s=cost.wall_s,
            cpu_s=cost.cpu_s,
            model_alone_cpu_s=alone_s * clips,
            peak_mb=cost.peak_mb,
        )

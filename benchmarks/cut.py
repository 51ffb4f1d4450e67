"""`mlb cut`, beside the fastest ffmpeg commands for the same job, run on every core."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.broadcast import HOUR_S, make_broadcast, workspace
from benchmarks.harness import Bench, ffmpeg, mlb, report, timed
from mlbcli.core.options import Job
from mlbcli.core.timeline import SECOND
from mlbcli.video.media.cut import ENCODING
from mlbcli.video.media.frame_index import scan

CLIP_S = 7
_ENCODE = "-fps_mode", "passthrough", "-preset", ENCODING["preset"], "-crf", ENCODING["crf"]
# The copying peer is not exact: it ends a few frames late.
PEERS = {(): _ENCODE, ("--copy",): ("-c", "copy")}


def run(bench: Bench, video_s: float = HOUR_S, counts: tuple[int, ...] = (1, 4, 24)) -> None:
    video = make_broadcast(bench, video_s)
    timeline = scan(video).index.timeline
    for count in counts:
        starts = np.linspace(2.3, video_s - 2 * CLIP_S, count)
        spans = [(start, start + CLIP_S) for start in starts]
        root = workspace(bench, f"cut{count}", video, spans)
        # The peer is told each clip's first frame and length, without which it is not exact.
        frames = [timeline.frames_between(*span) for span in spans]
        clips = [(timeline.times[each.start] / SECOND, len(each)) for each in frames]
        for options, peer_options in PEERS.items():
            ours = mlb(root, "cut", *options)
            peer_s, peer_cpu_s = _peer(bench, video, clips, peer_options)
            report(
                " ".join(("mlb cut", *options)),
                clips=count,
                s=ours.wall_s,
                ffmpeg_s=peer_s,
                ratio=peer_s / ours.wall_s,
                cpu_ratio=peer_cpu_s / ours.cpu_s,
                peak_mb=ours.peak_mb,
            )


def _peer(bench: Bench, video, clips: list[tuple[float, int]], options) -> tuple[float, float]:
    """Its wall time and CPU time."""
    cores, costs = Job().cores, []
    threads = "-threads", max(1, cores // len(clips))

    def cut(start_s: float, count: int):
        source = *threads, "-ss", f"{max(start_s - 0.001, 0):.6f}", "-i", video
        target = bench.scratch / f"peer{start_s}.mp4"
        return ffmpeg(*source, "-frames:v", count, *threads, *options, target)

    with ThreadPoolExecutor(cores) as pool:
        wall_s = timed(lambda: costs.extend(pool.map(cut, *zip(*clips, strict=True))))
    return wall_s, sum(cost.cpu_s for cost in costs)

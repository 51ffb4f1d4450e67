"""A long 720p60 broadcast, made by repeating real pitches, and clips laid out on it."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import av

from benchmarks.harness import Bench, mlb

RATE = Fraction(60000, 1001)


def make_broadcast(bench: Bench, seconds: float) -> Path:
    """H.264 at 4 Mbit/s with a keyframe every 5 s, like the dataset's videos."""
    once, target = bench.scratch / "once.mp4", bench.scratch / f"game{seconds:g}.mp4"
    if not once.exists():
        with av.open(str(once), "w") as output:
            stream = output.add_stream(
                "libx264", RATE, {"preset": "veryfast", "g": "300", "b": "4M"}
            )
            stream.width, stream.height, count = 1280, 720, 0
            for path in bench.footage("hd60*"):
                with av.open(str(path)) as source:
                    for frame in source.decode(video=0):
                        frame.pts, frame.time_base, frame.pict_type, count = (
                            count,
                            1 / RATE,
                            0,
                            count + 1,
                        )
                        output.mux(stream.encode(frame))
            output.mux(stream.encode(None))
    with av.open(str(once)) as source, av.open(str(target), "w") as output:
        original = source.streams.video[0]
        stream = output.add_stream_from_template(original)
        packets = [
            (bytes(p), p.pts, p.dts, p.duration, p.is_keyframe)
            for p in source.demux(original)
            if p.size
        ]
        for offset in range(0, int(seconds / original.time_base) + 1, original.duration):
            for content, pts, dts, duration, is_keyframe in packets:
                packet = av.Packet(content)
                packet.pts, packet.dts, packet.duration = pts + offset, dts + offset, duration
                packet.stream, packet.time_base, packet.is_keyframe = (
                    stream,
                    original.time_base,
                    is_keyframe,
                )
                output.mux(packet)
    return target


def workspace(bench: Bench, name: str, video: Path, spans: list[tuple[float, float]]) -> Path:
    table = bench.scratch / f"{name}.csv"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows(
            [
                ("clip_id", "video", "start", "end"),
                *((n, video, *span) for n, span in enumerate(spans)),
            ]
        )
    mlb(root := bench.scratch / name, "index", table)
    mlb(root, "download")
    return root


def released_spans(bench: Bench, start_s: float, seconds: float) -> list[tuple[float, float]]:
    """One released game's clips of all kinds that lie in this stretch, moved to start at zero."""
    spans = []
    for kind in ("segmented", "negative", "continuous"):
        for entry in json.loads(
            (bench.data / "annotations" / f"mlb-youtube-{kind}.json").read_text()
        ).values():
            first, last = entry.get("interval") or (entry["start"], entry["end"])
            if (
                "RHlEdXq2DuI" in (entry.get("url") or entry["ytid"])
                and start_s <= first
                and last <= start_s + seconds
            ):
                spans.append((first - start_s, last - start_s))
    return spans

"""Indexing a large folder of clips, and a sweep beside its runs as single commands."""

from itertools import product

import numpy as np

from benchmarks.harness import Bench, mlb, report
from mlbcli import Workspace

FILES = 10_000
HEADS, RATES, SEEDS = ("mean", "max"), ("0.001", "0.01"), ("0", "1", "2")


def _index(bench: Bench) -> None:
    """Every file is a real clip with an ending of its own, so each must be read."""
    (folder := bench.scratch / "clips").mkdir()
    content, rows = bench.footage("hd60*")[0].read_bytes(), ["play_id,pitch_type,game_pk"]
    for number in range(FILES):
        ending = (16).to_bytes(4) + b"free" + number.to_bytes(8)
        (folder / f"play{number}.mp4").write_bytes(content + ending)
        rows.append(f"play{number},{('FF', 'SL')[number % 2]},{number // 100}")
    (table := bench.scratch / "table.csv").write_text("\n".join(rows))
    for work in ("index --clips", "index --clips, again"):
        cost = mlb(bench.scratch / "indexed", "index", "--clips", folder, table)
        report(
            f"mlb {work}", files=FILES, mb_each=len(content) / 1e6, s=cost.wall_s, cpu_s=cost.cpu_s
        )
    report("mlb status on those", s=mlb(bench.scratch / "indexed", "status").wall_s)


def _sweep(bench: Bench, clips: int, width: int, epochs: int) -> None:
    root, folder = bench.scratch / f"sweep-{clips}", bench.scratch / f"features-{clips}"
    folder.mkdir()
    rows = (f"v{n},{('FF', 'SL')[n % 2]},{n % 20}\n" for n in range(clips))
    (table := folder / "clips.csv").write_text("video,type,game\n" + "".join(rows))
    mlb(root, "index", table)
    generator = np.random.default_rng(0)
    for clip_id in Workspace(root).clips().clip_id:
        np.save(folder / f"{clip_id}.npy", generator.random((22, width), np.float32))
    mlb(root, "features", "--import", folder, "--name", "noise")

    def train(head: str, lr: str, seed: str) -> float:
        options = "--head", head, "--lr", lr, "--seed", seed, "--epochs", epochs
        return mlb(root, "train", "--task", "type", *options, "--force").wall_s

    together_s = train(*map(",".join, (HEADS, RATES, SEEDS)))
    apart_s = sum(train(*each) for each in product(HEADS, RATES, SEEDS))
    work = f"Twelve runs on {clips} clips of width {width}, {epochs} epochs"
    report(work, s=together_s, twelve_commands_s=apart_s, ratio=apart_s / together_s)
    report("mlb compare on those", s=mlb(root, "compare").wall_s)


def run(bench: Bench) -> None:
    if not bench.on_gpu:
        _index(bench)
        _sweep(bench, 200, 64, 20)
        _sweep(bench, 2000, 512, 20)

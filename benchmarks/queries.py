"""Commands that only read manifests, at the release's size, beside importing pandas and pyarrow."""

import sys

import numpy as np

from benchmarks.broadcast import workspace
from benchmarks.harness import Bench, command, mlb, report
from mlbcli import Workspace


def run(bench: Bench) -> None:
    if bench.on_gpu:
        return
    mlb(root := bench.scratch / "release", "index", bench.data / "annotations")
    (folder := bench.scratch / "npy").mkdir()
    generator = np.random.default_rng(0)
    for clip in Workspace(root).clips().itertuples():
        np.save(
            folder / f"{clip.clip_id}.npy",
            generator.random((round(3.125 * (clip.end_s - clip.start_s)), 8), np.float32),
        )
    for stream in ("rgb", "flow"):
        mlb(root, "features", "--import", folder, "--name", f"noise-{stream}")
    for task in ("activity", "detect"):
        mlb(root, "train", "--task", task, "--epochs", 1, "--name", task)

    def best(run_once):
        return min((run_once() for _ in range(3)), key=lambda cost: cost.wall_s)

    peer = best(lambda: command(sys.executable, "-c", "import pandas, pyarrow"))
    report("import pandas, pyarrow", s=peer.wall_s)
    for arguments in (
        ["--help"],
        ["status"],
        ["audit"],
        ["eval", "activity-noise-rgb", "activity-noise-flow"],
        ["eval", "detect-noise-rgb"],
        ["train", "--epochs", 1, "--name", "activity"],
        ["report"],
    ):
        cost = best(lambda arguments=arguments: mlb(root, *arguments))
        report(
            f"mlb {' '.join(map(str, arguments))}",
            s=cost.wall_s,
            times_the_import=cost.wall_s / peer.wall_s,
            peak_mb=cost.peak_mb,
        )
    report("The report", mb=(root / "report.html").stat().st_size / 1e6)

    video = bench.footage("hd60*")[0]
    small = workspace(bench, "finished", video, [(0.5, 1), (2, 2.5)])
    for stage in ("download", "cut", "extract", "features", "pose"):
        mlb(small, stage)
        cost = best(lambda stage=stage: mlb(small, stage))
        report(f"mlb {stage}, finished", s=cost.wall_s, times_the_import=cost.wall_s / peer.wall_s)

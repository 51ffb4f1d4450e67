"""The demo's chain: draw, serve on loopback, then download, cut, extract, train and score."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np

from mlbcli.core.devices import resolve_device
from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.names import Crop, Kind, Stream
from mlbcli.core.options import DEFAULT_FPS, Access, Job, Selection, TrainRequest
from mlbcli.core.progress import Outcome, Reporter
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.running import workers
from mlbcli.running.runner import run_units
from mlbcli.stages.cut.stage import cut
from mlbcli.stages.download.stage import download
from mlbcli.stages.index import Indexing, index
from mlbcli.stages.pose.stage import import_poses
from mlbcli.store.files import rewriting
from mlbcli.store.layout import SYNTHETIC_MARK, Store
from mlbcli.store.snapshot import Snapshot
from mlbcli.workflows.demo.drawing import Drawing, pitcher_keypoints
from mlbcli.workflows.demo.script import Game, write_annotations, write_game
from mlbcli.workflows.planner.carry_out import carry_out
from mlbcli.workflows.planner.plan import Plan
from mlbcli.workflows.planner.task_goal import FeatureChoice, task_goal

GAMES = 3
SIZE = 72
BACKBONE = "timm/resnet18.a1_in1k"


def run_demo(store: Store, job: Job, reporter: Reporter) -> list[str]:
    """Gives the names of its runs."""
    resolve_device(job.device)
    if not store.is_synthetic and store.clips.path.exists():
        raise MlbError(f"{store.root} holds real clips. Give the demo its own: mlb --root DIR demo")
    sources = store.root / "data" / "synthetic"
    sources.mkdir(parents=True, exist_ok=True)
    store.clips.path.parent.mkdir(exist_ok=True)
    (store.clips.path.parent / SYNTHETIC_MARK).write_text(
        "mlb demo drew this workspace's videos.\n"
    )

    def require(*outcomes: Outcome) -> None:
        for outcome in outcomes:
            reporter.finished(outcome)
            if not outcome.complete:
                raise StopStage(f"The demo stopped, because {outcome.stage} did not finish.")

    scripts = [write_game(number) for number in range(GAMES)]
    # One more is left out of the annotations, to try `mlb predict` on.
    _draw([*scripts, replace(write_game(GAMES), video_id="unseen")], sources, job, reporter)
    access = Access(use_proxy=False)
    if store.clips.path.exists():
        # Its server is gone, so any video that is still missing is adopted.
        require(download(store, job, reporter, access, sources))
    else:
        with _serving(sources) as base_url:
            write_annotations(scripts, base_url, sources)
            reporter.note(index(store, Indexing([sources]), reporter))
            require(download(store, job, reporter, access))

    pitches = replace(job, selection=Selection(kinds=(Kind.SEGMENTED,)))
    require(cut(store, pitches, reporter))
    require(import_poses(store, pitches, reporter, _write_keypoints(scripts, sources), None))
    experiments = Experiments(Snapshot(store))
    # The drawn players stand in the middle square, and a wider crop makes them too small.
    choice = FeatureChoice(BACKBONE, tuple(Stream), DEFAULT_FPS, SIZE, Crop.CENTRE)
    goal = task_goal(experiments, TrainRequest(), job, choice)
    progress = carry_out(Plan(experiments, goal), reporter, access)
    if not progress.complete:
        raise StopStage("The demo stopped, because some of its clips failed.")
    return list(progress.runs.values())


def _write_keypoints(games: list[Game], folder: Path) -> Path:
    arrays: dict[str, Any] = {
        game.pitch_id(number): pitcher_keypoints(pitch, DEFAULT_FPS)
        for game in games
        for number, pitch in enumerate(game.pitches)
    }
    with rewriting(path := folder / "keypoints.npz") as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)
    return path


def _draw(games: list[Game], folder: Path, job: Job, reporter: Reporter) -> None:
    units = [
        Drawing(game, path)
        for game in games
        if not (path := folder / f"{game.video_id}.mp4").exists()
    ]
    errors: list[str] = []
    pool = workers.process_pool(job, len(units), folder)
    stopped = run_units(units, pool, errors.extend, reporter.progress("draw", len(units), "games"))
    if stopped or errors:
        raise StopStage(stopped or errors[0])


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # yt-dlp hangs up on its probing request.
            super().handle()


@contextmanager
def _serving(folder: Path) -> Iterator[str]:
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(_QuietHandler, directory=str(folder))
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

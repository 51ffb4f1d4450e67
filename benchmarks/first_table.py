"""From annotations to the first table: `mlb run`, beside the five single commands."""

import math
import shutil
from pathlib import Path

from benchmarks.broadcast import make_broadcast
from benchmarks.harness import Bench, mlb, report
from mlbcli.annotations.overlap import Coverage, by_video
from mlbcli.core.records import Clip
from mlbcli.store.costs import VIDEO_BYTES_PER_S
from mlbcli.store.files import disk_used
from mlbcli.store.layout import Store
from tests.support.server import serving
from tests.support.tube import (
    CHUNK_BYTES,
    FRAGMENT_S,
    Tube,
    install_extractor,
    release_with_one_game,
    repeated,
)
from tests.support.videos import ffmpeg

CHAIN = ("download", "extract", "features", "train", "eval")
STRETCH_S = 1200


def run(bench: Bench) -> None:
    install_extractor()
    mlb(root := bench.scratch / "release", "index", bench.data / "annotations")
    clips = list(Store(root).clips.read().values())
    with serving() as server:
        _all_games_in_small_pictures(bench, Tube(server), clips)
        _one_stretch_at_full_size(bench, Tube(server), clips)


def _fragments(bench: Bench, rate: float, *options: object) -> Path:
    """Real pitches, as three of YouTube's fragments."""
    frames, target = round(rate * FRAGMENT_S), bench.scratch / f"fragments{rate:.0f}.mp4"
    keyframes = ("-r", rate, "-g", frames, "-sc_threshold", 0, "-frames:v", 3 * frames)
    ffmpeg("-i", make_broadcast(bench, 20), *keyframes, "-preset", "veryfast", *options, target)
    return target


def _serve(bench: Bench, tube: Tube, fragments: Path, game: str, span_s=(0, math.inf)) -> Path:
    """Gives the folder of the game's annotations. Requests shrink with the video's bit rate."""
    shutil.rmtree(folder := bench.scratch / "game", ignore_errors=True)
    length_s = release_with_one_game(
        bench.data / "annotations", game, tube.link(game), folder, span_s
    )
    content = repeated(fragments, length_s + 1, bench.scratch / "game.mp4").read_bytes()
    tube.server.files.clear()
    tube.offer(game, content)
    tube.chunk_bytes = round(CHUNK_BYTES * min(len(content) / (length_s * VIDEO_BYTES_PER_S), 1))
    return folder


def _measure(bench: Bench, tube: Tube, annotations: Path, *commands: tuple) -> dict[str, float]:
    shutil.rmtree(root := bench.scratch / "workspace", ignore_errors=True)
    mlb(root, "index", annotations)
    tube.server.sent.clear()
    costs = [mlb(root, *command) for command in commands]
    return {
        "mb": sum(tube.server.sent) / 1e6,
        "requests": len(tube.server.sent),
        "disk_mb": disk_used(root) / 1e6,
        "cpu_s": sum(cost.cpu_s for cost in costs),
        "wall_s": sum(cost.wall_s for cost in costs),
    }


def _compare(work: str, ours: dict[str, float], theirs: dict[str, float], *names: str) -> None:
    for name in names:
        report(
            f"{work}, {name}", ours=ours[name], peer=theirs[name], ratio=theirs[name] / ours[name]
        )


def _all_games_in_small_pictures(bench: Bench, tube: Tube, clips: list[Clip]) -> None:
    fragments = _fragments(bench, 25, "-s", "128x72", "-b:v", "80k")
    selectors = (), *(("--task", task) for task in ("activity", "pitch", "detect"))
    totals = {selector: {"mb": 0.0, "requests": 0} for selector in selectors}
    for game in sorted({clip.video_id for clip in clips}):
        annotations = _serve(bench, tube, fragments, game)
        for selector, total in totals.items():
            measured = _measure(bench, tube, annotations, ("download", *selector))
            total.update({name: total[name] + measured[name] for name in total})
    for selector in selectors[1:]:
        _compare(f"20 games, {selector[1]}", totals[selector], totals[()], "mb", "requests")


def _one_stretch_at_full_size(bench: Bench, tube: Tube, clips: list[Clip]) -> None:
    game, start_s = _typical_stretch(clips)
    fragments = _fragments(bench, 60000 / 1001, "-b:v", "4M")
    annotations = _serve(bench, tube, fragments, game, (start_s, start_s + STRETCH_S))
    ours = _measure(bench, tube, annotations, ("run",))
    theirs = _measure(bench, tube, annotations, *((command,) for command in CHAIN))
    _compare(f"{game} from {start_s} s", ours, theirs, *ours)


def _typical_stretch(clips: list[Clip]) -> tuple[str, int]:
    """The one whose pitch clips, and all of whose clips, cover it as the release's do the whole."""

    def shares(chosen: list[Clip], length_s: float) -> tuple[float, float]:
        pitches = [clip for clip in chosen if clip.kind == "segmented"]
        return Coverage(pitches).total_s / length_s, Coverage(chosen).total_s / length_s

    games = by_video(clips)
    wanted = shares(clips, sum(max(clip.end_s for clip in own) for own in games.values()))

    def mismatch(stretch: tuple[str, int]) -> float:
        game, start_s = stretch
        inside = [c for c in games[game] if start_s <= c.start_s < c.end_s <= start_s + STRETCH_S]
        length_s = max((clip.end_s - start_s for clip in inside), default=0)
        if length_s < 0.95 * STRETCH_S:
            return 9
        return sum(abs(a / b - 1) for a, b in zip(shares(inside, length_s), wanted, strict=True))

    return min(((game, at) for game in sorted(games) for at in range(0, 12_000, 100)), key=mismatch)

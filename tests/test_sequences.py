"""Random sequences of commands on a tiny workspace. Each is checked against a plain record."""

import json
import random
import shutil
import tempfile
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlbcli import MlbError
from mlbcli.experiments.runs import find_run
from mlbcli.models.tasks import TASKS
from tests.support import tiny
from tests.support.cli import Mlb

ANY_STATUS = (0, 1, 2)
# Each file's content. Two have one name, and two others are copies.
VIDEOS = {"2023": {"a": 0, "b": 1, "c": 2}, "2024": {"a": 3, "d": 1, "e": 2}}


def annotations(season, folder, shift_s):
    """Clips of the videos in `folder`. The fifth pitch overlaps the tested fourth."""
    rows, stretches = [], {}
    for name in VIDEOS[season]:
        video = f"../{folder}/{name if name in VIDEOS[folder] else 'a'}.mp4"
        for n, start in enumerate([shift_s, 8, 16, 24, 23]):
            label, kind = [("ball", "fastball"), ("strike", "curveball")][n % 2]
            subset, key = "testing" if n == 3 else "training", f"{season}-{name}-{n}"
            place = {"video": video, "start": start, "end": start + 2}
            facts = {"labels": label, "type": kind, "speed": 80 + n, "subset": subset}
            rows.append({"clip_id": f"p{key}", **place, **facts})
            if n < 4:
                pause = {"start": start + 2.5, "end": start + 4.5, "kind": "negative"}
                rows.append({"clip_id": f"n{key}", **place | pause})
                events = [{"label": label, "segment": [1, 2]}]
                stretch = {"url": video, "start": start, "end": start + 4, "subset": subset}
                stretches[f"c{key}"] = stretch | {"annotations": events}
    return pd.DataFrame(rows), stretches


def noise(generator, length_s):
    return generator.normal(size=(round(2 * length_s), 3)).astype(np.float32)


def readable(read, *arguments):
    try:
        return read(*arguments)
    except MlbError:
        return None


class Session:
    def __init__(self, folder, content_file):
        self.folder, self.content_file = folder, content_file
        self.mlb, self.generator = Mlb(self.folder / "workspace"), np.random.default_rng(0)
        # Every content that each file has had, and the file that each clip was annotated on.
        self.contents, self.file_of = {}, {}
        # What may be the only copy: imports by clip, with the clip's place; and frames.
        self.imports, self.frames, self.runs, self.checked = {}, {}, set(), set()
        for season, contents in VIDEOS.items():
            for name, content in contents.items():
                self.put(f"{season}/{name}.mp4", content)

    def put(self, path, content):
        (self.folder / path).parent.mkdir(exist_ok=True)
        (self.folder / path).unlink(missing_ok=True)
        shutil.copy(self.content_file(content), self.folder / path)
        self.contents.setdefault(path, []).append(content)

    def command(self, *arguments, kill=None):
        with tiny.killed_at(self.mlb.root, kill):
            return self.mlb(*arguments, status=ANY_STATUS)

    def places(self):
        clips = self.mlb.workspace.clips().itertuples()
        return {clip.clip_id: (clip.video_id, clip.start_s, clip.end_s) for clip in clips}

    def index(self, season, folder, shift_s, replace):
        table, stretches = annotations(season, folder, shift_s)
        table.to_csv(self.folder / season / "clips.csv", index=False)
        (self.folder / season / "continuous.json").write_text(json.dumps(stretches))
        self.mlb("index", self.folder / season, *["--replace"] * replace)
        files = dict(zip(table.clip_id, table.video, strict=True))
        files |= {key: stretch["url"] for key, stretch in stretches.items()}
        self.file_of |= {key: path.removeprefix("../") for key, path in files.items()}

    def import_features(self, width, count, kill):
        folder, places = Path(tempfile.mkdtemp(dir=self.folder)), self.places()
        arrays = {
            key: noise(self.generator, end_s - start_s)[:, :width]
            for key, (_, start_s, end_s) in list(places.items())[:count]
        }
        for key, array in arrays.items():
            np.save(folder / f"{key}.npy", array)
        self.command("features", "--import", folder, "--name", "own", "--workers", 1, kill=kill)
        for key, array in arrays.items():
            if np.array_equal(readable(self.mlb.workspace.features, key, "own"), array):
                self.imports[key] = array, places[key]
            else:
                assert width != 3 or kill is not None

    def extract(self, force, kill):
        self.command("download")
        self.command(*tiny.EXTRACT, *["--force"] * force, kill=kill)

    def compute_features(self, force, kill):
        self.extract(False, None)
        self.command(*tiny.FEATURES, *["--force"] * force, kill=kill)

    def replace_a_video(self, path):
        self.put(path, 1 + max(map(max, self.contents.values())))
        self.frames = {}

    def move_a_video_away(self, path):
        (self.folder / path).unlink(missing_ok=True)

    def train(self, task, features, split, force, kill):
        options = ("--task", task, "--features", features, "--split", split, *["--force"] * force)
        self.command("train", "--head", "mean", "--epochs", 2, *options, kill=kill)

    def clean(self, stage, unused, kill):
        self.command("clean", stage, *["--unused"] * unused, kill=kill)

    def nothing_irreplaceable_is_gone(self):
        places, workspace = self.places(), self.mlb.workspace
        for key, (array, place) in self.imports.items():
            if places.get(key) == place:
                assert np.array_equal(workspace.features(key, "own"), array)
        for key, place in self.frames.items():
            if places.get(key) == place and not (self.folder / self.file_of[key]).exists():
                workspace.frames(key, tiny.FPS)
        self.frames = {
            key: place
            for key, place in places.items()
            if readable(workspace.frames, key, tiny.FPS) is not None
        }
        runs = {run["run"] for run in self.mlb("eval", "--json").json}
        assert runs >= self.runs
        self.runs = runs

    def current_outputs_show_their_clips_video(self):
        workspace = self.mlb.workspace
        for key, (_, start_s, _) in self.places().items():
            contents = self.contents[path := self.file_of[key]]
            contents = contents[-1:] if (self.folder / path).exists() else contents
            for values in (
                readable(workspace.frames, key, tiny.FPS),
                readable(workspace.features, key, tiny.COLOUR),
            ):
                assert values is None or any(tiny.shows(values, each, start_s) for each in contents)

    def current_runs_leak_nothing_and_can_be_trained_again(self):
        manifests = sorted(self.mlb.root.glob("manifests/*.*"))
        state = hash(tuple(path.read_bytes() for path in manifests if path.is_file()))
        for run in self.mlb("eval", "--json").json:
            if not run["stale"] and (run["run"], state) not in self.checked:
                self.checked.add((run["run"], state))
                folder = find_run(self.mlb.root, run["run"]).path
                parts = pd.read_parquet(folder / "split.parquet").set_index("clip_id").part
                self.check_parts(parts, run["split"])
                weights = self.train_with_another_test_part(run, parts.index[parts == "test"])
                assert weights == (folder / "weights.safetensors").read_bytes()

    def check_parts(self, parts, split):
        places = self.places()
        for first, second in combinations(parts.index, 2):
            paths = [self.file_of[key] for key in (first, second)]
            # A file's content is known only if it has been there, unchanged, all along.
            contents = [self.contents[p] if (self.folder / p).exists() else p for p in paths]
            if parts[first] != parts[second] and contents[0] == contents[1]:
                assert split == "clean"
                assert max(places[first][1], places[second][1]) >= min(
                    places[first][2], places[second][2]
                )

    def train_with_another_test_part(self, run, tested):
        """Its clips get other labels. With imports, they get other features, and one is cut."""
        other = Mlb(Path(tempfile.mkdtemp(dir=self.folder)) / "workspace")
        shutil.copytree(
            self.mlb.root, other.root, symlinks=True, ignore=shutil.ignore_patterns("runs*")
        )
        clips = other.manifest("clips", "clip_id")
        clips.loc[tested, ["pitch_type", "speed_mph"]] = "cutter", 60
        clips["labels"] = [["balk"] if key in tested else old for key, old in clips.labels.items()]
        if run["features"] == "own":
            clips.loc[tested[0], "end_s"] -= 0.5
        clips.reset_index().to_parquet(other.root / "manifests" / "clips.parquet")
        events = other.manifest("events")
        events.loc[events.clip_id.isin(tested), "label"] = "bunt"
        events.to_parquet(other.root / "manifests" / "events.parquet")
        if run["features"] == "own":
            for key in tested:
                length_s = clips.end_s[key] - clips.start_s[key]
                np.save(other.root.parent / f"{key}.npy", 9 * noise(self.generator, length_s))
            other("features", "--import", other.root.parent, "--name", "own")
        options = [word for key in ("task", "features", "split") for word in (f"--{key}", run[key])]
        other("train", "--head", "mean", "--epochs", 2, "--name", "again", *options)
        return (other.root / "runs" / "again" / "weights.safetensors").read_bytes()


def random_step(session, chance):
    def flag():
        return chance.random() < 0.3

    seasons, video = chance.choices(list(VIDEOS), k=2), chance.choice(list(session.contents))
    # The change of a file before which the command is killed; None lets it finish.
    kill = chance.choice([None, None, chance.randrange(14)])
    run = [chance.choice(each) for each in ([*TASKS], ["own", tiny.COLOUR], ["clean", "game"])]
    return chance.choice(
        [
            (session.index, seasons[0], seasons[flag()], int(flag()), flag()),
            (session.import_features, chance.choice([3, 3, 2]), chance.choice([2, 100]), kill),
            (session.extract, flag(), kill),
            (session.compute_features, flag(), kill),
            (session.replace_a_video, video),
            (session.move_a_video_away, video),
            *[(session.train, *run, flag(), kill)] * 2,
            *[(session.clean, chance.choice(["extract", "features"]), flag(), kill)] * 2,
        ]
    )


@pytest.fixture(scope="module")
def content_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contents")
    return cache(lambda content: tiny.write_content(folder / f"{content}.mp4", content))


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 14))]
)
def test_no_sequence_of_commands_loses_data_or_leaks(monkeypatch, tmp_path, content_file, seed):
    tiny.add_backbone(monkeypatch)
    session, chance = Session(tmp_path, content_file), random.Random(seed)
    for season in VIDEOS:
        session.index(season, season, 0, False)
    session.import_features(3, 100, None)
    session.compute_features(False, None)
    session.train([*TASKS][seed % len(TASKS)], "own", ("game", "clean")[seed % 2], False, None)
    for _ in range(20):
        session.nothing_irreplaceable_is_gone()
        session.current_outputs_show_their_clips_video()
        session.current_runs_leak_nothing_and_can_be_trained_again()
        step, *arguments = random_step(session, chance)
        print(step.__name__, arguments)
        step(*arguments)

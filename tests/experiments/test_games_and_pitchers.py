"""Splits, intervals and tables by game and by pitcher."""

import csv
import io
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from mlbcli.annotations.groups import Groups
from mlbcli.core.names import Kind, Part, SplitRule
from mlbcli.core.records import MODEL_LABELLED, WHOLE_FILE, Clip
from mlbcli.experiments.splits import split_clips
from tests.support.planted import plant


def pitch(name, **fields):
    whole = {"kind": Kind.SEGMENTED, "video_id": name, "flags": (WHOLE_FILE,), "labels": ()}
    return Clip(clip_id=name, start_s=0, end_s=5, **whole | fields)


def rows(*columns):
    """150 files of one pitch. Each of five pitchers has his own speed, and mostly one type."""
    chance, made = np.random.default_rng(0), []
    for number in range(150):
        pitcher = number % 5
        row = {
            "video": f"v{number}",
            "type": ("FF", "SL")[(pitcher + (chance.random() < 0.2)) % 2],
            "speed": round(80 + 4 * pitcher + chance.normal(), 1),
        }
        named = {"game": f"g{number // 15}", "pitcher": f"P{pitcher}"}
        made.append(row | {column: named[column] for column in columns})
    return made


def train(mlb, task, *options):
    plant(mlb, "noise", lambda clip, generator: generator.normal(size=(3, 4)))
    mlb("train", "--task", task, "--head", "max", "--epochs", 1, "--name", "run", *options)
    clips = mlb.manifest("clips", "clip_id")
    return clips.join(mlb.run_file("run", "split").set_index("clip_id"))


def test_splits_and_intervals_go_by_the_game_column(mlb):
    mlb.index_rows(rows("game"))
    clips = train(mlb, "type", "--split", "game")
    assert Counter(clips.groupby("game").part.agg(lambda parts: "/".join(set(parts)))) == {
        "train": 7,
        "validation": 1,
        "test": 2,
    }
    (result,) = mlb("eval", "--by", "game", "--json").json
    assert (result["test_games"], result["pitcher_baseline"]) == (2, None)
    assert result["by"].keys() == set(clips[clips.part == "test"].game)
    # With two games, the resamples' ends are the games' own scores.
    own = sorted(each["metrics"]["accuracy"] for each in result["by"].values())
    assert result["intervals"]["accuracy"] == approx(own)
    assert "No test clip names a pitcher" in mlb("eval", "--by", "pitcher", status=2).err
    assert "name no pitcher" in mlb("train", "--task", "type", "--split", "pitcher", status=2).err
    mlb("export", "clips", "--games", "g1")
    assert len((mlb.root / "exports" / "clips.csv").read_text().splitlines()) == 1 + 15


def test_files_with_no_game_are_not_called_games(mlb):
    mlb.index_rows([row | {"start": 0, "end": 5} for row in rows()])
    train(mlb, "type", "--split", "game")
    printed = " ".join(mlb("eval", "--by", "game").out.split())
    assert "resample the 30 test files" in printed
    assert "clips of the same game may be in both parts" in printed
    assert "game" not in printed.partition("No game is known")[0].lower()
    (result,) = mlb("eval", "--json").json
    assert (result["test_games"], result["clips_without_game"]) == (0, 150)


def test_the_pitchers_usual_speed_is_scored_even_if_he_is_named_after_training(mlb):
    mlb.index_rows(rows("game"))
    train(mlb, "speed")
    mlb.index_rows(rows("game", "pitcher"))
    clips = mlb.manifest("clips", "clip_id").join(mlb.run_file("run", "split").set_index("clip_id"))
    trained, tested = (clips[clips.part == part] for part in ("train", "test"))
    errors = {
        name: tested.speed_mph - tested.pitcher.map(trained.groupby("pitcher").speed_mph.agg(name))
        for name in ("median", "mean")
    }
    (result,) = mlb("eval", "--by", "pitcher", "--json").json
    assert not result["stale"]
    assert result["pitcher_baseline"] == approx(
        {"mae": errors["median"].abs().mean(), "rmse": (errors["mean"] ** 2).mean() ** 0.5}
    )
    guessed = mlb.run_file("run", "predictions").set_index("clip_id").score.str[0]
    by_pitcher = (guessed - tested.speed_mph).abs().groupby(tested.pitcher).mean().to_dict()
    assert {name: own["metrics"]["mae"] for name, own in result["by"].items()} == approx(by_pitcher)
    tidy = csv.DictReader(io.StringIO(mlb("eval", "--by", "pitcher", "--format", "csv").out))
    maes = {row["pitcher"]: float(row["value"]) for row in tidy if row["metric"] == "mae"}
    assert maes == approx(by_pitcher | {"": result["metrics"]["mae"]})


def test_no_pitcher_is_in_two_parts_however_he_is_spelt(mlb):
    table = rows("game", "pitcher")
    for number, row in enumerate(table):
        row["pitcher"] = ("José {}", "{}, JOSE")[number % 2].format(row["pitcher"])
    table[0]["pitcher"] = ""
    mlb.index_rows(table)
    clips = train(mlb, "type", "--split", "pitcher")
    assert list(clips.part.groupby(clips.pitcher.str.extract(r"(P\d)")[0]).nunique()) == [1] * 5
    (result,) = mlb("eval", "--json").json
    assert result["clips_dropped"] == {"clips with no known pitcher": 1}
    assert result["pitcher_baseline"] == result["baseline"]


def test_a_number_takes_its_name_from_another_table_and_namesakes_stay_apart():
    stated = [
        ("7", "7"),
        ("Ace", "7"),
        ("Ace", "acea001"),
        ("Luis Garcia", "1"),
        ("Luis Garcia", "2"),
    ]
    clips = [pitch(str(n), pitcher=name, pitcher_id=key) for n, (name, key) in enumerate(stated)]
    groups = Groups(clips, {clip.video_id: [clip.video_id] for clip in clips})
    names = ["Ace", "Ace", "Ace", "Luis Garcia (1)", "Luis Garcia (2)"]
    assert [groups.merged(clip).pitcher for clip in clips] == names


def test_naming_the_games_of_broadcasts_moves_no_clip():
    clips = [pitch(f"v{n}", flags=()) for n in range(20)]
    named = [replace(clip, game=f"game of {clip.video_id}") for clip in clips]
    before, after = (split_clips(each, SplitRule.GAME).parts for each in (clips, named))
    assert list(before.values()) == list(after.values())


@pytest.mark.parametrize("seed", range(8))
def test_small_games_and_unlabelled_files_starve_no_part(seed):
    sizes = {f"{seed}-{size}": size for size in (79, 41, 2, 1)}
    clips = [pitch(f"{game}-{n}", game=game) for game, size in sizes.items() for n in range(size)]
    strays = [pitch(f"stray{n}", labels=None) for n in range(100)]
    parts = split_clips(clips + strays, SplitRule.CLEAN).parts
    assert Counter(parts[clip] for clip in clips) == {Part.TRAIN: 82, Part.TEST: 41}


@pytest.mark.parametrize("rule", [SplitRule.CLEAN, SplitRule.GAME, SplitRule.PITCHER])
def test_negatives_and_a_models_rows_keep_to_their_game_or_pitcher(rule):
    others = ({}, {"kind": Kind.NEGATIVE}, {"flags": (WHOLE_FILE, MODEL_LABELLED)})
    clips = [
        pitch(f"{n}-{place}", game=f"g{n % 10}", pitcher=f"p{n % 10}", **fields)
        for n in range(50)
        for place, fields in enumerate(others)
    ]
    split = split_clips(clips, rule)
    assert len({(clip.game, part) for clip, part in split.parts.items()}) == 10
    assert Counter(clip.kind for clip in split.clips(Part.TEST)) == {
        "segmented": 10,
        "negative": 10,
    }
    assert len(split.dropped) == 15

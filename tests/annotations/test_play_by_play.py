"""The release joined to Retrosheet's play-by-play."""

import csv
import hashlib
import random

import pytest
from pytest import approx  # noqa: PT013

from mlbcli.annotations import mlb_youtube, retrosheet
from mlbcli.annotations.play_by_play import as_released, placed
from mlbcli.store.layout import Store
from tests.support.cli import Mlb
from tests.support.planted import small_release

GAME = """id,NYA201710030
start,one,"First Batter",0,1,4
start,ace,"The Ace",1,0,1
play,1,0,one,11,B1C,SB2
play,1,0,one,22,B1C.*BF,NP
sub,two,"Pinch Hitter",0,1,11
sub,pen,"The Reliever",1,0,1
play,1,0,two,22,B1C.*BF.F>X,S8
start,three,"Third Batter",0,2,5
play,1,0,three,30,VVVV,IW
"""


@pytest.fixture(scope="module")
def joined(real_data, tmp_path_factory):
    mlb = Mlb(tmp_path_factory.mktemp("joined"))
    mlb("index", real_data / "annotations")
    said = mlb("index", "--play-by-play", real_data / "retrosheet").err
    assert "Placed 5,841 pitch clips in Retrosheet's play-by-play; 5 could not be placed." in said
    return mlb


def test_a_plate_appearance_goes_on_through_steals_and_substitutions(tmp_path):
    (path := tmp_path / "game.EVE").write_text(GAME)
    pitches = retrosheet.read_games([path])["NYA201710030"]
    assert [(p.pitcher_id, p.batter[0], p.balls, p.strikes, p.outcome) for p in pitches] == [
        ("ace", "F", 0, 0, "ball"),
        ("ace", "F", 1, 0, "called strike"),
        ("ace", "F", 1, 1, "ball"),
        ("ace", "F", 2, 1, "foul"),
        ("pen", "P", 2, 2, "foul"),
        ("pen", "P", 2, 2, "in play"),
        ("pen", "T", 0, 0, "intentional walk"),
    ]


def test_counts_and_batters_are_those_that_retrosheet_states_for_each_ball_in_play(real_data):
    files = retrosheet.event_files(real_data / "retrosheet")
    stated = [
        (int(row[1]), row[4])
        for file in files
        for row in csv.reader(file.read_text().splitlines())
        if row[0] == "play" and row[5].endswith("X")
    ]
    pitches = (pitch for game in retrosheet.read_games(files).values() for pitch in game)
    assert [
        (p.inning, f"{p.balls}{p.strikes}") for p in pitches if p.outcome == "in play"
    ] == stated


def test_who_pitched_in_the_release(joined, real_data):
    found, clips = joined("audit", "--json").json, joined.manifest("clips")
    with (real_data / "retrosheet" / "games.csv").open() as file:
        assert set(zip(clips.video_id, clips.game, strict=True)) == set(
            map(tuple, [*csv.reader(file)][1:])
        )
    assert len(found["pitchers"]) == 60
    most = [(name, own["clips"]) for name, own in found["pitchers"].items()][:2]
    assert most == [("Dallas Keuchel", 461), ("Justin Verlander", 395)]
    assert (found["play_by_play"]["placed"], found["play_by_play"]["not_placed"]) == (5841, 5)
    outcomes = [each["outcome"] for each in found["play_by_play"]["disagreements"]]
    assert (len(outcomes), outcomes.count("foul tip")) == (42, 39)
    by_pitcher = {task: own["pitcher"] for task, own in found["pitcher_scores"].items()}
    assert by_pitcher.pop("speed") == approx(4.03, abs=0.005)
    assert by_pitcher == approx({"type": 0.602, "fastball": 0.647, "fast-slow": 0.82}, abs=5e-4)
    constant = [own["constant"] for own in found["pitcher_scores"].values()]
    assert constant == approx([4.83, 0.566, 0.566, 0.793], abs=0.003)

    pitches = clips[clips.kind == "segmented"]
    wrapped = pitches[pitches["flags"].map(len) > 0]
    assert (len(wrapped), wrapped.pitcher.notna().sum()) == (94, 92)
    trained, tested = (
        set(pitches[pitches.subset == s].pitcher.dropna()) for s in ("training", "testing")
    )
    assert tested <= trained
    assert clips[clips.kind != "segmented"].pitcher.isna().all()
    assert max(map(len, joined("audit").out.splitlines())) <= 80


def test_reading_the_release_again_keeps_its_pitchers(joined, real_data):
    before = Store(joined.root).clips.read()
    joined("index", real_data / "annotations")
    assert Store(joined.root).clips.read() == before


def test_with_clips_missing_none_gets_another_pitch(joined, real_data):
    whole = [clip for clip in Store(joined.root).clips.read().values() if clip.pitcher]
    some = random.Random(0).sample(whole, len(whole) * 9 // 10)
    games = retrosheet.read_games(retrosheet.event_files(real_data / "retrosheet"))
    found = {clip for clip in placed(map(as_released, some), games) if clip.pitcher}
    assert found <= set(some)
    assert len(found) > 0.9 * len(some)


def test_no_path_fetches_the_pinned_play_by_play_too(mlb, server, monkeypatch, real_data):
    for name in retrosheet.SHA256:
        server.files[name] = (real_data / "retrosheet" / name).read_bytes()
        assert hashlib.sha256(server.files[name]).hexdigest() == retrosheet.SHA256[name]
    for file in (real_data / "annotations").iterdir():
        server.files[file.name] = file.read_bytes()
    monkeypatch.setattr(mlb_youtube, "RELEASE_URL", f"{server.url}/")
    monkeypatch.setattr(retrosheet, "MIRROR_URL", f"{server.url}/")
    assert "20 games and 60 pitchers" in mlb("index").err


@pytest.mark.parametrize(
    ("content", "message"),
    [(GAME, "None of the play-by-play's 1 game fits"), (GAME[:85], "line 4"), ("a,b", 'no "id"')],
)
def test_play_by_play_that_fits_nothing_changes_nothing(mlb, tmp_path, content, message):
    mlb("index", small_release(tmp_path / "release", games=2))
    (path := tmp_path / "game.EVE").write_text(content)
    assert message in mlb("index", "--play-by-play", path, status=2).err
    assert mlb.manifest("clips").pitcher.isna().all()

"""`mlb index --clips`, and clips that are whole files."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

from tests.support import tiny
from tests.support.cli import Mlb
from tests.support.videos import write_video

SAVANT = {"0a5b9aa8": "curveball_77.4", "0aa66922": "fastball_95.2", "0b28f58a": "splitter_91.0"}


def write_clip(path, number=0, red=0, frames=4):
    """Each number gives another content."""
    picture = np.zeros((frames, 32, 32, 3), np.uint8)
    picture[..., 0], picture[:, number % 32, number // 32, 1:] = red, 255
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, picture, tiny.FPS, "-qp", 0)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return [write_clip(folder / f"{number}.mp4", number).read_bytes() for number in range(4)]


def place(folder, samples, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(samples[number % len(samples)])
    return folder


def column(mlb, name):
    return mlb.manifest("clips", "clip_id")[name].dropna().to_dict()


def test_statcasts_export_is_read_as_it_comes(mlb, real_data, samples, tmp_path):
    table = real_data / "tables" / "statcast-glasnow.csv"
    rows = pd.read_csv(table).set_index("play_ids")
    names = [f"{play_id}.mp4" for play_id in rows.index[6:]]
    said = mlb(
        "index", "--clips", place(tmp_path / "clips", samples, *names, "stray.mp4"), table
    ).err
    assert 'Joined 650 files to statcast-glasnow.csv on "play_ids".' in said
    assert "1 file had no row" in said
    assert "6 rows had no file" in said

    clips = mlb.manifest("clips", "clip_id")
    assert clips.loc["stray", ["labels", "pitch_type", "pitcher"]].isna().all()
    clips, rows = clips.loc[rows.index[6:]], rows[6:]
    known = pd.read_csv(real_data / "pitcher-poses" / "glasnow.csv", index_col="clip_id").loc[
        rows.index
    ]
    assert list(clips.pitch_type) == list(known.type)
    assert list(clips.speed_mph) == list(known.speed)
    assert list("game" + clips.game) == list(known.video)
    assert set(clips.pitcher) == {"Glasnow, Tyler"}
    assert list(clips.batter) == list(rows.batter.astype(str))
    assert (
        clips[["inning", "balls", "strikes"]].values.tolist()
        == rows[["inning", "balls", "strikes"]].values.tolist()
    )
    for label, code in ("ball", "B"), ("in play", "X"):
        assert [label in labels for labels in clips.labels] == list(rows.type == code)
    assert (set(clips.start_s), set(clips.end_s)) == ({0}, {2})


def test_from_a_savant_search_to_a_table(mlb, real_data, tmp_path):
    """The three real clips, among drawn ones that are as red as their pitch is a fastball."""
    table, folder = real_data / "tables" / "savant-search-yamamoto.csv", tmp_path / "savant"
    rows = pd.read_csv(table)
    rows.index = rows.VideoLink.str.split("=").str[1]
    rows = pd.concat([rows[rows.PitchType.isin(["FF", "FS"])].groupby("Date").head(12), rows[-3:]])
    for number, row in enumerate(rows[~rows.index.duplicated()].itertuples()):
        path = folder / f"{row.Index}.mp4"
        if real := SAVANT.get(row.Index[:8]):
            shutil.copy(real_data / "footage" / f"hd60_{real}mph.mp4", path)
        else:
            write_clip(path, number, red=255 * (row.PitchType == "FF"))
    assert '"VideoLink"' in mlb("index", "--clips", folder, table).err
    small = (
        "--backbone",
        "timm/resnet18.a1_in1k",
        "--size",
        32,
        "--fps",
        tiny.FPS,
        "--stream",
        "rgb",
    )
    printed = mlb("run", "--task", "type", *small, "--head", "max", "--workers", 1).out
    assert "Pitcher only" in printed
    (result,) = mlb("eval", "--json").json
    assert not result["clips_dropped"]
    assert result["metrics"]["accuracy"] > 0.9 > result["baseline"]["accuracy"]

    clips = mlb.manifest("clips", "clip_id")
    real = clips[clips.index.str[:8].isin(SAVANT)].sort_index()
    assert [f"{c.pitch_type}_{c.speed_mph}" for c in real.itertuples()] == list(SAVANT.values())
    assert [set(labels) - {"strike", "swing"} for labels in real.labels] == [
        {"hit", "in play"},
        {"hit", "foul"},
        {"ball"},
    ]
    assert list(real.end_s) == approx([5] * 3, abs=0.1)
    assert list(real.inning) == [6, 1, 1]
    assert mlb.stage("features") == (len(clips), 0, 0, 0)
    parts = mlb.run_file(result["run"], "split").set_index("clip_id").part
    assert (parts.groupby(clips.game).nunique() == 1).all()


def test_with_no_table_a_folder_is_a_type_a_label_or_a_subset(mlb, samples, tmp_path):
    names = "train/FF/001.mp4", "train/slider/001.mp4", "test/FF/only.MP4", "loose.mp4"
    folder = place(tmp_path / "types", samples, *names, "train/FF/._001.mp4", ".cache/x.mp4")
    (folder / "test" / "FF" / "page.mp4").write_text("<html>Not found</html>")
    assert "Left out 1 file that could not be read" in mlb("index", "--clips", folder).err
    types = {"train_FF_001": "fastball", "train_slider_001": "slider", "only": "fastball"}
    assert column(mlb, "pitch_type") == types
    assert column(mlb, "subset") == dict(
        zip(types, ["training", "training", "testing"], strict=True)
    )
    assert len(set(column(mlb, "video_id").values())) == 4

    mlb("index", "--clips", place(tmp_path / "labels", samples, "In_Play/a.mp4"), "--replace")
    assert {key: list(own) for key, own in column(mlb, "labels").items()} == {"a": ["in play"]}


def test_a_workspace_inside_the_folder_is_not_indexed(samples, tmp_path):
    mlb = Mlb(place(tmp_path, samples, "ball/a.mp4", "strike/b.mp4"))
    mlb("index", "--clips", tmp_path)
    mlb(*tiny.EXTRACT)
    assert "Indexed 2 clips" in mlb("index", "--clips", tmp_path).err
    assert mlb.stage("extract") == (2, 0, 0, 0)


@pytest.mark.parametrize(
    "cells",
    [
        ("007", "b"),
        ("7.0", "B.MP4"),
        (r"C:\clips\007.mp4", "/home/me/b.mov"),
        ("https://example.org/v?playId=007&x=1", "https://example.org/clips/b.mp4"),
    ],
)
def test_a_table_names_files_in_any_usual_way(mlb, samples, tmp_path, cells):
    (table := tmp_path / "t.csv").write_text("type,whatever\nFF,{}\nSL,{}\n".format(*cells))
    mlb("index", "--clips", place(tmp_path / "clips", samples, "007.mp4", "x/b.mp4"), table)
    assert column(mlb, "pitch_type") == {"007": "fastball", "b": "slider"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("type,a_id,b_id\nFF,1,2\nSL,2,1\n", "Choose one with --join COLUMN"),
        ("type,id\nFF,3\n", '"3" could be x/3.mp4 or y/3.mp4'),
        ("type,id\nFF,1\nSL,1\n", "keep one row for each file"),
        (",type\n0,FF\n1,SL\n2,CU\n", "plain numbers needs --join"),
        ("type,id\nFF,9\n", "holds the files' names, such as 1, 2"),
    ],
)
def test_an_ambiguous_join_is_refused(mlb, samples, tmp_path, table, message):
    folder = place(tmp_path / "clips", samples, "1.mp4", "2.mp4", "x/3.mp4", "y/3.mp4")
    (path := tmp_path / "t.csv").write_text(table)
    assert message in mlb("index", "--clips", folder, path, status=2).err
    assert not (mlb.root / "manifests" / "clips.parquet").exists()
    if "Choose" in message:
        mlb("index", "--clips", folder, path, "--join", "b_id")
        assert column(mlb, "pitch_type") == {"2": "fastball", "1": "slider"}


def test_a_whole_file_has_all_its_frames_and_follows_a_replacement(mlb, tmp_path):
    path = write_clip(tmp_path / "clips" / "a.mkv")
    mlb.index_rows([{"filename": path, "type": "FF"}])
    mlb(*tiny.EXTRACT)
    assert len(mlb.workspace.frames("a", tiny.FPS)) == 4
    write_clip(tmp_path / "longer.mkv", 1, frames=7).replace(path)
    assert mlb.stage("extract") == (0, 0, 1, 0)
    mlb(*tiny.EXTRACT)
    assert (len(mlb.workspace.frames("a", tiny.FPS)), column(mlb, "end_s")) == (7, {"a": 3.5})

    mlb("export", "clips", "--output", exported := tmp_path / "all.csv")
    mlb("index", exported, "--replace")
    assert mlb.stage("extract") == (1, 0, 0, 0)


def test_a_file_that_changes_after_its_folder_has_moved_is_noticed(mlb, samples, tmp_path):
    mlb("index", "--clips", place(tmp_path / "old", samples, "ball/a.mp4", "strike/b.mp4"))
    mlb(*tiny.EXTRACT)
    mlb("index", "--clips", moved := (tmp_path / "old").rename(tmp_path / "new"))
    assert mlb.stage("extract") == (2, 0, 0, 0)
    (moved / "ball" / "a.mp4").write_bytes(samples[3])
    assert mlb.stage("extract") == (1, 0, 1, 0)
    assert "1 clip done, 1 already done" in mlb(*tiny.EXTRACT).err


def test_savant_links_download_as_whole_clips(mlb, server, samples):
    for name, content in zip("ab", samples, strict=False):
        page = (
            f'<html><video><source src="{server.url}/{name}.mp4" type="video/mp4"></video></html>'
        )
        server.files |= {f"sporty-videos?playId={name}": page.encode(), f"{name}.mp4": content}
    mlb.index_rows(
        [{"VideoLink": f"{server.url}/sporty-videos?playId={n}", "PitchType": "FF"} for n in "ab"]
    )
    assert list(column(mlb, "flags")["a"]) == ["whole-file", "assumed-length"]
    mlb("download", "--task", "type")
    assert column(mlb, "end_s") == {"a": 2, "b": 2}
    assert list(column(mlb, "flags")["a"]) == ["whole-file"]
    assert [(mlb.root / path).read_bytes() for path in mlb.manifest("videos").path] == samples[:2]

import subprocess
import sys

import pytest
import typer

from mlbcli.cli.app import app
from tests.support.cli import INSTALLED

COMMANDS = list(typer.main.get_command(app).commands)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(mlb, command):
    assert "Example: mlb " in mlb(command, "--help").out


def test_help_lists_every_command_under_a_job_with_its_whole_summary(mlb):
    text = mlb("--help").out
    assert "\nBuild a dataset:\n  index " in text
    for name, command in typer.main.get_command(app).commands.items():
        assert f" {name} {command.help.splitlines()[0]}" in " ".join(text.split())


def test_help_loads_nothing_heavy():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", INSTALLED, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in trace.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "cv2", "numpy", "pandas", "pyarrow", "av"}


@pytest.mark.parametrize(
    "command", ["audit", "cut", "extract", "features", "pose", "train", "report"]
)
def test_an_empty_workspace_names_the_first_step(mlb, command):
    assert "Run: mlb index" in mlb(command, status=2).err
    assert not mlb.root.exists()


def test_status_and_errors_lead_through_the_stages(mlb, numbered):
    def next_command():
        return mlb("status", "--json").json["next"]

    mlb.index_rows(
        [
            {"video": numbered(), "start": n, "end": n + 0.2, "labels": "ball", "subset": s}
            for n, s in enumerate(["train", "test"])
        ]
    )
    assert next_command() == "mlb run"
    mlb("cut")
    assert "Run: mlb run" in mlb("train", status=2).err
    mlb("extract", "--size", 32, "--no-flow")
    mlb("features", "--backbone", "timm/resnet18.a1_in1k")
    assert "Run: mlb train" in mlb("eval", status=2).err
    for stage in ("cut", "extract"):
        mlb("clean", stage)
    assert not list(mlb.root.glob("data/cuts/*/*")) + list(mlb.root.glob("data/frames/*/*/*"))
    assert next_command() == "mlb run"
    mlb("train", "--epochs", 1)
    assert "Next: mlb eval" in mlb("status").out


@pytest.mark.parametrize(
    "arguments",
    [
        ("extract", "--fps", "nan"),
        ("extract", "--size", 9999),
        ("extract", "--kind", "pitch"),
        ("extract", "--device", "tpu"),
        ("features", "--backbone", "vgg"),
        ("features", "--name", "x"),
        ("index", "missing.csv"),
        ("download", "--from", "missing"),
        ("reproduce", "--table", 10),
        ("pose", "--import", "x", "--frame-size", "wide"),
        ("report", "--output", "game.mp4"),
    ],
)
def test_wrong_usage_exits_with_2_and_names_the_value(mlb, arguments):
    said = mlb(*arguments, status=2).err
    assert str(arguments[-1]) in said or arguments[1] in said

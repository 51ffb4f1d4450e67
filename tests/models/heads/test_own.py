import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mlbcli
from mlbcli.models.heads.catalogue import head_for
from mlbcli.models.tasks import TASKS
from mlbcli.models.training.blueprint import Blueprint
from tests.support import tiny
from tests.support.cli import Mlb
from tests.support.planted import plant, small_release, telling

PAGE = (Path(__file__).parents[3] / "docs" / "adding-a-head.md").read_text()
EXAMPLE, COMMANDS = (re.search(rf"```{k}\n(.*?)```", PAGE, re.DOTALL)[1] for k in ("python", "sh"))
HEAD = "my_heads:Attention"
TRIPWIRE = "open('imported', 'w').close()\n"
TRAIN = ("train", "--epochs", 1, "--head")
EITHER = """
import torch

class Either(torch.nn.Module):
    def __init__(self, width, classes, per_step):
        super().__init__()
        self.classify, self.per_step = torch.nn.Linear(width, classes), per_step
        self.gain = torch.nn.Parameter(torch.tensor(1.0))

    def forward(self, features, mask):
        return self.gain * self.classify(features if self.per_step else features[:, 0])
"""


def forget():
    """As a new process would."""
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]
    Path("imported").unlink(missing_ok=True)


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    (folder := tmp_path / "code").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr("sys.path", [each for each in sys.path if each])
    (file := folder / "my_heads.py").write_text(EXAMPLE + TRIPWIRE)
    yield file
    forget()


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    mlb = Mlb(tmp_path_factory.mktemp("own") / "workspace")
    mlb("index", small_release(mlb.root.parent / "release", games=2, pitches=9))
    plant(mlb, "toy", telling(mlb), "--framewise")
    return mlb.root


@pytest.fixture
def mlb(mlb, template):
    shutil.copytree(template, mlb.root)
    return mlb


def runs(mlb):
    return sorted(path.name for path in mlb.root.glob("runs/*"))


def install(folder, target):
    (info := folder / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[mlbcli.heads]\nattention = {target}\n")
    sys.path.append(str(folder))
    return info


def test_the_manuals_head_trains_and_is_imported_only_when_named(mlb, source):
    for line in COMMANDS.splitlines():
        mlb(*shlex.split(line)[1:])
    forget()
    for is_there in (True, False):
        for command in (
            "eval",
            "status",
            "clean features --unused",
            f"run --epochs 10 --head {HEAD}",
        ):
            mlb(*command.split())
        if is_there:
            mlb("report")
            mlb("export", "annotations", "--run", "attention")
            with pytest.raises(mlbcli.MlbError, match=f"head='{HEAD}'"):
                mlb.workspace.run("attention")
            with pytest.raises(mlbcli.MlbError, match=f"has the head {HEAD}, not my_heads:Other"):
                mlbcli.load_run(mlb.root / "runs" / "attention", head="my_heads:Other")
            source.rename("away")
        assert not Path("imported").exists()
    assert runs(mlb) == ["attention"]
    assert "not in the current folder" in mlb("train", "--head", HEAD, status=2).err

    Path("away").rename(source)
    stored = mlb.run_file("attention", "predictions").iloc[0]
    scores = mlb.workspace.run("attention", head=HEAD).scores
    assert scores(mlb.workspace.features(stored.clip_id, "toy")) == pytest.approx(
        stored.score, abs=1e-5
    )


def test_an_edit_to_the_defining_file_makes_a_new_run(mlb, source):
    Path("my_package").mkdir()
    Path("my_package/__init__.py").write_text("from .inner import Attention")
    source, head = source.rename("my_package/inner.py"), "my_package:Attention"
    mlb(*TRAIN, head)
    assert "already trained" in mlb(*TRAIN, head).err
    source.write_text(EXAMPLE.replace("Tanh", "ReLU"))
    forget()
    mlb(*TRAIN, head)
    first = "activity-my_package_Attention-toy-clean"
    assert runs(mlb) == [first, f"{first}-2"]
    with pytest.warns(UserWarning, match="has changed since"):
        mlb.workspace.run(first, head=head)
    source.write_text(EXAMPLE.replace("64", "32"))
    forget()
    with pytest.raises(mlbcli.MlbError, match="no longer fit"):
        mlb.workspace.run(first, head=head)
    shutil.rmtree("my_package")
    forget()
    assert mlb("run", *TRAIN[1:], head, "--json").json[0]["run"] == f"{first}-2"


@pytest.mark.parametrize("task", ["detect", "speed"])
def test_a_file_serves_both_kinds_of_task_and_may_move(mlb, task):
    Path("../either.py").write_text(EITHER)
    mlb(*TRAIN, "../either.py:Either", "--task", task)
    assert runs(mlb) == [name := f"{task}-either.py_Either-toy-clean"]
    Path("../either.py").rename("either.py")
    assert np.isfinite(
        mlb.workspace.run(name, head="either.py:Either").scores(np.ones((4, 12)))
    ).all()


def test_an_entry_point_needs_no_naming_and_its_run_outlives_it(mlb, source, tmp_path):
    source.rename(tmp_path / source.name)
    info = install(tmp_path, HEAD)
    assert "attention" in mlb(*TRAIN, "atention", status=2).err
    mlb(*TRAIN, "attention", "--name", "a")
    forget()
    source.write_text("raise SystemExit('The current folder must not stand in for it.')")
    assert mlb.workspace.run("a").settings.head == "attention"
    shutil.rmtree(info)
    mlb("run", *TRAIN[1:], "attention")
    with pytest.raises(mlbcli.MlbError, match="install the package"):
        mlb.workspace.run("a")


@pytest.mark.parametrize(
    ("head", "text", "said"),
    [
        (HEAD, EXAMPLE.replace("~mask", "mask & ~mask").replace("[..., None]", ""), "contract"),
        (HEAD, "import my_absent", r"on import: ModuleNotFoundError.*my_heads.py, line 1"),
        (HEAD, "class :", "SyntaxError"),
        (HEAD, "raise SystemExit(3)", "SystemExit"),
        (HEAD, "", 'no class "Attention"'),
        (HEAD, "class Attention: pass", r"failed as Attention\(12, \d\): TypeError"),
        ("absent.py:A", "", "no file absent.py"),
        ("my_heads:", "", "must be module:Class"),
        ("json:Attention", "", "Rename"),
    ],
)
def test_a_faulty_head_is_an_error_and_leaves_no_run(mlb, source, head, text, said):
    source.write_text(text)
    Path("json.py").touch()
    assert re.search(said, mlb(*TRAIN, head, status=2).err)
    assert re.search(said, mlb("run", "--dry-run", "--head", head, status=2).err)
    assert not runs(mlb)


def test_hidden_reaches_a_constructor_that_takes_it():
    Path("my_either.py").write_text(EITHER)
    model = Blueprint(TASKS["type"], HEAD, 12, 3, hidden=5).build()
    assert model.head.score[0].out_features == 5
    assert not head_for("my_either:Either", TASKS["type"], False).takes_hidden


def test_a_spawned_worker_finds_the_head_by_its_name(source, tmp_path):
    source.write_text("class Attention:\n    def __init__(self, width, classes, hidden): pass")
    (script := tmp_path / "sweep.py").write_text(f"""
import multiprocessing
from mlbcli.models.heads.catalogue import head_for
from mlbcli.models.tasks import TASKS

def work(name):
    print(head_for(name, TASKS["type"], False).takes_hidden)

if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=work, args=[{HEAD!r}]).start()
""")
    assert subprocess.check_output([sys.executable, script], text=True) == "True\n"


def test_predict_needs_the_name_and_no_text_in_a_run_json_is_imported(tmp_path, monkeypatch):
    tiny.add_backbone(monkeypatch)
    mlb, video = Mlb(tmp_path / "videos"), tiny.write_content(tmp_path / "game.mp4", 1)
    clips = [
        {"video": video, "start": 3 * n, "end": 3 * n + 2, "labels": ("ball", "strike")[n % 2]}
        | {"subset": "test" if n > 5 else "train"}
        for n in range(8)
    ]
    mlb.index_rows(clips)
    mlb(*tiny.EXTRACT)
    mlb(*tiny.FEATURES)
    mlb(*TRAIN, HEAD, "--name", "own")
    mlb(*TRAIN, "max", "--name", "plain")
    forget()
    predict = ("predict", video, "--end", 2, "--workers", 1, "--run")
    assert f"--head {HEAD}" in mlb(*predict, "own", status=2).err
    assert "No run has the head" in mlb(*predict, "own", "--head", "my_heads:B", status=2).err

    card = (path := mlb.root / "runs" / "plain" / "run.json").read_text()
    for key in ("head", "task", "split", "recipe", "backbone", "stream", "crop"):
        fields = json.loads(card)
        settings = fields["settings"]
        (settings if key in settings else settings["features"])[key] = HEAD
        path.write_text(json.dumps(fields))
        mlb(*predict, "plain", status=(0, 1, 2))
        mlb("eval", status=(0, 1, 2))
        assert not Path("imported").exists(), key
    path.write_text(card)
    mlb(*predict, "own", "--run", "plain", "--head", HEAD)
    assert Path("imported").exists()

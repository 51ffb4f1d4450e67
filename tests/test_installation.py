import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from mlbcli.workflows.demo.script import OUTCOMES, write_game

PROJECT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def pip(environment, *arguments):
    return run(environment / "bin" / "pip", "--quiet", *arguments)


def installed_files(environment):
    (package,) = environment.glob("lib/*/site-packages/mlbcli")
    files = (f for f in package.rglob("*") if f.is_file() and f.parent.name != "__pycache__")
    return {file.relative_to(package): file.read_bytes() for file in files}


@pytest.fixture
def environment(tmp_path):
    run(sys.executable, "-m", "venv", folder := tmp_path / "new environment é")
    yield folder
    shutil.rmtree(folder)  # It holds gigabytes.


@pytest.mark.slow
def test_a_wheel_and_a_git_url_run_the_demo_in_a_new_environment(tmp_path, environment):
    source = tmp_path / "source"
    shutil.copytree(
        PROJECT / "mlbcli", source / "mlbcli", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / name, source)
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (("init",), ("add", "."), ("commit", "--message", "All")):
        run(*git, *arguments)
    (folder := tmp_path / "my études: 1").mkdir()

    variables = os.environ | {"PYTHONPATH": "", "MLB_ROOT": "mlb-demo"}

    def mlb(*arguments):
        return run(environment / "bin" / "mlb", *arguments, cwd=folder, env=variables)

    pip(environment, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    pip(environment, "install", *tmp_path.glob("*.whl"))
    from_wheel, printed = installed_files(environment), mlb("demo")
    two_stream = next(line for line in printed.splitlines() if line.startswith("Two-stream"))
    assert printed.startswith("SYNTHETIC")
    assert float(two_stream.split()[1]) > 80
    assert "Learnt filters" in (folder / "mlb-demo" / "report.html").read_text()

    pip(environment, "uninstall", "--yes", "mlbcli")
    pip(environment, "install", f"git+{source.as_uri()}")
    assert installed_files(environment) == from_wheel
    assert mlb("demo") == printed
    assert_the_manuals_pitch_log_matches_what_was_drawn(mlb, folder)
    path = f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}"
    assert_the_manuals_comparison_gives_a_latex_table(
        folder, variables | {"PATH": path, "MLB_ROOT": ""}
    )


def assert_the_manuals_comparison_gives_a_latex_table(folder, variables):
    blocks = re.findall(
        r"```sh\n(.*?)```", (PROJECT / "docs" / "comparing.md").read_text(), re.DOTALL
    )
    printed = run("sh", "-ec", "".join(blocks), cwd=folder, env=variables)
    table = (folder / "mlb-demo" / "table.tex").read_text()
    assert table.count(r"\begin{table}") == 1
    assert len(re.findall(r"^(mean|max|lstm).*, lr .* & 3 & .*\\pm", table, re.MULTILINE)) == 6
    assert re.search(r"^theirs +1 +\d", printed, re.MULTILINE)


def assert_the_manuals_pitch_log_matches_what_was_drawn(mlb, folder):
    """It goes on from the whole demo, which is too slow to run twice."""
    page = (PROJECT / "docs" / "own-videos.md").read_text().partition("## Try it on the demo")[2]
    commands = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].replace("\\\n", "")
    for line in commands.splitlines():
        if line.startswith("mlb "):
            mlb(*shlex.split(line)[1:])
    log, drawn = pd.read_csv(folder / "log.csv"), write_game(3).pitches
    assert log.start.tolist() == pytest.approx([pitch.start_s for pitch in drawn], abs=0.7)
    outcomes = [{label for label, _, _ in OUTCOMES[pitch.outcome]} for pitch in drawn]
    assert (log.labels.str.split("; ").map(set) == outcomes).mean() > 0.9
    assert (log.type == [pitch.pitch_type for pitch in drawn]).mean() > 0.9
    assert (log.speed - [pitch.speed_mph for pitch in drawn]).abs().mean() < 2.5

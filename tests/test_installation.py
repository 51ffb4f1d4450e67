import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


@pytest.mark.slow
def test_a_wheel_runs_the_whole_demo_in_a_new_environment(tmp_path):
    (source := tmp_path / "source").mkdir()
    shutil.copytree(
        PROJECT / "mlbcli", source / "mlbcli", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, source)
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        "--wheel-dir",
        tmp_path,
        source,
    )
    (folder := tmp_path / "my études: 1").mkdir()
    environment = tmp_path / "environment"
    try:
        run(sys.executable, "-m", "venv", environment)
        run(environment / "bin" / "pip", "install", "--quiet", *tmp_path.glob("*.whl"))
        printed = run(
            environment / "bin" / "mlb", "demo", cwd=folder, env=os.environ | {"PYTHONPATH": ""}
        )
    finally:
        shutil.rmtree(environment)  # It holds gigabytes.
    two_stream = next(line for line in printed.splitlines() if line.startswith("Two-stream"))
    assert printed.startswith("SYNTHETIC")
    assert float(two_stream.split()[1]) > 80

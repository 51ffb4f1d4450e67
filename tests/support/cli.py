"""Running `mlb` on a workspace."""

import csv
import ctypes
import io
import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pandas as pd

from mlbcli import Workspace
from mlbcli.cli.app import main

INSTALLED = str(Path(sys.executable).with_name("mlb"))
_DROP_CAPABILITY, _OVERRIDE_PERMISSIONS = 24, 1


@dataclass
class Reply:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Mlb:
    def __init__(self, root):
        self.root = root
        self.workspace = Workspace(root)

    def _arguments(self, arguments):
        return ["--root", str(self.root), *map(str, arguments)]

    def __call__(self, *arguments, status=0):
        """In this process, through the entry point's own function."""
        out, err, code = io.StringIO(), io.StringIO(), 0
        with (
            mock.patch("sys.argv", ["mlb", *self._arguments(arguments)]),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            try:
                main()
            except SystemExit as exit:
                code = exit.code
        assert code in (status if isinstance(status, tuple) else [status]), err.getvalue()
        return Reply(out.getvalue(), err.getvalue())

    def start(self, *arguments, largest_file=None, obey_permissions=False):
        """The installed command, in a process group of its own."""

        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job inherits it ignored.
            if obey_permissions and os.geteuid() == 0:
                assert ctypes.CDLL(None).prctl(_DROP_CAPABILITY, _OVERRIDE_PERMISSIONS) == 0
            if largest_file:
                resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

        return subprocess.Popen(
            [INSTALLED, *self._arguments(arguments)],
            # Under a size limit, Python would leave truncated bytecode behind.
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1" if largest_file else ""},
            preexec_fn=prepare,
            start_new_session=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def installed(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate()
        assert process.returncode == status, err
        return Reply(out, err)

    def manifest(self, name, key=None):
        table = pd.read_parquet(self.root / "manifests" / f"{name}.parquet")
        return table.set_index(key) if key else table

    def run_file(self, run, name):
        return pd.read_parquet(self.root / "runs" / run / f"{name}.parquet")

    def stage(self, stage, name=None):
        """Done, failed, stale and missing, as `mlb status` counts them."""
        stages = self("status", "--json").json["stages"]
        (row,) = (s for s in stages if s["stage"] == stage and name in (None, s["name"]))
        return row["done"], row["failed"], row["stale"], row["missing"]

    def index_rows(self, rows, name="clips.csv", status=0):
        path = self.root.parent / name
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return self("index", path, status=status)

    def adopt(self, video, **clips):
        """Index clips of one local video, given as id=(start, end), and adopt it."""
        self.index_rows(
            [
                {"clip_id": key, "video": video, "start": start, "end": end}
                for key, (start, end) in clips.items()
            ]
        )
        return self("download")

import os
import subprocess
import sys

import pytest

from mlbcli.video.pose.quiet import without_info_lines

FIRST_USE = """
import numpy as np
from mlbcli.core.pinned import user_cache
from mlbcli.video.pose import blazepose, estimates, models

network = blazepose.BlazePose(models._blazepose_weights(user_cache()))
print(network(np.zeros((64, 64, 3), np.uint8), [estimates.Region(32, 32, 20, 40)]))
"""


def test_blazepose_starts_silently():
    """In a new process, as LiteRT speaks only once in each."""
    pytest.importorskip("ai_edge_litert")
    ran = subprocess.run([sys.executable, "-c", FIRST_USE], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("[None]\n", "")


def test_errors_still_get_through(capfd):
    def fail():
        os.write(2, b"INFO: Created a delegate.\nERROR: Bad model.\n")
        raise ValueError("Bad model")

    with pytest.raises(ValueError, match="Bad model"), without_info_lines():
        fail()
    os.write(2, b"INFO: Later.\n")
    assert capfd.readouterr().err == "ERROR: Bad model.\nINFO: Later.\n"

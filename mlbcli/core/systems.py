"""Where mlb can run. The Makefile runs this before it installs, on whatever Python 3 there is."""

import platform
import sys

OLDEST_PYTHON = (3, 14)
OLDEST_MACOS = 14


def unsupported() -> "str | None":
    """Why this system will not do, if it will not."""
    if platform.system() == "Windows":
        return "mlb does not run on Windows itself. Install it inside WSL 2."
    if platform.system() == "Darwin":
        release = int(platform.mac_ver()[0].partition(".")[0])
        if platform.machine() != "arm64" or release < OLDEST_MACOS:
            return (
                "On a Mac, mlb needs Apple silicon, a Python built for it, and macOS 14 or later. "
                "PyTorch and PyAV have no wheels for the others."
            )
    return None


if __name__ == "__main__":
    # pip would refuse it too, but only once the environment had been made with that Python.
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("mlb needs Python 3.14 or later. Name one: make PYTHON=/path/to/python3.14")
    sys.exit(unsupported())

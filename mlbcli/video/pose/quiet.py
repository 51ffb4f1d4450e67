"""LiteRT writes its notices straight to file descriptor 2, and has no setting to stop that."""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STDERR = 2
_redirecting = threading.Lock()


@contextmanager
def without_info_lines() -> Iterator[None]:
    """Holds back this process's stderr, and then passes on all but the INFO lines."""
    with _redirecting, tempfile.TemporaryFile() as held:
        sys.stderr.flush()
        real = os.dup(_STDERR)
        try:
            os.dup2(held.fileno(), _STDERR)
            yield
        finally:
            os.dup2(real, _STDERR)
            held.seek(0)
            with open(real, "wb") as stderr:
                stderr.write(re.sub(rb"INFO: .*\n", b"", held.read()))

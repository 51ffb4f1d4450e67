"""Reading NumPy's files from several threads."""

import threading

# NumPy parses a file's header with `ast`, which in early releases of Python 3.11 can raise a
# SystemError when two threads use it at once.
READING_NPY = threading.Lock()

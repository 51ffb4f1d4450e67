"""A loopback HTTP server that can misbehave on cue."""

import re
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_TYPES = {
    "html": "text/html",
    "mp4": "video/mp4",
    "mkv": "video/x-matroska",
    "m3u8": "application/vnd.apple.mpegurl",
}


@dataclass
class Fault:
    status: int | None = None
    # Hang up after this many bytes of the body.
    cut_after: int | None = None
    omit_length: bool = False
    ignore_range: bool = False


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        fault = self.server.misbehave(len(self.server.requests), self.path) or Fault()
        name, _, available_at = self.path.lstrip("/").partition("?from=")
        if time.time() < float(available_at or 0):
            fault = Fault(403)
        body = self.server.files.get(name)
        body = body() if callable(body) else body
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        wanted = None if fault.ignore_range else wanted
        if fault.status or body is None or (wanted and int(wanted[1]) >= len(body)):
            self.send_error(fault.status or (404 if body is None else 416))
            return
        self.send_response(206 if wanted else 200)
        if wanted:
            first, last = int(wanted[1]), min(int(wanted[2] or len(body)), len(body) - 1)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(body)}")
            body = body[first : last + 1]
        self.send_header(
            "Content-Type", _TYPES.get(name.rpartition(".")[2], "application/octet-stream")
        )
        if not fault.omit_length:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.server.sent.append(len(body := body[: fault.cut_after]))
        with suppress(ConnectionError):
            self.wfile.write(body)


@contextmanager
def serving():
    """Set `files` by name, and `misbehave(request_number, path)` to give a `Fault`.

    `sent` has the length of each body.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.requests, server.misbehave = {}, [], lambda number, path: None
        server.sent = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

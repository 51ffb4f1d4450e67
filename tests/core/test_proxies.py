"""Each of the three HTTP clients, through a SOCKS proxy on loopback."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from mlbcli import MlbError
from mlbcli.core.pinned import fetch_pinned


class _Socks5(socketserver.StreamRequestHandler):
    """Whatever is asked for, it connects to the tests' own server."""

    rbufsize = 0

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        is_ipv4 = self.rfile.read(4)[3] == 1
        self.rfile.read((4 if is_ipv4 else self.rfile.read(1)[0]) + 2)
        self.server.connections += 1
        with socket.create_connection(self.server.target) as far, suppress(ConnectionError):
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            other = {far: self.request, self.request: far}
            while content := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(content)


@pytest.fixture
def proxy(server, monkeypatch):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Socks5) as socks:
        socks.daemon_threads, socks.connections, socks.target = True, 0, server.server_address
        threading.Thread(target=socks.serve_forever, args=(0.02,), daemon=True).start()
        for name in ("no_proxy", "http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{socks.server_address[1]}")
        yield socks
        socks.shutdown()


@pytest.fixture
def dead_proxy(proxy, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv("ALL_PROXY", f"socks5://name:secret@{address}")
        yield f"Check the proxy socks5://{address}, which ALL_PROXY names."


@pytest.fixture
def hub_command(mlb, server, numbered, monkeypatch, tmp_path):
    """The hub's client reads its settings once, so it needs a process of its own."""
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    mlb.adopt(numbered(), a=(1, 1.2))
    mlb("extract", "--size", 32, "--no-flow")
    return lambda: mlb.installed("features", status=2).err


def test_files_and_parts_of_videos_go_through_it(mlb, proxy, server, tube, indexed, tmp_path):
    server.files["pinned"] = b"content"
    assert fetch_pinned(f"{server.url}/pinned", tmp_path, None, "").read_bytes() == b"content"
    mlb.index_rows([{"video": tube.offer("game", indexed()), "start": 10, "end": 11}])
    mlb("download", "--kind", "segmented")
    assert proxy.connections == len(server.requests) > 4


def test_the_hub_is_asked_through_it(proxy, hub_command):
    assert "ImportError" not in hub_command()
    assert proxy.connections


def test_a_mirrors_endless_timeout_does_not_stop_a_request(server, hub_command, monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1500000000")
    assert "OverflowError" not in hub_command()


def test_a_dead_proxy_is_named_without_its_password(mlb, dead_proxy, tube, hub_command, tmp_path):
    with pytest.raises(MlbError) as failure:
        fetch_pinned(f"{tube.server.url}/pinned", tmp_path, "0" * 64, "")
    messages = [str(failure.value), hub_command()]
    mlb.index_rows([{"video": tube.offer("game", b""), "start": 1, "end": 2}])
    messages.append(mlb("download", "--retries", 0, status=1).err)
    for message in messages:
        assert dead_proxy in message
        assert "secret" not in message
        assert "pinned hash" not in message

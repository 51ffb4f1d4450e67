"""A site that delays, degrades or refuses, through the real yt-dlp."""

import time

import pytest

from tests.support.server import Fault
from tests.support.videos import AS_YOUTUBE, draw_numbers, write_video

WAYS = pytest.mark.parametrize("way", [(), ("--kind", "segmented")], ids=["whole", "parts"])
WARNING = "n challenge solving failed: Some formats may be missing"


def index(mlb, *links):
    mlb.index_rows([{"video": link, "start": 10, "end": 25} for link in links])


def pages(server):
    return [path for path, _ in server.requests if "watch" in path]


def after_first_break(server, then):
    """Cuts the first reply of fragments short, and calls `then`."""
    broken = []

    def misbehave(number, path):
        asked = server.requests[-1][1].get("Range", "")
        if not broken and "watch" not in path and asked != "bytes=0-8191":
            broken.append(then())
            return Fault(cut_after=3000)

    server.misbehave = misbehave


@WAYS
def test_a_resume_waits_until_its_new_link_is_available(mlb, tube, server, indexed, way):
    index(mlb, tube.offer("game", indexed()))
    after_first_break(server, lambda: setattr(tube, "wait_s", 1))
    started = time.monotonic()
    assert "403" not in mlb("download", *way).err
    assert time.monotonic() - started > 1
    assert len(pages(server)) == 2


@WAYS
def test_quality_never_drops_in_mid_download(mlb, tube, server, indexed, numbered, way):
    tube.offer("game", numbered().read_bytes(), "134", 360, 30)
    index(mlb, tube.offer("game", indexed()))

    def degrade():
        del tube.formats["game"]["298"]
        tube.pages["game"]["warning"] = WARNING

    after_first_break(server, degrade)
    for _ in range(2):
        said = mlb("download", *way, "--retries", 1, status=1).err
        assert "only 360p at 30 fps, and what is here is 720p at 60 fps" in said
        assert WARNING in said
    assert not [path for path, _ in server.requests if "134" in path]
    tube.offer("game", indexed())
    mlb("download", *way)
    assert mlb.manifest("videos").format_id[0] == "298"


@WAYS
def test_nor_does_it_on_a_page_that_states_no_quality(mlb, server, indexed, tmp_path, way):
    small = write_video(tmp_path / "small.mp4", draw_numbers(900)[:, :32], 30, *AS_YOUTUBE)
    page = '<html><video><source src="{}.mp4" type="video/mp4"></video></html>'
    server.files |= {"good.mp4": indexed(), "poor.mp4": small.read_bytes()}
    server.files["game.html"] = page.format("good").encode()
    index(mlb, f"{server.url}/game.html")

    def misbehave(number, path):
        if path == "/good.mp4":
            server.files["game.html"] = page.format("poor").encode()
        return Fault(cut_after=20_000) if path == "/good.mp4" else None

    server.misbehave = misbehave
    for _ in range(2):
        assert (
            "only 32p, and what is here is 64p"
            in mlb("download", *way, "--retries", 0, status=1).err
        )
    mlb("download", *way, "--force")
    assert mlb.manifest("videos").height[0] == 32


def test_a_poorer_video_says_why_and_never_replaces_a_better(mlb, tube, indexed, tmp_path):
    small = write_video(tmp_path / "small.mp4", draw_numbers(60)[:, :32], 30).read_bytes()
    index(mlb, tube.offer("game", small, "134", 32, 30, warning=WARNING))
    said = mlb("download").err
    assert "game: 32p at 30 fps, below 720p60" in said
    assert WARNING in said
    assert "mlb download --force --games" in said
    tube.offer("game", indexed())
    mlb("download", "--force")
    del tube.formats["game"]["298"]
    assert "which is kept" in mlb("download", "--force", "--retries", 0, status=1).err
    assert (mlb.root / mlb.manifest("videos").path[0]).read_bytes() == indexed()


def test_a_file_of_the_stated_size_is_kept_though_the_page_says_it_is_longer(
    mlb, tube, server, indexed
):
    index(mlb, tube.offer("game", indexed(), duration=43))
    mlb("download")
    assert sum(server.sent) < 1.1 * len(indexed())


@pytest.mark.parametrize(
    ("page", "said", "stops"),
    [
        ({"reason": "This video is not available"}, "cannot be had", False),
        ({"reason": "Video unavailable. This video is unavailable"}, "cannot be had", False),
        ({"reason": "The account has been terminated"}, "cannot be had", False),
        ({"reason": "Not made available here", "countries": ["JP"]}, "in this country", False),
        ({"reason": "Private video. Sign in if you have access"}, "--cookies FILE", False),
        ({"reason": "Video unavailable. YouTube is requiring a captcha challenge"}, "a bot", True),
        ({"reason": "Sign in to confirm you’re not a bot"}, "a bot", True),
        ({"formats": [{"url": "http://127.0.0.1/a.m4a", "vcodec": "none"}]}, "Upgrade yt", False),
    ],
)
def test_a_refusal_is_final(mlb, tube, server, indexed, page, said, stops):
    index(mlb, tube.offer("a", b"", **page), tube.offer("b", indexed()))
    err = mlb("download", "--workers", 1, status=1).err
    assert said in err
    assert ("--cookies FILE" in err) == (stops or "cookies" in said)
    assert pages(server) == ["/watch/a"] + ([] if stops else ["/watch/b"])


@pytest.mark.parametrize(
    ("status", "tries", "said"),
    [
        (410, 1, "no such video"),
        (451, 1, "HTTP 451"),
        (503, 3, "kept failing"),
        (429, 3, "limiting"),
    ],
)
def test_the_status_decides_and_not_the_links_words(mlb, tube, server, status, tries, said):
    index(mlb, tube.offer("captcha_rate_limit", b""))
    server.misbehave = lambda *_: Fault(status)
    assert said in mlb("download", "--retries", 2, status=1).err
    assert len(pages(server)) == tries


def test_a_rate_limit_in_words_backs_off_and_stops(mlb, tube, server):
    reason = "Video unavailable. This content isn't available, try again later"
    index(mlb, tube.offer("game", b"", reason=reason))
    assert "Stopped early: The server is limiting" in mlb("download", "--retries", 1, status=1).err
    assert len(pages(server)) == 2


def test_adopting_looks_at_each_files_name_once(mlb, numbered, tmp_path, monkeypatch):
    from mlbcli.annotations import video_ids

    (folder := tmp_path / "mine").mkdir()
    for number in range(30):
        (folder / f"Game [v{number}].mp4").symlink_to(numbered())
    index(mlb, *(f"v{number}" for number in range(30)))
    mlb("download", "--from", folder)
    looks, file_id = [], video_ids.file_id
    monkeypatch.setattr(video_ids, "file_id", lambda name: looks.append(name) or file_id(name))
    assert "30 already done" in mlb("download", "--from", folder).err
    assert len(looks) == 30

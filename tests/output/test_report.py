import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import precision_recall_curve

from mlbcli.output.report.charts import precision_recall
from mlbcli.store.files import file_name
from tests.support.cli import Mlb
from tests.support.planted import plant

HOSTILE = '<img src=x onerror="alert(1)">$\\x$ </style>'
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def opened():
    """Opens a file in Chromium. Any message, dialog or further request fails the test."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=_QUIET).new_page()
        noises, requests = [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda noise: noises.append(str(noise)))
        page.on("request", lambda request: requests.append(request.url))

        def open_file(path):
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            return page

        yield open_file
        assert not noises
        assert len([url for url in requests if not url.startswith("data:")]) == 1


def test_the_page_shows_every_part_sorts_and_needs_no_other_file(lamps, opened, tmp_path):
    mlb = Mlb(shutil.copytree(lamps.root, tmp_path / "copy", symlinks=True))
    plant(mlb, "noise", lambda clip, generator: generator.normal(size=(3, 4)))
    mlb("train", "--task", "speed", "--features", "noise", "--name", "noise", "--epochs", 1)
    mlb("report")
    page = opened(mlb.root / "report.html")
    text = page.inner_text("body")
    for part in (
        *("Audit", "Precision and recall", "Predicted against true speed", "Loss", "Confusion"),
        *("Sub-event filters", "Super-event filters", "Truth and prediction", "Largest errors"),
    ):
        assert part in text
    assert page.locator(".strip .thumbnail").first.is_visible()
    mistake = page.locator(".mistakes li").first
    assert mistake.locator(".thumbnail").is_visible()
    assert mistake.locator("a").get_attribute("href").startswith("data/videos/game.mp4#t=")

    table = page.locator(".sortable", has_text="MAE")
    runs = mlb("eval", "speed", "noise", "--json").json
    errors = [runs[0]["baseline"]["mae"], *(run["metrics"]["mae"] for run in runs)]
    for is_descending in (True, False):
        table.get_by_role("button", name="MAE").click()
        assert table.locator("tbody td:nth-child(3)").all_inner_texts() == [
            f"{error:.2f}" for error in sorted(errors, reverse=is_descending)
        ]


def hostile_workspace(mlb):
    mlb.index_rows(
        [
            {
                "clip_id": f"{HOSTILE}{n}",
                "video": "https://youtu.be/RHlEdXq2DuI",
                "start": 100 + 10 * n,
                "end": 105 + 10 * n,
                "subset": "test" if n % 3 == 0 else "train",
                "labels": (HOSTILE, "_b")[n % 2],
            }
            for n in range(30)
        ]
    )
    (folder := mlb.root.parent / "npy").mkdir()
    for n in range(30):
        # The test clips say the opposite of their labels.
        np.save(
            folder / f"{file_name(f'{HOSTILE}{n}')}.npy", np.full((2, 2), (n + (n % 3 == 0)) % 2)
        )
    mlb("features", "--import", folder, "--name", "toy")
    mlb("train", "--epochs", 5, "--name", "a")


def test_labels_stay_text_and_mistakes_link_to_youtube_without_frames(mlb, opened):
    hostile_workspace(mlb)
    mlb("report")
    page = opened(mlb.root / "report.html")
    assert HOSTILE in page.locator("h4").all_inner_texts()
    assert "thumbnails are missing" in page.inner_text("body")
    first = page.locator(".mistakes li").first
    number = int(first.locator("small").first.inner_text().removeprefix(HOSTILE))
    assert number % 6 == 3
    assert first.locator("b").inner_text().startswith("False alarm")
    link = first.locator("a").get_attribute("href")
    assert link == f"https://www.youtube.com/watch?v=RHlEdXq2DuI&t={100 + 10 * number}s"


def test_runs_past_the_size_limit_keep_their_table_row(mlb, monkeypatch):
    hostile_workspace(mlb)
    monkeypatch.setattr("mlbcli.output.report.build.SECTIONS_BYTES", 1000)
    mlb("report")
    text = (mlb.root / "report.html").read_text()
    assert "no room" in text
    assert re.search(r'<th scope="row">[^<]+</th><td>1</td>.*<td>best</td>', text)
    assert "<details" not in text
    mlb("report")
    (mlb.root / "report.html").write_text("<p>Mine")
    assert "is not a report" in mlb("report", status=2).err


def test_curves_are_scikit_learns():
    generator = np.random.default_rng(0)
    scores, truths = generator.random(300).round(1), generator.integers(0, 2, 300)
    for ours, theirs in zip(
        precision_recall(scores, truths), precision_recall_curve(truths, scores), strict=False
    ):
        assert ours == pytest.approx(theirs[-2::-1])

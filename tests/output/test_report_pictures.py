import base64
import re
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from mlbcli.core.options import Training
from mlbcli.output.report import charts
from tests.support.people import import_poses, pitcher, scene

NAMES = [f"hit by pitch, number {n}" for n in range(20)]
SCORES = np.random.default_rng(0).random((30, 20))
CARD = SimpleNamespace(
    history=[{"loss": n, "validation_loss": n + 1} for n in range(5)],
    best_epoch=5,
    settings=Training(head="committee"),
)
CHARTS = {
    "precision": lambda: charts.precision_curves(SCORES, SCORES > 0.5, NAMES),
    "losses": lambda: charts.losses("Loss", CARD),
    "filters": lambda: charts.filters("Filters", dict.fromkeys(NAMES, SCORES[:1])),
}


@pytest.mark.parametrize("chart", CHARTS)
def test_a_legend_is_whole_and_clear_of_the_plot(chart, monkeypatch):
    boxes = []

    def measure(figure, *_, **__):
        FigureCanvasAgg(figure).draw()
        (axes,) = figure.axes
        boxes.extend([figure.bbox, axes.bbox, axes.get_legend().get_window_extent()])

    monkeypatch.setattr(Figure, "savefig", measure)
    CHARTS[chart]()
    whole, plot, legend = boxes
    assert not legend.overlaps(plot)
    assert all(whole.contains(*corner) for corner in legend.corners()), legend


def test_a_mistake_with_no_video_shows_its_skeleton(mlb):
    clips = [
        {"clip_id": f"c{n}", "video": "game", "start": 10 * n, "end": 10 * n + 1, "speed": 80 + n}
        | {"subset": "test" if n > 5 else "train"}
        for n in range(8)
    ]
    mlb.index_rows(clips)
    import_poses(mlb, {f"c{n}": scene(24, pitcher(), seed=n) for n in range(8)})
    mlb("train", "--task", "speed", "--head", "mean", "--epochs", 1)
    mlb("report")
    page = (mlb.root / "report.html").read_text()
    assert "thumbnails are missing" not in page
    jpegs = re.findall(r"data:image/jpeg;base64,([^)]+)", page)
    assert len(jpegs) == 2
    for jpeg in jpegs:
        lit = cv2.imdecode(np.frombuffer(base64.b64decode(jpeg), np.uint8), 0) > 128
        assert lit.any(axis=1).mean() > 0.7
        assert lit.mean() < 0.2

"""Charts as SVG images. Text in an image cannot become markup, whatever a label holds."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mlbcli.experiments.runs import RunCard
from mlbcli.models.heads.catalogue import HEADS
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.models.metrics.probabilities import bins_of, claims
from mlbcli.models.tasks import TASKS, Form

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#8a8f98"
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mlb",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_CURVE_POINTS, _MOST_DOTS, _MOST_CURVES = 150, 1500, 20
_LONGEST_NAME = 18
_LEGEND_ROW_IN = 0.18
_LOSS_CURVES = (("loss", "Training", BLUE), ("validation_loss", "Validation", ORANGE))


@dataclass
class Chart:
    title: str
    source: str = ""


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def colour(number: int) -> tuple[float, float, float, float]:
    return matplotlib.colormaps["tab20"](2 * number % 20 + number // 10 % 2)


@contextmanager
def _drawing(
    chart: Chart, size: tuple[float, float], box: tuple[float, float, float, float]
) -> Iterator[Axes]:
    """`box` is the plot's place in the figure. Working it out would draw the chart twice."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size)
        yield figure.add_axes(box)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    chart.source = data_url("svg+xml", svg.getvalue())


def _legend(axes: Axes, lines: Sequence[Line2D], names: list[str]) -> None:
    """To the right of the plot, where it covers nothing."""
    # Given outright, as matplotlib would hide a label that begins with an underscore.
    labels = list(map(_short, names))
    axes.legend(
        lines,
        labels,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        labelspacing=0.3,
        borderaxespad=0.2,
        handlelength=1.2,
    )


def _height_for(names: int, least: float) -> float:
    """Of a chart, in inches, so that its legend fits."""
    return max(least, 0.2 + _LEGEND_ROW_IN * names)


def precision_recall(scores: Floats, truths: Floats) -> tuple[Floats, Floats]:
    """At each distinct score, from the highest."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    found = truths[order].cumsum()[ends]
    return found / (ends + 1), found / found[-1]


def precision_curves(scores: Floats, targets: Floats, classes: list[str]) -> Chart:
    chart = Chart("Precision and recall")
    present = np.flatnonzero(targets.any(axis=0))[:_MOST_CURVES].tolist()
    with _drawing(chart, (4.8, _height_for(len(present), 3.2)), (0.12, 0.14, 0.52, 0.82)) as axes:
        for number in present:
            precision, recall = precision_recall(scores[:, number], targets[:, number])
            kept = np.unique(recall.searchsorted(np.linspace(0, 1, _CURVE_POINTS)))
            points = np.r_[0, recall[kept]], np.r_[precision[kept[0]], precision[kept]]
            axes.step(*points, where="pre", color=colour(number))
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
        _legend(axes, axes.lines, [classes[number] for number in present])
    return chart


def reliability(form: Form, scores: Floats, targets: Floats) -> Chart:
    """A dot for each bin of probabilities. Its area grows with the answers in it."""
    claimed, happened = (each.ravel() for each in claims(form, scores, targets))
    counts, *sums = (np.bincount(bins_of(claimed), each) for each in (None, claimed, happened))
    sure, right = (total[counts > 0] / counts[counts > 0] for total in sums)
    with _drawing(chart := Chart("Reliability"), (3.3, 3.2), (0.17, 0.14, 0.79, 0.82)) as axes:
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
        areas = 12 + 100 * np.sqrt(counts[counts > 0] / counts.max())
        axes.scatter(sure, right, areas, color=BLUE, clip_on=False, zorder=3)
        axes.set(xlabel="Probability", ylabel="Share that came true", xlim=(0, 1), ylim=(0, 1))
    return chart


def speeds(predicted: Floats, true: Floats) -> Chart:
    chart = Chart("Predicted against true speed")
    with _drawing(chart, (3.7, 3.2), (0.16, 0.14, 0.8, 0.82)) as axes:
        step = -(-len(true) // _MOST_DOTS)
        ends = [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
        axes.plot(ends, ends, color=GREY, linewidth=1)
        axes.plot(true[::step], predicted[::step], ".", color=BLUE, alpha=0.5)
        axes.set(xlabel="True, mph", ylabel="Predicted, mph")
    return chart


def losses(title: str, card: RunCard) -> Chart:
    with _drawing(chart := Chart(title), (2.9, 3.2), (0.21, 0.14, 0.76, 0.7)) as axes:
        epochs, names = range(1, len(card.history) + 1), []
        for key, name, shade in _LOSS_CURVES:
            if key in card.history[0]:
                values = np.array([entry[key] for entry in card.history], float)
                axes.plot(epochs, values, color=shade, marker="." if len(epochs) < 20 else "")
                names.append(name)
        axes.axvline(card.best_epoch, color=GREY, linestyle=":")
        axes.set(xlabel="Epoch", ylabel="Loss", ylim=(0, None))
        axes.locator_params("x", integer=True, min_n_ticks=1)
        head = HEADS.get(card.settings.head)
        # Runs of mlb 0.2 recorded only that sum.
        is_sum = head and head.learns_hints and "loss_with_hints" not in card.history[0]
        if is_sum and not TASKS[card.settings.task].per_step:
            names[0] = "Training, with hints"
        axes.legend(
            axes.lines,
            [*names, "Kept"],
            loc="lower center",
            bbox_to_anchor=(0.4, 1),
            ncols=2,
            borderaxespad=0.1,
            columnspacing=1,
        )
    return chart


def timeline(
    title: str, edges_s: Floats, scores: Floats, targets: Floats, classes: list[str]
) -> Chart:
    count = min(len(classes), _MOST_CURVES)
    height = 0.6 + 0.26 * count
    box = 0.15, 0.45 / height, 0.83, 1 - 0.5 / height
    middles_s = (edges_s[:-1] + edges_s[1:]) / 2
    with _drawing(chart := Chart(title), (10, height), box) as axes:
        for number in range(count):
            changes = np.flatnonzero(np.diff(np.r_[0, targets[:, number], 0]))
            bars = [
                (start_s, end_s - start_s) for start_s, end_s in edges_s[changes].reshape(-1, 2)
            ]
            axes.broken_barh(bars, (-number, 0.85), color=ORANGE, alpha=0.3, linewidth=0)
            axes.plot(middles_s, 0.85 * scores[:, number] - number, color=BLUE, linewidth=1)
        axes.set_yticks(0.4 - np.arange(count), list(map(_short, classes[:count])))
        axes.set(xlabel="Seconds into the video", xlim=edges_s[[0, -1]], ylim=(0.9 - count, 1))
        axes.ticklabel_format(axis="x", useOffset=False)
    return chart


# The plot's share of a filter chart's width. The page lays the strip of frames under just that.
FILTER_PLOT_SHARE = 0.82


def filters(title: str, curves: dict[str, Floats]) -> Chart:
    """Each name's rows of weights over time share a colour."""
    size = 10, _height_for(min(len(curves), _MOST_CURVES), 1.9)
    with _drawing(chart := Chart(title), size, (0, 0.02, FILTER_PLOT_SHARE, 0.96)) as axes:
        firsts = []
        for number, rows in enumerate(list(curves.values())[:_MOST_CURVES]):
            shares = (np.arange(rows.shape[1]) + 0.5) / rows.shape[1]
            marker = "o" if rows.shape[1] < 10 else ""
            firsts.append(axes.plot(shares, rows.T, color=colour(number), marker=marker)[0])
        axes.set(xlim=(0, 1), ylim=(0, None), xticks=[], yticks=[])
        axes.spines["left"].set_visible(False)
        _legend(axes, firsts, list(curves)[: len(firsts)])
    return chart

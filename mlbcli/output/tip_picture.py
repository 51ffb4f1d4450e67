"""The clearest tips as one picture: two mean skeletons, and AUC against time."""

import warnings
from pathlib import Path
from textwrap import fill

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mlbcli.experiments.tips.search import Portrait, Tip
from mlbcli.output.report.charts import BLUE, GREY, ORANGE, STYLE
from mlbcli.store.files import rewriting
from mlbcli.video.pose.skeleton import BODY_NAMES, BONES

_MOST_ROWS = 4


def write_tip_picture(tips: list[Tip], path: Path, synthetic: bool) -> None:
    """With no tip, it shows the type that comes nearest."""
    ranked = sorted(tips, key=lambda tip: -tip.auc)
    shown = [tip for tip in ranked if tip.is_tip][:_MOST_ROWS] or ranked[:1]
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((9, 3.8 * len(shown)), dpi=120, layout="constrained")
        rows = figure.subfigures(len(shown), squeeze=False)[:, 0]
        for row, tip in zip(rows, shown, strict=True):
            verdict = tip.cues[0].text if tip.is_tip else "no tip"
            name = f"{'SYNTHETIC ' if synthetic else ''}{tip.pitcher or 'The pitcher'}"
            row.suptitle(fill(f"{name}, {tip.pitch_type} (AUC {tip.auc:.2f}): {verdict}", 115))
            bodies, curve = row.subplots(1, 2, width_ratios=(2, 3))
            _draw_skeletons(bodies, tip, portrait := tip.portrait())
            _draw_aucs(curve, portrait)
        with rewriting(path) as draft:
            figure.savefig(draft, format="png")


def _draw_skeletons(axes: Axes, tip: Tip, portrait: Portrait) -> None:
    lines = []
    for places, colour in (portrait.of_others, BLUE), (portrait.of_type, ORANGE):
        for bone in (list(bone) for bone in BONES if bone[0] in BODY_NAMES):
            (line,) = axes.plot(*(places[bone] * (100, -100)).T, "o-", c=colour, ms=3, alpha=0.8)
        lines.append(line)
    for joint, name in BODY_NAMES.items():
        if tip.cues and name == tip.cues[0].joint:
            axes.plot(*portrait.of_type[joint] * (100, -100), "o", ms=20, mfc="none", mec="black")
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xlabel="% of his height from the hips", title=f"Means at {portrait.time_s:+.2f} s")
    axes.legend(lines, ["others", tip.pitch_type], loc="lower left")


def _draw_aucs(axes: Axes, portrait: Portrait) -> None:
    axes.axhline(0.5, color=GREY, linewidth=0.8)
    axes.axvline(portrait.time_s, color=GREY, linestyle=":")
    axes.plot(portrait.times_s, portrait.aucs, "o-", color=ORANGE, markersize=3)
    axes.set(
        ylim=(0.3, 1), xlabel="Seconds from the top of the leg lift", title="AUC of each moment"
    )

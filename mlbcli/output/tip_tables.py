"""Tips as tables and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

from mlbcli.core.names import Until
from mlbcli.core.progress import counted
from mlbcli.experiments.tips.search import Tip, Within
from mlbcli.output.table import Table

_SITUATIONS = {"count": "within counts", "runners": "once runners are allowed for"}


def tip_objects(tips: list[Tip], until: Until, synthetic: bool) -> list[dict[str, Any]]:
    return [
        {
            "pitcher": tip.pitcher,
            "type": tip.pitch_type,
            "auc": tip.auc,
            "interval": tip.interval,
            "is_tip": tip.is_tip,
            "cues": [asdict(cue) | {"text": cue.text} for cue in tip.cues],
            "p_value": tip.p_value,
            "within": {name: own and asdict(own) for name, own in tip.within.items()},
            "pitches": tip.pitches,
            "others": tip.others,
            "games": tip.games,
            "until": until,
            "synthetic": synthetic,
        }
        for tip in tips
    ]


def tip_tables(tips: list[Tip], until: Until, synthetic: bool) -> Iterator[Table]:
    for pitcher, own in groupby(tips, lambda tip: tip.pitcher):
        title = (
            f"{'SYNTHETIC ' if synthetic else ''}{pitcher or 'The pitcher'}, before {until.phrase}"
        )
        table = Table(title, ["Type", "Pitches", "Games", "AUC", "95% interval", "p", "Tip"], [])
        for tip in own:
            counts = f"{tip.pitches:,} of {tip.pitches + tip.others:,}", str(tip.games)
            figures = (
                f"{tip.auc:.2f}",
                "{:.2f} to {:.2f}".format(*tip.interval),
                f"{tip.p_value:.3f}",
            )
            table.rows.append([tip.pitch_type, *counts, *figures, _verdict(tip)])
            if tip.is_tip:
                table.notes.append(f"{tip.pitch_type}, against his others.{_survival(tip.within)}")
                table.notes += [f"- {cue.text}.{_survival(cue.within)}" for cue in tip.cues]
            if tip is tips[-1]:
                table.notes += _closing_notes(tips)
        yield table


def _verdict(tip: Tip) -> str:
    doubts = [name for name, own in tip.within.items() if own and not own.survives]
    return "no" if not tip.is_tip else f"may be the {' or '.join(doubts)}" if doubts else "yes"


def _survival(within: dict[str, Within | None]) -> str:
    return "".join(
        f" {'Holds' if own.survives else 'Fades'} {_SITUATIONS[name]} (AUC {own.auc:.2f})."
        for name, own in within.items()
        if own
    )


def _closing_notes(tips: list[Tip]) -> list[str]:
    notes = [
        "Each game is scored by a model of the others. p is from types shuffled within games, "
        f"and allows for {counted(len(tips), 'test')}."
    ]
    found = [tip for tip in tips if tip.is_tip]
    if unknown := [name for name in _SITUATIONS if any(not tip.within[name] for tip in found)]:
        notes.append(
            f"Too few clips state the {' or the '.join(unknown)}, so a tip may be the situation "
            "and not a habit."
        )
    return notes

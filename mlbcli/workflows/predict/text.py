"""Findings as tables, JSON, CSV and WebVTT."""

import html
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from mlbcli.annotations.spelling import UNKNOWN
from mlbcli.core.names import Kind
from mlbcli.core.progress import clock, counted
from mlbcli.core.records import MODEL_LABELLED
from mlbcli.models.tasks import NO_PITCH, TASKS, Form
from mlbcli.output.table import Table
from mlbcli.workflows.predict.ensemble import Ensemble
from mlbcli.workflows.predict.findings import Findings, Prediction


def to_object(found: Findings, ensemble: Ensemble) -> dict[str, Any]:
    return {
        "video": str(found.video),
        "start_s": found.span[0],
        "end_s": found.span[1],
        "runs": [member.run.name for member in ensemble.members],
        "synthetic": found.synthetic,
        "gaps": list(map(asdict, found.gaps)),
        "events": None if found.events is None else list(map(asdict, found.events)),
        "clips": None if found.clips is None else list(map(_clip_object, found.clips)),
    }


def _clip_object(clip: Prediction) -> dict[str, Any]:
    return asdict(clip) | {"pitch_type": clip.answers.get("type")}


def to_rows(all_found: list[Findings], ensemble: Ensemble) -> list[list[object]]:
    """Columns that `mlb index` reads. One that no run fills is left out, as it would say "none"."""
    tasks = [task for task in TASKS.values() if any(m.run.task is task for m in ensemble.members)]
    answers = dict.fromkeys(task.column or task.name for task in tasks)
    columns: list[Any] = ["video", "start", "end", *answers]
    if any(task.form is not Form.REGRESSION for task in tasks):
        columns.append("confidence")
    rows = [[*columns, "flags"]]
    for found in all_found:
        for row in found.rows:
            cells = {TASKS[task].column or task: answer for task, answer in row.answers.items()} | {
                "video": str(found.video),
                "start": row.start_s,
                "end": row.end_s,
                # A clip that a run could not read has no labels yet, which is not "no activity".
                "labels": UNKNOWN if row.labels is None else "; ".join(row.labels),
                "speed": row.speed_mph and round(row.speed_mph, 1),
                "kind": Kind.NEGATIVE if NO_PITCH in row.answers.values() else Kind.SEGMENTED,
                "confidence": _confidence(row),
            }
            rows.append([*map(cells.get, columns), MODEL_LABELLED])
    return rows


def _confidence(row: Prediction) -> float | None:
    """That of the least sure answer in the row, so that sorting by it shows what to check."""
    of_labels = row.scores.get("activity") or row.scores.get("detect", {})
    sure = [max(score, 1 - score) for score in of_labels.values()]
    sure += [row.scores[task][answer] for task, answer in row.answers.items()]
    return round(min(sure), 3) if sure else None


def to_webvtt(found: Findings) -> str:
    cues = [
        f"{clock(row.start_s, subtitle=True)} --> {clock(row.end_s, subtitle=True)}\n"
        f"{html.escape(' '.join(row.summary.split()), quote=False)}\n"
        for row in found.rows
    ]
    return "\n".join(["WEBVTT - SYNTHETIC runs\n" if found.synthetic else "WEBVTT\n", *cues])


def to_tables(found: Findings, ensemble: Ensemble) -> Iterator[Table]:
    title = f"SYNTHETIC {found.video.name}" if found.synthetic else found.video.name
    if found.clips is None:
        rows = [
            [e.label, clock(e.start_s), clock(e.end_s), f"{e.score:.2f}"]
            for e in found.events or ()
        ]
        yield Table(
            f"{title}: {counted(len(rows), 'event')}", ["Event", "Start", "End", "Score"], rows
        )
    elif [(clip.start_s, clip.end_s) for clip in found.clips] == [found.span]:
        yield _one_clip(title, found.clips[0])
    else:
        yield _pitch_log(title, found.clips, ensemble)


def _one_clip(title: str, clip: Prediction) -> Table:
    rows = [["speed", "mph", f"{clip.speed_mph:.1f}"]] if clip.speed_mph is not None else []
    for task, scores in clip.scores.items():
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        rows += [
            [task if name == ranked[0] else "", name, f"{scores[name]:.3f}"] for name in ranked
        ]
    return Table(f"{title}: {clip.summary}", ["Task", "Class", "Score"], rows)


def _pitch_log(title: str, clips: list[Prediction], ensemble: Ensemble) -> Table:
    tasks = [name for name in ensemble.by_task if TASKS[name].form is Form.SINGLE_LABEL]
    pitches = "1 pitch" if len(clips) == 1 else f"{len(clips):,} pitches"
    table = Table(f"{title}: {pitches}", ["Outcome", "Start", *map(str.capitalize, tasks)], [])
    for clip in clips:
        answers = (clip.answers.get(task, "") for task in tasks)
        outcome = "pitch" if clip.labels is None else ", ".join(clip.labels) or "no label"
        table.rows.append([outcome, clock(clip.start_s), *answers])
    if any(TASKS[name].form is Form.REGRESSION for name in ensemble.by_task):
        table.columns.append("mph")
        for row, clip in zip(table.rows, clips, strict=True):
            row.append("" if clip.speed_mph is None else f"{clip.speed_mph:.1f}")
    return table

"""A ranking as a table for people, and as rows for programs."""

from collections import Counter
from typing import Any

from mlbcli.core.names import Part
from mlbcli.core.options import TUNED
from mlbcli.core.progress import counted
from mlbcli.experiments.ranking import Entry, Ranking, deviation
from mlbcli.experiments.results import Result
from mlbcli.models.metrics.bootstrap import Floats, point
from mlbcli.models.metrics.scores import in_units
from mlbcli.output.result_tables import METRIC_TITLES, figure, notes, split_title
from mlbcli.output.table import UNDEFINED, Table

BEST, TIED = "best", "tied"


def over_seeds(metric: str, values: Floats) -> str:
    mean, sd = figure(metric, values.mean(keepdims=True)), deviation(values)
    return mean if sd is None else f"{mean} ± {in_units(metric, sd)}"


def mean_and_sd(entry: Entry, metric: str) -> str:
    return over_seeds(metric, entry.by_seed(metric))


def ranking_table(ranking: Ranking) -> Table:
    metric, first, names = ranking.metric, ranking.first, _names(ranking.models)
    rows = [
        [
            names.get(entry) or entry.head.capitalize(),
            str(len(entry.results) or ""),
            mean_and_sd(entry, metric),
            *against_best(ranking, entry),
        ]
        for entry in ranking.entries
    ]
    results = [result for entry in ranking.models for result in entry.results]
    splits = {split_title(result) for result in results}
    features = {features_name(entry) for entry in ranking.models}
    title = first.task.name + (f" on {features.pop()}" if len(features) == 1 else "")
    title = f"{title}, {' and '.join(sorted(splits))}"
    title = f"SYNTHETIC {title}" if any(result.card.synthetic for result in results) else title
    columns = ["Model", "Seeds", METRIC_TITLES[metric], "From best", "95% interval", ""]
    return Table(title, columns, rows, _notes(ranking, results))


def against_best(ranking: Ranking, entry: Entry) -> list[str]:
    """The difference, its interval and the mark."""
    if entry is ranking.best:
        return ["", "", BEST]
    (difference, ends), metric = ranking.difference(entry), ranking.metric
    return [
        UNDEFINED if difference is None else _signed(metric, difference),
        " to ".join(_signed(metric, end) for end in ends) if ends else UNDEFINED,
        TIED if ranking.is_tied(entry) else "",
    ]


def _signed(metric: str, value: float) -> str:
    return f"{'-' if value < 0 else '+'}{in_units(metric, abs(value))}"


def features_name(entry: Entry) -> str:
    names = dict.fromkeys(folder.card.settings.features.name for folder in entry.results[0].folders)
    return " + ".join(names)


def _names(entries: list[Entry]) -> dict[Entry, str]:
    """Each model's head, and whatever else sets it apart."""
    own = [entry for entry in entries if not entry.results[0].card.settings.is_outside]
    names = {}
    for entry in entries:
        run, words = entry.results[0].card.settings, [entry.head]
        if entry in own and len(set(map(features_name, own))) > 1:
            words[0] += f" on {features_name(entry)}"
        others = [each.results[0].card.settings for each in own]
        for option in ("split", "folds", "until", *(() if entry.is_tuned_by_fold else TUNED)):
            value = getattr(run, option)
            # A score on part of a pitch must never pass for one on all of it.
            is_telling = option == "until" or any(getattr(o, option) != value for o in others)
            if entry in own and value is not None and is_telling:
                words.append(f"{option.replace('_', ' ')} {value}")
        if entry.is_tuned_by_fold:
            words.append("tuned in each fold")
        name = ", ".join(words) + ("" if entry.is_chosen else " (not chosen)")
        names[entry] = f"STALE {name}" if any(each.is_stale for each in entry.results) else name
    counts = Counter(names.values())
    return {
        e: name if counts[name] == 1 else f"{name}: {e.results[0].name}"
        for e, name in names.items()
    }


def _notes(ranking: Ranking, results: list[Result]) -> list[str]:
    lines = [
        f"On {counted(ranking.first.clips_scored, 'test clip')}; ± is the deviation over seeds. "
        f"A {TIED} row cannot be told from the best."
    ]
    if unchosen := [entry for entry in ranking.models if not entry.is_chosen]:
        lines.append("Among one model's settings, the validation part chooses.")
        if not all(any(entry.validation(0)) for entry in unchosen):
            lines[-1] = (
                "There is no validation part to choose among settings, so the first is taken."
            )
    if missing := max(result.card.missing[Part.TEST] for result in results):
        lines.append(f"Left out up to {counted(missing, 'test clip')} with no features.")
    if wrong := max(result.card.unanswered for result in results):
        lines.append(f"A file lacked {counted(wrong, 'test clip')}, scored as wrong.")
    return lines + notes([ranking.best.results[0]])


def ranking_objects(ranking: Ranking) -> list[dict[str, Any]]:
    objects = []
    for entry in ranking.entries:
        run = (entry.results or ranking.best.results)[0].card.settings
        is_own = entry.results and not run.is_outside and not entry.is_tuned_by_fold
        difference, interval = ranking.difference(entry)
        objects.append(
            {
                "task": run.task,
                "head": entry.head,
                "features": features_name(entry) if entry.results else None,
                "split": run.split,
                "folds": run.folds,
                "until": run.until if entry.results else None,
                **{option: getattr(run, option) if is_own else None for option in TUNED},
                "runs": [folder.name for result in entry.results for folder in result.folders],
                "seeds": [result.card.settings.seed for result in entry.results],
                "stale": any(result.is_stale for result in entry.results),
                "synthetic": ranking.first.card.synthetic,
                "clips_scored": ranking.first.clips_scored,
                "metric": ranking.metric,
                "mean": point(entry.resampled(ranking.metric)),
                "sd": deviation(entry.by_seed(ranking.metric)),
                "difference": difference,
                "interval": interval,
                "chosen": entry.is_chosen,
                "tuned_by_fold": entry.is_tuned_by_fold,
                "best": entry is ranking.best,
                "tied": entry is not ranking.best and ranking.is_tied(entry),
            }
        )
    return objects


def ranking_rows(objects: list[dict[str, Any]]) -> list[list[object]]:
    """For CSV. Lists are joined, and the interval becomes two last columns."""
    names = [name for name in objects[0] if name != "interval"]

    def cell(value: object) -> object:
        return "; ".join(map(str, value)) if isinstance(value, list) else value

    rows = ([*(cell(row[n]) for n in names), *(row["interval"] or (None, None))] for row in objects)
    return [[*names, "low", "high"], *rows]

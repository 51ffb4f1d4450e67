"""Results for people: the tables of `mlb eval`."""

from collections.abc import Iterator

from mlbcli.core.names import Grouping, Part, SplitRule
from mlbcli.core.progress import counted
from mlbcli.experiments.results import Result, StreamGroup, without_stream
from mlbcli.experiments.task_view import TAIL_S
from mlbcli.models.metrics.bootstrap import Floats, interval, point
from mlbcli.models.metrics.events import IOU_THRESHOLDS
from mlbcli.models.metrics.scores import FREQUENT, Scores, in_units
from mlbcli.models.tasks import Form
from mlbcli.output.table import UNDEFINED, Table

STREAM_TITLES = ("RGB", "Flow", "Two-stream")
PITCHER_ONLY = "Pitcher only"
# The characters of an 80-column line that are left after the row's name and its mAP.
_ROOM_FOR_CLASSES = 54

METRIC_TITLES = {
    "map": "mAP",
    "map_frequent": f"mAP, {FREQUENT}+ positives",
    **{f"event_map_{iou}": f"Event mAP, IoU {iou}" for iou in IOU_THRESHOLDS},
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "ece": "Calibration error",
    "mae": "MAE, mph",
    "rmse": "RMSE, mph",
}


def _number(metric: str, value: float | None) -> str:
    return UNDEFINED if value is None else in_units(metric, value)


def figure(metric: str, values: Floats) -> str:
    return _number(metric, point(values))


def bounds(metric: str, values: Floats) -> str:
    found = interval(values)
    return "-".join(_number(metric, end) for end in found) if found else UNDEFINED


def pitcher_figure(metric: str, result: Result) -> str:
    scores = result.pitcher_baseline
    return figure(metric, scores.overall[metric]) if scores else UNDEFINED


def split_title(result: Result) -> str:
    rule = result.card.settings.split
    name = "file" if rule is SplitRule.GAME and not result.test_games else rule
    return f"{len(result.card.folds)} folds by {name}" if result.card.folds else f"{name} split"


def result_tables(group: StreamGroup, by: Grouping | None = None) -> Iterator[Table]:
    first = group.runs[0]
    settings = first.card.settings
    names = STREAM_TITLES if group.two_stream else ("This run",)
    results = dict(zip(names, group.results, strict=True))
    features = settings.features.name
    if group.two_stream:
        features = without_stream(features)
    model = settings.head if settings.is_outside else f"{settings.head} on {features}"
    title = f"{settings.task}: {model}, {split_title(first)}"
    title = f"SYNTHETIC {title}" if first.card.synthetic else title
    title = f"STALE {title}" if any(run.is_stale for run in group.runs) else title
    # Streams that scored different clips have different supports and chance levels.
    if len({frozenset(result.predictions.clip_ids) for result in group.results}) == 1:
        references = {"": first}
    else:
        references = {f", {name}": result for name, result in results.items()}

    if first.task.form is Form.MULTI_LABEL:
        yield from _per_class(title, results, references)
    summary = _summary(results, references)
    summary.title = "" if first.task.form is Form.MULTI_LABEL else title
    tables = [summary]
    if first.task.form is Form.SINGLE_LABEL:
        tables += [_confusion(name, result) for name, result in results.items()]
        tables[-1].notes.append("True classes run down, and predicted ones across.")
    if by and (table := _by_group(by, results)):
        tables.append(table)
    tables[-1].notes += [*map(_run_note, group.runs), *notes(group.results)]
    yield from tables


def _run_note(run: Result) -> str:
    settings = run.card.settings
    words = [f"{settings.recipe} recipe", counted(settings.epochs, "epoch")]
    given = {
        name: getattr(settings, name) for name in ("lr", "batch_size", "hidden", "dropout", "seed")
    }
    words += [
        f"{name.replace('_', ' ')} {value}" for name, value in given.items() if value is not None
    ]
    note = f"Run {run.name}: {', '.join(words)}."
    if settings.until:
        note += f" It saw nothing from {settings.until.phrase} on."
    if settings.is_outside:
        note = f"{run.name} is from a file of predictions."
    if run.is_stale:
        note += " It is STALE: its annotations, features or split have changed since."
    return note


def _class_groups(classes: list[str]) -> Iterator[slice]:
    """As many class columns at a time as fit in 80 characters."""
    first = width = 0
    for number, name in enumerate(classes):
        needed = 1 + max(len("100.0"), *map(len, name.split()))
        if width and width + needed > _ROOM_FOR_CLASSES:
            yield slice(first, number)
            first, width = number, 0
        width += needed
    yield slice(first, None)


def _per_class(
    title: str, results: dict[str, Result], references: dict[str, Result]
) -> Iterator[Table]:
    first = next(iter(results.values()))
    unit = "events" if first.task.per_step else "clips"
    rows = [[f"Test {unit}{name}", "", *map(str, r.support)] for name, r in references.items()]
    scored = [(f"Chance{name}", r.baseline) for name, r in references.items()]
    for name, scores in scored + [(name, result.scores) for name, result in results.items()]:
        precisions = scores.overall["map"], *scores.by_class["ap"]
        rows.append([name, *(figure("map", values) for values in precisions)])
    for name, result in results.items():
        title_of_row = "AUC" if len(results) == 1 else f"AUC, {name}"
        rows.append(
            [title_of_row, "", *(figure("auc", own) for own in result.scores.by_class["auc"])]
        )
    header = ["Frame AP" if first.task.per_step else "AP", "mAP", *first.card.classes]
    for group in _class_groups(first.card.classes):
        columns, *body = (row[:2] + row[2:][group] for row in (header, *rows))
        yield Table("" if group.start else title, columns, body)


def _summary(results: dict[str, Result], references: dict[str, Result]) -> Table:
    first, rows = next(iter(results.values())), []
    guesses = {
        title + name: scores
        for name, result in references.items()
        for title, scores in _guesses(result).items()
    }
    blanks = [""] * len(guesses)
    for metric in first.scores.overall:
        chance = [figure(metric, scores.overall[metric]) for scores in guesses.values()]
        values = [result.scores.overall[metric] for result in results.values()]
        rows.append([METRIC_TITLES[metric], *chance, *(figure(metric, each) for each in values)])
        if any(map(interval, values)):
            rows.append(["  95% interval", *blanks, *(bounds(metric, each) for each in values)])
    scored = [f"{result.clips_scored:,}" for result in results.values()]
    missing = [f"{result.clips_missing:,}" for result in results.values()]
    lacking = "missing, so wrong" if first.card.settings.is_outside else "left out"
    rows += [["Test clips scored", *blanks, *scored], [f"Test clips {lacking}", *blanks, *missing]]
    return Table("", ["", *guesses, *results], rows)


def _guesses(result: Result) -> dict[str, Scores]:
    """The scores that need no video, by their titles."""
    guesses = {"Chance" if result.task.form is Form.MULTI_LABEL else "No video": result.baseline}
    return guesses | ({PITCHER_ONLY: result.pitcher_baseline} if result.pitcher_baseline else {})


def _by_group(by: Grouping, results: dict[str, Result]) -> Table | None:
    """Of the groups that the last result has, as a fusion has only what both streams have."""
    groups, last = [result.by(by) for result in results.values()], [*results.values()][-1]
    metric, titles, rows = next(iter(last.scores.overall)), list(_guesses(last)), []
    for name, own in groups[-1].items():
        guesses = [_guesses(own).get(title, own.baseline) for title in titles]
        scores = (*guesses, *(each[name].scores for each in groups))
        figures = (figure(metric, each.overall[metric]) for each in scores)
        rows.append([name, f"{own.clips_scored:,}", *figures])
    unit = by.capitalize()
    if by is Grouping.GAME and last.test_files_without_game:
        unit = "Game or file" if last.test_games else "File"
    title = f"{METRIC_TITLES[metric]}, by {unit.lower()}"
    table = Table(title, [unit, "Clips", *titles, *results], rows)
    if unnamed := last.clips_scored - sum(own.clips_scored for own in groups[-1].values()):
        table.notes.append(f"No pitcher is known for {counted(unnamed, 'test clip')}.")
    return table if rows else None


def _confusion(name: str, result: Result) -> Table:
    confusion, own = result.scores.confusion or [], result.scores.by_class
    figures = zip(own["recall"], own["auc"], strict=True)
    by_class = zip(result.card.classes, confusion, result.support, figures, strict=True)
    rows = [
        [
            f"{number} {label}",
            *map(str, counts),
            str(support),
            figure("recall", recall),
            figure("auc", auc),
        ]
        for number, (label, counts, support, (recall, auc)) in enumerate(by_class, 1)
    ]
    # Numbered columns keep long class names from widening the table.
    numbers = map(str, range(1, len(rows) + 1))
    return Table(
        "", [f"Confusion, {name}", *numbers, "Clips", "Recall", "AUC"], rows, confusion=confusion
    )


def notes(results: list[Result]) -> list[str]:
    """What a reader must know to trust these figures."""
    first = results[0]
    card, counts = first.card, {"game": first.test_games, "file": first.test_files_without_game}
    units = " and ".join(counted(count, f"test {unit}") for unit, count in counts.items() if count)
    lines = [f"One {units[2:]} gives no interval."]
    if sum(counts.values()) > 1:
        lines = [f"Intervals resample the {units}."]
    if lone := first.roster.clips_without_game:
        lines.append(
            f"No game is known for {counted(lone, 'clip')}, so clips of the same game may be in "
            "both parts. Give the table a game column."
        )
    if first.pitcher_baseline:
        lines.append(f"{PITCHER_ONLY} is each pitcher's usual answer in the training part.")
    if empty := [name for name, n in zip(card.classes, first.support, strict=True) if not n]:
        lines.append(f"Undefined, with no test positive, and in no mean: {', '.join(empty)}.")
    shares = zip(card.classes, card.target_mean, first.support, strict=True)
    if unseen := [name for name, share, count in shares if count and not share]:
        lines.append(f"Scored, but with no training example: {', '.join(unseen)}.")
    if untrained := max(result.training_clips_missing for result in results):
        lines.append(f"Training left out {counted(untrained, 'clip')} with no features.")
    if card.dropped:
        reasons = "; ".join(f"{why}: {count:,}" for why, count in card.dropped.items())
        lines.append(f"The split dropped {reasons}.")
    if card.settings.split == SplitRule.RELEASED:
        lines.append(
            f"The released split can leak: {card.test_clips_overlapping_training:,} of "
            f"{card.clips[Part.TEST]:,} test clips overlap training clips."
        )
    if first.task.has_negatives and not card.tail_steps:
        lines.append("Here the model can see a clip's length, and so perhaps its class.")
    if card.tail_steps:
        steps = counted(card.tail_steps, "step")
        lines.append(f"The head saw {steps} from the last {TAIL_S:g} s of every clip.")
    if card.settings.games:
        lines.append(f"Only these games were used: {', '.join(card.settings.games)}.")
    return lines

"""Scoring runs from their stored predictions, alone and as two streams."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Grouping, Part, Stream
from mlbcli.core.timeline import microseconds
from mlbcli.experiments.runs import Predictions, Roster, RunCard, RunFolder, UsualAnswer
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.models.metrics.bootstrap import Floats, Games, Integers
from mlbcli.models.metrics.scores import Scores, event_scores, score, to_scores
from mlbcli.models.tasks import Form, Task, task_named

_STREAM_IN_NAME = r"(?<![a-z])(rgb|flow)(?![a-z])"


@dataclass
class Result:
    """The test part of one run, or of two whose logits are averaged."""

    folders: list[RunFolder]
    card: RunCard
    predictions: Predictions
    is_stale: bool = False

    @classmethod
    def of(cls, folder: RunFolder, experiments: Experiments | None = None) -> "Result":
        """A current run takes its games and pitchers from the workspace, which may know more."""
        if folder.problem:
            raise MlbError(folder.problem)
        card, run = folder.card, folder.card.settings
        is_stale = bool(experiments and experiments.is_stale(card))
        if experiments and not is_stale:
            inputs, features = (
                experiments.inputs(run.task),
                experiments.sets.named(run.features.name),
            )
            view = inputs.view(features, run.split, run.games)
            card = replace(card, roster=inputs.roster(view, card.classes))
        return cls([folder], card, folder.predictions(task_named(run.task).per_step), is_stale)

    @property
    def name(self) -> str:
        return " + ".join(folder.name for folder in self.folders)

    @property
    def task(self) -> Task:
        return task_named(self.card.settings.task)

    @property
    def stream(self) -> str | None:
        named = re.findall(_STREAM_IN_NAME, self.card.settings.features.name)
        return self.card.settings.features.stream or (named[-1] if named else None)

    @cached_property
    def clip_rows(self) -> list[slice]:
        ids = self.predictions.clip_ids
        starts = np.flatnonzero(ids[1:] != ids[:-1]) + 1
        return [slice(*ends) for ends in pairwise([0, *starts.tolist(), len(ids)])]

    @property
    def clips_scored(self) -> int:
        return len(self.clip_rows)

    @property
    def clips_missing(self) -> int:
        """Test clips that could not be scored."""
        return self.card.clips[Part.TEST] + self.card.missing[Part.TEST] - self.clips_scored

    @property
    def training_clips_missing(self) -> int:
        return self.card.missing[Part.TRAIN] + self.card.missing[Part.VALIDATION]

    @cached_property
    def _videos(self) -> dict[str, str]:
        """By clip, in the order of the rows."""
        firsts = self.predictions.take(np.array([rows.start for rows in self.clip_rows]))
        return dict(zip(firsts.clip_ids, firsts.video_ids, strict=True))

    @cached_property
    def roster(self) -> Roster:
        return self.card.roster or Roster(self._videos, {}, 0, {})

    def _names(self, grouping: Grouping) -> list[str]:
        """For each clip. One with no game stands for itself, and one with no pitcher is empty."""
        if grouping is Grouping.PITCHER:
            return [self.roster.pitchers.get(clip_id, "") for clip_id in self._videos]
        return [self.roster.games.get(clip_id, video) for clip_id, video in self._videos.items()]

    def _numbered(self, grouping: Grouping) -> tuple[list[str], Integers]:
        """The names that occur, and the place among them of each row's."""
        names, of_clip = np.unique(self._names(grouping), return_inverse=True)
        return names.tolist(), of_clip.repeat([rows.stop - rows.start for rows in self.clip_rows])

    @cached_property
    def games(self) -> Games:
        """A file with no game is resampled as if it were one."""
        _, of_row = self._numbered(Grouping.GAME)
        # In the order of their videos, so that naming the games changes no interval.
        first_rows = np.unique(of_row, return_index=True)[1]
        order = np.argsort(self.predictions.video_ids[first_rows], kind="stable")
        return Games.resampled(np.argsort(order)[of_row])

    @property
    def test_games(self) -> int:
        return len({self.roster.games[key] for key in self._videos if key in self.roster.games})

    @property
    def test_files_without_game(self) -> int:
        return len({video for key, video in self._videos.items() if key not in self.roster.games})

    def by(self, grouping: Grouping) -> dict[str, "Result"]:
        names, of_row = self._numbered(grouping)
        return {
            name: replace(self, predictions=self.predictions.take(of_row == number))
            for number, name in enumerate(names)
            if name
        }

    @cached_property
    def _true_events(self) -> dict[tuple[int, int], Floats]:
        """By clip and class number. An event that the annotations repeat counts once."""
        numbers = {key: n for n, key in enumerate(dict.fromkeys(self.predictions.clip_ids))}
        spans = defaultdict(set)
        for event in self.folders[0].events.read().values():
            if event.clip_id in numbers:
                key = numbers[event.clip_id], self.card.classes.index(event.label)
                spans[key].add((event.start_s, event.end_s))
        return {key: np.array(sorted(distinct)) for key, distinct in spans.items()}

    @cached_property
    def support(self) -> list[int]:
        """Each class's test clips, or its test events."""
        if self.task.form is Form.REGRESSION:
            return [self.clips_scored]
        if not self.task.per_step:
            return [int(total) for total in self.predictions.targets.sum(axis=0)]
        counts = [0] * len(self.card.classes)
        for (_, number), spans in self._true_events.items():
            counts[number] += len(spans)
        return counts

    @cached_property
    def scores(self) -> Scores:
        return self._score(to_scores(self.task.form, self.predictions.logits), self.games)

    @cached_property
    def baseline(self) -> Scores:
        """The score of the best constant answer that the training part suggests."""
        return self._guessing(self._common.mean, self._common.median)

    @cached_property
    def pitcher_baseline(self) -> Scores | None:
        """The score of each pitcher's usual answer. A new pitcher gets the common one."""
        pitchers = self._names(Grouping.PITCHER)
        if not self.task.describes_the_pitch or not any(pitchers):
            return None
        usual = [self.roster.usual.get(name, self._common) for name in pitchers]
        return self._guessing([each.mean for each in usual], [each.median for each in usual])

    @property
    def _common(self) -> UsualAnswer:
        return UsualAnswer(self.card.target_mean, self.card.target_median)

    def _guessing(self, means: ArrayLike, medians: ArrayLike) -> Scores:
        games = replace(self.games, weights=self.games.weights[:1])
        shape = self.predictions.targets.shape
        scores = self._score(np.broadcast_to(means, shape), games)
        if self.task.form is Form.REGRESSION:
            by_median = self._score(np.broadcast_to(medians, shape), games)
            scores.overall["mae"] = by_median.overall["mae"]
        return scores

    def _score(self, values: Floats, games: Games) -> Scores:
        targets, times_s = self.predictions.targets, self.predictions.times_s
        scores = score(self.task.form, values, targets, games, np.array(self.support))
        if times_s is not None:
            of_events = event_scores(values, times_s, self.clip_rows, self._true_events, games)
            scores.overall |= of_events
        return scores


@dataclass
class Comparison:
    """One run, or an RGB run and a flow run that match in all else, with their fusion."""

    runs: list[Result]
    two_stream: Result | None = None

    @property
    def results(self) -> list[Result]:
        return [*self.runs, self.two_stream] if self.two_stream else self.runs


def without_stream(name: str) -> str:
    last = [*re.finditer(_STREAM_IN_NAME, name)][-1:]
    return (name[: last[0].start()] + name[last[0].end() + 1 :]).strip("-_ ") if last else name


def compare(results: list[Result]) -> list[Comparison]:
    comparisons: list[Comparison] = []
    # Current runs come first, so that they pair with each other.
    for result in sorted(results, key=lambda result: result.is_stale):
        for comparison in comparisons:
            if len(comparison.runs) == 1 and (fused := _fuse(comparison.runs[0], result)):
                comparison.runs.insert(0 if result.stream == Stream.RGB else 1, result)
                comparison.two_stream = fused
                break
        else:
            comparisons.append(Comparison([result]))
    return comparisons


def _shared_settings(result: Result) -> tuple[object, ...]:
    card, features = result.card, result.card.settings.features
    name = without_stream(features.name)
    shared = replace(features, name=name, fingerprint="", width=0, stream=None, weights=None)
    return replace(card.settings, features=shared), card.digests.annotations, card.classes


def _row_keys(predictions: Predictions) -> list[tuple[str, int]]:
    if (times_s := predictions.times_s) is None:
        times_s = np.zeros(len(predictions.clip_ids))
    return list(zip(predictions.clip_ids, map(microseconds, times_s.tolist()), strict=True))


def _fuse(first: Result, second: Result) -> Result | None:
    """The mean of two runs' logits, on the clips that both scored at the same times."""
    is_pair = {first.stream, second.stream} == set(Stream)
    if not is_pair or _shared_settings(first) != _shared_settings(second):
        return None
    keys = _row_keys(first.predictions)
    others = {key: row for row, key in enumerate(_row_keys(second.predictions))}
    unmatched = {clip_id for clip_id, _ in others.keys() ^ keys}
    rows = [(row, others[key]) for row, key in enumerate(keys) if key[0] not in unmatched]
    if not rows:
        return None
    own, other = np.array(rows).T
    logits = (first.predictions.logits[own] + second.predictions.logits[other]) / 2
    folders = [r.folders[0] for r in sorted((first, second), key=lambda r: r.stream != Stream.RGB)]
    predictions = replace(first.predictions.take(own), logits=logits)
    return Result(folders, first.card, predictions, first.is_stale or second.is_stale)

"""Scoring runs from their stored predictions, alone and as two streams."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from mlbcli.core.errors import MlbError
from mlbcli.core.names import Grouping, Part, Stream
from mlbcli.core.records import Event
from mlbcli.core.timeline import microseconds
from mlbcli.experiments.runs import Detection, Predictions, Roster, RunCard, RunFolder, UsualAnswer
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.models.metrics.bootstrap import Floats, Games, Integers
from mlbcli.models.metrics.events import propose_all
from mlbcli.models.metrics.probabilities import area_under_roc, calibration_error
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
    # For `detect`: the true events and, from another model, the ones that it found.
    events: Sequence[Event] = ()
    detections: Sequence[Detection] = ()

    @classmethod
    def of(cls, folder: RunFolder, experiments: Experiments | None = None) -> "Result":
        """A current run takes its games and pitchers from the workspace, which may know more."""
        if folder.problem:
            raise MlbError(folder.problem)
        card, run = folder.card, folder.card.settings
        is_stale = bool(experiments and experiments.is_stale(card))
        if experiments and not is_stale:
            card = replace(card, roster=experiments.inputs(run.task).roster(run, card.classes))
        events, found = list(folder.events.read().values()), list(folder.detections.read().values())
        return cls([folder], card, folder.predictions(), is_stale, events, found)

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
        wanted = self.card.clips[Part.TEST] + self.card.missing[Part.TEST]
        return wanted - self.clips_scored + self.card.unanswered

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
        return self.card.roster or Roster(self._videos, {}, 0, [{}])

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
        names, of_row = self._numbered(Grouping.GAME)
        # In the order of their videos, so that naming the games changes no interval.
        videos = sorted(zip(self._videos.values(), self._names(Grouping.GAME), strict=True))
        order = np.searchsorted(names, list(dict.fromkeys(game for _, game in videos)))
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

    def only(self, clip_ids: set[str]) -> "Result":
        rows = np.array([clip_id in clip_ids for clip_id in self.predictions.clip_ids])
        return replace(self, predictions=self.predictions.take(rows))

    @cached_property
    def truths(self) -> frozenset[tuple[object, ...]]:
        """Each test clip with its game and its true answer. Pairing needs equal ones."""
        classes, targets = np.array(self.card.classes), self.predictions.targets
        if self.task.per_step:
            events = defaultdict(set)
            for event in self.events:
                events[event.clip_id].add((event.label, event.start_s, event.end_s))
            answers: list[object] = [frozenset(events[clip_id]) for clip_id in self._videos]
        elif self.task.form is Form.REGRESSION:
            answers = targets[:, 0].tolist()
        else:
            answers = [frozenset(classes[row > 0].tolist()) for row in targets]
        return frozenset(zip(self._videos, self._names(Grouping.GAME), answers, strict=True))

    @cached_property
    def _true_events(self) -> dict[tuple[int, int], Floats]:
        """By clip and class number. An event that the annotations repeat counts once."""
        return {
            key: np.array(sorted({(event.start_s, event.end_s) for event in own}))
            for key, own in self._by_clip_and_class(self.events).items()
        }

    def _by_clip_and_class[AnyEvent: Event](
        self, events: Sequence[AnyEvent]
    ) -> dict[tuple[int, int], list[AnyEvent]]:
        numbers, grouped = {key: n for n, key in enumerate(self._videos)}, defaultdict(list)
        for event in events:
            if event.clip_id in numbers:
                grouped[numbers[event.clip_id], self.card.classes.index(event.label)].append(event)
        return grouped

    @cached_property
    def proposals(self) -> dict[tuple[int, int], Floats]:
        """For `detect`: rows of start, end and confidence, by clip and class number."""
        if not self.card.settings.is_outside:
            return self._propose(self.predictions.scores)
        return {
            key: np.array(sorted(((e.start_s, e.end_s, e.score) for e in own), key=lambda e: -e[2]))
            for key, own in self._by_clip_and_class(self.detections).items()
        }

    def _propose(self, scores: Floats) -> dict[tuple[int, int], Floats]:
        times_s = self.predictions.times_s
        return {} if times_s is None else propose_all(scores, times_s, self.clip_rows)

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
        return self._score(self.predictions.scores, self.proposals, self.games)

    @cached_property
    def baseline(self) -> Scores:
        """The score of the best constant answer that the training part suggests."""
        return self.guessing(by_pitcher=False)

    @cached_property
    def pitcher_baseline(self) -> Scores | None:
        """The score of each pitcher's usual answer. A new pitcher gets the common one."""
        is_known = self.task.describes_the_pitch and any(self._names(Grouping.PITCHER))
        return self.guessing(by_pitcher=True) if is_known else None

    def guessing(self, by_pitcher: bool, resampled: bool = False) -> Scores:
        """Each clip's guess comes from the training part of its own fold."""
        usual = [UsualAnswer(self.card.target_mean, self.card.target_median)]
        # Constants that differ by fold would rank the clips of a class, by chance.
        if self.task.form is not Form.MULTI_LABEL:
            folds, by_fold = self.predictions.folds.tolist(), self.card.fold_facts
            pitchers = self._names(Grouping.PITCHER) if by_pitcher else [""] * len(folds)
            pairs = zip(folds, pitchers, strict=True)
            usual = [self.roster.usual[n].get(name, by_fold[n].usual) for n, name in pairs]
        games = self.games if resampled else replace(self.games, weights=self.games.weights[:1])
        shape = self.predictions.targets.shape
        means = np.broadcast_to([each.mean for each in usual], shape)
        scores = self._score(means, self._propose(means), games)
        if self.task.form is Form.REGRESSION:
            medians = np.broadcast_to([each.median for each in usual], shape)
            scores.overall["mae"] = self._score(medians, {}, games).overall["mae"]
        return scores

    def _score(
        self, values: Floats, proposals: dict[tuple[int, int], Floats], games: Games
    ) -> Scores:
        form, targets = self.task.form, self.predictions.targets
        scores = score(form, values, targets, games, np.array(self.support))
        if self.task.per_step:
            of_clips = Games(games.of_row[[rows.start for rows in self.clip_rows]], games.weights)
            scores.overall |= event_scores(proposals, self._true_events, targets.shape[1], of_clips)
        if form is not Form.REGRESSION:
            scores.overall["ece"] = calibration_error(form, values, targets, games)
            areas = map(area_under_roc, values.T, targets.T > 0)
            scores.by_class["auc"] = np.array(list(areas))[:, None]
        return scores


@dataclass
class StreamGroup:
    """One run, or an RGB run and a flow run that match in all else, with their fusion."""

    runs: list[Result]
    two_stream: Result | None = None

    @property
    def results(self) -> list[Result]:
        return [*self.runs, self.two_stream] if self.two_stream else self.runs


def without_stream(name: str) -> str:
    last = [*re.finditer(_STREAM_IN_NAME, name)][-1:]
    return (name[: last[0].start()] + name[last[0].end() + 1 :]).strip("-_ ") if last else name


def pair_streams(results: list[Result]) -> list[StreamGroup]:
    groups: list[StreamGroup] = []
    # Current runs come first, so that they pair with each other.
    for result in sorted(results, key=lambda result: result.is_stale):
        for group in groups:
            if len(group.runs) == 1 and (fused := _fuse(group.runs[0], result)):
                group.runs.insert(0 if result.stream == Stream.RGB else 1, result)
                group.two_stream = fused
                break
        else:
            groups.append(StreamGroup([result]))
    return groups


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
    scores = to_scores(first.task.form, logits)
    predictions = replace(first.predictions.take(own), scores=scores, logits=logits)
    is_stale = first.is_stale or second.is_stale
    return replace(first, folders=folders, predictions=predictions, is_stale=is_stale)

"""A task's clips, classes and split in a workspace, and whether a run still follows from them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from statistics import median
from typing import Any

import numpy as np

from mlbcli.annotations.collection import class_order
from mlbcli.annotations.overlap import by_video
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Kind, Part, SplitRule, Stream
from mlbcli.core.options import Fold, Training, TrainRequest, fingerprint
from mlbcli.core.records import MODEL_LABELLED, Clip, Event, FeatureSet
from mlbcli.experiments.runs import (
    OUTSIDE,
    Digests,
    Roster,
    RunCard,
    RunFolder,
    RunSettings,
    Timing,
    UsualAnswer,
)
from mlbcli.experiments.splits import Split, split_of
from mlbcli.experiments.task_view import TaskView, Window, task_target, view_clips
from mlbcli.models.heads.catalogue import HEADS, check_until, head_for
from mlbcli.models.tasks import Form, Task, task_named
from mlbcli.store.features import FeatureSets
from mlbcli.store.frame_rows import FrameRows, sample_range
from mlbcli.store.snapshot import Snapshot


class TaskInputs:
    def __init__(self, sets: FeatureSets, task: Task) -> None:
        self.sets, self.snapshot, self.task = sets, sets.snapshot, task
        self.clips = sorted(
            (clip for clip in self.snapshot.clips.values() if clip.kind in task.kinds),
            key=lambda clip: clip.clip_id,
        )
        self._splits, self._views = cache(self._split), cache(self._view)

    @cached_property
    def events(self) -> dict[str, list[Event]]:
        by_clip = defaultdict(list)
        if self.task.per_step:
            for event in self.snapshot.rows(self.snapshot.store.events).values():
                by_clip[event.clip_id].append(event)
        return by_clip

    def in_games(self, games: tuple[str, ...]) -> list[Clip]:
        wanted = set(games)
        return [clip for clip in self.clips if not wanted or clip.is_from(wanted)]

    def named_classes(self, clips: Iterable[Clip]) -> set[str]:
        answers = (answer for answer in map(self.task.answer, clips) if isinstance(answer, tuple))
        return {name for answer in answers for name in answer}

    def _can_teach(self, clips: list[Clip]) -> bool:
        if self.task.form is Form.SINGLE_LABEL:
            return len(self.named_classes(clips)) > 1
        return any(map(self.task.answer, clips))

    def check_answers(self) -> None:
        if not self._can_teach(self.clips):
            raise MlbError(
                f"The {self.task.name} task needs {self.task.needs}, which the annotations lack. "
                "See: mlb audit"
            )

    def check_training(self, training: list[Clip], advice: str) -> None:
        if not self._can_teach(training):
            raise MlbError(
                f"The {self.task.name} task needs {self.task.needs} to learn from, and its "
                f"training clips are all of one class. {advice}"
            )

    def split(self, rule: SplitRule, games: tuple[str, ...], fold: Fold | None = None) -> Split:
        """Of the clips that have an answer. Refuses a split that could teach or test nothing."""
        return self._splits(rule, games, fold)

    def splits(self, run: Training) -> list[Split]:
        return [self.split(run.split, run.games, fold) for fold in run.all_folds]

    def _split(self, rule: SplitRule, games: tuple[str, ...], fold: Fold | None) -> Split:
        self.check_answers()
        whole = split_of(self.snapshot, chosen := self.in_games(games), rule, fold)
        made = Split(
            {clip: part for clip, part in whole.parts.items() if self.task.uses(clip)},
            {clip: why for clip, why in whole.dropped.items() if self.task.uses(clip)},
        )
        for part in (Part.TRAIN, Part.TEST):
            if not made.clips(part):
                advice = "Mark separate clips as training and as testing, or use --split game."
                if any(MODEL_LABELLED in clip.flags for clip in chosen):
                    advice = "Check some model-labelled clips, and clear their flags."
                elif (
                    len(same := max((self.snapshot.copies[c.video_id] for c in chosen), key=len))
                    > 1
                ):
                    advice = f"{same[0]} and {same[1]} are copies of one video. Add another."
                raise MlbError(f"The split leaves no {part} clips for {self.task.name}. {advice}")
        self.check_training(made.clips(Part.TRAIN), "Use more games.")
        return made

    def view(
        self,
        features: FeatureSet,
        rule: SplitRule,
        games: tuple[str, ...],
        fold: Fold | None = None,
    ) -> TaskView:
        return self._views(features, rule, games, fold)

    def views(self, run: RunSettings) -> list[TaskView]:
        features = run.features if run.is_outside else self.sets.named(run.features.name)
        return [self.view(features, run.split, run.games, fold) for fold in run.all_folds]

    def _view(
        self, features: FeatureSet, rule: SplitRule, games: tuple[str, ...], fold: Fold | None
    ) -> TaskView:
        split = self.split(rule, games, fold)
        if features == OUTSIDE:
            clips = {part: split.clips(part) for part in Part}
            return TaskView(clips, {part: [] for part in Part}, split.dropped, Window(), {})
        steps = {clip_id: row.steps for clip_id, row in self.sets.current(features).items()}
        posed = (self.snapshot.clips[clip_id] for clip_id in steps if features.is_pose)
        rates = {clip.clip_id: self.sets.pose_rate(features, clip) for clip in posed}
        return view_clips(self.task, rule, split, steps, features, rates)

    def view_of_frames(
        self, stream: Stream, fps: float, rule: SplitRule, games: tuple[str, ...] = ()
    ) -> TaskView:
        frames = FrameRows(self.snapshot)
        steps = {
            clip.clip_id: len(sample_range(frames.rows[clip.clip_id, fps], stream))
            for clip in self.clips
            if frames.has_stream(clip, fps, stream)
        }
        return view_clips(self.task, rule, self.split(rule, games), steps, None, {})

    def classes(self, split: Split) -> tuple[list[str], int]:
        """Also how many of them are learnt. The rest come last, as only the test part has them."""
        if not self.task.open_classes:
            return list(self.task.classes), len(self.task.classes)
        learning = [clip for clip, part in split.parts.items() if part is not Part.TEST]
        learnt = class_order(self.named_classes(learning), self.task.classes, learning)
        return learnt + sorted(self.named_classes(split.parts).difference(learnt)), len(learnt)

    def timing(self, training: list[Clip]) -> Timing:
        lengths_s = [clip.length_s for clip in training if clip.kind != Kind.NEGATIVE]
        pitches = by_video(c for c in self.snapshot.clips.values() if c.kind == Kind.SEGMENTED)
        offsets_s = defaultdict(list)
        for clip in training:
            video = pitches.get(clip.video_id, [])
            for event in self.events[clip.clip_id]:
                middle_s = (event.start_s + event.end_s) / 2
                after = bisect_right(video, middle_s, key=lambda pitch: pitch.start_s)
                if after and middle_s < video[after - 1].end_s:
                    offsets_s[event.label].append(middle_s - video[after - 1].start_s)
        return Timing(median(lengths_s), {k: median(each) for k, each in offsets_s.items()})

    def classes_of(self, run: Training) -> tuple[list[str], int]:
        """Between them, the folds of a cross-validation learn every class."""
        if len(splits := self.splits(run)) == 1:
            return self.classes(splits[0])
        return self.classes(Split({c: Part.TRAIN for each in splits for c in each.parts}, {}))

    def roster(self, run: RunSettings, classes: list[str]) -> Roster:
        groups, views = self.snapshot.groups, self.views(run)
        tested = {clip: groups.merged(clip) for view in views for clip in view.clips[Part.TEST]}
        used = {clip for view in views for clips in view.clips.values() for clip in clips}
        return Roster(
            {clip.clip_id: own.game for clip, own in tested.items() if groups.has_game(clip)},
            {clip.clip_id: own.pitcher for clip, own in tested.items() if own.pitcher},
            sum(not groups.has_game(clip) for clip in used),
            [self._usual_by_pitcher(view.clips[Part.TRAIN], classes) for view in views],
        )

    def _knows_pitchers(self, run: RunSettings) -> bool:
        spec = HEADS.get(run.head)
        return bool(spec and spec.reads_deliveries(self.task, run.features.is_pose))

    def pitchers_of(self, run: RunSettings) -> list[str]:
        """Those who get a delivery of their own. One man alone has the common one."""
        if not self._knows_pitchers(run):
            return []
        training = (clip for view in self.views(run) for clip in view.clips[Part.TRAIN])
        names = {self.snapshot.merged(clip).pitcher for clip in training}
        return sorted(filter(None, names)) if len(names) > 1 else []

    def _usual_by_pitcher(self, clips: list[Clip], classes: list[str]) -> dict[str, UsualAnswer]:
        targets = defaultdict(list)
        for clip in clips if self.task.describes_the_pitch else ():
            if pitcher := self.snapshot.merged(clip).pitcher:
                targets[pitcher].append(task_target(self.task, clip, classes, []))
        return {name: UsualAnswer.of(np.array(own)) for name, own in sorted(targets.items())}

    def settings_for(
        self, request: TrainRequest, features: FeatureSet, head_source: str | None = None
    ) -> RunSettings:
        """In one spelling, and without the options that this head has no use for.

        `head_source` stands in for the source of a head that is no longer here.
        """
        fields: dict[str, Any] = vars(request) | {"features": features, "head_source": head_source}
        run = replace(RunSettings(**fields), games=tuple(sorted(set(request.games))))
        if run.folds and run.split is SplitRule.CLEAN:
            run = replace(run, split=SplitRule.GAME)
        if run.is_outside or head_source:
            return run
        check_until(request, self.task, features.is_pose)
        head = head_for(request.head, self.task, features.is_pose)
        dropout = None if head.takes_skeletons else run.dropout
        hidden = run.hidden if run.hidden and head.takes_hidden else None
        run = replace(run, head=head.name, head_source=head.source_digest())
        return replace(run, hidden=hidden, dropout=dropout)

    @cached_property
    def _answers_digest(self) -> str:
        def facts(clip: Clip) -> tuple[object, ...]:
            events = [(e.label, e.start_s, e.end_s) for e in self.events.get(clip.clip_id, ())]
            place = clip.clip_id, clip.kind, clip.video_id, clip.start_s, clip.stated_end_s
            return *place, clip.subset, self.task.answer(clip), events

        return fingerprint(list(map(facts, self.clips)))

    def digests(self, run: RunSettings, like: Digests | None = None) -> Digests:
        """A clip without an answer is left out, so that another task's work makes no run stale.

        `like` are a stored run's, which may cover other things than a new run's would.
        """
        counts_unanswered = bool(like and like.counts_unanswered)
        counts_pitchers = like.counts_pitchers if like else self._knows_pitchers(run)
        annotations = self._answers_digest
        if run.head in HEADS and HEADS[run.head].learns_hints:
            hints = [(clip.pitch_type, clip.speed_mph) for clip in self.clips]
            annotations = fingerprint(annotations, hints)
        if counts_pitchers and self.pitchers_of(run):
            pitchers = [self.snapshot.merged(clip).pitcher for clip in self.clips]
            annotations = fingerprint(annotations, pitchers)
        rows = self.sets.current(run.features)
        clips = (c for c in self.in_games(run.games) if counts_unanswered or self.task.uses(c))
        files = [(clip.clip_id, rows[clip.clip_id].crc32) for clip in clips if clip.clip_id in rows]
        parts = (sorted(view.parts.items()) for view in self.views(run))
        counted = counts_unanswered, counts_pitchers
        return Digests(annotations, fingerprint(files), fingerprint(*parts), *counted)

    def changes(self, card: RunCard) -> list[str]:
        """What has changed since this run was trained. With nothing, it is current."""
        then, known = card.digests, self.sets.sets.get(card.settings.features.name)
        if known != card.settings.features and not card.settings.is_outside:
            return ["its features are of another version"]
        try:
            now = self.digests(card.settings, then)
        except MlbError:
            return ["it could not be trained on today's clips"]
        changed = {
            "the annotations have changed": now.annotations != then.annotations,
            "the feature files have changed": now.feature_files != then.feature_files,
            "the split has changed": now.split != then.split,
        }
        return [change for change, is_so in changed.items() if is_so]

    def is_run_of(self, folder: RunFolder, settings: RunSettings) -> bool:
        """Whether training with these settings would give this run again."""
        with suppress(MlbError):  # Its card is unreadable.
            return folder.card.settings == settings and not self.changes(folder.card)
        return False


class Experiments:
    """Each task's inputs, made when first needed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.sets = snapshot, FeatureSets(snapshot)
        self.inputs = cache(lambda task: TaskInputs(self.sets, task_named(task)))

    def is_stale(self, card: RunCard) -> bool:
        return bool(self.inputs(card.settings.task).changes(card))

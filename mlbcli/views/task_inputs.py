"""What a run is trained from, and digests that show when it has changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property

from mlbcli.dataset.annotations import class_order
from mlbcli.dataset.splits import Split, split_clips
from mlbcli.errors import MlbError
from mlbcli.records import Clip, Event, FeatureSet
from mlbcli.settings import Kind, Part, SplitRule, fingerprint
from mlbcli.store.runs import RunSettings
from mlbcli.tasks import Form, Task, task_named
from mlbcli.views.features import FeatureSets


class TaskInputs:
    def __init__(self, sets: FeatureSets, task: Task) -> None:
        self.sets, self.task = sets, task
        self.clips = sorted(
            (clip for clip in sets.clips.values() if clip.kind in task.kinds),
            key=lambda clip: clip.clip_id,
        )

    @cached_property
    def events(self) -> dict[str, list[Event]]:
        by_clip = defaultdict(list)
        for event in self.sets.store.events.read().values() if self.task.per_step else ():
            by_clip[event.clip_id].append(event)
        return by_clip

    @cached_property
    def annotations_digest(self) -> str:
        return fingerprint([self._facts(clip) for clip in self.clips])

    def _facts(self, clip: Clip) -> tuple[object, ...]:
        events = [(event.label, event.start_s, event.end_s) for event in self.events[clip.clip_id]]
        place = clip.clip_id, clip.kind, clip.video_id, clip.start_s, clip.end_s, clip.subset
        return *place, self.task.answer(clip), events

    def classes(self) -> list[str]:
        """Refuses a task that the annotations cannot support."""
        task = self.task
        answers = [answer for clip in self.clips if (answer := task.answer(clip))]
        used = {name for answer in answers if isinstance(answer, tuple) for name in answer}
        if not answers or (task.form is Form.SINGLE_LABEL and len(used) < 2):
            raise MlbError(
                f"The {task.name} task needs {task.needs}, which the annotations lack. See: "
                "mlb audit"
            )
        return (
            class_order(used, task.classes, self.clips) if task.open_classes else list(task.classes)
        )

    def split(self, rule: SplitRule, games: Iterable[str]) -> Split:
        """Of the clips that have an answer. Refuses a split that could teach or test nothing."""
        self.classes()
        with_negatives = {c.video_id for c in self.sets.clips.values() if c.kind == Kind.NEGATIVE}
        whole = split_clips(self.in_games(games), rule, with_negatives)
        made = Split(
            {
                clip: part
                for clip, part in whole.parts.items()
                if self.task.answer(clip) is not None
            },
            {
                clip: why
                for clip, why in whole.dropped.items()
                if self.task.answer(clip) is not None
            },
        )
        for part in (Part.TRAIN, Part.TEST):
            if not made.clips(part):
                raise MlbError(
                    f"The split leaves no {part} clips for {self.task.name}. Mark clips that do "
                    "not overlap as training and as testing, or use --split game."
                )
        self.require_two_classes(made.clips(Part.TRAIN), "Use more games.")
        return made

    def require_two_classes(self, training: list[Clip], advice: str) -> None:
        if self.task.form is Form.SINGLE_LABEL and len(set(map(self.task.answer, training))) < 2:
            raise MlbError(
                f"The {self.task.name} task needs {self.task.needs} to learn from, and its "
                "training "
                f"clips are all of one class. {advice}"
            )

    def in_games(self, games: Iterable[str]) -> list[Clip]:
        wanted = set(games)
        return [clip for clip in self.clips if not wanted or clip.video_id in wanted]

    def features_digest(self, feature_set: FeatureSet, games: Iterable[str]) -> str:
        rows = self.sets.current(feature_set)
        return fingerprint(
            [(c.clip_id, rows[c.clip_id].crc32) for c in self.in_games(games) if c.clip_id in rows]
        )


def staleness(sets: FeatureSets) -> Callable[[RunSettings], bool]:
    """Tells whether a run's annotations or features have changed since it was trained."""
    inputs_of = cache(lambda task: TaskInputs(sets, task_named(task)))

    def is_stale(run: RunSettings) -> bool:
        inputs = inputs_of(run.task)
        try:
            return (
                sets.sets.get(run.features.name) != run.features
                or inputs.annotations_digest != run.annotations
                or inputs.features_digest(run.features, run.games) != run.feature_files
            )
        except MlbError:  # The task could not even be trained on today's annotations.
            return True

    return is_stale

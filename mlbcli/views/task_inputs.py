"""What a run is trained from, and digests that show when it has changed."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from mlbcli.dataset.annotations import class_order
from mlbcli.errors import MlbError
from mlbcli.records import Clip, Event, FeatureSet
from mlbcli.settings import fingerprint
from mlbcli.store.runs import RunSettings
from mlbcli.tasks import Form, Task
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

    def in_games(self, games: Iterable[str]) -> list[Clip]:
        wanted = set(games)
        return [clip for clip in self.clips if not wanted or clip.video_id in wanted]

    def features_digest(self, feature_set: FeatureSet, games: Iterable[str]) -> str:
        rows = self.sets.current(feature_set)
        return fingerprint(
            [(c.clip_id, rows[c.clip_id].crc32) for c in self.in_games(games) if c.clip_id in rows]
        )

    def are_those_of(self, run: RunSettings) -> bool:
        return (
            self.sets.sets.get(run.features.name) == run.features
            and self.annotations_digest == run.annotations
            and self.features_digest(run.features, run.games) == run.feature_files
        )

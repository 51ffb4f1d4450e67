"""Another model's answers as a run, on the split and the metrics that our own runs have.

A test clip that it does not answer gets the worst answer, so leaving out hard clips gains nothing.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mlbcli.annotations.sheets import check_size
from mlbcli.core.errors import MlbError
from mlbcli.core.names import Part
from mlbcli.core.progress import counted, listed
from mlbcli.core.records import Clip
from mlbcli.core.timeline import spread_steps, within
from mlbcli.experiments.new_runs import finish_run, new_card, unscored_rows
from mlbcli.experiments.outside_files import Detections, read_clip_scores, read_detections
from mlbcli.experiments.runs import (
    Detection,
    FoldFacts,
    Predictions,
    RunFolder,
    RunSettings,
    UsualAnswer,
)
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.models.metrics.bootstrap import Floats
from mlbcli.models.metrics.events import most_proposals
from mlbcli.models.metrics.probabilities import are_probabilities
from mlbcli.models.tasks import Form

# Where a file has only events, frame AP is over this many steps a second.
STEPS_PER_S = 10


class Answers:
    """A file, read and checked. `notes` names what it lacks, and what it has too much of."""

    def __init__(self, inputs: TaskInputs, settings: RunSettings, path: Path) -> None:
        if not path.is_file():
            raise MlbError(f"There is no file {path}.")
        check_size(path)
        self.inputs, self.settings, self.task = inputs, settings, inputs.task
        self.views, (self.classes, _) = inputs.views(settings), inputs.classes_of(settings)
        self.tested = [clip for view in self.views for clip in view.clips[Part.TEST]]
        self.notes: list[str] = []
        self.detections: list[Detection] = []
        if self.task.per_step:
            self.rows = self._of_steps(read_detections(path, self.task, self.classes), path)
        else:
            needed = inputs.named_classes(self.tested) or set(self.classes)
            scores = read_clip_scores(path, self.task, self.classes, needed, self.notes)
            self.rows = self._of_clips(scores, path)

    def write(self, folder: RunFolder) -> None:
        shutil.rmtree(folder.draft.home, ignore_errors=True)
        facts = [FoldFacts(self._usual(view.clips[Part.TRAIN]), {}) for view in self.views]
        card = replace(new_card(self.inputs, self.settings, facts), unanswered=self.unanswered)
        if self.task.per_step:
            folder.draft.detections.write(self.detections)
        finish_run(folder, self.inputs, card, self.rows)

    def _usual(self, clips: list[Clip]) -> UsualAnswer:
        times_s = list(map(_grid, clips)) if self.task.per_step else None
        return UsualAnswer.of(unscored_rows(self.inputs, clips, self.classes, times_s).targets)

    def _check_clips(self, answered: set[str], path: Path) -> None:
        missing = [clip.clip_id for clip in self.tested if clip.clip_id not in answered]
        unknown = sorted(answered - self.inputs.snapshot.clips.keys())
        if len(missing) == len(self.tested):
            raise MlbError(
                f"{path} answers none of the test clips, such as {listed(missing, 2)}. It has "
                f"{listed(sorted(answered), 2)}. Check its clip ids, --task and --split."
            )
        self.unanswered = len(missing)
        if missing:
            advice = " Give [] for a clip with no events." if self.task.per_step else ""
            count = counted(len(missing), "test clip")
            self.notes.append(f"Missing, and scored as wrong, {count}: {listed(missing)}.{advice}")
        if unknown:
            self.notes.append(
                f"Ignored {counted(len(unknown), 'unknown clip')}: {listed(unknown)}."
            )
        if others := len(answered) - len(unknown) - len(self.tested) + len(missing):
            self.notes.append(f"Ignored {counted(others, 'clip')} outside the test part.")

    def _unscored(self, times_s: list[Floats] | None) -> Predictions:
        rows = unscored_rows(self.inputs, self.tested, self.classes, times_s)
        sizes = [len(view.clips[Part.TEST]) for view in self.views]
        folds = np.arange(len(sizes)).repeat(sizes)
        return replace(rows, folds=folds.repeat(list(map(len, times_s))) if times_s else folds)

    def _of_clips(self, answers: dict[str, Floats], path: Path) -> Predictions:
        self._check_clips(set(answers), path)
        rows, nothing = self._unscored(None), np.full(len(self.classes), np.nan)
        scores = np.array([answers.get(clip_id, nothing) for clip_id in rows.clip_ids])
        return self._filled(rows, scores, np.array([key not in answers for key in rows.clip_ids]))

    def _filled(
        self, rows: Predictions, scores: Floats, is_missing: NDArray[np.bool_]
    ) -> Predictions:
        """Any other NaN is of a class that the model did not speak of."""
        if self.task.form is Form.REGRESSION:
            speeds = [clip.speed_mph for clip in self.inputs.clips if clip.speed_mph]
            low, high = min(*speeds, np.nanmin(scores)), max(*speeds, np.nanmax(scores))
            worst = np.where(rows.targets > (low + high) / 2, low, high)
        else:
            low, high = _beyond(scores[~np.isnan(scores)])
            worst = np.where(rows.targets > 0, low, high)
        filled = np.where(is_missing[:, None], worst, np.nan_to_num(scores, nan=low))
        return replace(rows, scores=filled)

    def _of_steps(self, answers: dict[str, Detections], path: Path) -> Predictions:
        self._check_clips(set(answers), path)
        own = {clip: answers.get(clip.clip_id) for clip in self.tested}
        scores = [e[2] for each in own.values() if each for es in each.events.values() for e in es]
        lowest, highest = _beyond(np.array(scores or [0]))
        steps = [self._steps(clip, found, lowest) for clip, found in own.items()]
        for clip, found in own.items():
            alarms = [(0.0, 0.0, highest)] * most_proposals(clip.length_s)
            events = found.events if found else dict.fromkeys(range(len(self.classes)), alarms)
            self._add_detections(clip, events, path)
        rows = self._unscored([times_s for times_s, _ in steps])
        is_missing = np.array([clip_id not in answers for clip_id in rows.clip_ids])
        if any(found and not found.steps for found in own.values()):
            self.notes.append(
                f"Frame AP is of the events' scores, at {STEPS_PER_S} steps a second."
            )
        return self._filled(rows, np.vstack([scores for _, scores in steps]), is_missing)

    def _steps(self, clip: Clip, found: Detections | None, lowest: float) -> tuple[Floats, Floats]:
        if found and found.steps:
            return clip.start_s + found.steps[0], found.steps[1]
        scores = np.full((len(times_s := _grid(clip)), len(self.classes)), lowest)
        for number, events in found.events.items() if found else ():
            for start_s, end_s, score in sorted(events, key=lambda event: event[2]):
                scores[within(times_s - clip.start_s, start_s, end_s), number] = score
        return times_s, scores

    def _add_detections(
        self, clip: Clip, events: dict[int, list[tuple[float, float, float]]], path: Path
    ) -> None:
        for number, own in events.items():
            for start_s, end_s, score in own:
                if start_s > clip.length_s + 1:
                    raise MlbError(
                        f'{path}: an event of "{clip.clip_id}" starts at {start_s:g} s, after its '
                        f"{clip.length_s:g} s. Times are in seconds from the start of the clip."
                    )
                self.detections.append(
                    Detection(
                        clip_id=clip.clip_id,
                        number=len(self.detections),
                        label=self.classes[number],
                        start_s=clip.start_s + start_s,
                        end_s=clip.start_s + end_s,
                        score=score,
                    )
                )


def _grid(clip: Clip) -> Floats:
    return spread_steps(clip.start_s, clip.end_s, max(1, round(clip.length_s * STEPS_PER_S)))


def _beyond(scores: Floats) -> tuple[float, float]:
    """The lowest and the highest that a model with these scores could have given."""
    return (0.0, 1.0) if are_probabilities(scores) else (scores.min() - 1, scores.max() + 1)

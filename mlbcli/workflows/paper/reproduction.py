"""The runs that some of the papers' tables need."""

from dataclasses import dataclass, field

from mlbcli.core.devices import resolve_device
from mlbcli.core.errors import MlbError
from mlbcli.core.options import DEFAULT_EPOCHS, POSE, Job, RecipeName, SplitRule, Stream
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.models.backbones.catalogue import check_name
from mlbcli.models.tasks import task_named
from mlbcli.running.selection import select_clips
from mlbcli.stages.train.stage import TrainRequest
from mlbcli.store.features import FeatureSets, posing_of, set_name
from mlbcli.store.layout import Store
from mlbcli.workflows.paper.published import EXPERIMENTS, POSE_ROWS, Experiment, PoseRow
from mlbcli.workflows.planner.plan import Computed, Goal, Plan, Recipe


@dataclass(frozen=True)
class Reproduction:
    tables: tuple[int, ...]
    job: Job = field(default_factory=Job)
    # Stands in for both of the paper's backbones.
    backbone: str | None = None
    # None keeps the size of frames that are already extracted.
    size: int | None = None
    split: SplitRule = SplitRule.CLEAN
    epochs: int = DEFAULT_EPOCHS

    def rows(self, experiment: Experiment) -> list[tuple[str, str]]:
        """Backbones and heads."""
        return (
            [(self.backbone, head) for head in experiment.heads]
            if self.backbone
            else list(experiment.figures)
        )

    def runs(self, experiment: Experiment, backbone: str, head: str) -> list[TrainRequest]:
        return [
            self._run(
                experiment.task, head, set_name(backbone, stream, experiment.fps), RecipeName.PAPER
            )
            for stream in Stream
        ]

    def pose_run(self, row: PoseRow) -> TrainRequest:
        return self._run(row.task, row.head, POSE, row.recipe)

    def _run(self, task: str, head: str, features: str, recipe: RecipeName) -> TrainRequest:
        return TrainRequest(
            task=task,
            head=head,
            features=features,
            split=self.split,
            recipe=recipe,
            epochs=self.epochs,
            games=self.job.selection.games,
            device=self.job.device,
        )

    def check(self) -> None:
        if self.backbone:
            check_name(self.backbone)
        resolve_device(self.job.device)

    def plan(self, store: Store) -> tuple[Plan, dict[int, str]]:
        """Also gives why the annotations or the split cannot give some tables in full.

        It refuses if none of the wanted results can be made.
        """
        sets = FeatureSets(store, store.indexed_clips())
        select_clips(sets.clips.values(), self.job.selection)
        runs: dict[TrainRequest, Recipe] = {}
        impossible, obstacles = {}, dict[str, str | None]()
        for number in self.tables:
            for run, recipe in self._runs_of(number, sets).items():
                if run.task not in obstacles:
                    obstacles[run.task] = self._obstacle(sets, run)
                if obstacle := obstacles[run.task]:
                    impossible[number] = obstacle
                else:
                    runs[run] = recipe
        if impossible and not runs:
            raise MlbError("\n".join(dict.fromkeys(impossible.values())))
        return Plan(sets, Goal(runs, self.job, self.size)), impossible

    def _runs_of(self, table: int, sets: FeatureSets) -> dict[TrainRequest, Recipe]:
        runs: dict[TrainRequest, Recipe] = {}
        if experiment := EXPERIMENTS.get(table):
            for backbone, head in self.rows(experiment):
                recipes = (Computed(backbone, stream, experiment.fps) for stream in Stream)
                runs |= zip(self.runs(experiment, backbone, head), recipes, strict=True)
        known = sets.sets.get(POSE)
        posing = None if known and not known.backbone else posing_of(known)
        return runs | {self.pose_run(row): posing for row in POSE_ROWS.get(table, ())}

    def _obstacle(self, sets: FeatureSets, run: TrainRequest) -> str | None:
        try:
            TaskInputs(sets, task_named(run.task)).split(run.split, run.games)
        except MlbError as error:
            return str(error)
        return None

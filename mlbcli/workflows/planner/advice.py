"""The command to run next."""

from contextlib import suppress

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Job, Selection, TrainRequest, command_line
from mlbcli.experiments.runs import RunSettings
from mlbcli.experiments.task_inputs import Experiments
from mlbcli.models.tasks import TASKS
from mlbcli.workflows.planner.plan import Plan
from mlbcli.workflows.planner.task_goal import task_goal


def next_command(
    experiments: Experiments, current: list[RunSettings], stale: list[RunSettings]
) -> str | None:
    """None if the annotations can give no table."""
    if any(run.is_outside for run in current) and all(run.is_outside for run in current + stale):
        return "mlb eval"
    current, stale = ([run for run in runs if not run.is_outside] for runs in (current, stale))
    if current:
        # A run on some of its task's clips is current, and yet has more to learn from.
        wanted = _like(current[0], features=current[0].features.name)
        return _command(wanted) if _plan(experiments, wanted).lacks_data else "mlb eval"
    for wanted in (*map(_like, stale), *(TrainRequest(task=task) for task in TASKS)):
        with suppress(MlbError):  # The annotations or the split cannot give this task.
            plan = _plan(experiments, wanted)
            plan.inputs(wanted.task).splits(wanted)
            if plan.lacks_data or _has_features(plan):
                return _command(wanted)
            return "mlb download"  # Every video has failed, and this says why.
    return None


def _like(run: RunSettings, features: str | None = None) -> TrainRequest:
    return TrainRequest(
        task=run.task, features=features, split=run.split, folds=run.folds, games=run.games
    )


def _plan(experiments: Experiments, run: TrainRequest) -> Plan:
    return Plan(experiments, task_goal(experiments, run, Job(Selection(run.games))))


def _has_features(plan: Plan) -> bool:
    stored = (plan.sets.sets.get(run.features or "") for run in plan.goal.runs)
    return any(known and plan.sets.current(known) for known in stored)


def _command(run: TrainRequest) -> str:
    return command_line("run", run, TrainRequest(), "task", "features", "split", "folds", "games")

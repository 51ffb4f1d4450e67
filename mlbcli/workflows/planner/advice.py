"""The command to run next."""

import shlex
from contextlib import suppress

from mlbcli.core.errors import MlbError
from mlbcli.core.options import Job, Selection, SplitRule
from mlbcli.experiments.runs import RunSettings
from mlbcli.stages.train.stage import TrainRequest
from mlbcli.store.features import FeatureSets
from mlbcli.workflows.planner.plan import Plan
from mlbcli.workflows.planner.task_goal import TaskRequest, task_goal

# For annotations that cannot give the default task, the others in order of interest.
_TASKS = ("activity", "type", "speed", "detect", "pitch")


def next_command(
    sets: FeatureSets, current: list[RunSettings], stale: list[RunSettings]
) -> str | None:
    """None if the annotations can give no table."""
    if current:
        # A run on some of its task's clips is current, and yet has more to learn from.
        wanted = _like(current[0], features=current[0].features.name)
        return _command(wanted) if _plan(sets, wanted).lacks_data else "mlb eval"
    for wanted in (*map(_like, stale), *map(TrainRequest, _TASKS)):
        with suppress(MlbError):  # The annotations or the split cannot give this task.
            plan = _plan(sets, wanted)
            plan.inputs(wanted.task).split(wanted.split, wanted.games)
            if plan.lacks_data or _has_features(plan):
                return _command(wanted)
            return "mlb download"  # Every video has failed, and this says why.
    return None


def _like(run: RunSettings, features: str | None = None) -> TrainRequest:
    return TrainRequest(run.task, None, features, SplitRule(run.split), games=tuple(run.games))


def _plan(sets: FeatureSets, run: TrainRequest) -> Plan:
    goal = task_goal(sets, TaskRequest(run, Job(Selection(run.games))))
    return Plan(sets, goal, for_advice=True)


def _has_features(plan: Plan) -> bool:
    stored = (plan.sets.sets.get(run.features or "") for run in plan.goal.runs)
    return any(known and plan.sets.current(known) for known in stored)


def _command(run: TrainRequest) -> str:
    words, default = ["mlb", "run"], TrainRequest()
    for option in ("task", "features", "split"):
        if (value := getattr(run, option)) != getattr(default, option):
            words += [f"--{option}", value]
    return shlex.join([*words, "--games", ",".join(run.games)] if run.games else words)

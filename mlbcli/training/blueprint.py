"""Building a run's model, for training it and for loading it."""

from dataclasses import dataclass

from mlbcli.settings import COMMITTEE
from mlbcli.tasks import Task
from mlbcli.training.committee import Committee
from mlbcli.training.model import Model
from mlbcli.training.pose_committee import PoseCommittee


@dataclass(frozen=True)
class Blueprint:
    task: Task
    head: str
    width: int
    classes: int
    is_pose: bool = False

    def build(self, dropout: float = 0) -> Model:
        kind: type[Model] = Model
        if self.head == COMMITTEE:
            kind = PoseCommittee if self.is_pose and not self.task.per_step else Committee
        return kind(self.task, self.head, self.width, self.classes, dropout, self.is_pose)

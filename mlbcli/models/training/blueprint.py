"""Building a run's model, for training it and for loading it."""

from dataclasses import dataclass

from mlbcli.core.options import COMMITTEE
from mlbcli.models.tasks import Task
from mlbcli.models.training.committee import Committee
from mlbcli.models.training.model import Model
from mlbcli.models.training.pose_committee import PoseCommittee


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

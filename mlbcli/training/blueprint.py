"""Building a run's model, for training it and for loading it."""

from dataclasses import dataclass

from mlbcli.settings import DILATED
from mlbcli.tasks import Task
from mlbcli.training.committee import Committee
from mlbcli.training.model import Model


@dataclass(frozen=True)
class Blueprint:
    task: Task
    head: str
    width: int
    classes: int
    is_pose: bool = False

    def build(self, dropout: float = 0) -> Model:
        kind = Committee if self.head == DILATED else Model
        return kind(self.task, self.head, self.width, self.classes, dropout, self.is_pose)

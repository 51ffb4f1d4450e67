"""What a run's model is built from, for training it and for loading it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mlbcli.models.heads.catalogue import HeadSpec, head_for
from mlbcli.models.tasks import Task

if TYPE_CHECKING:
    from mlbcli.models.training.model import Model


@dataclass(frozen=True)
class Blueprint:
    task: Task
    head: str
    width: int
    classes: int
    is_pose: bool = False

    @property
    def spec(self) -> HeadSpec:
        return head_for(self.head, self.task, self.is_pose)

    @property
    def takes_kinematics(self) -> bool:
        """Whether skeletons become kinematic features before the head sees them."""
        return self.is_pose and not self.spec.takes_skeletons

    def build(self, dropout: float = 0) -> "Model":
        is_delivery = self.is_pose and not self.task.per_step
        model = (self.spec.delivery_model if is_delivery else None) or self.spec.model
        return model(self, dropout)

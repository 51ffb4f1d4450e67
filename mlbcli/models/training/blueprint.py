"""What a run's model is built from, for training it and for loading it."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from mlbcli.core.errors import MlbError
from mlbcli.models.heads.catalogue import HeadSpec, MakeHead, head_for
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
    # None is the head's own hidden size.
    hidden: int | None = None
    # The rate of skeletons. Other features have none, nor has a run that counts time in frames.
    fps: float | None = None
    # How many pitchers it knows by name.
    pitchers: int = 0

    @property
    def spec(self) -> HeadSpec:
        return head_for(self.head, self.task, self.is_pose)

    @property
    def takes_kinematics(self) -> bool:
        """Whether skeletons become kinematic features before the head sees them."""
        return self.is_pose and not self.spec.takes_skeletons

    @property
    def make_head(self) -> MakeHead:
        make = (spec := self.spec).maker(self.task.per_step)
        assert make, "`head_for` refuses a head that does not suit its task."
        if self.fps and spec.takes_rate:
            make = partial(make, fps=self.fps)
        if self.hidden is None:
            return make
        if not spec.takes_hidden:
            raise MlbError(f"The {spec.name} head has no hidden size. Leave out --hidden.")
        return partial(make, hidden=self.hidden)

    @property
    def head_width(self) -> int:
        from mlbcli.models.heads.kinematics import KINEMATICS_WIDTH  # It imports torch.

        return KINEMATICS_WIDTH if self.takes_kinematics else self.width

    def check(self) -> None:
        """Refuses a user's head that breaks the contract. The tests hold the others to it."""
        if self.spec.own:
            from mlbcli.models.heads.contract import check_contract

            sizes = self.head_width, self.classes
            check_contract(self.head, self.make_head, *sizes, self.task.per_step)

    def build(self, dropout: float = 0) -> "Model":
        is_delivery = self.spec.reads_deliveries(self.task, self.is_pose)
        model = (self.spec.delivery_model if is_delivery else None) or self.spec.model
        return model(self, dropout)

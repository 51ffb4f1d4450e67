"""Every head, declared once. Naming one imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from mlbcli.core.errors import MlbError
from mlbcli.core.names import POSE
from mlbcli.core.options import TrainRequest, deferred
from mlbcli.models.heads.own import OwnHead, installed_heads
from mlbcli.models.tasks import Task

if TYPE_CHECKING:
    from torch import nn

    from mlbcli.models.training.model import Model

# Called with the feature width and the number of classes.
MakeHead = Callable[..., "nn.Module"]

# The steps that a sliding head sees at once, as in the first paper.
WINDOW = 5
DEFAULT_FOR_POSE = "committee"


@dataclass(frozen=True)
class HeadSpec:
    name: str
    for_clips: MakeHead | None = None
    for_steps: MakeHead | None = None
    # Whether it takes skeletons as they are stored, and no other features.
    takes_skeletons: bool = False
    # Whether it has temporal filters for the report to draw.
    has_filters: bool = False
    # Whether it also learns the training clips' types and speeds, whatever its task.
    learns_hints: bool = False
    # Whether its makers take `hidden`.
    has_hidden_size: bool = False
    # Whether its makers take the `fps` of skeletons, to lay out their windows in seconds.
    takes_rate: bool = False
    # Gives the model that scales the head's inputs and computes its loss.
    model: Callable[..., "Model"] = field(default=deferred("mlbcli.models.training.model:Model"))
    # Takes its place for one pitch's skeletons.
    delivery_model: Callable[..., "Model"] | None = None
    largest_batch: int | None = None
    # These three change only the default recipe.
    learning_rate: float | None = None
    weight_decay: float = 0
    keeps_last_epoch: bool = False
    # Set for a head from the user's code.
    own: OwnHead | None = None

    @property
    def takes_hidden(self) -> bool:
        """Asking this of a user's head imports it."""
        return self.own.takes("hidden") if self.own else self.has_hidden_size

    def source_digest(self) -> str | None:
        """Of a user's head, which is not imported for it."""
        return self.own.digest() if self.own else None

    def reads_deliveries(self, task: Task, is_pose: bool) -> bool:
        """Whether it aligns each clip to a typical delivery, which may be its pitcher's own."""
        return is_pose and not task.per_step and bool(self.delivery_model)

    def maker(self, per_step: bool) -> MakeHead | None:
        return self.for_steps if per_step else self.for_clips


def _in(path: str, **options: object) -> MakeHead:
    return deferred(f"mlbcli.models.heads.{path}", **options)


def _on_heatmaps(pooling: HeadSpec) -> HeadSpec:
    """Each clip is some 60 pictures, all with gradients, so batches are small."""
    make = _in("heatmaps:OnHeatmaps", pool=pooling.for_clips)
    name = f"heatmap-{pooling.name}"
    on_skeletons = replace(pooling, takes_skeletons=True, takes_rate=True, largest_batch=4)
    return replace(on_skeletons, name=name, for_clips=make, for_steps=None)


_EACH_STEP, _SUB_EVENTS = _in("step:SlidingMean", window=1), _in("step:SlidingSubEvents")
_SPECS = [
    HeadSpec("mean", _in("clip:MeanPool"), _in("step:SlidingMean")),
    HeadSpec(
        "max",
        _in("clip:Pyramid", levels=(1,)),
        _in("step:SlidingPyramid", window=WINDOW, levels=(1,)),
    ),
    HeadSpec("pyramid", _in("clip:Pyramid"), _in("step:SlidingPyramid")),
    HeadSpec("lstm", _in("clip:FinalStates"), _in("step:Recurrent"), has_hidden_size=True),
    HeadSpec("conv", _in("clip:ConvolutionPool"), _in("step:Convolution"), has_hidden_size=True),
    HeadSpec("sub-events", _in("clip:SubEvents"), _SUB_EVENTS, has_filters=True),
    HeadSpec(
        "committee",
        _in("dilated:DilatedPool"),
        _in("dilated:DilatedSteps"),
        learns_hints=True,
        takes_rate=True,
        has_hidden_size=True,
        model=deferred("mlbcli.models.training.committee:Committee"),
        delivery_model=deferred("mlbcli.models.training.pose_committee:PoseCommittee"),
        learning_rate=0.003,
        weight_decay=0.05,
        # It improves to the end, so a small validation part would pick an epoch by luck.
        keeps_last_epoch=True,
    ),
    HeadSpec("frame", None, _EACH_STEP),
    HeadSpec("super-events", None, _in("step:WithSuperEvents", local=_EACH_STEP), has_filters=True),
    HeadSpec("sub-super", None, _in("step:WithSuperEvents", local=_SUB_EVENTS), has_filters=True),
    HeadSpec("tgm", None, _in("tgm:GaussianMixtures"), has_hidden_size=True),
    HeadSpec(
        "tgm-super",
        None,
        _in("tgm:GaussianMixtures", super_events=True),
        has_filters=True,
        has_hidden_size=True,
    ),
    HeadSpec("stgcn", _in("stgcn:STGCN"), takes_skeletons=True, has_hidden_size=True),
]
HEADS = {spec.name: spec for spec in _SPECS}
HEADS |= {s.name: s for s in (_on_heatmaps(HEADS[n]) for n in ("max", "lstm", "sub-events"))}


def head_for(name: str, task: Task, is_pose: bool) -> HeadSpec:
    """An empty name gives the default. Refuses a head that does not suit."""
    name = name or (DEFAULT_FOR_POSE if is_pose else task.default_head)
    if name not in HEADS and (own := OwnHead.named(name)):
        for_clips, for_steps = (partial(own.make, per_step=each) for each in (False, True))
        return HeadSpec(name, for_clips, for_steps, own=own)
    if name not in (suited := [key for key, spec in HEADS.items() if spec.maker(task.per_step)]):
        suited += sorted(installed_heads().keys() - HEADS.keys())
        raise MlbError(
            f'The {task.name} task has no head "{name}". Use one of: {", ".join(suited)}. '
            "For your own, give module:Class, or install the package that has it."
        )
    if HEADS[name].takes_skeletons and not is_pose:
        raise MlbError(f"The {name} head takes skeletons. Run mlb pose, and use --features pose.")
    return HEADS[name]


def is_gone(name: str) -> bool:
    """Whether this is no built-in head, and no source can be found for it."""
    if not name or name in HEADS:
        return False
    return not (own := OwnHead.named(name)) or not own.find_file()


def features_named(request: TrainRequest) -> str | None:
    """The set that a request names, or the only one that its head or `--until` can take."""
    spec = HEADS.get(request.head)
    return request.features or (POSE if request.until or (spec and spec.takes_skeletons) else None)


def check_until(request: TrainRequest, task: Task, is_pose: bool) -> None:
    if request.until and not is_pose:
        raise MlbError("--until finds its moment in the pitcher's skeleton. Use --features pose.")
    if request.until and (task.per_step or task.has_negatives):
        raise MlbError(f"--until needs clips of one pitch each, which {task.name} does not have.")

"""Every stage that makes files of clips, declared once. `status` and `clean` read these entries."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mlbcli.core.options import deferred

if TYPE_CHECKING:
    from mlbcli.store.snapshot import Outputs

# In pipeline order. Each takes a snapshot, and gives what that stage has made.
STAGES: dict[str, Callable[..., "Outputs[Any]"]] = {
    "cut": deferred("mlbcli.stages.cut.outputs:Cuts"),
    "extract": deferred("mlbcli.store.frame_rows:FrameRows"),
    "features": deferred("mlbcli.store.features:FeatureSets"),
    "pose": deferred("mlbcli.store.features:PoseSets"),
}

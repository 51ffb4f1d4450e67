"""The pose models by name. Naming one loads nothing, so a finished stage is quick to check."""

import threading
import zipfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from mlbcli.core.devices import resolve_device
from mlbcli.core.errors import MlbError
from mlbcli.core.names import PoseModel
from mlbcli.core.pinned import fetch_pinned, hub_weights, user_cache
from mlbcli.video.pose import VITPOSE_REPOSITORY
from mlbcli.video.pose.estimates import Estimator

# Google publishes BlazePose inside this wheel. Installing it would force numpy 1.
BLAZEPOSE_WHEEL = (
    "https://files.pythonhosted.org/packages/ad/83/56f760fecdc60de84c529d6c05c9dfc7d972617c6632bd"
    "254d5e021e5b16/mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl"
)
_WHEEL_SHA256 = "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3"
_BLAZEPOSE_MEMBER = "mediapipe/modules/pose_landmark/pose_landmark_full.tflite"


@dataclass(frozen=True)
class Finder:
    """Names a pose model on a device. It can be sent to a worker."""

    model: PoseModel = PoseModel.BLAZEPOSE
    revision: str | None = None
    device: str = "cpu"

    def get(self) -> Estimator:
        with _loading:
            if self not in _loaded:
                _loaded[self] = self._load()
            return _loaded[self]

    def _load(self) -> Estimator:
        check_installed(self.model)
        if self.model is PoseModel.VITPOSE:
            from mlbcli.video.pose.vitpose import VitPose

            return VitPose(resolve_device(self.device), self.revision)
        from mlbcli.video.pose.blazepose import BlazePose

        return BlazePose(_blazepose_weights(user_cache()))


_loading = threading.Lock()
_loaded: dict[Finder, Estimator] = {}


def is_installed(model: PoseModel = PoseModel.BLAZEPOSE) -> bool:
    return bool(find_spec("transformers" if model is PoseModel.VITPOSE else "ai_edge_litert"))


def check_installed(model: PoseModel = PoseModel.BLAZEPOSE) -> None:
    if not is_installed(model):
        raise MlbError(
            "Finding pitches and poses needs the pose extra, and so Python 3.14. In mlb's source "
            "folder, run: pip install '.[pose]'"
        )


def revision_of(model: PoseModel) -> str | None:
    """ViTPose has no pin in the code, so each set of poses is pinned to the commit in use."""
    return hub_weights(VITPOSE_REPOSITORY, None).parent.name if model is PoseModel.VITPOSE else None


def _blazepose_weights(folder: Path) -> bytes:
    advice = f"Or put that file in {folder} yourself."
    with zipfile.ZipFile(fetch_pinned(BLAZEPOSE_WHEEL, folder, _WHEEL_SHA256, advice)) as wheel:
        return wheel.read(_BLAZEPOSE_MEMBER)

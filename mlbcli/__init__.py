"""Baseball video research: the MLB-YouTube dataset, fast TV-L1 flow and temporal models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlbcli.core.errors import MlbError

if TYPE_CHECKING:
    from mlbcli.api.clip_dataset import ClipDataset
    from mlbcli.api.workspace import Workspace
    from mlbcli.experiments.trained import load_run
    from mlbcli.video.flow.tvl1 import tvl1

__version__ = "0.3.0"
__all__ = ["ClipDataset", "MlbError", "Workspace", "__version__", "load_run", "tvl1"]

# Imported on first use, so that `mlb --help` loads neither numba nor pyarrow.
_MODULES = {
    "Workspace": "mlbcli.api.workspace",
    "tvl1": "mlbcli.video.flow.tvl1",
    "ClipDataset": "mlbcli.api.clip_dataset",
    "load_run": "mlbcli.experiments.trained",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'mlbcli' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)

"""A transformers model's folder: finding it, checking it and naming its content."""

import hashlib
import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlbcli.core.errors import MlbError
from mlbcli.core.pinned import explaining_hub_errors, file_sha256, hub_file, quiet_transformers
from mlbcli.models.backbones.hf_families import FAMILIES, Family

CONFIG = "config.json"
VIDEO_PROCESSOR = "video_preprocessor_config.json"
PROCESSORS = (VIDEO_PROCESSOR, "preprocessor_config.json", "processor_config.json")
# Each is one file, or shards with an index. transformers prefers them in this order.
WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_ADVICE = "Or give a folder that save_pretrained wrote, as hf/PATH or with --weights DIR."


@dataclass(frozen=True)
class Shape:
    """The frames in a model's window, and the values in its output."""

    frames: int
    width: int


def check_installed() -> None:
    if not find_spec("transformers"):
        raise MlbError(
            "hf/ backbones need the hf extra. In mlb's source folder, run: pip install '.[hf]'"
        )


def local_folder(name: str) -> Path | None:
    """As in transformers, a folder that exists comes before a repository of that name."""
    path = Path(name).expanduser()
    return path if path.is_dir() else None


def config_folder(name: str) -> Path:
    """It need not hold the weights, so that a wrong model is refused before they are fetched."""
    check_installed()
    if folder := local_folder(name):
        return folder
    if name.startswith(("/", ".", "~")) or name.count("/") > 1:
        raise MlbError(
            f"There is no folder {name}. If the model has moved, give it with --weights DIR."
        )
    return hub_file(name, CONFIG, None, _ADVICE).parent


def model_folder(name: str) -> Path:
    """A whole copy in the cache is used as it is, so that a study's weights stay the same."""
    from huggingface_hub import snapshot_download

    family_of(folder := config_folder(name), name)
    if local_folder(name):
        return folder
    for weights in WEIGHTS:
        if _processor_files(folder) and _weight_files(folder):
            break
        wanted = [*PROCESSORS, weights, f"{weights}.index.json", weights.replace(".", "-*-of-*.")]
        with explaining_hub_errors(name, _ADVICE):
            # The cache names the folder by its commit, so all files are of one revision.
            snapshot_download(name, revision=folder.name, allow_patterns=wanted)
    return folder


def family_of(folder: Path, name: str | None = None) -> Family:
    check_installed()
    if not folder.is_dir():
        raise MlbError(
            f"{folder} is not a folder. hf/ backbones take one that save_pretrained wrote."
        )
    kind = _read_json(folder / CONFIG).get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise MlbError(
            f'{name or folder} is a model of type "{kind}", and hf/ takes these video models: '
            f"{', '.join(FAMILIES)}. A model's own code is never run. For an image model, use "
            "dinov2 or timm/NAME."
        )
    return FAMILIES[kind]


def shape_of(name: str, folder: Path | None) -> Shape:
    """Of the model in `folder`, or else of the one called `name`. It reads no weights."""
    folder = folder or config_folder(name)
    family, config = family_of(folder, name), from_folder("AutoConfig", folder)
    return Shape(family.frames(config), family.width(config))


def from_folder(class_name: str, folder: Path, **options: object) -> Any:
    """What a class of transformers loads from a folder, with no network and none of its code."""
    import transformers

    quiet_transformers()
    try:
        return getattr(transformers, class_name).from_pretrained(
            str(folder), local_files_only=True, trust_remote_code=False, **options
        )
    except Exception as error:  # Each file's parser, and each check of a config, raises its own.
        cause = " ".join(str(error).split())[:300]
        raise MlbError(f"{class_name} cannot load {folder} ({cause}).") from error


def folder_sha256(folder: Path) -> str:
    """Of all that the features depend on: the weights, the config and the preprocessing."""
    family_of(folder)
    if not (weights := _weight_files(folder)):
        raise MlbError(f"{folder} has no {' or '.join(WEIGHTS)}, or lacks one of their shards.")
    if not (processors := _processor_files(folder)):
        raise MlbError(
            f"{folder} does not say how to prepare frames: it has no preprocessor_config.json. "
            "Save the model's processor there too, with its save_pretrained."
        )
    files = (folder / CONFIG, *processors, *weights)
    listing = "".join(f"{file_sha256(file)}  {file.name}\n" for file in files)
    return hashlib.sha256(listing.encode()).hexdigest()


def _processor_files(folder: Path) -> list[Path]:
    return [folder / name for name in PROCESSORS if (folder / name).is_file()]


def _weight_files(folder: Path) -> list[Path]:
    """Nothing, unless every shard is there."""
    for name in WEIGHTS:
        if (folder / name).is_file():
            return [folder / name]
        if (index := folder / f"{name}.index.json").is_file():
            names = set(_read_json(index).get("weight_map", {}).values())
            shards = [folder / shard for shard in sorted(names)]
            return shards if all(shard.is_file() for shard in shards) else []
    return []


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError as error:
        raise MlbError(f"{path.parent} has no {path.name}, so it holds no model.") from error
    except (ValueError, TypeError) as error:
        raise MlbError(f"{path} is not a JSON object ({error}).") from error

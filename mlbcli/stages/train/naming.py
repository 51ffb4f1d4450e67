"""Which folder a run goes to. A finished run is never overwritten unasked."""

import re
from contextlib import suppress
from dataclasses import asdict
from itertools import count

from mlbcli.core.errors import MlbError
from mlbcli.core.options import RecipeName
from mlbcli.experiments.runs import RunFolder, RunSettings, run_folders
from mlbcli.experiments.task_inputs import TaskInputs

_CHANGED_INPUTS = {
    "annotations": "the annotations have changed",
    "feature_files": "the feature files have changed",
}


def check_run_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+=@ -]{0,119}", name) or name != name.strip():
        raise MlbError(
            f"The run name {name!r} must be 1 to 120 letters, digits, spaces and . _ + = @ -"
        )


def safe_part(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text)[:60]


def choose_folder(
    inputs: TaskInputs, settings: RunSettings, name: str | None, force: bool
) -> RunFolder:
    """A folder that is free, that holds this very run, or that `force` may replace."""
    if name is None:
        return _default_folder(inputs, settings)
    folder = RunFolder(inputs.sets.store.run_folder(name))
    if (
        folder.is_finished
        and not force
        and (differences := _differences(inputs.migrated(folder.card.settings), settings))
    ):
        raise MlbError(
            f'The run "{name}" exists, and differs: {"; ".join(differences)}. '
            "Choose another --name, or replace it with --force."
        )
    if folder.path.exists() and not folder.is_finished and any(folder.path.iterdir()):
        raise MlbError(f"{folder.path} holds files that are not a run. Choose another --name.")
    return folder


def _default_folder(inputs: TaskInputs, settings: RunSettings) -> RunFolder:
    store = inputs.sets.store
    parts = [settings.task, settings.head, safe_part(settings.features.name), settings.split]
    parts += [settings.recipe] * (settings.recipe != RecipeName.DEFAULT) + [
        f"seed{settings.seed}"
    ] * bool(settings.seed)
    stem = "-".join(parts)
    for folder in run_folders(store.root):
        if re.fullmatch(rf"{re.escape(stem)}(-\d+)?", folder.name):
            with suppress(MlbError):  # An unreadable run keeps its folder.
                if inputs.migrated(folder.card.settings) == settings:
                    return folder
    paths = (store.run_folder(stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return RunFolder(next(path for path in paths if not path.exists()))


def _differences(old: RunSettings, new: RunSettings) -> list[str]:
    def flatten(settings: RunSettings) -> dict[str, object]:
        fields = asdict(settings)
        return {f"feature {key}": value for key, value in fields.pop("features").items()} | fields

    before, now = flatten(old), flatten(new)
    changed = [key for key in before if before[key] != now[key]]
    plain = [key for key in changed if key not in (*_CHANGED_INPUTS, "feature fingerprint")]
    return [f"its {key} is {before[key]}, not {now[key]}" for key in plain] or [
        _CHANGED_INPUTS.get(key, "its features are of another version") for key in changed
    ]

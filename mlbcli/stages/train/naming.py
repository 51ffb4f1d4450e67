"""Which folder a run goes to. A finished run is never overwritten unasked."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from itertools import count

from mlbcli.core.errors import MlbError
from mlbcli.core.options import TUNED, Training, fingerprint
from mlbcli.experiments.runs import RunFolder, RunSettings, run_folders
from mlbcli.experiments.task_inputs import TaskInputs
from mlbcli.store.files import shortened
from mlbcli.store.layout import Busy


def check_run_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+=@ -]{0,119}", name) or name != name.strip():
        raise MlbError(
            f"The run name {name!r} must be 1 to 120 letters, digits, spaces and . _ + = @ -"
        )


def safe_part(text: str) -> str:
    return shortened(re.sub(r"[^\w.-]+", "_", text), 60)


@contextmanager
def claimed_folder(
    inputs: TaskInputs, settings: RunSettings, name: str | None, force: bool
) -> Iterator[RunFolder]:
    """A locked folder that is free, that holds this very run, or that `force` may replace."""
    store = inputs.sets.store
    if name is not None:
        with store.lock(f"run {name}"):
            _check_named(folder := RunFolder(store.run_folder(name)), inputs, settings, force)
            yield folder
        return
    stem = _default_name(settings)
    # The first lock refuses the same run twice at once. Another run just takes the next name.
    with store.lock(f"run {stem} {fingerprint(asdict(settings))}"), ExitStack() as claim:
        runs = run_folders(store.root)
        own = (f for f in runs if re.fullmatch(rf"{re.escape(stem)}(-\d+)?", f.name))
        if same := next((each for each in own if inputs.is_run_of(each, settings)), None):
            claim.enter_context(store.lock(f"run {same.name}"))
            yield same
            return
        for number in count(1):
            folder = RunFolder(store.run_folder(stem if number == 1 else f"{stem}-{number}"))
            with suppress(Busy):
                claim.enter_context(store.lock(f"run {folder.name}"))
                if not folder.path.exists():
                    break
                claim.close()
        yield folder


def _default_name(settings: RunSettings) -> str:
    words = [
        settings.task,
        _word(settings, "head"),
        _word(settings, "features"),
        settings.split,
    ]
    options = ("until", "folds", "recipe", "lr", "batch_size", "hidden", "dropout", "seed")
    chosen = [name for name in options if getattr(settings, name) != getattr(Training, name)]
    return "-".join([*words, *(_word(settings, name) for name in chosen)])


def name_among(name: str, settings: RunSettings, sweep: list[RunSettings]) -> str:
    """A sweep's runs each add what sets them apart to the name that they were given."""
    options = ("head", "features", *TUNED, "seed")
    varied = [each for each in options if len({getattr(run, each) for run in sweep}) > 1]
    if {"head", "features"}.issubset(varied) and len({run.features for run in sweep}) == len(sweep):
        varied.remove("head")  # It follows from the features.
    words = (_word(settings, each) for each in varied if getattr(settings, each) is not None)
    return "-".join([name, *words])


def _word(settings: RunSettings, option: str) -> str:
    value = settings.features.name if option == "features" else getattr(settings, option)
    if option == "until":
        value = f"until-{value}"
    if option == "head":  # It may be a file's path and a class.
        value = value.rpartition("/")[2]
    return safe_part(value) if isinstance(value, str) else f"{option.split('_')[0]}{value}"


def _check_named(folder: RunFolder, inputs: TaskInputs, new: RunSettings, force: bool) -> None:
    if not folder.is_finished:
        if folder.path.exists() and any(folder.path.iterdir()):
            raise MlbError(f"{folder.path} holds files that are not a run. Choose another --name.")
    elif not force and not inputs.is_run_of(folder, new):
        changes = _differences(folder.card.settings, new) or inputs.changes(folder.card)
        raise MlbError(
            f'The run "{folder.name}" exists, and differs: {"; ".join(changes)}. '
            "Choose another --name, or replace it with --force."
        )


def _differences(old: RunSettings, new: RunSettings) -> list[str]:
    def flatten(settings: RunSettings) -> dict[str, object]:
        fields = asdict(settings)
        return {f"feature {key}": value for key, value in fields.pop("features").items()} | fields

    before, now = flatten(old), flatten(new)
    named = [key for key in before if key not in ("feature fingerprint", "feature framewise")]
    return [f"its {k} is {before[k]}, not {now[k]}" for k in named if before[k] != now[k]]

"""A user's own head: `module:Class`, `path/to/file.py:Class`, or the name of an entry point."""

import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from mlbcli.core.errors import MlbError
from mlbcli.core.options import fingerprint
from mlbcli.models.heads.sources import module_file, source_digest

if TYPE_CHECKING:
    from torch import nn

ENTRY_POINTS = "mlbcli.heads"


def names_code(head: str) -> bool:
    """Whether the name itself says what to import."""
    return ":" in head


def installed_heads() -> dict[str, set[str]]:
    """By name, the `module:Class` that each installed package gives it."""
    from importlib.metadata import entry_points  # It would slow down --help.

    found: dict[str, set[str]] = {}
    for entry in entry_points(group=ENTRY_POINTS):
        found.setdefault(entry.name, set()).add(f"{entry.module}:{entry.attr or ''}")
    return found


@dataclass(frozen=True)
class OwnHead:
    """Only `make` and `takes` import it."""

    name: str
    # A module's name, or a file's path.
    place: str
    attribute: str

    @classmethod
    def named(cls, name: str) -> "OwnHead | None":
        targets = {name} if names_code(name) else installed_heads().get(name)
        if not targets:
            return None
        if len(targets) > 1:
            raise MlbError(
                f'Several installed packages have a head "{name}". '
                f"Use one of: {', '.join(sorted(targets))}."
            )
        place, _, attribute = (target := targets.pop()).rpartition(":")
        head = cls(name, place, attribute)
        words = attribute.split(".") + ([] if head._is_file else place.split("."))
        if not all(word.replace("-", "_").isidentifier() for word in words):
            raise MlbError(f'The head "{target}" must be module:Class or path/to/file.py:Class.')
        return head

    @property
    def _is_file(self) -> bool:
        # The module `py` of a package must be given by its path.
        return self.place.endswith(".py")

    @property
    def _folders(self) -> list[str]:
        """Searched before the path. An entry point has none, as a run.json may have named it."""
        if not names_code(self.name):
            return []
        return [
            str(Path(self.place).expanduser().resolve().parent if self._is_file else Path.cwd())
        ]

    def find_file(self) -> Path | None:
        if not self._is_file:
            return module_file(self.place, self._folders)
        return path if (path := Path(self.place).expanduser().resolve()).is_file() else None

    def _file(self) -> Path:
        if file := self.find_file():
            return file
        if self._is_file:
            raise MlbError(f"There is no file {self.place}, for the head {self.name}.")
        where = "in the current folder, on PYTHONPATH or " if self._folders else ""
        raise MlbError(
            f'The head {self.name} needs the module "{self.place}", which is not {where}installed.'
        )

    def digest(self) -> str:
        """It changes whenever the head's source does."""
        return source_digest(self._file(), "" if self._is_file else self.place)

    def takes(self, parameter: str) -> bool:
        return parameter in inspect.signature(self._load()).parameters

    def make(self, width: int, classes: int, *, per_step: bool, **options: int) -> "nn.Module":
        maker = self._load()
        if self.takes("per_step"):
            options["per_step"] = per_step
        arguments = [f"{width}, {classes}", *(f"{key}={value}" for key, value in options.items())]
        with blaming(f"The head {self.name} failed as {self.attribute}({', '.join(arguments)})"):
            head: nn.Module = maker(width, classes, **options)
        return head

    def _load(self) -> Any:
        file = self._file()
        with blaming(f"The head {self.name} failed on import"), _importing_from(self._folders):
            module = _import_file(file) if self._is_file else import_module(self.place)
        if Path(getattr(module, "__file__", None) or "").resolve() != file.resolve():
            raise MlbError(f'Another module is already called "{self.place}". Rename {file}.')
        maker: Any = module
        for name in self.attribute.split("."):
            maker = getattr(maker, name, None)
        if not callable(maker):
            raise MlbError(f'{file} has no class "{self.attribute}".')
        return maker


@cache
def _import_file(file: Path) -> ModuleType:
    """Under a name of its own, so that two files called model.py can both be loaded."""
    spec = spec_from_file_location(f"mlb_head_{fingerprint(str(file))}", file)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def _importing_from(folders: list[str]) -> Iterator[None]:
    # Cached bytecode would hide an edit that kept the file's size and second.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path[:0] = folders
    try:
        with redirect_stdout(sys.stderr):  # Stdout is for results.
            yield
    finally:
        sys.dont_write_bytecode = before
        for folder in folders:
            sys.path.remove(folder)
            # The head may import more as it runs. Coming last, the folder shadows no library.
            if folder not in sys.path:
                sys.path.append(folder)


@contextmanager
def blaming(what_failed: str) -> Iterator[None]:
    """Turns a failure in a user's code into a message, with the last line of theirs that ran."""
    try:
        yield
    except MlbError:
        raise
    except (Exception, SystemExit) as error:
        lines = [
            f" ({frame.f_code.co_filename}, line {line})"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if _is_users(frame.f_globals.get("__name__", ""))
        ]
        where = lines[-1] if lines else ""
        raise MlbError(f"{what_failed}: {type(error).__name__}: {error}{where}") from error


def _is_users(module: str) -> bool:
    top = module.partition(".")[0]
    return top not in {"mlbcli", "torch", "safetensors", *sys.stdlib_module_names}

"""Finding and digesting a user's Python files, without running any of them."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from mlbcli.core.options import fingerprint

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def module_file(module: str, first_folders: list[str]) -> Path | None:
    """Where `import` would find it, were these folders first on the path."""
    top, *rest = module.split(".")
    spec = PathFinder.find_spec(top, [*first_folders, *sys.path])
    if spec is None and top != "__main__":
        spec = find_spec(top)  # An editable install may have a finder of its own.
    files = _files_down(spec, rest)
    return files[-1] if len(files) > len(rest) else None


def _files_down(spec: ModuleSpec | None, parts: list[str]) -> list[Path | None]:
    """Of a module, and then of each part within it that exists. A bare folder has no file."""
    if spec is None:
        return []
    file = Path(spec.origin) if spec.origin and Path(spec.origin).is_file() else None
    if not parts:
        return [file]
    inner = PathFinder.find_spec(parts[0], list(spec.submodule_search_locations or ()))
    return [file, *_files_down(inner, parts[1:])]


def source_digest(file: Path, module: str) -> str:
    """Of a module's file, and of the files beside it that it imports, at any depth.

    The class may be defined in any of them, as when a package hands it on from a submodule.
    """
    root = file.parents[module.count(".") + (file.stem == "__init__" != module)]
    digests, waiting = {}, [file]
    while waiting:
        if (path := waiting.pop()) in digests:
            continue
        digests[path] = hashlib.sha256(content := path.read_bytes()).hexdigest()
        for top, *rest in _imports(content, path.parent.relative_to(root).parts):
            is_library = top == "mlbcli" or root.name in _LIBRARY_FOLDERS
            if top == module.partition(".")[0] or not is_library:
                found = _files_down(PathFinder.find_spec(top, [str(root)]), rest)
                waiting += (each for each in found if each)
    return fingerprint(sorted(digests.values()))


def _imports(source: bytes, package: tuple[str, ...]) -> Iterator[list[str]]:
    """Each imported name, as the parts of its absolute path."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # It is compiled, or importing it will say what is wrong.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            within = node.module.split(".") if node.module else []
            yield from ([*base, *within, alias.name] for alias in node.names)

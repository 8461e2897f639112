"""A hash of a job's arguments, code and data files, so that an edit reruns only affected jobs.

Snakemake's own rerun trigger sees a rule's command, but not the modules that the command imports.
Imports are found by parsing, inside functions too, and nothing is executed.
"""

import ast
import functools
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from coinclust.study.plugins import parse_plugin_path, qualify_model_name

_PACKAGE_ROOT = Path(__file__).parents[2]  # the directory that contains `coinclust`
_HASH_DIGITS = 16  # enough to rule out accidental collisions, and short enough for a log
_CODE_KEYS = ("model", "estimator", "similarity", "function")  # their values name code
_DATA_KEYS = ("params", "settings", "setting", "mplstyle")  # text under these may be a file path


class _Import(NamedTuple):
    """A Python file, the directory in which its imports are resolved, and the name taken from it.

    `name` is None if the whole module is imported.
    """

    path: Path
    root: Path
    name: str | None


def compute_fingerprint(function: str, arguments: Any) -> str:
    """Hash a job's arguments, the source files that it can reach, and the data files it names.

    The search starts at the dotted name `function` and at the plugins in `arguments`. Importing a
    name reaches the module's file. If the module only re-exports that name, the search continues in
    the module that defines it, and otherwise in all of the module's imports.
    """
    pending = [
        target for name in (function, *_find_code_names(arguments)) for target in _resolve(name)
    ]
    visited: set[_Import] = set()
    while pending:
        target = pending.pop()
        if target not in visited:
            visited.add(target)
            imports, reexports = _parse_imports(target.path, target.root)
            pending += reexports.get(target.name or "", imports)
    # Paths are not hashed, so that moving the checkout reruns nothing.
    digests = sorted(map(_hash_file, {target.path for target in visited}))
    digests += map(_hash_file, sorted(set(_find_data_files(arguments))))
    digests.append(json.dumps(arguments, sort_keys=True, default=str).encode())
    return hashlib.sha256(b"".join(digests)).hexdigest()[:_HASH_DIGITS]


def _find_code_names(arguments: Any) -> Iterator[str]:
    """Yield the name of each model and plugin in `arguments`, at any depth."""
    if isinstance(arguments, list):
        for value in arguments:
            yield from _find_code_names(value)
    elif isinstance(arguments, dict):
        for key, value in arguments.items():
            if key in _CODE_KEYS and isinstance(value, str):
                yield qualify_model_name(value) if key == "model" else value
            elif key not in _DATA_KEYS:  # a user's parameter may also be named `model`
                yield from _find_code_names(value)


def _find_data_files(arguments: Any, is_parameter: bool = False) -> Iterator[Path]:
    """Yield each file that a parameter or the style names, at any depth."""
    if isinstance(arguments, list):
        for value in arguments:
            yield from _find_data_files(value, is_parameter)
    elif isinstance(arguments, dict):
        for key, value in arguments.items():
            yield from _find_data_files(value, is_parameter or key in _DATA_KEYS)
    elif is_parameter and isinstance(arguments, str):
        path = Path(arguments)
        if path.is_file() and os.access(path, os.R_OK):
            yield path


def _resolve(name: str) -> list[_Import]:
    """Resolve `file.py:name` or a dotted name."""
    if path := parse_plugin_path(name):
        return [_Import(path, path.parent, None)]
    module, _, attribute = name.rpartition(".")
    return _find_module(module, _PACKAGE_ROOT, attribute)


@functools.cache
def _find_module(module: str, root: Path, name: str | None = None) -> list[_Import]:
    """Find a module of this package or next to a user's file. Other libraries give no result."""
    parts = module.split(".")
    if root == _PACKAGE_ROOT and parts[0] != "coinclust":
        return []  # another library in the same site-packages
    stem = root.joinpath(*parts)
    for path in (stem.with_suffix(".py"), stem / "__init__.py"):
        if path.is_file():
            return [_Import(path, root, name)]
    return []


@functools.cache
def _parse_imports(path: Path, root: Path) -> tuple[list[_Import], dict[str, list[_Import]]]:
    """Return all of a file's imports, and by name its top-level ones that are never rebound."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:
        return [], {}  # the job that loads the file reports this
    imports = []
    reexports = {}
    rebound_names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                targets = _resolve_import(node, alias.name, path, root)
                imports += targets
                bound_name = alias.asname or alias.name
                if node in tree.body and bound_name not in reexports:
                    reexports[bound_name] = targets
                else:
                    rebound_names.add(bound_name)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            rebound_names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            rebound_names.add(node.id)
    for name in rebound_names | {"*"}:
        reexports.pop(name, None)
    return imports, reexports


def _resolve_import(
    statement: ast.Import | ast.ImportFrom, name: str, path: Path, root: Path
) -> list[_Import]:
    """Resolve one name of an import statement in the file `path`."""
    level = statement.level if isinstance(statement, ast.ImportFrom) else 0
    search_path = [path.parents[level - 1]] if level else [root, _PACKAGE_ROOT]
    targets = []
    for directory in search_path:
        if isinstance(statement, ast.Import) or statement.module is None:
            targets += _find_module(name, directory)
        else:
            # In `from a import b`, b is either a submodule or a name in a.
            submodule = _find_module(f"{statement.module}.{name}", directory)
            targets += submodule or _find_module(statement.module, directory, name)
    return targets


@functools.cache
def _hash_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()

"""Replacing the files of an output directory atomically, without overwriting a user's file.

A file may be replaced only if a manifest lists its current hash, so an edited output is protected.
The manifest is `run.json`. New files are written to a staging directory and then renamed into
place, `run.json` last. During the renames a journal serves as the manifest, so a run that is killed
at that point leaves nothing that blocks the next run.
"""

import contextlib
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from coinclust.core import InputError, Option, open_atomically

FORMAT_VERSION = 3
RECORD_FILE = "run.json"
MODEL_FILE = "model.npz"
_JOURNAL_FILE = ".coinclust.journal"
_STAGING_DIRECTORY = ".coinclust.part"

_OUTPUT_OPTION = Option("folder")
_PROTECTED_FILE_ERROR = (
    "{} is the input, or a file that coinclust did not write or that was changed since; move it, "
    "or choose another {}"
)
_WRITE_ERROR = "cannot write to {}: {}; fix that, or choose another {}"


def check_directory(directory: Path, names: Collection[str], inputs: Collection[Path]) -> None:
    """Raise an `InputError` if `write_directory` could not write files with these `names`."""
    with _lock_directory(directory):
        _find_replaceable_files(directory, names, inputs)


def write_directory(
    directory: Path, files: dict[str, bytes], record: dict[str, Any], inputs: Collection[Path]
) -> None:
    """Replace the outputs of an earlier run with `files`, creating `directory` if necessary.

    `run.json` gets `record` and the hashes of `files`. The `inputs` are never replaced or deleted.
    """
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = json.dumps({"program": "coinclust", **record, "files": hashes}, indent=2)
    # In the order in which they are renamed into place.
    contents = {
        _JOURNAL_FILE: _encode_manifest(hashes),
        **files,
        RECORD_FILE: f"{manifest}\n".encode(),
    }
    is_new = not directory.exists()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with _lock_directory(directory):
            _replace_files(directory, _find_replaceable_files(directory, files, inputs), contents)
    except OSError as error:
        if is_new:
            with contextlib.suppress(OSError):
                directory.rmdir()
        raise InputError(_WRITE_ERROR, directory, error.strerror, _OUTPUT_OPTION) from None


def write_single_file(path: Path, content: bytes, inputs: Collection[Path]) -> None:
    """Write one file atomically, replacing only an unedited file that this function wrote.

    Its manifest is a hidden file in the same directory.
    """
    manifest_path = path.with_name(f".{path.name}.coinclust")
    digest = hashlib.sha256(content).hexdigest()
    if os.path.lexists(path):
        is_input = any(path.resolve() == source.resolve() for source in inputs)
        is_replaceable = path.name in _list_unedited_files(manifest_path) or _has_hash(path, digest)
        if is_input or not is_replaceable:
            raise InputError(_PROTECTED_FILE_ERROR, path, _OUTPUT_OPTION)
    try:
        for target, data in (path, content), (manifest_path, _encode_manifest({path.name: digest})):
            with open_atomically(target) as file:
                _write_and_sync(file, data)
    except OSError as error:
        raise InputError(_WRITE_ERROR, path, error.strerror, _OUTPUT_OPTION) from None


def _replace_files(directory: Path, old_names: set[str], contents: dict[str, bytes]) -> None:
    staging = directory / _STAGING_DIRECTORY
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir()
        for name, content in contents.items():
            with (staging / name).open("wb") as file:
                _write_and_sync(file, content)
        if RECORD_FILE in old_names:
            (directory / RECORD_FILE).replace(directory / _JOURNAL_FILE)
        for name in old_names - {RECORD_FILE}:
            (directory / name).unlink()
        for name in contents:
            (staging / name).replace(directory / name)
        (directory / _JOURNAL_FILE).unlink()
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _find_replaceable_files(
    directory: Path, names: Collection[str], inputs: Collection[Path]
) -> set[str]:
    """Return the unedited outputs of earlier runs, or raise if one of `names` cannot be written."""
    ancestors = (directory, *directory.absolute().parents)
    existing = next(path for path in ancestors if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError("{} is not a directory; choose another {}", existing, _OUTPUT_OPTION)
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError("{} is read-only; choose another {}", existing, _OUTPUT_OPTION)

    input_paths = {path.resolve() for path in inputs}
    replaceable = {
        name
        for manifest in (RECORD_FILE, _JOURNAL_FILE)
        for name in _list_unedited_files(directory / manifest)
        if (directory / name).resolve() not in input_paths
    }
    for name in (*names, RECORD_FILE):
        if name not in replaceable and os.path.lexists(directory / name):
            raise InputError(_PROTECTED_FILE_ERROR, directory / name, _OUTPUT_OPTION)
    return replaceable - {_JOURNAL_FILE}


def _encode_manifest(hashes: dict[str, str]) -> bytes:
    return json.dumps({"program": "coinclust", "files": hashes}).encode()


def _list_unedited_files(manifest_path: Path) -> set[str]:
    """Return the names of a coinclust manifest and of the files that still match its hashes."""
    try:
        manifest = json.loads(manifest_path.read_bytes())
        if manifest["program"] != "coinclust":
            return set()
        hashes = dict(manifest["files"])
    except OSError, ValueError, LookupError, TypeError:  # absent, or written by another program
        return set()
    paths = [path for path in manifest_path.parent.iterdir() if path.name in hashes]
    unedited = {path.name for path in paths if _has_hash(path, hashes[path.name])}
    return {manifest_path.name, *unedited}


def _has_hash(path: Path, digest: str) -> bool:
    if not path.is_file() or path.is_symlink():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == digest


@contextlib.contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock on an existing directory.

    Windows and some network file systems have no such lock, and there the block runs unlocked.
    """
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):
                descriptor = os.open(directory, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _write_and_sync(file: BinaryIO, content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fsync(file.fileno())  # a full disk may be reported only here

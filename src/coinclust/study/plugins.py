"""Loading and calling code that the config names as `file.py:name` or `package.module.name`.

A plugin is a model, a similarity index, an estimator or a score. Its return value is validated.
"""

import contextlib
import functools
import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from coinclust.core import Floats, Ints, relabel_noise_as_singletons, suggest_name, validate_linkage

_SIMILARITY_TOLERANCE = 1e-6  # single-precision rounding, allowed in symmetry and above 1


class MissingPackageError(ValueError):
    """A plugin imports a package that is missing here, but may be in the job's environment."""


def parse_plugin_path(name: str) -> Path | None:
    """Return the path in `file.py:name`, or None if `name` has another form."""
    file, colon, _ = name.rpartition(":")
    return Path(file) if colon else None


def load_callable(name: str) -> Any:
    """Return the function or class `file.py:name` or `package.module.name`."""
    path = parse_plugin_path(name)
    location, _, attribute = name.rpartition(":" if path else ".")
    try:
        module = _import_file(path.resolve()) if path else importlib.import_module(location or name)
    except ModuleNotFoundError as error:
        package, _, module_name = str(error.name).rpartition(".")
        search_path = getattr(sys.modules.get(package), "__path__", []) if package else None
        siblings = [sibling.name for sibling in pkgutil.iter_modules(search_path)]
        advice = suggest_name(module_name, siblings)
        problem = f"cannot load {name!r}: {error}"
        if package or advice.endswith("?"):  # offer a close name, but not every installed module
            problem += f"; {advice}"
        raise (ValueError(problem) if package else MissingPackageError(problem)) from None
    except Exception as error:  # importing runs the module's code
        raise ValueError(f"cannot load {name!r}: {type(error).__name__}: {error}") from error
    plugin = getattr(module, attribute, None)
    if not callable(plugin):
        callables = [key for key, value in vars(module).items() if callable(value)]
        raise ValueError(
            f"cannot load {name!r}: {location} has no function or class {attribute!r}; "
            f"{suggest_name(attribute, callables)}"
        )
    return plugin


def qualify_model_name(name: str) -> str:
    """Return a built-in model's dotted name, or a user's `file.py:function` unchanged.

    Built-in models are loaded by name, so that editing one reruns no job of a user's model.
    """
    if parse_plugin_path(name):
        return name
    module = "labelled_tables" if name == "table" else "models"  # `table` depends on `analysis`
    return f"coinclust.study.{module}.{name}"


@functools.cache
def _import_file(path: Path) -> ModuleType:
    sys.path.append(str(path.parent))  # so that it can import sibling modules
    spec = importlib.util.spec_from_file_location(f"user_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise ValueError(f"{path} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    # Not importlib's loader, whose cached bytecode can miss an edit made within the same second.
    code = compile(path.read_bytes(), path, "exec")
    exec(code, vars(module))
    return module


class InvalidResultError(ValueError):
    """A plugin returned a value of the wrong type or shape, regardless of the data."""


class PluginFailureError(ValueError):
    """A plugin failed on this data. Any exception that it raised is the `__cause__`."""


@contextlib.contextmanager
def prefix_errors(plugin_name: str) -> Iterator[None]:
    """Prefix the message of an `InvalidResultError` or `PluginFailureError` with `plugin_name`."""
    try:
        yield
    except (InvalidResultError, PluginFailureError) as error:
        raise type(error)(f"{plugin_name} {error}") from error.__cause__


def call_plugin(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call `function`, and convert any exception into a `PluginFailureError`."""
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        raise PluginFailureError(f"failed: {error!r}") from error


def _describe_array(array: Any) -> str:
    return f"{array.dtype} of shape {array.shape}"


def _to_array(returned: Any) -> Any:
    try:
        return np.asarray(returned)
    except ValueError:  # rows of unequal lengths
        return np.asarray(returned, object)


def validate_similarities(returned: Any, X: Floats, Y: Floats) -> Floats:
    """Return an index's result as a `(len(X), len(Y))` matrix, symmetric if X is Y."""
    S = _to_array(returned)
    if S.shape != (len(X), len(Y)) or S.dtype.kind not in "iufb":
        raise InvalidResultError(
            f"must return a similarity for each row of X with each row of Y, of shape "
            f"{(len(X), len(Y))}, but returned {_describe_array(S)}"
        )
    S = S.astype(float)
    if not np.isfinite(S).all():
        raise PluginFailureError("returned NaN or infinity; check for a division by zero")
    if S.max() > 1 + _SIMILARITY_TOLERANCE:
        raise PluginFailureError(f"must return similarities of at most 1, but returned {S.max():g}")
    if X is not Y:
        return S
    if np.abs(S - S.T).max() > _SIMILARITY_TOLERANCE:
        raise InvalidResultError("must be symmetric, but S[i, j] differs from S[j, i]")
    return np.minimum((S + S.T) / 2, 1)


def validate_labels(returned: Any, row_count: int) -> Ints:
    """Return an estimator's labels as codes from 0, with each noise point as a singleton."""
    labels = _to_array(returned)
    is_integral = labels.dtype.kind in "iub"  # signed, unsigned or boolean
    if labels.shape != (row_count,) or not is_integral:
        raise InvalidResultError(
            f"must return one integer label for each of {row_count} rows, "
            f"but returned {_describe_array(labels)}"
        )
    _, codes = np.unique(relabel_noise_as_singletons(labels.astype(np.int64)), return_inverse=True)
    return codes


def validate_returned_linkage(returned: Any, row_count: int) -> Floats | None:
    """Return an estimator's `linkage_` as a linkage matrix, or None if it has none."""
    if returned is None:
        return None
    try:
        Z = validate_linkage(returned)
    except ValueError as error:
        raise InvalidResultError(f"must set linkage_ to SciPy's linkage matrix: {error}") from None
    if len(Z) != row_count - 1:
        raise InvalidResultError(
            f"must set linkage_ to a tree of {row_count} rows, not {len(Z) + 1}"
        )
    return Z


def validate_score(returned: Any) -> float:
    """Return a score function's result as a float."""
    value = _to_array(returned)
    if value.shape != () or value.dtype.kind not in "iufb":
        raise InvalidResultError(f"must return one number, but returned {_describe_array(value)}")
    return float(value)

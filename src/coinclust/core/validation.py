"""Validation, conversion and alignment of the arguments of public functions.

Each `validate_` function returns its argument in canonical form or raises `ValueError`. Internal
code assumes valid input. Nothing here imports pandas.
"""

import math
import numbers
import sys
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coinclust.core.arrays import Floats, Ints, Rows, Sparse, is_sparse
from coinclust.core.messages import InputError, Option

MAX_INPUT_ROWS = 10_000_000  # average linkage of this many would take over 12 hours on two cores
_MISSING_LABELS = ("None", "nan", "<NA>", "NaT")  # str() of Python, NumPy and pandas missing values


# Scalars


def validate_count(value: Any, name: str | Option, maximum: float = math.inf) -> int:
    """Return `value` as an integer from 1 to `maximum`."""
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (is_integer and 1 <= int(value) <= maximum):
        allowed = "of at least 1" if maximum == math.inf else f"from 1 to {maximum}"
        raise InputError("{} must be an integer {}, not {!r}", name, allowed, value)
    return int(value)


def validate_real(value: Any, name: str | Option) -> float:
    """Return `value` as a finite float."""
    # Testing for `float` first lets most calls skip the slow abstract base class check.
    if not (isinstance(value, float | numbers.Real) and math.isfinite(value)):
        raise InputError("{} must be a finite number, not {!r}", name, value)
    return float(value)


def validate_choice(value: Any, name: Option, choices: Collection[str]) -> str:
    """Return `value` in lower case, which must be one of `choices`."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError("{} must be one of {}, not {!r}", name, ", ".join(choices), value)
    return value.lower()


def check_jobs(n_jobs: int | None, name: str | Option = "n_jobs") -> None:
    """Raise `InputError` unless `n_jobs` is None or a nonzero integer, as scikit-learn does."""
    if n_jobs is None:
        return
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise InputError("{} must be a nonzero integer, not {!r}", name, n_jobs)


# Matrices


def convert_to_floats(values: Any, name: str) -> Floats:
    """Return `values` as a C-contiguous float64 array, which may share the caller's memory."""
    if type(values) is not np.ndarray:
        if is_sparse(values):
            raise ValueError(f"{name} is a sparse matrix: pass {name}.toarray()")
        values = _replace_missing_with_nan(values)
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":  # complex, timedelta and datetime
            raise TypeError(f"its type is {array.dtype}")
        array = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    # Numba would recompile every kernel for a read-only or unaligned array.
    return array if array.flags.behaved else array.copy()


def _replace_missing_with_nan(values: Any) -> Any:
    if np.ma.isMaskedArray(values):
        return np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    is_pandas = hasattr(values, "isna") and hasattr(values, "to_numpy")
    if is_pandas and np.any(values.isna()):
        return values.astype(object).to_numpy(na_value=np.nan)
    return values


def convert_to_csr(values: Any, name: str) -> Sparse:
    """Return a canonical CSR array without explicit zeros, which may share the caller's memory."""
    from scipy.sparse import csr_array

    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a 2-D matrix of real numbers")
    X = csr_array(values, dtype=np.float64)
    is_behaved = all(array.flags.carray for array in (X.data, X.indices, X.indptr))
    if not (is_behaved and X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def validate_rows(
    values: Any,
    name: str = "X",
    *,
    stack: bool = False,
    sparse: bool = False,
    limit: float = math.inf,
) -> Rows:
    """Return `values` as a non-empty float64 matrix of finite numbers.

    `stack` also accepts a 3-D stack of matrices, and `sparse` a sparse matrix. Magnitudes must be
    below `limit`. `name` is the argument's name in error messages.
    """
    stays_sparse = sparse and is_sparse(values)
    X = convert_to_csr(values, name) if stays_sparse else convert_to_floats(values, name)
    if X.ndim != 2 and not (stack and X.ndim == 3):
        raise ValueError(
            f"{name} must have the shape (rows, columns), not {X.shape}. Use reshape(-1, 1) for "
            "one column of values and reshape(1, -1) for one row"
        )
    if 0 in X.shape:
        raise ValueError(f"{name} is empty: its shape is {X.shape}")
    if X.shape[-2] > MAX_INPUT_ROWS:
        raise ValueError(f"{name} has {X.shape[-2]:,} rows; the limit is {MAX_INPUT_ROWS:,}")
    if not _is_within_limit(X.data if stays_sparse else X, limit):
        raise ValueError(f"{name} has {_describe_invalid_value(X, limit, values)}")
    return X


def _is_within_limit(values: Any, limit: float) -> bool:
    """Return whether all magnitudes are below `limit`, which is false if any value is NaN."""
    if not values.size:
        return True
    # On a small array, `min` and `max` take three times as long as `argmin` and `argmax`.
    return -limit < values.item(values.argmin()) and values.item(values.argmax()) < limit


def _describe_invalid_value(X: Rows, limit: float, original: Any) -> str:
    """Return the first value that is not below `limit`, with its location and advice."""
    indices: tuple[Any, ...]
    if is_sparse(X):
        entry = np.argmin(np.abs(X.data) < limit)
        indices = (np.searchsorted(X.indptr, entry, side="right") - 1, X.indices[entry])
    else:
        indices = np.unravel_index(np.argmin(np.abs(X) < limit), X.shape)
    axes = ("data set", "row", "column")[-X.ndim :]
    location = ", ".join(f"{axis} {index}" for axis, index in zip(axes, indices, strict=True))
    if hasattr(original, "columns"):
        location += f" ({original.columns[indices[-1]]!r})"
    value = X[indices]
    text = f"{value:g}".replace("nan", "NaN").replace("inf", "infinity")
    advice = f"rescale below {limit:g}" if np.isfinite(value) else "drop or fill that row"
    return f"{text} at {location}, counting from 0: {advice}"


def validate_linkage(values: ArrayLike, *, stack: bool = False) -> Floats:
    """Return `values` as a valid linkage matrix or, with `stack`, possibly a stack of them."""
    # SciPy's is_valid_linkage accepts neither a stack nor the empty matrix of a single leaf.
    Z = convert_to_floats(values, "Z")
    allowed_dimensions = (2, 3) if stack else (2,)
    if Z.ndim not in allowed_dimensions or Z.shape[-1] != 4:
        raise ValueError(f"Z must be a linkage matrix of shape (n - 1, 4), not {Z.shape}")
    if not (np.isfinite(Z).all() and (Z[..., 2] >= 0).all()):
        raise ValueError("Z is not a linkage matrix: it has a negative height, NaN or infinity")
    n = Z.shape[-2] + 1
    children = Z[..., :2]
    is_merged_once = np.sort(children.reshape(*Z.shape[:-2], 2 * n - 2)) == np.arange(2 * n - 2)
    precedes_parent = children < np.arange(n, 2 * n - 1)[:, None]
    if not (is_merged_once.all() and precedes_parent.all()):
        raise ValueError("Z is not a linkage matrix: each node must merge once, after its creation")
    sizes = np.concatenate([np.ones((*Z.shape[:-2], n)), Z[..., 3]], axis=-1)
    left, right = (np.take_along_axis(sizes, Z[..., side].astype(np.int64), -1) for side in (0, 1))
    if (left + right != Z[..., 3]).any():
        raise ValueError("Z is not a linkage matrix: its last column must count each node's leaves")
    return Z


# Cluster and class labels


def validate_labels(labels: ArrayLike | None, n: int) -> Ints:
    """Return the labels of `n` rows in the format of `cut`. None puts all rows in cluster 0."""
    array = np.zeros(n, np.int64) if labels is None else np.asarray(labels)
    if array.shape != (n,) or array.dtype.kind not in "iu" or array.min() < -1 or array.max() > n:
        raise ValueError(f"labels must be {n} integers from -1 to {n}, as cut returns them")
    return array.astype(np.int64)


def encode_labels(labels: ArrayLike, name: str) -> Ints:
    """Encode labels of any type as non-negative integers, which need not be consecutive."""
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] == 1:  # a column vector, not a stack of single labels
        return encode_labels(array[:, 0], name)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"{name} must have one label for each row, not the shape {array.shape}")
    kind = array.dtype.kind
    if kind == "i" and int(array.max()) - int(array.min()) < array.size:
        return array.astype(np.int64) - array.min()
    if kind in "iub" or (kind == "f" and not np.isnan(array).any()):
        _, codes = np.unique(array, return_inverse=True)
        return codes.astype(np.int64).reshape(array.shape)
    # The object dtype keeps 1 and "1" distinct; a string dtype would not.
    return _encode_objects(np.asarray(labels, dtype=object).ravel(), name).reshape(array.shape)


def _encode_objects(labels: Any, name: str) -> Ints:
    values = labels.tolist()
    code_by_value = {value: code for code, value in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(code_by_value.__getitem__, values), np.int64, len(values))
    for value, code in code_by_value.items():
        if not isinstance(value, str) and str(value) in _MISSING_LABELS:
            row = np.argmax(codes == code)
            raise ValueError(f"{name} is missing at row {row}, counting from 0")
    return codes


# Alignment of pandas objects by their axis labels


def get_axis_labels(values: Any, axis: int = 0) -> Any:
    """Return the pandas Index of an axis of a Series or DataFrame, or None for any other input."""
    pandas = sys.modules.get("pandas")
    is_labelled = pandas is not None and isinstance(values, pandas.Series | pandas.DataFrame)
    return values.axes[axis] if is_labelled and axis < values.ndim else None


def is_default_index(index: Any) -> bool:
    """Return whether a pandas Index is 0, 1, ..., n - 1."""
    return index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))


def align_axis(
    values: Any,
    target: Any,
    name: str,
    target_name: str,
    axis: int = 0,
    *,
    allow_partial: bool = False,
) -> Any:
    """Return `values` with `axis` in the order of `target`, which is a pandas Index or None.

    `values` is returned unchanged, to be matched by position, if either side has no labels. A
    default index that shares no label with the other side counts as no labels. With
    `allow_partial`, extra labels are dropped and absent ones get missing values.
    """
    source = get_axis_labels(values, axis)
    if source is None or target is None or source.equals(target):
        return values
    source_keys, target_keys = source.to_flat_index(), target.to_flat_index()
    if not target_keys.isin(source_keys).any():
        # read_csv parses numeric ids as integers in the index and as strings in the header.
        source_keys, target_keys = source_keys.map(str), target_keys.map(str)
    is_found = target_keys.isin(source_keys)
    if not is_found.any() and (is_default_index(source) or is_default_index(target)):
        return values

    unmatched = [*target[~is_found][:1], *source[~source_keys.isin(target_keys)][:1]]
    duplicates = [*source[source.duplicated()][:1]]
    if not allow_partial:
        duplicates += [*target[target.duplicated()][:1]]
    if unmatched and not (allow_partial and is_found.any()):
        problem = f"the label {unmatched[0]!r} is in only one of them"
    elif duplicates:
        problem = f"the label {duplicates[0]!r} is duplicated"
    else:
        reordered = values.set_axis(source_keys, axis=axis).reindex(target_keys, axis=axis)
        return reordered.set_axis(target, axis=axis)
    raise ValueError(
        f"cannot align {name}.{'columns' if axis else 'index'} with {target_name}: {problem}; "
        f"to match by position, pass {name}.to_numpy()"
    )


def align_rows(values: Any, reference: Any, name: str, reference_name: str = "X") -> Any:
    """Return `values` in the row order of `reference`, if both are pandas objects."""
    return align_axis(values, get_axis_labels(reference), name, f"{reference_name}.index")


def align_columns(values: Any, reference: Any, name: str, reference_name: str = "X") -> Any:
    """Return `values` in the column order of `reference`, if both are DataFrames."""
    target = get_axis_labels(reference, axis=1)
    return align_axis(values, target, name, f"{reference_name}.columns", axis=1)


def align_square(X: Any) -> Any:
    """Return a square DataFrame with its columns in the order of its index."""
    index, columns = get_axis_labels(X), get_axis_labels(X, axis=1)
    if columns is None or len(index) != len(columns):
        return X
    return align_axis(X, index, "X", "X.index", axis=1)

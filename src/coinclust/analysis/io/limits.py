"""The largest table that is read."""

from coinclust.core import (
    MAX_INPUT_ROWS,
    Floats,
    InputError,
    Message,
    Rows,
    convert_to_dense,
    is_sparse,
    require_memory,
)

MAX_BYTES = 2_000_000_000  # unpacked
MAX_CELLS = 100_000_000  # as numbers they take 0.8 GB, and an analysis holds a few copies
SMALL_CELLS = 1_000_000  # a table of no more is held dense, so its format cannot change its tree
_BYTES_PER_CELL = 25  # at the peak of reading
_MEMORY_ADVICE = "Free some memory, or use a smaller table."
_ADVICE = "in Python, pass an array to coinclust.linkage"


def require_bytes(size: int) -> None:
    """Reject a file past the limit."""
    if size > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES / 1e9:g} GB; {_ADVICE}")


def require_shape(row_count: int, column_count: int) -> None:
    """Reject a table past the limits. Its header and its ids do not count."""
    if row_count - 1 > MAX_INPUT_ROWS:
        raise ValueError(
            f"it is over the limit of {MAX_INPUT_ROWS:,} rows; split it or take a sample"
        )
    if (row_count - 1) * (column_count - 1) > MAX_CELLS:
        raise ValueError(f"it is over the limit of {MAX_CELLS:,} cells; {_ADVICE}")


def require_capacity(row_count: int, column_count: int) -> None:
    """Reject a table past the limits, or too large for the available memory."""
    require_shape(row_count, column_count)
    size = _BYTES_PER_CELL * row_count * column_count
    require_memory(size, "reading it", _MEMORY_ADVICE)


def require_sparse_capacity(row_count: int, column_count: int, entry_count: int) -> None:
    """Do as `require_capacity` for a sparse matrix, of which only the entries count as cells."""
    require_shape(max(row_count, column_count), 1)
    require_shape(2, entry_count)
    size = 2 * _BYTES_PER_CELL * entry_count  # each also has its index
    require_memory(size, "reading it", _MEMORY_ADVICE)


def densify(values: Rows, requester: Message) -> Floats:
    """Return a table as an array, or reject it in the name of `requester`."""
    if is_sparse(values):
        try:
            require_capacity(*values.shape)
        except ValueError as error:
            raise InputError("{} cannot stay sparse, and when dense {}", requester, error) from None
    return convert_to_dense(values)

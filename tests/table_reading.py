"""Reading a table as the command line does, with options formatted as flags in errors."""

import contextlib

from coinclust.analysis.io.options import TableOptions
from coinclust.analysis.io.reader import read_table as read_with_options
from coinclust.analysis.preprocessing import preprocess as preprocess_table
from coinclust.core import find_metric, format_flag, get_error_message


@contextlib.contextmanager
def format_errors_with_flags():
    try:
        yield
    except ValueError as error:
        raise ValueError(get_error_message(error).format(format_flag)) from None


@format_errors_with_flags()
def read_table(path, **options):
    return read_with_options(path, TableOptions(**options))


@format_errors_with_flags()
def preprocess(table, missing, scale, precomputed):
    metric = find_metric("precomputed" if precomputed else "coincidence")
    return preprocess_table(table, TableOptions(missing=missing, scale=scale), metric)

"""The metric registry: each metric's kernel, row transform, parameters and domain.

Cosine distance is 1 minus the dot product of unit rows. Correlation is the cosine of centred rows,
and Spearman's is the correlation of their ranks, so one kernel and three transforms serve all.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from coinclust.core import rowwise
from coinclust.core.arrays import Bools, Floats, Rows, is_sparse
from coinclust.core.engine import codes
from coinclust.core.engine.kernel_parameters import Kernel
from coinclust.core.messages import InputError, Option, RowsError
from coinclust.core.validation import validate_real

#: A metric's name or, as in SciPy, a function of two rows.
MetricLike = str | Callable[[Floats, Floats], float]


# Row transforms. Each takes dense or sparse rows, and raises an error if the metric is undefined.


class TransformedRows(NamedTuple):
    """The input of a kernel. Centring would make a sparse row dense, so it gets an offset."""

    rows: Rows
    offsets: Floats | None = None


def reject_undefined_rows(is_undefined: Bools, metric_name: str, cause: str) -> None:
    """Raise `RowsError` for the rows, if any, for which a metric is undefined."""
    if is_undefined.any():
        problem = f"metric {metric_name!r} is undefined for rows that are {cause}"
        advice = "remove them, or choose another metric"
        raise RowsError(problem, np.flatnonzero(is_undefined).tolist(), advice)


def keep_rows(X: Rows, metric_name: str) -> TransformedRows:
    """Return the rows unchanged: the identity transform."""
    return TransformedRows(X)


def _reject_zero_pairs(X: Rows, metric_name: str) -> TransformedRows:
    """Return the rows unchanged, unless two are all zero and would give 0 / 0."""
    is_zero = rowwise.count_nonzero(X) == 0
    reject_undefined_rows(is_zero & (np.count_nonzero(is_zero) > 1), metric_name, "all zero")
    return TransformedRows(X)


def _require_binary(X: Rows, metric_name: str) -> TransformedRows:
    """Return the rows unchanged, if the boolean and the multiset Jaccard index agree on them."""
    values = rowwise.get_entries(X)
    if ((values != 0) & (values != 1)).any():
        raise InputError(
            "{} is ambiguous on values other than 0 and 1, since SciPy's is boolean: use "
            "'multiset_jaccard' for abundances, or convert them to presence and absence",
            Option("metric", metric_name),
        )
    return TransformedRows(X)


def _normalise_rows(X: Rows, metric_name: str) -> TransformedRows:
    """Scale each row to unit Euclidean norm."""
    reject_undefined_rows(rowwise.count_nonzero(X) == 0, metric_name, "all zero")
    rows = rowwise.normalise_exponents(X)
    return TransformedRows(rowwise.divide(rows, np.sqrt(rowwise.sum_squares(rows)), in_place=True))


def _standardise_rows(X: Rows, metric_name: str) -> TransformedRows:
    """Shift and scale each row to zero mean and unit Euclidean norm."""
    minima, maxima = rowwise.compute_min_max(X)
    reject_undefined_rows(minima == maxima, metric_name, "constant")
    column_count = X.shape[1]
    rows = rowwise.normalise_exponents(X)
    means = rowwise.sum_values(rows) / column_count
    if not is_sparse(rows):
        rows -= means[:, np.newaxis]
        rows -= rows.mean(axis=1, keepdims=True)  # the rounding error of a large mean
        return _normalise_rows(rows, metric_name)

    # A row without zeros may have a large mean, so an offset would cancel. Centre it explicitly.
    is_full = rowwise.count_nonzero(rows) == column_count
    rows.data -= rowwise.broadcast_to_entries(rows, means * is_full)
    rows.eliminate_zeros()
    means = rowwise.sum_values(rows) / column_count
    norms = np.sqrt(rowwise.sum_squares(rows) - column_count * means**2)
    offsets = means * np.sqrt(column_count) / norms
    return TransformedRows(rowwise.divide(rows, norms, in_place=True), offsets)


def _standardise_ranks(X: Rows, metric_name: str) -> TransformedRows:
    return _standardise_rows(rowwise.compute_ranks(X), metric_name)


# The registry


class Domain(Enum):
    """The kind of values for which a metric is meaningful. Each value is text for the report."""

    REAL = "any real values, with the columns on one scale"
    UNSCALED = "the values as they are"
    ABUNDANCE = "amounts of zero or more"
    PRESENCE = "presence and absence, as 1 and 0"
    CODES = "codes, which are only equal or not"
    DISSIMILARITY = "a matrix of dissimilarities"


class Term(Enum):
    """What each column contributes to a metric's sum. Each value is text for the report."""

    INTERSECTION = "what rows have in common"
    ABSOLUTE_DIFFERENCE = "the L1 distance"
    SQUARED_DIFFERENCE = "the squared distance"


@dataclass(frozen=True)
class Metric:
    """A similarity index or a dissimilarity between two rows.

    With a `kernel`, the engine computes it in memory linear in the number of rows. Without one, or
    for values outside `kernel_range`, SciPy computes it and stores all pairs. `transform` prepares
    rows for the kernel, and rejects those for which the metric is undefined.
    """

    name: str
    aliases: tuple[str, ...] = ()  # case-insensitive, as `name` is
    domain: Domain = Domain.REAL
    kernel: Kernel | None = None
    kernel_range: tuple[float, float] | None = None
    transform: Callable[[Rows, str], TransformedRows] = keep_rows
    function: Callable[[Floats, Floats], float] | None = None  # user-defined
    parameters: tuple[str, ...] = ()  # which of `strictness` and `delta` it accepts
    symbol: str | None = None  # the paper's, for a similarity index
    term: Term | None = None  # if it is a sum over the columns
    fit: Callable[[Floats], dict[str, Floats]] | None = None  # returns keywords for SciPy's `cdist`
    is_translation_invariant: bool = False  # if so, a constant column contributes nothing
    value_limit: float = math.inf  # `linkage` rejects values of this magnitude or more

    @property
    def is_similarity(self) -> bool:
        """Whether it is a similarity index from 0 to 1, which is clustered as 1 − similarity."""
        return self.symbol is not None

    @property
    def is_precomputed(self) -> bool:
        """Whether the input holds dissimilarities instead of observations."""
        return self.domain is Domain.DISSIMILARITY

    @property
    def argument(self) -> MetricLike:
        """The `metric` argument that selects it, in this package and in SciPy."""
        return self.function or self.name

    @property
    def height_label(self) -> str:
        """The axis label for the heights of its trees."""
        return f"1 − {self.symbol}" if self.is_similarity else "Distance"

    def has_kernel_for(self, X: Rows) -> bool:
        """Return whether it has a kernel that accepts the values of `X`."""
        if self.kernel_range is None:
            return self.kernel is not None
        minimum, maximum = self.kernel_range
        values = rowwise.get_entries(X)
        return bool(minimum <= values.min(initial=0) and values.max(initial=0) <= maximum)

    def select_kernel(self, X: Rows) -> Kernel | None:
        """Return the kernel for `X`, or None to use SciPy, which requires `X` to be dense."""
        kernel = self.kernel if self.has_kernel_for(X) else None
        if kernel is None and is_sparse(X):
            cause = "is computed by SciPy" + (" on such values" if self.kernel else "")
            raise InputError(
                "{} {}, which takes no sparse matrix; pass X.toarray(), or choose one of {}",
                Option("metric", self.name),
                cause,
                ", ".join(name for name in LINEAR_MEMORY_METRICS if name != self.name),
            )
        return kernel


def _fit_variances(X: Floats) -> dict[str, Floats]:
    return {"V": X.var(axis=0, ddof=1)}


def _fit_inverse_covariance(X: Floats) -> dict[str, Floats]:
    covariance = np.atleast_2d(np.cov(X.T))
    return {"VI": np.asarray(np.linalg.inv(covariance), np.float64)}


COINCIDENCE = Metric(
    "coincidence",
    kernel=Kernel(codes.MINIMUM, codes.COINCIDENCE, has_box_bound=True),
    parameters=("strictness", "delta"),
    symbol="C",
    term=Term.INTERSECTION,
)
EUCLIDEAN = Metric(
    "euclidean",
    aliases=("euclid", "eu", "e"),
    kernel=Kernel(codes.SQUARED_DIFFERENCE, codes.SQUARE_ROOT, has_box_bound=True),
    term=Term.SQUARED_DIFFERENCE,
    is_translation_invariant=True,
    value_limit=1e280,  # above it, no one scale suits both large and ordinary squares
)
_COSINE_KERNEL = Kernel(codes.PRODUCT, codes.COSINE, has_box_bound=False)
PRECOMPUTED = Metric("precomputed", domain=Domain.DISSIMILARITY)

METRICS = (
    COINCIDENCE,
    Metric(
        "multiset_jaccard",
        domain=Domain.UNSCALED,
        kernel=Kernel(codes.MINIMUM, codes.JACCARD, has_box_bound=True),
        parameters=("delta",),
        symbol="J",
        term=Term.INTERSECTION,
    ),
    Metric(
        "interiority",
        domain=Domain.UNSCALED,
        kernel=Kernel(codes.MINIMUM, codes.INTERIORITY, has_box_bound=True),
        symbol="I",
        term=Term.INTERSECTION,
    ),
    Metric(
        "uniform",
        kernel=Kernel(codes.ABSOLUTE_DIFFERENCE, codes.UNIFORM, has_box_bound=True),
        symbol="U",
        is_translation_invariant=True,
        term=Term.ABSOLUTE_DIFFERENCE,
    ),
    EUCLIDEAN,
    # SciPy's metrics, with its aliases.
    Metric(
        "cityblock",
        aliases=("manhattan", "cblock", "cb", "c"),
        kernel=Kernel(codes.ABSOLUTE_DIFFERENCE, codes.PLAIN_SUM, has_box_bound=True),
        is_translation_invariant=True,
        kernel_range=(-1e130, 1e130),  # keeps the squared sums of Ward's method finite
        term=Term.ABSOLUTE_DIFFERENCE,
    ),
    Metric(
        "sqeuclidean",
        aliases=("sqeuclid", "sqe"),
        kernel=Kernel(codes.SQUARED_DIFFERENCE, codes.PLAIN_SUM, has_box_bound=True),
        is_translation_invariant=True,
        kernel_range=(-1e65, 1e65),  # likewise
        term=Term.SQUARED_DIFFERENCE,
    ),
    Metric("cosine", ("cos",), Domain.UNSCALED, _COSINE_KERNEL, transform=_normalise_rows),
    Metric("correlation", ("co",), Domain.UNSCALED, _COSINE_KERNEL, transform=_standardise_rows),
    Metric("spearman", (), Domain.UNSCALED, _COSINE_KERNEL, transform=_standardise_ranks),
    Metric(
        "braycurtis",
        domain=Domain.ABUNDANCE,
        kernel=Kernel(codes.MINIMUM, codes.BRAY_CURTIS, has_box_bound=True),
        kernel_range=(0, math.inf),  # for signed values, minima do not determine |x + y|
        transform=_reject_zero_pairs,
        term=Term.ABSOLUTE_DIFFERENCE,
    ),
    Metric(
        "jaccard",
        aliases=("jacc", "ja", "j"),
        domain=Domain.CODES,
        kernel=Kernel(codes.MINIMUM, codes.JACCARD, has_box_bound=True),
        transform=_require_binary,
    ),
    PRECOMPUTED,
    Metric("canberra", domain=Domain.ABUNDANCE),
    Metric("chebyshev", ("chebychev", "cheby", "cheb", "ch"), is_translation_invariant=True),
    Metric("dice", domain=Domain.PRESENCE),
    Metric("hamming", ("matching", "hamm", "ha", "h"), domain=Domain.CODES),
    Metric("jensenshannon", ("js",), domain=Domain.ABUNDANCE),
    Metric(
        "mahalanobis",
        ("mahal", "mah"),
        Domain.UNSCALED,
        fit=_fit_inverse_covariance,
        is_translation_invariant=True,
    ),
    Metric("minkowski", ("mi", "m", "pnorm"), is_translation_invariant=True),
    Metric("rogerstanimoto", domain=Domain.PRESENCE),
    Metric("russellrao", domain=Domain.PRESENCE),
    Metric(
        "seuclidean",
        ("se", "s"),
        Domain.UNSCALED,
        fit=_fit_variances,
        is_translation_invariant=True,
    ),
    Metric("sokalsneath", domain=Domain.PRESENCE),
    Metric("yule", domain=Domain.PRESENCE),
)

SIMILARITY_INDICES = [metric.name for metric in METRICS if metric.is_similarity]
LINEAR_MEMORY_METRICS = [metric.name for metric in METRICS if metric.kernel is not None]

_METRIC_BY_NAME = {name: metric for metric in METRICS for name in (metric.name, *metric.aliases)}


def find_metric(name: MetricLike) -> Metric:
    """Return the metric for a name, an alias or a function. Raise `InputError` if it is unknown."""
    if callable(name):
        return Metric(getattr(name, "__name__", "function"), domain=Domain.UNSCALED, function=name)
    metric = _look_up_metric(name)
    if metric is None:
        raise _make_name_error(name, [known.name for known in METRICS])
    return metric


def find_similarity_index(name: str) -> Metric:
    """Return the similarity index with this name. Raise `InputError` for any other name."""
    metric = _look_up_metric(name)
    if metric is None or not metric.is_similarity:
        raise _make_name_error(name, SIMILARITY_INDICES)
    return metric


def is_precomputed_name(name: object) -> bool:
    """Return whether a `metric` argument, which need not be valid, is "precomputed"."""
    return _look_up_metric(name) is PRECOMPUTED


def _look_up_metric(name: object) -> Metric | None:
    return _METRIC_BY_NAME.get(name.lower()) if isinstance(name, str) else None


def _make_name_error(name: object, choices: list[str]) -> InputError:
    option = Option("metric")
    if not isinstance(name, str):
        return InputError("{} must be a name such as 'coincidence', not {!r}", option, name)
    if name.lower() == "jaccard":  # passed to `similarity`
        template = "{} is ambiguous, since SciPy's is boolean: use 'multiset_jaccard'"
        return InputError(template, Option("metric", name))
    return InputError("{} must be one of {}, not {!r}", option, ", ".join(choices), name)


# Parameters of the similarity indices

#: The value at which each parameter has no effect.
NEUTRAL_PARAMETERS = {"strictness": 1.0, "delta": 0.0}

_STRICTNESS = Option("strictness")
_DELTA = Option("delta")


def validate_parameters(metric: Metric, strictness: float, delta: float) -> tuple[float, float]:
    """Return `strictness` and `delta` as floats. Each must be neutral unless `metric` uses it."""
    strictness = validate_real(strictness, _STRICTNESS)
    if strictness <= 0:
        raise InputError("{} must be above 0, not {:g}", _STRICTNESS, strictness)
    delta = validate_real(delta, _DELTA)
    if delta < 0:
        raise InputError("{} must be 0 or more, not {:g}", _DELTA, delta)
    for name, value in (("strictness", strictness), ("delta", delta)):
        if value != NEUTRAL_PARAMETERS[name] and name not in metric.parameters:
            names = " and ".join(other.name for other in METRICS if name in other.parameters)
            template = "{} has no effect on {}, only on {}; omit it"
            raise InputError(template, Option(name), metric.name, names)
    return strictness, delta


def select_metric_parameters(metric: Metric, strictness: float, delta: float) -> dict[str, Any]:
    """Return both parameters as keywords, with neutral values for those that `metric` ignores."""
    values = {"strictness": strictness, "delta": delta}
    return NEUTRAL_PARAMETERS | {name: values[name] for name in metric.parameters}


# Linkage methods, and their combination with a metric

METHODS = {
    "average": codes.AVERAGE,
    "single": codes.SINGLE,
    "complete": codes.COMPLETE,
    "weighted": codes.WEIGHTED,
    "ward": codes.WARD,
}
#: `linkage` delegates these to SciPy. Their heights can decrease; cuts and scores assume not.
SCIPY_METHODS = ("centroid", "median")


@dataclass(frozen=True)
class TreeSettings:
    """A validated linkage method, metric and metric parameters."""

    method: str
    metric: Metric
    strictness: float
    delta: float

    @property
    def metric_keywords(self) -> dict[str, Any]:
        """The `metric`, `strictness` and `delta` arguments of a public function."""
        return {"metric": self.metric.argument, "strictness": self.strictness, "delta": self.delta}


def make_tree_settings(
    method: str = "average",
    metric: MetricLike | None = None,
    strictness: float = 1.0,
    delta: float = 0.0,
    allow_scipy_methods: bool = False,
) -> TreeSettings:
    """Validate the arguments of `linkage`, and select the method's default metric if needed."""
    methods = (*METHODS, *SCIPY_METHODS) if allow_scipy_methods else METHODS
    if not isinstance(method, str) or method not in methods:
        names = ", ".join(methods)
        raise InputError("{} must be one of {}, not {!r}", Option("method"), names, method)
    default = EUCLIDEAN if method == "ward" or method in SCIPY_METHODS else COINCIDENCE
    selected = default if metric is None else find_metric(metric)
    return TreeSettings(method, selected, *validate_parameters(selected, strictness, delta))

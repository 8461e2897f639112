"""Sparse input gives the same results as dense input, and is never densified."""

import tracemalloc

import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import NO_H5PY
from scipy import sparse
from scipy.io import mmwrite

import coinclust


def make_counts(n_rows, n_columns, per_row, seed=0):
    """Return three groups of rows, each of which favours its favoured columns, and the groups."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n_rows) % 3
    rows = np.repeat(np.arange(n_rows), per_row)
    favoured = rng.integers(3 * per_row, size=len(rows)) * 3 + groups[rows]
    columns = np.where(
        rng.random(len(rows)) < 0.7, favoured, rng.integers(n_columns, size=len(rows))
    )
    values = rng.lognormal(size=len(rows)) + 1
    return sparse.csr_array((values, (rows, columns)), (n_rows, n_columns)), groups


X, GROUPS = make_counts(90, 400, 25)


@pytest.mark.parametrize("convert", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("metric", oracles.INDICES)
def test_sparse_similarity_matches_the_definition(convert, metric):
    signed = X.toarray() * np.random.default_rng(1).choice([-1, 1], X.shape)
    expected = oracles.similarities(signed, metric)
    assert_allclose(coinclust.similarity(convert(signed), metric=metric), expected, atol=1e-14)
    mixed = coinclust.similarity(convert(signed[:7]), signed[7:], metric=metric)
    assert_allclose(mixed, expected[:7, 7:], atol=1e-14)


def test_non_canonical_csr_is_read_correctly_and_not_modified():
    non_canonical = sparse.csr_array(([1.0, 2, 0, 5, 3], [1, 1, 0, 2, 1], [0, 3, 4, 5]), (3, 3))
    canonical = [[0, 3, 0], [0, 0, 5], [0, 3, 0]]
    assert_array_equal(coinclust.linkage(non_canonical), coinclust.linkage(canonical))
    assert non_canonical.data.tolist() == [1, 2, 0, 5, 3]


@pytest.mark.parametrize("metric", ["coincidence", "correlation", "euclidean", "braycurtis"])
@pytest.mark.parametrize("method", ["average", "ward"])
def test_scores_and_estimator_match_dense_input(method, metric):
    def compute_results(rows):
        model = coinclust.SimilarityClustering(3, method=method, metric=metric).fit(rows[:60])
        return [
            *model.labels_,
            *model.predict(rows[60:]),
            *coinclust.separation(rows, GROUPS, metric=metric)[:3],
            *coinclust.stability(rows, GROUPS, method, metric=metric, n_resamples=3),
            coinclust.hopkins(rows),
        ]

    assert_allclose(compute_results(X), compute_results(X.toarray()), atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "metric", "message"),
    [
        ([[1, 0], [0, 0]], "cosine", "all zero: 1,"),
        ([[1, 0], [0, 0], [2, 2]], "spearman", "constant: 1, 2,"),
        ([[1, 0], [0, np.nan]], None, "NaN at row 1, column 1"),
        ([[1, 0], [0, 2]], "canberra", "takes no sparse matrix"),
        ([[1, 0], [0, -2]], "braycurtis", "on such values"),
        ([[0, 1], [1, 0]], "precomputed", "cannot be sparse"),
    ],
)
def test_invalid_input_raises(rows, metric, message):
    with pytest.raises(ValueError, match=message):
        coinclust.linkage(sparse.csr_array(rows), metric=metric)


def test_memory_is_independent_of_the_column_count():
    wide = sparse.csr_array((X.data, X.indices.astype(np.int64) * 2_000_000, X.indptr), (90, 10**9))
    assert_allclose(coinclust.linkage(wide)[:, 2], coinclust.linkage(X)[:, 2])


@pytest.mark.parametrize("source", ["matrix", "mtx", "AnnData", "h5ad"])
def test_analysis_stays_sparse(tmp_path, source):
    large, groups = make_counts(1500, 100_000, 40)  # 1.2 GB if dense
    tables = {"matrix": large}
    if source == "mtx":
        mmwrite(tmp_path / "t.mtx", large)
    elif source != "matrix":
        anndata = pytest.importorskip("anndata", reason=NO_H5PY)
        cells = pd.DataFrame({"kind": pd.Categorical(groups)}).add_prefix("cell", axis=0)
        tables["AnnData"] = anndata.AnnData(sparse.csr_matrix(large), cells)
        tables["AnnData"].write_h5ad(tmp_path / "t.h5ad")
    table = tables.get(source, tmp_path / f"t.{source}")
    truth = None if source in ("matrix", "mtx") else "kind"

    # Compile first, so that the peak excludes compilation.
    coinclust.analyse(large[:20], 3, method="ward", metric="coincidence")
    tracemalloc.start()
    result = coinclust.analyse(table, 3, method="ward", metric="coincidence", truth=truth)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 500e6
    assert coinclust.agreement(groups, result.labels)["adjusted_rand"] == 1
    assert truth is None or result.agreement["adjusted_rand"] == 1
    result.save(tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/labels.csv").iloc[0, 0] == ("cell0" if truth else 1)


def test_analysis_options_apply_to_sparse_input():
    large, groups = make_counts(300, 5000, 40)
    options = {"method": "ward", "metric": "cosine", "scale": "proportions"}
    result = coinclust.analyse(large.T, 3, transpose=True, exclude=["49*"], **options)
    assert sparse.issparse(result.samples.X)
    assert result.samples.X.shape == (300, 5000 - 111)
    assert_allclose(result.samples.X.sum(axis=1), 1)
    assert coinclust.agreement(groups, result.labels)["adjusted_rand"] == 1
    with pytest.raises(ValueError, match="scale='standard', the table cannot stay sparse"):
        coinclust.analyse(make_counts(3000, 100_000, 5)[0], scale="standard")

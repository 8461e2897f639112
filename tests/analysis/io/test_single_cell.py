"""10x Genomics directories and AnnData, by their specifications."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from samples import NO_H5PY
from scipy import sparse
from scipy.io import mmwrite
from table_reading import read_table

from coinclust.analysis.io import matrices

COUNTS = np.random.default_rng(0).poisson(2, (7, 5)) + np.eye(7, 5)
CELLS = [f"cell{index}" for index in range(7)]
GENES = ["CD4", "CD8A", "LYZ", "TAG1", "TAG2"]
TYPES = ["Gene Expression"] * 3 + ["Antibody Capture"] * 2


@pytest.fixture(params=["dense", "sparse"], autouse=True)
def _storage(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(matrices, "SMALL_CELLS", 0)


def write_10x(directory, lists):
    mmwrite(directory / "matrix.mtx", sparse.coo_array(COUNTS.T))
    for name, columns in {"barcodes.tsv": [CELLS], **lists}.items():
        pd.DataFrame(columns).T.to_csv(directory / name, sep="\t", header=False, index=False)


def test_other_feature_types_are_left_out_unless_chosen(tmp_path):
    write_10x(tmp_path, {"features.tsv.gz": [list("abcde"), GENES, TYPES]})
    table = read_table(tmp_path)
    assert (table.ids, table.features) == (CELLS, GENES[:3])
    assert table.group_left_out(str) == {"of the feature type Antibody Capture": GENES[3:]}
    assert read_table(tmp_path, columns=["TAG*"]).features == GENES[3:]
    assert read_table(tmp_path, exclude=["TAG1"]).features == GENES[:3]
    assert read_table(tmp_path, transpose=True).ids == GENES[:3]


def test_cells_are_the_samples_with_peaks_or_with_no_feature_list(tmp_path):
    write_10x(tmp_path, {})
    assert read_table(tmp_path).ids == CELLS
    write_10x(tmp_path, {"peaks.bed": [["chr1"] * 5, range(0, 50, 10), range(5, 55, 10)]})
    table = read_table(tmp_path)
    assert (table.ids, table.features[1]) == (CELLS, "chr1:10-15")


def test_infinite_value_names_its_feature(tmp_path):
    mmwrite(tmp_path / "t.mtx", sparse.coo_array(np.where(np.eye(7, 5, 4), np.inf, COUNTS)))
    with pytest.raises(ValueError, match=r"leave out the feature with --exclude 5$"):
        read_table(tmp_path / "t.mtx")
    assert read_table(tmp_path / "t.mtx", exclude=["5"]).features == list("1234")


@pytest.fixture
def annotated():
    anndata = pytest.importorskip("anndata", reason=NO_H5PY)
    genes = pd.DataFrame({"feature_types": TYPES}, GENES)
    data = anndata.AnnData(sparse.csr_matrix(COUNTS), pd.DataFrame(index=CELLS), genes)
    data.raw = data[:, :2].copy()
    data.layers["counts"] = COUNTS * 2
    data.obsm["X_pca"] = COUNTS[:, :4] / 7
    return data


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (None, COUNTS[:, :3]),
        ("counts", 2 * COUNTS[:, :3]),
        ("raw", COUNTS[:, :2]),
        ("X_pca", COUNTS[:, :4] / 7),
    ],
)
def test_layer_is_the_only_matrix_that_is_read(tmp_path, monkeypatch, annotated, layer, expected):
    import anndata.io

    annotated.write_h5ad(tmp_path / "t.h5ad")
    read_names = []
    read_elem = anndata.io.read_elem
    monkeypatch.setattr(
        anndata.io, "read_elem", lambda e: read_names.append(e.name) or read_elem(e)
    )
    for source in annotated, tmp_path / "t.h5ad":
        table = read_table(source, layer=layer)
        assert table.ids == CELLS
        assert_array_equal(sparse.csr_array(table.values).toarray(), expected)
    assert len([name for name in read_names if not name.endswith(("obs", "var"))]) == 1


def test_file_without_x_names_its_layers(tmp_path, annotated):
    annotated.X = None
    annotated.write_h5ad(tmp_path / "t.h5ad")
    with pytest.raises(ValueError, match=r"no matrix named 'X'.*--layer counts"):
        read_table(tmp_path / "t.h5ad")

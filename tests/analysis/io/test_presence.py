"""Membership tables, such as a pangenome, whose cells hold a name or are empty."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from table_reading import read_table

from coinclust import analyse
from coinclust.cli import main

GENES = [f"cluster{index}" for index in range(30)]
STRAINS = [f"strain{index}" for index in range(8)]
#: The two halves of the strains have different accessory genes.
IS_PRESENT = (np.arange(30)[:, None] % 2 == np.arange(8) // 4) ^ np.eye(30, 8, dtype=bool)
OPTIONS = {"transpose": True, "columns": ["strain*"], "scale": "presence"}


def make_loci(strains=STRAINS):
    loci = [[f"{strain}_{row}" for strain in strains] for row in range(len(GENES))]
    frame = pd.DataFrame(loci, pd.Index(GENES, name="Gene"), strains)
    return frame.where(IS_PRESENT[:, : len(strains)])


def make_pangenome(strains=STRAINS, statistic_count=2):
    loci = make_loci(strains)
    statistics = {f"size {i}": np.arange(30) * 7 + 300 + i for i in range(statistic_count)}
    description = {"Product": "unknown", "Isolates": loci.count(axis=1), **statistics}
    return pd.DataFrame(description, loci.index).join(loci)


@pytest.mark.parametrize("missing_text", ["", "NA"])
def test_filled_cell_is_one_in_either_orientation(read, missing_text):
    text = make_pangenome().to_csv(na_rep=missing_text)
    table = read(text, **OPTIONS)
    assert (table.ids, table.features) == (STRAINS, GENES)
    assert_array_equal(table.values, IS_PRESENT.T)
    assert "filled cell of 8 text columns" in str(table.notes)
    table = read(text, **OPTIONS | {"transpose": False})
    assert (table.ids, table.features) == (GENES, STRAINS)
    assert_array_equal(table.values, IS_PRESENT)


def test_data_frame_is_not_modified():
    frame = make_pangenome()
    assert_array_equal(read_table(frame, **OPTIONS).values, IS_PRESENT.T)
    pd.testing.assert_frame_equal(frame, make_pangenome())


def test_numeric_columns_truth_and_categories_are_not_converted(read):
    text = "id,n,soil,host\np,0,peat,\nq,3,clay,x\nr,2,peat,x\ns,0,clay,y\n"
    table = read(text, columns=["n", "host"], scale="presence")
    assert_array_equal(table.values, [[0, 0], [3, 1], [2, 1], [0, 1]])
    table = read(text, columns=["n"], categorical=["soil"], scale="presence")
    assert table.features == ["n", "soil=clay", "soil=peat"]
    frame = make_loci()
    frame.loc["host"] = [*"aabbccd", None]
    assert read_table(frame, **OPTIONS, truth="host").truth == [*"aabbccd", None]


@pytest.mark.parametrize("given", [{}, {"scale": "presence"}, {"columns": ["strain*"]}])
@pytest.mark.parametrize(
    "frame",
    [make_pangenome(), make_pangenome(statistic_count=12), make_loci()],
    ids=["few statistics", "many statistics", "no statistics"],
)
def test_statistics_are_never_the_samples(read, frame, given):
    with pytest.raises(ValueError, match=r"'strain0' on .*--columns 'strain\*' --scale presence"):
        read(frame.to_csv(), transpose=True, **given)


def test_samples_without_a_common_prefix_are_listed(read):
    with pytest.raises(ValueError, match="--columns coli,subtilis,aureus --scale presence"):
        read(make_pangenome(["coli", "subtilis", "aureus"]).to_csv(), transpose=True)


def test_annotation_after_numeric_samples_is_not_a_membership_table(read):
    counts = pd.DataFrame(np.arange(120).reshape(30, 4) % 11, GENES, list("wxyz"))
    annotated = counts.join(make_loci(["symbol", "refseq", "uniprot"]))
    assert read(annotated.to_csv(), transpose=True).ids == list("wxyz")
    assert read(make_pangenome().to_csv(), transpose=True, columns=["size *"]).ids == [
        "size 0",
        "size 1",
    ]


def test_assign_leaves_out_the_annotation_of_a_numeric_table():
    counts = pd.DataFrame(3 * IS_PRESENT, GENES, STRAINS).join(make_loci(["symbol"]))
    result = analyse(counts, 2, metric="jaccard", method="average", **OPTIONS)
    assert_array_equal(result.assign(counts), result.labels)


def test_assign_reads_new_samples_as_presence(tmp_path):
    result = analyse(make_pangenome(), 2, metric="jaccard", method="average", **OPTIONS)
    assigned = result.assign(make_pangenome(["new"]))
    assert list(assigned) == [np.asarray(result.labels)[0]]
    assigned = result.assign(make_pangenome().drop(columns=STRAINS[:-1]))
    assert list(assigned) == [np.asarray(result.labels)[-1]]

    make_pangenome().to_csv(tmp_path / "old.csv")
    make_pangenome(list("abcdef")).to_csv(tmp_path / "new.csv")
    flags = ["--transpose", "--columns", "strain*", "--scale", "presence", "-k", "2"]
    main(["cluster", str(tmp_path / "old.csv"), *flags, "--out", str(tmp_path / "run")])
    main(
        [
            "assign",
            *(str(tmp_path / n) for n in ("run", "new.csv")),
            "--out",
            str(tmp_path / "a.csv"),
        ]
    )
    expected = pd.read_csv(tmp_path / "run" / "labels.csv")["cluster"][:6]
    assert_array_equal(pd.read_csv(tmp_path / "a.csv")["cluster"], expected)

"""Which lines are samples, features, ids and annotation."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from coinclust.analysis.io.options import TableOptions
from coinclust.analysis.preprocessing import preprocess

COUNTS = np.array([[25, 22, 7], [1, 3, 120], [38, 44, 26], [10, 0, 11], [12, 11, 14]])
SAMPLES = ["S1", "S2", "S3"]
GENES = [f"g{i}" for i in range(5)]
CODES = [4928, 4086, 5625, 5999, 1083]


def make_export(first, title="", before=(), after=()):
    """Return genes by samples as tab-separated text, with annotation columns around them."""
    frame = pd.DataFrame(COUNTS, pd.Index(GENES, name=first), SAMPLES)
    for index, name in enumerate(before):
        frame.insert(index, name, np.add(CODES, index))
    return title + frame.assign(**dict.fromkeys(after, "k__A; p__B; c__C")).to_csv(sep="\t")


EXPORTS = {
    "featureCounts": make_export("Geneid", "# Program: v2\n", ["Chr", "Start", "End", "Length"]),
    "kallisto": make_export("target_id", before=["length", "eff_length"]),
    "BIOM": make_export("#OTU ID", "# Made from a biom file\n", after=["taxonomy"]),
    "MetaPhlAn": make_export("clade_name", "#database\n", ["NCBI_tax_id"]),
    "GCT": make_export("Name", "#1.2\n5\t3\n", after=["Description"]),
    "MaxQuant": make_export("Protein IDs", before=["Peptides", "Score", "id"]),
    "GEO": make_export(
        "ID_REF", '!Title\t"x"\n\n!Sample_kind\ta\ta\tb\n!Sample_taxid\t9\t9\t9\n!begin\n'
    )
    + "!end\n",
}


@pytest.mark.parametrize("form", EXPORTS)
def test_annotation_is_left_out_on_either_axis(read, form):
    table = read(EXPORTS[form])
    assert (table.ids, table.features) == (GENES, SAMPLES)
    assert_array_equal(table.values, COUNTS)
    table = read(EXPORTS[form], transpose=True)
    assert (table.ids, table.features) == (SAMPLES, GENES)
    assert_array_equal(table.values, COUNTS.T)


def test_options_name_lines_of_either_axis_and_take_patterns(read):
    text = make_export("gene", before=["other"])
    table = read(text, transpose=True, columns=["s*"], exclude=["g1", "S2"])
    assert (table.ids, table.features) == (["S1", "S3"], ["g0", "g2", "g3", "g4"])
    assert {name for name, _ in table.left_out} == {"other", "S2", "g1"}
    assert read(EXPORTS["GEO"], transpose=True, truth="!Sample_kind").truth == list("aab")
    assert read("x [1],x [2],y\n1.5,2,3\n2,1,4\n", columns=["x [*"]).features == ["x [1]", "x [2]"]
    with pytest.raises(ValueError, match=r"'z\*' names no column") as error_info:
        read(text, transpose=True, columns=["z*"])
    assert "--transpose" not in str(error_info.value)


def test_a_transposed_sample_with_no_values_or_a_numeric_name_is_kept(read):
    table = read("gene,1043,877,2210\ng1,5,,1\ng2,3,,8\ng3,1,,2\n", transpose=True)
    assert table.ids == ["1043", "877", "2210"]


def make_table_with_columns(*names):
    frame = pd.DataFrame({name: np.add(CODES, index) for index, name in enumerate(names)})
    return frame.assign(mass=[1.5, 2.5, 2, 4, 3.5]).to_csv(index=False)


@pytest.mark.parametrize(
    "names",
    [
        ["ENTREZID"],
        ["ptid", "idno", "region_code", "obs"],
        ["Latitude", "LONGITUDE", "Site No."],
        ["lat", "long"],
        ["label", "numOtus"],
        ["batchId", "class"],
    ],
    ids=" ".join,
)
def test_known_names_are_not_features_unless_chosen(read, names):
    assert read(make_table_with_columns(*names)).features == ["mass"]
    assert read(make_table_with_columns(*names), columns=["*"]).features == [*names, "mass"]


@pytest.mark.parametrize(
    "names",
    [
        ["Length", "Width"],
        ["lipid", "acid"],
        ["Yes", "No"],
        ["LAT", "ID2"],
        ["Score", "start"],
        ["cases per year"],
    ],
    ids=" ".join,
)
def test_similar_names_are_features_without_their_context(read, names):
    assert read(make_table_with_columns(*names)).features == [*names, "mass"]


def test_text_with_fractional_codes_is_not_an_identifier(read):
    text = "mass,icd_code,site_code\n1.5,E11,x\n2,250.1,y\n4,E11,x\n"
    assert read(text).group_left_out(str) == {"text": ["icd_code"]}


def test_coordinates_alone_are_the_measurements(read):
    assert read("city,lat,lon\np,1.5,2.5\nq,3.5,1.5\n").features == ["lat", "lon"]


def test_constant_column_is_dropped_unless_it_is_zero(read):
    table = read("id,cutoff,a,b\np,0.03,0,1\nq,0.03,0,5\nr,0.03,0,2\n")
    assert preprocess(table, TableOptions(), None).table.features == ["a", "b"]


def test_only_a_last_row_is_a_total_and_it_stays_in_the_table(read):
    rows = "a,b\n1,5\n2,7\n3,2\n9,1\n15,15\n"
    table = read(rows)
    assert (len(table.ids), table.skipped) == (5, {4: "a summary of the other rows"})
    assert read(rows + "4,1\n").skipped == {}


def test_a_last_column_of_codes_gets_a_note(read):
    text = "".join(f"{i}.5,{i * i}.25,{1 + i // 6}\n" for i in range(12))
    assert "truth='column 3'" in str(read(text).notes[-1])
    assert len(read(text, truth="column 3").notes) == 1


@pytest.mark.parametrize("groups", [",Cu,,Zn,", "metal,Cu,Cu,Zn,Zn"])
def test_names_of_groups_join_the_names_under_them(read, groups):
    table = read(f"{groups}\nid,Conc,RSD,Conc,RSD\np,1.5,2,3,4\nq,5,6.5,7,9\nr,2,3,1,1\n")
    assert (table.ids, table.features) == (list("pqr"), ["Cu Conc", "Cu RSD", "Zn Conc", "Zn RSD"])


LONG = "site,species,n,soil\np,a,5,peat\np,b,1,peat\nq,b,7,clay\nr,a,2,clay\nr,b,3,clay\n"


def test_a_long_table_is_rejected_unless_it_is_pivoted(read):
    with pytest.raises(ValueError, match="--long site,species,n"):
        read(LONG)
    assert read(LONG, columns=["n"]).values.shape == (5, 1)
    table = read(LONG, long="site,species,n", truth="soil")
    assert (table.ids, table.features, table.truth) == ([*"pqr"], [*"ab"], ["peat", "clay", "clay"])
    assert_array_equal(table.values, [[5, 1], [0, 7], [2, 3]])


def test_a_long_table_of_measurements_has_missing_values_and_no_duplicates(read):
    assert np.isnan(read(LONG.replace("7", "7.5"), long="site,species,n").values[1, 0])
    with pytest.raises(ValueError, match="'r' has 'b' twice"):
        read(LONG + "r,b,4,clay\n", long="site,species,n")


@pytest.mark.parametrize(
    "summary",
    ["Mean,2.75,2.75\nSD,2.36,1.5\nSE,1.18,0.75\n", "Total,11,11\n%,50,50\n", "Mean,2.8,2.8\n"],
)
def test_statistics_under_the_table_are_not_samples(read, summary):
    table = read("id,a,b\np,1,2\nq,3,4\nr,6,4\ns,1,1\n" + summary)
    assert list(table.skipped) == list(range(4, 4 + summary.count("\n")))


def test_empty_annotation_and_unassigned_reads_are_left_out(read):
    text = "Name,Symbol,A,B,notes\ng1,na,1,2,\ng2,na,4,9,\n__no_feature,na,900,800,\n"
    table = read(text, transpose=True)
    assert (table.ids, table.features) == (["A", "B"], ["g1", "g2"])


@pytest.mark.parametrize("stages", ["Ⅱ Ⅲ Ⅳ", "① ② ③", "10² 10³ 10⁴"])
def test_numeric_symbols_are_text(read, stages):
    rows = [f"s{index},{index}.5,{stage}" for index, stage in enumerate(stages.split())]
    assert read("\n".join(["id,mass,stage", *rows])).features == ["mass"]


def test_class_labels_before_a_spectrum_are_not_a_feature(read):
    assert read("labels,1100,1102\n1,0.4,0.5\n1,0.5,0.6\n2,0.7,0.1\n").features == ["1100", "1102"]


@pytest.mark.parametrize("header", ["row ID,row m/z,row retention time", "name,mzmed,rtmed"])
def test_peak_positions_are_not_samples(read, header):
    text = f"{header},x,y\n1,761.4,9.8,4.5,7.1\n2,404.7,8.5,3.5,1.1\n3,775.7,6.4,9.5,2.1\n"
    assert read(text, transpose=True).ids == ["x", "y"]


def test_samples_in_two_units_are_rejected_and_paired_samples_are_not(read):
    rows = "g1,6,0.25,8,0.5\ng2,18,0.75,8,0.5\n"
    with pytest.raises(ValueError, match=r"--columns 'reads \*' or --columns 'share \*'"):
        read(f"gene,reads a,share a,reads b,share b\n{rows}", transpose=True)
    paired = "gene,a_pre,a_post,b_pre,b_post\ng1,6,25,8,5\ng2,18,75,8,5\n"
    assert len(read(paired, transpose=True).ids) == 4


def test_several_columns_name_a_long_tables_feature(read):
    keys = itertools.product("pq", ["area", "yield"], [2020, 2021])
    text = "site,kind,year,value\n" + "".join(f"{s},{k},{y},1.5\n" for s, k, y in keys)
    table = read(text, long=["site", "kind", "year", "value"])
    assert table.features == ["area 2020", "area 2021", "yield 2020", "yield 2021"]

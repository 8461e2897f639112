import pytest

from coinclust.analysis.report.files import escape_formula


@pytest.mark.parametrize(
    ("cell", "is_escaped"),
    [
        *((cell, True) for cell in ("=1+1", "@x", "+A1", "-2+3", "-x")),
        *((cell, False) for cell in ("-5", "+1.5e3", "-.-.", "a=b", "")),
    ],
)
def test_only_formulas_get_an_apostrophe(cell, is_escaped):
    assert escape_formula(cell) == "'" * is_escaped + cell

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drkm4mc.files.read import read_file, read_table
from drkm4mc.files.write import SUFFIXES, write_table

# Text is stripped when read, and gains an apostrophe if it could be a formula.
WORDS = st.text("aNA01.,;|\"'\\ \n\té≥😀", min_size=1, max_size=6).filter(lambda word: word == word.strip())
ROWS = st.tuples(
    st.none() | st.floats(-1e300, 1e300, allow_subnormal=False),
    st.none() | st.integers(-(2**63), 2**63 - 1),
    st.none() | WORDS,
    st.sampled_from(["01", "1.10", "1.1", "yes"]),
)


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column.astype(object)]


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(rows=st.lists(ROWS, min_size=1, max_size=6))
def test_any_table_reads_back_equal(suffix, tmp_path_factory, rows):
    real, whole, text, label = map(list, zip(*rows, strict=True))
    table = pd.DataFrame({"real": np.array(real, float), "whole": pd.array(whole, "Int64"), "text": text, "y": label})
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    write_table(table, path)
    frame = read_file(path, as_text=["y"], verbatim=["text"]).frame
    assert list(frame) == list(table)
    np.testing.assert_allclose(frame["real"], table["real"], rtol=1e-15 if suffix == ".xlsx" else 0)
    assert [cells(frame[name]) for name in ("whole", "text", "y")] == [whole, text, label]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("dtype", ["Int64", "UInt64", object, "category"])
def test_long_integers_keep_every_digit(suffix, dtype, tmp_path):
    ids = [2**53 + 1, None, 2**53 + 3]
    write_table(pd.DataFrame({"id": pd.Series(pd.array(ids)).astype(dtype), "p": 0.5}), tmp_path / f"t{suffix}")
    assert cells(read_table(tmp_path / f"t{suffix}")["id"]) == ids


def test_mixed_columns_in_parquet(tmp_path):
    write_table(pd.DataFrame({"id": [1, "a", None]}), tmp_path / "t.parquet")
    assert cells(read_table(tmp_path / "t.parquet")["id"]) == ["1", "a", None]


def test_text_is_never_a_formula(tmp_path):
    table = pd.DataFrame({"id": ["=1+1"]})
    write_table(table, tmp_path / "t.xlsx")
    write_table(table, tmp_path / "t.csv")
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"].data_type == "s"
    assert (tmp_path / "t.csv").read_text() == "id\n'=1+1\n"


@pytest.mark.parametrize(
    ("column", "message"),
    [(["a\x0bb"], "control character"), (["a" * 40_000], "too many characters"), (np.zeros(2**20), "1,048,576 rows")],
)
def test_what_a_sheet_cannot_hold(column, message, tmp_path):
    with pytest.raises(ValueError, match=message) as refusal:
        write_table(pd.DataFrame({"id": column}), tmp_path / "t.xlsx")
    assert len(str(refusal.value).splitlines()) == 1
    assert not list(tmp_path.iterdir())

import bz2
import datetime
import gzip
import lzma
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from drkm4mc.files import limits
from drkm4mc.files.read import read_file, read_table

FILES = Path(__file__).parents[1] / "fixtures"


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column.astype(object)]


@pytest.mark.parametrize(
    ("name", "column", "first"),
    [
        ("integer64.rds", "x", [101, 102, None]),
        ("spss_missing.rds", "x", [2, 4, None]),
        ("dates.rds", "d", [pd.Timestamp("2020-01-01"), pd.Timestamp("2020-01-02"), None]),
        ("dates.rds", "p", [pd.Timestamp("2020-01-01 00:00:01")]),
        ("dates.rds", "dt", [pd.Timedelta(days=1)]),
        ("time_series.rds", "z", [5, 6, 7, 8]),
        ("scaled.rds", "x", [pytest.approx(0.28017, abs=1e-5)]),
        ("na_level.rds", "x", ["v", "v", None]),
        ("blank_level.rds", "x", ["v", "v", None]),
        ("r_columns.rds", "grade", ["low", None, "high"]),
        ("r_columns.rds", "deferred", ["1", None, "3"]),
        ("r_columns.rds", "flag", [True, None, False]),
        ("r_columns.rds", "region", ["NA", None, "01"]),
        ("r_columns.rds", "sex", ["male", "female", "male"]),
        ("r_columns.rds", "pain", [0, 4, None]),
    ],
)
def test_columns_of_r(name, column, first):
    frame = read_file(
        FILES / name, **{"as_text" if column == "sex" else "expected": [column]}, only_expected=True
    ).frame
    assert cells(frame[column])[: len(first)] == first


@pytest.mark.parametrize(("column", "message"), [("money", "class 'currency'"), ("pair", "matrix"), ("items", "list")])
def test_other_columns_of_r_are_refused_by_name(column, message):
    with pytest.raises(ValueError, match=f"Column '{column}'.*{message}"):
        read_file(FILES / "r_columns.rds", expected=[column], only_expected=True)


def test_order_row_names_and_gaps_of_r():
    table = read_file(FILES / "r_columns.rds", expected=["grade"], only_expected=True)
    assert table.frame["grade"].dtype == pd.CategoricalDtype(["low", "high"], ordered=True)
    assert table.row_names.tolist() == ["a", "b", "c"]
    with np.errstate(all="raise"):
        assert np.isnan(read_table(FILES / "real_na.rds")["x"].to_numpy() + 1)[2]


def test_a_workspace_that_also_holds_a_model():
    assert len(read_table(FILES / "workspace.RData"))


def test_parquet_keeps_its_types(tmp_path):
    table = pd.DataFrame(
        {
            "y": ["1.1", "1.10", "NA", ""],
            "big": pd.array([2**53 + 1, None, -999, 4]),
            "day": [datetime.date(2020, 1, 2), None, None, None],
            "grade": pd.Categorical([2, 1, None, 1], ordered=True),
        }
    )
    table.to_parquet(tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet", na=[-999])
    assert cells(frame["y"]) == ["1.1", "1.10", "NA", None]
    assert cells(frame["big"]) == [2**53 + 1, None, None, 4]
    assert frame["day"].dtype.kind == "M"
    assert frame["grade"].cat.ordered
    assert cells(read_table(tmp_path / "t.parquet", na="NA")["y"]) == ["1.1", "1.10", None, None]


@pytest.mark.parametrize(("index", "names"), [(["id"], [7, 3]), (["id", "visit"], ["7, a", "3, b"])])
def test_a_stored_index_is_row_names(index, names, tmp_path):
    table = pd.DataFrame({"id": [7, 3], "visit": ["a", "b"], "x": [1.0, 2.0]})
    table[[*index, "x"]].set_index(index).to_parquet(tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet")
    assert list(frame) == ["x"]
    assert frame.index.tolist() == names
    assert read_file(tmp_path / "t.parquet", verbatim=["ID"]).frame["ID"].tolist() == [7, 3]


@pytest.mark.parametrize("suffix", [".sav", ".zsav", ".dta", ".xpt"])
def test_spss_stata_and_sas(suffix, tmp_path):
    day = datetime.date(2020, 1, 2)
    table = pd.DataFrame({"sex": [1, 2, 1], "pain": [0, 4, 99], "code": ["NA", "", "01"], "day": [day] * 3})
    labels = {"sex": {1: "male", 2: "female"}, "pain": {0: "none", 10: "worst"}}
    path = str(tmp_path / f"t{suffix}")
    if suffix == ".xpt":
        pyreadstat.write_xport(table, path)
    elif suffix == ".dta":
        pyreadstat.write_dta(table, path, variable_value_labels=labels)
    else:
        declared = {"pain": [99]}
        pyreadstat.write_sav(table, path, compress="z" in suffix, variable_value_labels=labels, missing_ranges=declared)
    frame = read_table(path, na=() if "sav" in suffix else 99)
    assert cells(frame["sex"]) == ([1, 2, 1] if suffix == ".xpt" else ["male", "female", "male"])
    assert cells(frame["pain"]) == [0, 4, None]
    assert cells(frame["code"]) == ["NA", None, "01"]
    assert frame["day"].dtype.kind == "M"


def test_new_rows_at_the_labelled_ends_of_a_scale_stay_numbers(tmp_path):
    path = str(tmp_path / "t.sav")
    pyreadstat.write_sav(pd.DataFrame({"pain": [0.0]}), path, variable_value_labels={"pain": {0: "none"}})
    assert cells(read_file(path, expected=["pain"], only_expected=True).frame["pain"]) == [0]


def workbook(path, **changes):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [3, "#N/A"]):
        book.active.append(row)
    for cell, value in changes.items():
        book.active[cell] = value
    hidden = book.create_sheet("lists")
    hidden.append(["u", "v"])
    hidden.sheet_state = "hidden"
    book.save(path / "t.xlsx")
    return path / "t.xlsx"


@pytest.mark.parametrize(("value", "message"), [("#DIV/0!", "B2.*#DIV/0!"), ("=A2*2", "B2.*never computed")])
def test_faulty_cells_are_named_unless_unused(value, message, tmp_path):
    path = workbook(tmp_path, B2=value)
    with pytest.raises(ValueError, match=message):
        read_table(path)
    assert cells(read_file(path, expected=["a"], only_expected=True).frame["a"]) == [1, 3]


def test_the_one_visible_sheet(tmp_path):
    assert cells(read_table(workbook(tmp_path))["b"]) == [2, None]
    assert cells(read_table(workbook(tmp_path, B2="#REF!"), na="#REF!")["b"]) == [None, None]


def test_a_far_cell(tmp_path):
    with pytest.raises(ValueError, match="A1:XFD5000"):
        read_table(workbook(tmp_path, XFD5000=1))


@pytest.mark.parametrize(("name", "packer"), [("t.csv.gz", gzip), ("t.rds", gzip), ("t.rds", bz2), ("t.rds", lzma)])
def test_the_limit_applies_to_what_is_unpacked(name, packer, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    (tmp_path / name).write_bytes(packer.compress(b"0" * 2_000_000))
    with pytest.raises(ValueError, match="expands to at least 2 MB"):
        read_table(tmp_path / name)


def test_the_limits_of_typed_formats(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="1,000,000,000 numbers"):
        read_table(FILES / "r_sequence.rds")

    table = pd.DataFrame({"x": ["a" * 200] * 1000})
    table.to_parquet(tmp_path / "t.parquet")
    table.to_excel(tmp_path / "t.xlsx")
    pyreadstat.write_sav(table, str(tmp_path / "t.zsav"), compress=True)
    monkeypatch.setattr(limits, "MAX_BYTES", 40_000)
    for name in ("t.parquet", "t.xlsx", "t.zsav"):
        with pytest.raises(ValueError, match="expands to"):
            read_table(tmp_path / name)

    monkeypatch.setattr(limits, "MAX_TYPED_CELLS", 999)
    for name in ("t.parquet", "t.zsav"):
        with pytest.raises(ValueError, match="1,000 rows"):
            read_table(tmp_path / name)

    monkeypatch.setattr(limits, "MAX_R_STRINGS", 5)
    with pytest.raises(ValueError, match="strings, over the limit"):
        read_table(FILES / "table.rds")


def test_damaged_statistics_in_parquet_do_not_end_the_process():
    with pytest.raises(ValueError, match="cannot be read as .parquet"):
        read_table(FILES / "damaged.parquet")

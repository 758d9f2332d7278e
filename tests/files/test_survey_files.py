"""Files as survey tools and statistics programs write them."""

import gzip
import shlex
import struct
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import drkm4mc as km
from drkm4mc.cli.main import main
from drkm4mc.files import limits

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
NEW_YEARS = [pd.Timestamp("2020-01-01"), pd.Timestamp("2021-01-01")]


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column.astype(object)]


def run(command):
    return main(shlex.split(command))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "column", "expected"),
    [
        ("two_members.xpt", {"sheet": "ONE"}, "A", [1, 2, 3]),
        ("two_members.xpt", {"sheet": "TWO"}, "B", [7, 8]),
        ("duration.sav", {}, "stay", list(pd.to_timedelta([1, 25, 50], "h"))),
        ("date_format.dta", {}, "d", NEW_YEARS),
        ("monyy.xpt", {}, "d", NEW_YEARS),
        ("dtdate.xpt", {}, "d", NEW_YEARS),
        *(("latin.dta", {"encoding": own}, "s", ["café", "naïve"]) for own in ("latin-1", "L1", "iso8859_15", "1252")),
        (
            "latin.dta",
            {"encoding": "mac_roman"},
            "s",
            [own.encode("latin-1").decode("mac_roman") for own in ("café", "naïve")],
        ),
        ("as_character.rds", {}, "id", ["100000", "200000", "5"]),
        ("as_character.rds", {}, "dose", ["0.3", "0.333333333333333", "Inf"]),
        ("marked.rds", {}, "price", ["€ 5", "b", "c"]),
        ("marked.rds", {}, "down", [3, 2, 1]),
        ("marked.rds", {}, "big", ["1e+05", "123456.7", "1e-05"]),
        ("with_glm.RData", {}, "x", [1.5, 2.5, None]),
        ("x000d.xlsx", {}, "ward", ["east", "east", "west"]),
        ("x000d.xlsx", {}, "dose\r\nmg", [1.5, 2.5, 3]),
        ("merged.xlsx", {}, "ward", ["east", "east", "west"]),
        ("delta.parquet", {}, "ward", ["east", "west", None]),
        ("quoted_mark.arff", {}, "g", ["a", "?", None]),
        ("comment.arff", {}, "g", ["a", "b"]),
        ("tabs.arff", {}, "x", [1.5, 2.5]),
        ("month_name.arff", {}, "x", [pd.Timestamp("2020-01-01"), pd.Timestamp("2021-02-02")]),
        ("zstd.rds", {}, "x", [1.5, 2.5, None]),
        ("new_stray.sav", {}, "arm", ["placebo", "drug", "3"]),
    ],
)
def test_a_column(name, options, column, expected):
    assert cells(km.read_table(CASES / name, **options)[column]) == expected


@pytest.mark.parametrize(
    ("name", "words"), [("strict.xlsx", "Strict Open XML"), ("two_members.xpt", "ONE, TWO.*sheet=")]
)
def test_a_refusal_gives_the_true_reason(name, words):
    with pytest.raises(ValueError, match=words):
        km.read_table(CASES / name)


@pytest.mark.parametrize(
    ("suffix", "layout", "stored", "expected"),
    [
        ("dta", "%tm", 722, pd.Timestamp("2020-03-01")),
        ("dta", "%tq", 241, pd.Timestamp("2020-04-01")),
        ("dta", "%tw", 3121, pd.Timestamp("2020-01-08")),
        ("dta", "%-tdMon_dd", 21915, NEW_YEARS[0]),
        ("dta", "%tcCCYY-NN-DD_HH:MM", 1893456e6, NEW_YEARS[0]),
        ("dta", "%ty", 2020, 2020),
        ("sav", "MOYR8", 13797216000, NEW_YEARS[0]),
        ("sav", "TIME8", 100_000, pd.Timedelta(seconds=100_000)),
        ("sav", "MONTH9", 3, 3),
        ("xpt", "E8601DA10.", 21915, NEW_YEARS[0]),
        ("xpt", "WORDDATE18.", 21915, NEW_YEARS[0]),
        ("xpt", "DATETIME22.3", 1893456000, NEW_YEARS[0]),
        ("xpt", "MMSS5.", 90, pd.Timedelta(seconds=90)),
        ("xpt", "DOLLAR8.2", 90, 90),
    ],
)
def test_formats_of_dates(suffix, layout, stored, expected):
    write = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}[suffix]
    write(pd.DataFrame({"d": [stored, np.nan], "x": 1.0}), f"t.{suffix}", variable_format={"d": layout})
    assert cells(km.read_table(f"t.{suffix}")["d"]) == [expected, None]


def test_single_precision_keeps_its_decimals():
    pd.DataFrame({"x": np.float32([0.1, -99.9, np.nan])}).to_stata("t.dta", write_index=False)
    assert cells(km.read_table("t.dta", na=-99.9)["x"]) == [0.1, None, None]


def test_further_rows_of_a_header():
    table = km.read_table(CASES / "survey_export.csv")
    assert (len(table), table["y"].nunique(), table.index[0]) == (120, 2, 4)
    lines = (CASES / "survey_export.csv").read_text().splitlines(keepends=True)
    Path("t.csv").write_text("".join([*lines[:2], *lines[3:]]))
    pd.read_csv("t.csv").to_excel("t.xlsx", index=False)
    for name in ("t.csv", "t.xlsx"):
        with pytest.raises(ValueError, match="go on in row 2.*header_rows=2"):
            km.read_table(name)
        assert km.read_table(name, header_rows=2).to_numpy().tolist() == table.to_numpy().tolist()


def test_codes_with_leading_zeros():
    assert set(km.read_table(CASES / "leading_zeros.csv")["procedure"]) == {"0450", "450", "8812"}
    Path("t.csv").write_text("month,pressure,ward\n01,085,1\n12,120,2\n")
    table = km.read_table("t.csv", categorical="ward")
    assert table.to_numpy().tolist() == [[1, 85, "1"], [12, 120, "2"]]
    assert table["ward"].dtype == "category"


def test_non_answers_are_gaps_unless_they_are_kept():
    with pytest.warns(km.TableWarning, match=r"24 cells are gaps.*-2 \(No answer\).*keep_codes=True"):
        assert km.read_table(CASES / "dont_know.dta")["trust"].min() >= 1
    assert km.read_table(CASES / "dont_know.dta", keep_codes=True)["trust"].min() == -2
    assert run(f"fit {CASES / 'dont_know.dta'} --target y --keep-codes --out m.npz --quiet") == 0
    assert run(f"predict m.npz {CASES / 'dont_know.dta'} --out out.csv") == 0
    X = km.read_table(CASES / "dont_know.dta", keep_codes=True).drop(columns="y")
    np.testing.assert_allclose(pd.read_csv("out.csv")["probability_1"], km.load("m.npz").predict_proba(X)[:, 1])


@pytest.mark.filterwarnings("ignore::drkm4mc.TableWarning")
@pytest.mark.parametrize(
    ("labels", "measure", "expected"),
    [
        ({-3: "left", 3: "right"}, "scale", [-3, 1, 2, 3, 98]),
        ({-3: "-3 or lower", 98: "98 or more"}, "scale", [-3, 1, 2, 3, 98]),
        ({-3: "ei osaa sanoa", 98: "ei vastausta"}, "scale", [None, 1, 2, 3, None]),
        ({-3: "Refused", 1: "low", 2: "mid", 3: "high", 98: "DK"}, "ordinal", [None, "low", "mid", "high", None]),
        ({-3: "Refused", 1: "a", 2: "b", 3: "c", 98: "DK"}, "nominal", ["Refused", "a", "b", "c", "DK"]),
    ],
)
def test_which_codes_are_no_answer(labels, measure, expected):
    table = pd.DataFrame({"x": [-3, 1, 2, 3, 98]})
    pyreadstat.write_sav(table, "t.sav", variable_value_labels={"x": labels}, variable_measure={"x": measure})
    assert cells(km.read_table("t.sav")["x"]) == expected


def test_inspect_shows_what_fit_would_warn_of(capsys):
    rng = np.random.default_rng(0)
    table = pd.read_csv(CASES / "two_codes.csv").assign(
        contact=rng.integers(2_000_000_000, 9_000_000_000, 120), days=rng.choice([-9, *range(30)], 120), empty=np.nan
    )
    table.to_csv("t.csv", index=False)
    assert run("fit t.csv --target y --out m.npz --quiet") == 0
    warned = [line.removeprefix("drkm4mc: warning: ") for line in capsys.readouterr().err.splitlines()]
    table.assign(visit="2020-01-02").to_csv("t.csv", index=False)
    assert run("inspect t.csv") == 0
    shown = capsys.readouterr().out
    assert len(warned) == 3
    assert all(line in shown for line in warned)
    assert all(
        words in shown for words in ("7777, 9999 in 'weight'", "-9 in 'days'", "'contact' differs", "'visit' holds")
    )


@pytest.mark.parametrize(
    "dates", [["2020-01-02", "2020-03-04"], ["2 Jan 2020", "4 March 2020"], ["1", "2", "3", "1/2/2020"]]
)
def test_no_suggested_command_makes_dates_a_category(dates, capsys):
    pd.DataFrame({"x": np.arange(48) / 7, "day": np.resize(dates, 48), "y": [0, 1] * 24}).to_csv("t.csv", index=False)
    assert run("fit t.csv --target y --out m.npz") == 1
    assert capsys.readouterr().err.endswith("--drop day\n")


@pytest.mark.parametrize(
    ("usual", "stray", "option"), [("ill", "ILL", ""), (3, -1, "--outcome count"), (2.5, "?!", "")]
)
def test_a_stray_outcome_names_its_row(usual, stray, option, capsys):
    y = np.resize(np.array([usual, usual * 2, usual * 3], object), 60)
    y[40] = stray
    pd.DataFrame({"x": np.arange(60) / 7, "y": y}).to_csv("t.csv", index=False)
    assert run(f"fit t.csv --target y --out m.npz {option}") == 1
    assert "row 42" in capsys.readouterr().err.lower()


def test_cells_merged_across_a_row_are_refused():
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [3, None]):
        book.active.append(row)
    book.active.merge_cells("A3:B3")
    book.save("t.xlsx")
    with pytest.raises(ValueError, match="A3:B3"):
        km.read_table("t.xlsx")


def test_limits_count_what_a_file_expands_to(monkeypatch):
    start = b"X\n" + struct.pack(">iii", 2, 0, 0)
    empty_lists = struct.pack(">ii", 19, 600_000) + struct.pack(">ii", 19, 0) * 600_000
    Path("t.rds").write_bytes(gzip.compress(start + empty_lists))
    with pytest.raises(ValueError, match="600,000 elements of lists"):
        km.read_table("t.rds")

    table = pd.DataFrame({"x": ["a" * 2000] * 100, "y": 1})
    table.to_excel("t.xlsx", index=False)
    table.to_csv("t.csv.gz", index=False)
    pq.write_table(
        pa.Table.from_pandas(table), "t.parquet", use_dictionary=False, column_encoding={"x": "DELTA_BYTE_ARRAY"}
    )
    for name, limit, value in [
        ("t.xlsx", "MAX_WORKBOOK_TEXT", 100_000),
        ("t.xlsx", "MAX_OBJECT_CELLS", 150),
        ("t.csv.gz", "MAX_TEXT_CELLS", 150),
        ("t.csv.gz", "MAX_ROWS", 50),
        ("t.parquet", "MAX_BYTES", 100_000),
    ]:
        assert len(km.read_table(name)) == 100
        with monkeypatch.context() as patch, pytest.raises(ValueError, match="over the limit"):
            patch.setattr(limits, limit, value)
            km.read_table(name)

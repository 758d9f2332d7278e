from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import drkm4mc as km
from drkm4mc.files import limits

FILES = Path(__file__).parents[1] / "fixtures"
EXPECTED = pd.DataFrame({"x": [1.5, np.nan, 1200.0], "ward": ["süd", "east", np.nan], "y": [1.0, 0.0, 1.0]})


def assert_expected(frame):
    assert list(frame) == list(EXPECTED)
    np.testing.assert_array_equal(frame[["x", "y"]].to_numpy(float), EXPECTED[["x", "y"]])
    assert frame["ward"].astype(object).fillna("").tolist() == ["süd", "east", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "x,ward,y\n1.5,süd,1\n,east,0\n1200,,1\n",
        "x,ward,y\r\n1.5,süd,1\r\n?,east,0\r\n1.2e3,?,1",
        '"","x","ward","y"\n"1",1.5,"süd",1\n"2",NA,"east",0\n"3",1200,NA,1\n',
        '"";"x";"ward";"y"\n"1";1,5;"süd";1\n"2";NA;"east";0\n"3";1200;NA;1\n',
        '"x"\t"ward"\t"y"\n"1"\t1.5\t"süd"\t1\n"2"\tNA\t"east"\t0\n"3"\t1200\tNA\t1\n',
        "sep=;\nx;ward;y\n1,5;süd;1\n;east;0\n1.200;;1\n",
        'Trial data,,,\n,,,\nx , ward,y,\n1.5, süd ,1,\n#N/A,east,0,\n\n"1,200",,1,\n\n',
    ],
)
def test_text_as_people_save_it(text, encoding, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert_expected(km.read_table(tmp_path / "t.csv"))


def test_excel_and_parquet(tmp_path):
    EXPECTED.to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1, na_rep="NA")
    EXPECTED.to_parquet(tmp_path / "t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        assert_expected(km.read_table(tmp_path / name))


def test_files_written_by_r():
    assert_expected(km.read_table(FILES / "table.rds"))
    assert_expected(km.read_table(FILES / "tables.rda", sheet="trial"))
    assert km.read_table(FILES / "tables.rda", sheet="other")["count"].isna().tolist() == [False, True]
    with pytest.raises(ValueError, match="several tables.*sheet='"):
        km.read_table(FILES / "tables.rda")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "no rows"),
        ("t.csv", b"x,y\n", "no rows"),
        ("t.csv", b"x,z,y\n1,2,0\n3,1\n4,5,1\n", "Row 3 .* has 2 cells"),
        ("t.csv", b"x,x,y\n1,2,0\n", "two columns named 'x'"),
        ("t.csv", b"x,,y\n1,2,0\n", "Column 2 .* no name"),
        ("t.csv", b'x,y\n1,"a\n2,b\n', "quotation mark"),
        ("t.csv", b"x;y\n1.234;0\n2;1\n", "row 2, holds '1.234'.*decimal='"),
        ("t.csv", bytes(range(256)), "not text"),
        ("t.xlsx", b"x,y\n1,2\n", "cannot be read as .xlsx"),
        ("t.rds", b"x,y\n1,2\n", "cannot be read as .rds"),
        ("t.parquet", b"x,y\n1,2\n", "cannot be read as .parquet"),
    ],
)
def test_unreadable_files(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        km.read_table(tmp_path / name)


def test_the_decimal_option_and_the_size_limit(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("x;y\n1.234;0\n")
    assert [km.read_table(tmp_path / "t.csv", decimal=mark)["x"].item() for mark in ".,"] == [1.234, 1234]
    monkeypatch.setattr(limits, "MAX_BYTES", 5)
    with pytest.raises(ValueError, match="over the limit"):
        km.read_table(tmp_path / "t.csv")

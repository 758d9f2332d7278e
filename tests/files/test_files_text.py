import gzip

import numpy as np
import pandas as pd
import pytest

from drkm4mc.files.read import Reading, is_table, read_file, read_table


def values(frame):
    return {name: [None if pd.isna(cell) else cell for cell in column.astype(object)] for name, column in frame.items()}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('d,v\n3.557,"1,2"\n7.125,3\n', {}, {"d": [3.557, 7.125], "v": ["1,2", 3]}),
        ('d,v\n"3,5",1\n"7,25",3\n', {}, {"d": [3.5, 7.25], "v": [1, 3]}),
        ("d;v\n1,234;0,5\n2;1 000\n", {}, {"d": [1.234, 2], "v": [0.5, 1000]}),
        ("d;v\n1.5;\u22122\n1.234;+3\n", {}, {"d": [1.5, 1.234], "v": [-2, 3]}),
        ("d\n1,5\n2\n", {}, {"d": [1.5, 2]}),
        ("a,b\n0,≥65\n1,<65\n", {}, {"a": [0, 1], "b": ["≥65", "<65"]}),
        (b"a,b\n0,\xc5\n", {}, {"a": [0], "b": ["Å"]}),
        ("a,b\n0,Łódź\n".encode("cp1250"), {"encoding": "cp1250"}, {"a": [0], "b": ["Łódź"]}),
        ("a,b\n.,.\n1,x\n", {}, {"a": [None, 1], "b": [".", "x"]}),
        ("a,b\n1,Nan\n2,Nan\n", {}, {"a": [1, 2], "b": ["Nan", "Nan"]}),
        ("a;b\n-999,0;u\n-999.0;-999\n1,5;NA\n", {"na": -999}, {"a": [None, None, 1.5], "b": ["u", None, None]}),
        ("a,b\nNA,NA\n1,EU\n2,\n", {"na": [""]}, {"a": [None, 1, 2], "b": ["NA", "EU", None]}),
        ("a,b\n-,x\n1,-\n", {"na": "-"}, {"a": [None, 1], "b": ["x", None]}),
        ("a,b\n1,01\n<5,x\n2,y\n", {}, {"a": [1, "<5", 2], "b": ["01", "x", "y"]}),
        ('"a" "s"\n"1" 1.5 "p q"\n"2" NA "say \\"hi\\""\n', {}, {"a": [1.5, None], "s": ["p q", 'say "hi"']}),
        ("  a   b\n 1.5 \t ?\n-2  3 \n", {}, {"a": [1.5, -2], "b": [None, 3]}),
        ("ward name\nnorth wing\nsouth wing\n", {}, {"ward name": ["north wing", "south wing"]}),
        ('a, b\n1, "x, y"\n', {}, {"a": [1], "b": ["x, y"]}),
        ("a:b\n1:2\n", {"sep": ":"}, {"a": [1], "b": [2]}),
        ("1.0,?\n2,3\n", {"header": False}, {"V1": [1, 2], "V2": [None, 3]}),
        ("0,1,2\n5,6,7\n", {}, {"0": [5], "1": [6], "2": [7]}),
        ("Exported,today\na,b,c\n1,2,3\n", {}, {"a": [1], "b": [2], "c": [3]}),
        ("a,b\n1234567890123456789,1\n,2\n", {}, {"a": [1234567890123456789, None], "b": [1, 2]}),
        ("a\n" + "9" * 25, {}, {"a": ["9" * 25]}),
        (gzip.compress(b"a,b\n1,2\n", mtime=0), {}, {"a": [1], "b": [2]}),
    ],
)
def test_cells(content, options, expected, saved):
    assert values(read_table(saved(content), **options)) == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("1.0,1.0,0\n1.36,?,1\n", {}, "lack a header.*header=False"),
        ("1.5,2.5,ill\n1.3,2,ill\n0,1,well\n", {}, "lack a header"),
        ("d\tv\n3.557\t1,2\n7.125\t3\n", {}, "'3.557'.*decimal="),
        ('d,v\n3.557,1\n"1,2",3\n7.125,3\n', {}, "'3.557'.*decimal="),
        ("d;v\n3.557;1.2\n7.125;3\n", {}, "'3.557'.*decimal="),
        (b"a,b\n0,\xc5\n", {"encoding": "utf-8"}, "cannot be read as text in utf-8"),
        ("a,b\n1,2\n", {"encoding": "klingon"}, "Unknown encoding"),
        ("a,b\n1,2\n", {"sep": "::"}, "sep=';'"),
    ],
)
def test_refusals(content, options, message, saved):
    with pytest.raises(ValueError, match=message):
        read_table(saved(content), **options)


def test_labels_and_identifiers_keep_their_spelling(saved):
    path = saved("ID,Y\nNA, 01\n-999,1.10\n,NA\n007,.\n")
    frame = read_file(path, Reading(na=("-999",)), as_text=["y"], verbatim=["id"]).frame
    assert values(frame) == {"id": ["NA", "-999", None, "007"], "y": ["01", "1.10", None, None]}


def test_other_columns_have_no_effect(saved):
    path = saved("x\tz\tz\t\n3.557\t1,2\t1.234\tnote\n")
    assert values(read_file(path, expected=["X"], only_expected=True).frame) == {"X": [3.557]}


def test_rows_are_numbered_as_in_a_spreadsheet(saved):
    frame = read_table(saved('Title\n\na,b\n1,"two\nlines"\n\n  \n,\n3,x\n\n'))
    assert frame.index.tolist() == [4, 7, 8]
    np.testing.assert_array_equal(frame["a"], [1, np.nan, 3])


@pytest.mark.parametrize("name", ["t.xls", "t.ods", "t.json", "t.feather", "t.json.gz", "t.parquet.gz"])
def test_formats_that_are_not_read_are_named(name, saved):
    assert is_table(name)
    with pytest.raises(ValueError, match=rf"\.{name.split('.')[1]}.* not read"):
        read_table(saved("a,b\n1,2\n", name))


def test_names_of_tables():
    assert [is_table(name) for name in ("a.CSV.gz", "a.RData", "a.sav", "a.npz", "a")] == [True] * 3 + [False] * 2


def test_arff(saved):
    head = "% note\n@relation t\n@attribute 'a b' real\n@ATTRIBUTE y {'p, q',NA}\n@attribute d date yyyy-MM-dd\n@data\n"
    frame = read_table(saved(head + "1.5, 'p, q',2020-01-02\n% it's a note\n?,NA,?\n", "t.arff"))
    assert values(frame) == {"a b": [1.5, None], "y": ["p, q", "NA"], "d": [pd.Timestamp("2020-01-02"), None]}
    assert frame["y"].dtype == "category"
    for body, message in [("1,NA\n", "2 cells"), ("1,z,?\n", "'z' is not among"), ("{0 1}\n", "sparse")]:
        with pytest.raises(ValueError, match=message):
            read_table(saved(head + body, "t.arff"))


@pytest.mark.parametrize(("late", "expected"), [(".", None), ("-999.0", None), ('"1,200.5"', 1200.5), ("<5", "<5")])
def test_a_surprise_far_down_a_column(late, expected, saved):
    frame = read_table(saved("a,b\n" + "1.5,0.25\n" * 300 + f"{late},1\n"), na=-999)
    assert values(frame) == {"a": [1.5] * 300 + [expected], "b": [0.25] * 300 + [1]}

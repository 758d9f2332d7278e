"""At prediction the model says how a column is read, so one odd cell changes no other row's result."""

import contextlib
import io
import warnings

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st

import drkm4mc as km
from drkm4mc.cli.main import main

LABELS = {"arm": {1: "placebo", 2: "drug", 9: "Unknown"}, "pain": {-1: "Refused", 0: "none", 10: "worst"}}
ODD_NUMBERS = [3.0, 4.5, -1.0, 9.0, 1e6, np.nan]
ODD_WORDS = ["1,5", "1.5", "007", "3", "NA", ".", "unknown", "", "TRUE", "2020-01-02"]


def write_arff(table, path):
    kinds = {name: "numeric" if column.dtype.kind in "if" else "string" for name, column in table.items()}
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    path.write_text(f"@relation t\n{head}@data\n{table.to_csv(index=False, header=False, na_rep='?')}")


WRITERS = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "semicolons.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "t.tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
    "t.parquet": lambda table, path: table.to_parquet(path, index=False),
    "t.rds": lambda table, path: rdata.write_rds(path, table.astype({"region": object})),
    "t.sav": lambda table, path: pyreadstat.write_sav(table, path, variable_value_labels=LABELS),
    "t.dta": lambda table, path: pyreadstat.write_dta(table, path, variable_value_labels=LABELS),
    "t.xpt": pyreadstat.write_xport,
    "t.arff": write_arff,
}
TAKE_ANY_CELL = (".csv", ".tsv", ".xlsx")


def training_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "dose": rng.uniform(1, 9, 200).round(3),
            "arm": rng.choice([1.0, 2, 9], 200),
            "pain": rng.choice([-1.0, 0, 0, 3, 7, 10, 10], 200),
            "region": rng.choice(["EU", "NA", "X1"], 200),
        }
    )
    signal = table["dose"] / 2 + 2 * (table["arm"] == 2) + table["pain"] / 3 - 2 * (table["region"] == "NA")
    return table.assign(y=(signal + rng.logistic(size=200) > 3.5).astype(float))


def quiet(*words):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as complaint:
        return main(list(map(str, words))), complaint.getvalue()


@pytest.fixture(scope="module", params=WRITERS)
def path(request, tmp_path_factory):
    """Of a file of this format, beside a model that was fitted on one."""
    path = tmp_path_factory.mktemp("odd") / request.param
    WRITERS[path.name](training_table(), path)
    assert quiet("fit", path, "--target", "y", "--na", "", "--out", path.with_name("m.npz"))[0] == 0
    return path


def by_command(path):
    """The risks, or the refusal."""
    status, complaint = quiet("predict", path.with_name("m.npz"), path, "--out", path.with_name("out.csv"))
    return complaint if status else pd.read_csv(path.with_name("out.csv")).iloc[:, -1].to_numpy()


def by_python(path):
    with warnings.catch_warnings(action="ignore"):
        return km.load(path.with_name("m.npz")).predict_proba(km.read_table(path))[:, 1]


@settings(max_examples=15)
@given(
    rows=st.lists(st.integers(0, 199), min_size=1, max_size=4),
    column=st.sampled_from(["dose", "arm", "pain", "region"]),
    number=st.sampled_from(ODD_NUMBERS),
    word=st.none() | st.sampled_from(ODD_WORDS),
)
def test_one_odd_cell_changes_no_other_row(path, rows, column, number, word):
    table = training_table().drop(columns="y").iloc[[*rows, 0]].reset_index(drop=True)
    WRITERS[path.name](table, path)
    ways = [by_command, *([by_python] if path.suffix in (".sav", ".dta") else [])]
    before = [way(path) for way in ways]

    if column == "region" or (word is not None and path.suffix in TAKE_ANY_CELL):
        table[column] = pd.Series([*table[column][:-1], word or "?!"], dtype=object)
    else:
        table.loc[len(rows), column] = number
    WRITERS[path.name](table, path)
    for way, expected in zip(ways, before, strict=True):
        after = way(path)
        if isinstance(after, str):
            assert "row" in after.lower()
        elif not isinstance(expected, str):
            np.testing.assert_allclose(after[:-1], expected[:-1], atol=1e-6)

"""The cleaning step, from Python and from the command line."""

import shlex
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score

import drkm4mc as km
from drkm4mc.cli.main import main
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.tables.suspects import gap_codes

QUICK = {"kernel": "rbf", "lam": 0.01, "sigma": 0.2, "cv": 2, "random_state": 0}


def run(command):
    return main(shlex.split(command))


@pytest.fixture
def table(patients, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return patients[0].assign(y=patients[1])


@pytest.fixture
def passengers(table):
    """Columns like those of a well-known table of a ship's passengers."""
    rng = np.random.default_rng(0)
    ticket = [f"{rng.choice(['', '', '', 'PC '])}{rng.integers(10**5)}" for _ in range(240)]
    cabin = pd.Series([f"C{rng.integers(60)}" for _ in range(240)]).mask(rng.random(240) < 0.6)
    return table.assign(PassengerId=range(1, 241), Name=[f"Mr {k}x" for k in range(240)], Ticket=ticket, Cabin=cabin)


def test_one_message_has_every_problem_and_a_call_that_works(passengers):
    X = passengers.drop(columns="y").assign(seen=pd.date_range("2020", periods=240))
    X["age"] = X["age"].astype(object).mask(X.index == 3, "unknown")
    X["dose"] = X["dose"].mask(X.index == 4, -999).mask(X.index == 5, np.inf)
    with pytest.raises(ValueError, match="6 problems") as raised:
        km.dr(X, passengers["y"])
    scope = {"X": X}
    exec(str(raised.value).partition("this would work: ")[2], scope)
    with pytest.warns(km.TableWarning, match="-999 in 'dose'"):
        assert km.dr(scope["X"], passengers["y"], **QUICK).feature_names_in_.tolist() == [
            "age",
            "dose",
            "ward",
            "smoker",
            "Cabin",
        ]


def test_one_message_has_a_command_that_works(passengers, capsys):
    passengers.assign(age=passengers["age"].mask(passengers.index == 4, -999)).to_csv("t.csv", index=False)
    assert run("fit t.csv --target y --out m.npz --quiet") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith(
        "drkm4mc fit t.csv --target y --out m.npz --quiet --id PassengerId --drop Name Ticket --na=-999"
    )
    assert run(line.partition("This would work: drkm4mc ")[2]) == 0
    assert "rare levels are pooled" in str(km.load("m.npz").summary())


@pytest.mark.parametrize("name", ["CustomerId", "customer_id", "ID", "patientid", "X"])
def test_an_identifier_is_refused(name, table):
    with pytest.raises(ValueError, match=f"'{name}' numbers the rows"):
        km.dr(table[["age"]].assign(**{name: range(240)}), table["y"])


@pytest.mark.parametrize("name", ["lipid", "valid", "year"])
def test_a_measurement_is_not(name, table):
    assert read_labelled(table[["age"]].assign(**{name: range(240)}), table["y"]).notes == []


@pytest.mark.parametrize(("code", "is_named"), [(-99, True), (-999, True), (9999, True), (99, False), (-9, True)])
def test_likely_codes_for_gaps_are_named(code, is_named, table):
    with warnings.catch_warnings(record=True, action="always") as caught:
        rows = read_labelled(table[["age"]].mask(table[["age"]] < 25, code), table["y"])
    assert len(caught) == len(rows.notes) == is_named


def test_the_model_remembers_its_codes_for_gaps(table, capsys):
    table.to_csv("clean.csv", index=False)
    coded = table.fillna({"age": -999, "dose": -999})
    coded.to_csv("coded.csv", index=False)
    assert run("fit coded.csv --target y --out coded.npz --quiet") == 0
    assert "--na -999" in capsys.readouterr().err
    for name, flags in (("clean", ""), ("coded", "--na -999")):
        assert run(f"fit {name}.csv --target y --out {name}.npz {flags}") == 0
        assert run(f"predict {name}.npz {name}.csv --out {name}_out.csv") == 0
    pd.testing.assert_frame_equal(pd.read_csv("clean_out.csv"), pd.read_csv("coded_out.csv"))
    in_python = km.load("coded.npz").predict_proba(coded.drop(columns="y"))
    np.testing.assert_allclose(in_python[:, 0], pd.read_csv("clean_out.csv")["probability_ill"])


def test_spellings_of_a_level_are_one(patients):
    X, y = patients
    typed = X["ward"].mask((X["ward"] == "north") & (X.index % 4 == 0), " North ")
    fit = km.dr(X.assign(ward=typed), y, **QUICK)
    np.testing.assert_array_equal(fit.predict_proba(X), km.dr(X, y, **QUICK).predict_proba(X))
    assert "' North ' as 'north'" in str(fit.summary())
    assert read_labelled(X.assign(ward=typed.astype("category")), y).schema.width == 7


def test_rare_levels_are_pooled_and_new_ones_join_them():
    room = [f"common {k % 3}" for k in range(300)] + [f"rare {k // 2}" for k in range(600)]
    rows = read_labelled(pd.DataFrame({"room": room}), np.arange(900) % 2)
    assert rows.schema.levels == [["common 0", "common 1", "common 2", "(rare)"]]
    encoded = rows.schema.read(pd.DataFrame({"room": ["rare 5", "new", None]}))
    np.testing.assert_array_equal(encoded[:, -1], [1, 1, np.nan])


def test_a_column_that_is_empty_in_one_training_part_is_left_out(patients):
    X, y = patients
    X = X.assign(rare=np.where(X.index == 0, 1.5, np.nan))
    with pytest.warns(km.TableWarning, match="'rare' has no observed value"):
        fit = km.dr(X[1:], y[1:], **QUICK)
        scores = cross_val_score(km.DoublyRobustClassifier(**QUICK), X, y, cv=2, error_score="raise")
    assert scores.min() > 0.7
    assert fit.summary().complete_rows == X[1:].drop(columns="rare").notna().all(axis=1).sum()
    np.testing.assert_array_equal(fit.predict_proba(X), fit.predict_proba(X.assign(rare=7.0)))
    assert "dr" in km.compare(X, y, strategies=["dr", "mean"], cv=2, n_jobs=1, random_state=0).table.index


def test_true_and_false_match_1_and_0(patients):
    X, y = patients
    as_numbers = X.assign(smoker=X["smoker"].astype(float))
    as_words = X.assign(smoker=X["smoker"].map({True: "TRUE", False: "FALSE"}))
    for training in (X, as_numbers):
        fit = km.dr(training, y, **QUICK)
        with warnings.catch_warnings(action="error"):
            for new in (X, as_numbers, as_words):
                np.testing.assert_array_equal(fit.predict_proba(new), fit.predict_proba(training))


@pytest.mark.parametrize("n_rows", [1, 240])
def test_a_new_level_warns(n_rows, patients):
    X, y = patients
    with pytest.warns(km.TableWarning, match=f"{n_rows} cells of 'ward'.*'attic'"):
        km.dr(X, y, **QUICK).predict(X[:n_rows].assign(ward="attic"))


def test_polars_columns_may_come_in_any_order(patients):
    X, y = patients
    frame = pl.from_pandas(X.astype({"smoker": "boolean"}))
    fit = km.dr(frame, pl.from_pandas(y), **QUICK)
    np.testing.assert_array_equal(fit.predict_proba(frame.select(frame.columns[::-1])), fit.predict_proba(X))


def test_rows_without_a_label_are_passed_over_and_counted(table, capsys):
    table.assign(y=table["y"].mask(table.index < 7)).to_csv("t.csv", index=False)
    assert run("fit t.csv --target y --out m.npz") == 0
    assert "7 more rows, which have no label" in capsys.readouterr().out
    assert km.load("m.npz").summary().rows == 233
    for command in ("evaluate m.npz t.csv", "validate t.csv --target y --folds 2 --kernel linear"):
        assert run(command) == 0
        assert "7 more rows have no label" in capsys.readouterr().out


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("labels", [("01", "02"), ("1.1", "1.10"), ("NA", "EU")])
def test_labels_and_identifiers_come_out_as_they_went_in(labels, suffix, table):
    ids = ["01", "1.10", "NA", *(str(9 * 10**18 + k) for k in range(237))]
    table.assign(y=table["y"].map(dict(zip(["ill", "well"], labels, strict=True))), key=ids).to_csv(
        "t.csv", index=False
    )
    assert run("fit t.csv --target y --id key --out m.npz --kernel linear --na ''") == 0
    assert run(f"predict m.npz t.csv --out out.{suffix}") == 0
    as_text = {"dtype": str, "keep_default_na": False}
    readers = {"csv": lambda: pd.read_csv("out.csv", **as_text), "xlsx": lambda: pd.read_excel("out.xlsx", **as_text)}
    out = readers.get(suffix, lambda: pd.read_parquet("out.parquet"))()
    assert out["key"].tolist() == ids
    assert set(out["prediction"]) == set(labels)


def test_a_readers_remedy_is_given_as_a_flag(table, capsys):
    table[["age", "dose"]].assign(y=table.index % 2).dropna().to_csv("t.csv", index=False, header=False)
    assert run("fit t.csv --target V3 --out m.npz") == 1
    assert "--no-header" in capsys.readouterr().err
    assert run("fit t.csv --target V3 --out m.npz --no-header --sep , --encoding ascii") == 0


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (range(92, 100), []),
        (range(-4, 2), []),
        ([*range(1, 8), 97, 98, 99], [97, 98, 99]),
        ([*range(40, 90), 999.9, 123_456], [999.9]),
    ],
)
def test_codes_stand_apart_from_a_scale(values, codes):
    assert gap_codes(np.tile(np.array(values, float), 3)) == codes

import pickle
import shlex

import numpy as np
import openpyxl
import pandas as pd
import pytest

import drkm4mc as km
from drkm4mc.advice import Advice, option
from drkm4mc.cli.main import main
from drkm4mc.cli.messages import for_command


def run(command):
    return main(shlex.split(command))


@pytest.fixture
def table(patients, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = patients[0].assign(outcome=patients[1], name=[f"00{i}" for i in range(240)])
    table.to_csv("train.csv", index=False)
    assert run("fit train.csv --target outcome --id name --out model.npz --quiet") == 0
    return table


def test_fit_predict_evaluate(table, patients, capsys):
    new = table.iloc[::-1, ::-1].drop(columns="outcome").assign(extra=1)
    new.iloc[3] = None
    new.rename(columns=str.upper).to_csv("new.csv", index=False, sep=";", decimal=",")
    assert run("predict model.npz new.csv --out out.csv") == 0
    out, fit = pd.read_csv("out.csv", dtype={"name": str}), km.dr(*patients, random_state=0)
    assert list(out) == ["name", "prediction", "probability_ill", "probability_well"]
    assert out["name"].fillna("").tolist() == new["name"].fillna("").tolist()
    assert out["prediction"].tolist() == fit.predict(new[list(patients[0])]).tolist()
    np.testing.assert_allclose(out["probability_ill"], fit.predict_proba(new[list(patients[0])])[:, 0])
    assert run("evaluate model.npz train.csv") == 0
    assert str(fit.evaluate(*patients)) in capsys.readouterr().out


def test_row_names_are_not_a_feature(table):
    table.sort_values("outcome").drop(columns="name").reset_index(drop=True).to_csv("sorted.csv")
    assert run("fit sorted.csv --target outcome --out sorted.npz --method wcc --kernel linear --lam 0.1 1") == 0
    assert km.load("sorted.npz").model_.schema.names == ["age", "dose", "ward", "smoker"]
    assert run("predict sorted.npz sorted.csv --out out.parquet") == 0
    assert pd.read_parquet("out.parquet")["row_name"].tolist() == [str(i) for i in range(240)]


def test_codes_as_categories(table):
    table.assign(ward=table.ward.map({"east": "01", "north": "02", "süd": "3+"})).to_csv("codes.csv", index=False)
    assert run("fit codes.csv --target outcome --drop name --out codes.npz") == 1
    assert run("fit codes.csv --target outcome --drop name --categorical ward --out codes.npz") == 0
    assert km.load("codes.npz").model_.schema.levels[2] == ["01", "02", "3+"]


def test_codes_match_with_or_without_a_decimal_and_new_ones_are_reported(table, capsys):
    codes = table.assign(ward=table.ward.map({"east": 1, "north": 2, "süd": 3}))
    codes.to_csv("floats.csv", index=False)
    codes.astype({"ward": "Int64"}).to_csv("whole.csv", index=False)
    codes.assign(ward=9).to_csv("other.csv", index=False)
    assert run("fit floats.csv --target outcome --drop name --categorical ward --out m.npz --quiet") == 0
    for name in ("floats", "whole", "other"):
        assert run(f"predict m.npz {name}.csv --out {name}_out.csv") == 0
        assert ("240 cells of 'ward'" in capsys.readouterr().err) == (name == "other")
    pd.testing.assert_frame_equal(pd.read_csv("floats_out.csv"), pd.read_csv("whole_out.csv"))


@pytest.mark.parametrize(
    ("edit", "command", "message"),
    [
        (None, "fit t.csv --target result --out m", "no column 'result'"),
        (lambda t: t.assign(name="p" + t.name), "fit t.csv --target outcome --out m", "'name' is text with 240"),
        (lambda t: t.assign(X=range(240)), "fit t.csv --target outcome --id name --out m", "'X' numbers the rows"),
        (
            lambda t: t.assign(age=t.age.mask(t.index == 5, "old")),
            "fit t.csv --target outcome --out m",
            "row 7 holds 'old'",
        ),
        (
            lambda t: t.assign(age=t.age.mask(t.index == 5, "old")),
            "predict model.npz t.csv --out m",
            "row 7 holds 'old'",
        ),
        (
            lambda t: t.assign(outcome=t.outcome.mask(t.index == 5, "ILL")),
            "fit t.csv --target outcome --out m",
            "'ILL'",
        ),
        (lambda t: t.drop(columns="dose"), "predict model.npz t.csv --out m", "no column 'dose'"),
        (None, "predict model.npz t.csv --out t.csv", "would be overwritten"),
        (None, "predict t.csv t.csv --out m", "not a drkm4mc model"),
        (None, "fit t.csv --target outcome --out m --method cc --imputer em", "cc does not use --imputer"),
        (None, "fit absent.csv --target outcome --out m", "No such file"),
        (None, "fit t.csv --target outcome --out nowhere/m", "no folder"),
    ],
)
def test_errors_take_one_line(edit, command, message, table, tmp_path, capsys):
    (edit(table) if edit else table).to_csv("t.csv", index=False)
    assert run(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "m").exists()


def test_a_bug_shows_its_traceback_and_a_mistake_can(table, monkeypatch):
    with pytest.raises(ValueError, match="no column 'result'"):
        run("fit train.csv --target result --out m --traceback")
    monkeypatch.setattr(km.GapClassifier, "fit", lambda self, X, y, groups: len(1))
    with pytest.raises(TypeError):
        run("fit train.csv --target outcome --id name --out m")


def test_users_text_stays_text(table, tmp_path):
    risky = table.assign(outcome=table.outcome.replace({"ill": "=1+1", "well": "-1"}), name="@SUM(A1)")
    risky.rename(columns={"age": "<script>$a_$"}).to_csv("t.csv", index=False)
    assert run("fit t.csv --target outcome --id name --out m.npz") == 0
    for command in (
        "predict m.npz t.csv --out o.csv",
        "predict m.npz t.csv --out o.xlsx",
        "inspect m.npz --html p.html",
    ):
        assert run(command) == 0
    out = pd.read_csv("o.csv")
    assert {*out["name"], *out["prediction"]} == {"'@SUM(A1)", "'=1+1", "-1"}
    cells = [cell for row in openpyxl.load_workbook("o.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    page = (tmp_path / "p.html").read_text("utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("source", "text", "plots"),
    [
        ("model.npz", "Rows floored", 8),
        ("train.csv --id name", "Missing", 1),
        ("train.csv --id name --target outcome", "Settings", 8),
    ],
)
def test_inspect(source, text, plots, table, tmp_path, capsys):
    assert run(f"inspect {source} --html page.html") == 0
    assert text in capsys.readouterr().out
    assert (tmp_path / "page.html").read_text("utf-8").count("data:image/png") == plots


def test_plots_show_the_fit(corrected_fit, data):
    from matplotlib.figure import Figure

    fit = corrected_fit
    assert (
        sum(stairs.get_data().values.sum() for stairs in km.plot_propensities(fit, Figure().subplots()).patches) == 200
    )
    labels = [label.get_text() for label in km.plot_patterns(data.X, Figure().subplots()).get_yticklabels()]
    assert labels == [str(fit.summary().complete_rows), str(200 - fit.summary().complete_rows)]


def test_a_failure_of_our_own_arithmetic_is_not_reported_as_the_users_mistake(monkeypatch):
    def fail(args):
        raise np.linalg.LinAlgError("Singular matrix")

    monkeypatch.setattr("drkm4mc.cli.demo.run", fail)
    with pytest.raises(np.linalg.LinAlgError):
        main(["demo"])


def test_options_are_spelled_as_flags_but_a_users_text_is_not(tmp_path, capsys):
    path = tmp_path / "t.csv"
    path.write_text("dr() lam=3;y\n1,234;a\n2,345;b\n")
    assert main(["fit", str(path), "--target", "y", "--sep", ";;", "--out", str(tmp_path / "m.npz")]) == 1
    assert "as in --sep ';'." in capsys.readouterr().err
    assert main(["fit", str(path), "--target", "sigma=2", "--decimal", ",", "--out", str(tmp_path / "m.npz")]) == 1
    assert "no column 'sigma=2'. Its columns are 'dr() lam=3', 'y'." in capsys.readouterr().err


def test_advice_keeps_both_spellings_in_another_process():
    error = pickle.loads(pickle.dumps(ValueError(Advice("Pass ", option("na", [-9, "n a"]), "."))))
    assert (str(error), for_command(error)) == ("Pass na=[-9, 'n a'].", "Pass --na -9 'n a'.")


def test_ordered_levels_may_be_written_with_a_decimal_point(tmp_path, capsys):
    rows = "".join(f"{row % 17},{1 + row % 4}.0\n" for row in range(120))
    (tmp_path / "t.csv").write_text(f"age,grade\n{rows}")
    assert (
        main(["fit", f"{tmp_path}/t.csv", "--target", "grade", "--outcome", "ordinal", "--out", f"{tmp_path}/m"]) == 0
    )
    assert "1: 30, 2: 30, 3: 30, 4: 30" in capsys.readouterr().out

"""Cases of the fourth law: a coding is stated and remembered, and never assumed against the evidence."""

import datetime
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import drkm4mc as km
from drkm4mc.cli.main import main

FIXTURES = Path(__file__).parents[1] / "fixtures"
CASES = FIXTURES / "cases"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command, in which @ stands for the folder of cases. It gives the status, and all that was printed."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        status = main([word.replace("@", f"{CASES}/") for word in shlex.split(command)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def trial():
    table = pd.read_csv(CASES / "onetwo_train.csv")
    return table[["age", "m"]], table["time"], table["status"]


@pytest.fixture(scope="module")
def fit(trial):
    X, time, status = trial
    return km.dr(X, km.surv(time, status), random_state=0)


@pytest.mark.parametrize("name", ["CNSR", "os_cnsr", "censored"])
def test_a_column_that_marks_censoring_is_read_so(name, trial, run):
    X, time, status = trial
    X.assign(time=time, **{name: 2 - status}).to_csv("t.csv", index=False)
    _, printed = run(f"fit t.csv --time time --event {name} --out m.npz")
    assert f"until {name!r} is '0'; '1' is censored" in printed
    assert "117 events" in printed
    assert f"until {name!r} is '0'" in run("evaluate m.npz t.csv")[1]


def test_cdiscs_file(run):
    assert "117 events" in run("fit @adtte.xpt --time AVAL --event CNSR --out m.npz")[1]


@pytest.mark.parametrize("name", ["CNSR", "censored", "cens", "alive"])
def test_in_python_such_a_name_needs_the_value_since_a_derived_column_keeps_it(name):
    flags = pd.Series([0, 1, 1], name=name)
    for column in (flags, 1 - flags, flags == 0):
        with pytest.raises(ValueError, match=f"The name {name!r} suggests.*event_value="):
            km.surv([1, 2, 3], column)
    assert km.surv([1, 2, 3], flags, event_value=0)["event"].tolist() == [True, False, False]
    for plain in ("census_death", "uncensored", "not_censored"):
        assert km.surv([1, 2, 3], flags.rename(plain))["event"].tolist() == [False, True, True]


def test_unclear_states_are_listed_and_a_code_or_a_label_names_one(run):
    status, printed = run("fit @cnsr_reasons.csv --time AVAL --event CNSR --out m.npz")
    assert status == 1
    assert "'0' (335 rows), '1' (109 rows), '2' (56 rows)" in printed
    assert "--event-value 2" not in printed
    command = "fit @labelled_event.sav --time time --event status --out m.npz"
    assert "'Relapsed' (117 rows, code 1), 'Still in remission' (33 rows, code 0)" in run(command)[1]
    for value in ("1", "relapsed"):
        assert "117 events" in run(f"{command} --event-value {value}")[1]

    table = km.read_table(CASES / "labelled_event.sav")
    table.assign(status=1 * (table["status"] == "Relapsed")).to_csv("codes.csv", index=False)
    by_codes, by_labels = (run(f"evaluate m.npz {file}")[1] for file in ("codes.csv", "@labelled_event.sav"))
    assert by_codes.partition("The outcome")[0] == by_labels.partition("The outcome")[0]


def test_a_model_keeps_its_coding(fit, run):
    fit.save("m.npz")
    assert "Observed over expected (1 is right)  0.000" in run("evaluate m.npz @onetwo_all_censored.csv")[1]
    new = pd.read_csv(CASES / "onetwo_all_censored.csv")
    result = km.load("m.npz").evaluate(new[["age", "m"]], km.surv(new["time"].to_numpy(), new["status"].to_numpy()))
    assert result.metrics.loc["observed_over_expected", "estimate"] == 0


def test_new_rows_may_have_a_plain_coding_of_their_own_but_not_the_reverse_one(fit, trial):
    X, time, status = trial
    assert fit.score(X, km.surv(time, status - 1)) == fit.score(X, km.surv(time, status))
    reverse = km.dr(X, km.surv(time, 2 - status, event_value=0), cv=2, random_state=0)
    with pytest.raises(ValueError, match="But the model's were .* is '0'"):
        reverse.evaluate(X, km.surv(time, 2 - status))


def test_a_model_whose_file_has_no_coding_asks_where_it_matters(run):
    rows = pd.read_csv(FIXTURES / "format_3_registry" / "rows.csv")[3:]
    model = FIXTURES / "format_3_registry" / "coded_1_2.npz"
    rows.assign(days=400, r_status=1).to_csv("t.csv", index=False)
    assert "Every row's event is 1" in run(f"evaluate {model} t.csv")[1]
    assert run(f"evaluate {model} t.csv --event-value 2")[0] == 0


@pytest.mark.parametrize("states", [["relapse", "death", "alive"], ["relapse", "death", "death"]])
def test_a_misspelt_event_is_refused(states):
    with pytest.raises(ValueError, match="No row's event is 'dead'"):
        km.surv([1, 2, 3], states, event_value=["relapse", "dead"])
    assert km.surv([1, 2], ["relapse", "alive"], event_value=["relapse", "dead"])["event"].tolist() == [True, False]


@pytest.mark.parametrize("horizon", [np.timedelta64(52, "W"), pd.Timedelta(weeks=52), datetime.timedelta(364)])
def test_a_duration_is_no_horizon(fit, trial, horizon):
    X, time, status = trial
    for use in (lambda: fit.predict_risk(X, horizon), lambda: fit.evaluate(X, km.surv(time, status), horizon=horizon)):
        with pytest.raises(ValueError, match="is a duration"):
            use()


@pytest.mark.parametrize("unit", [30.4, 7, 1 / 24])
def test_times_in_another_unit_are_noticed(fit, trial, unit):
    X, time, status = trial
    y = km.surv(time / unit, status)
    with pytest.raises(ValueError, match="another unit.*same_unit=True"):
        fit.recalibrate(X, y)
    with pytest.warns(km.TableWarning, match="another unit"):
        fit.evaluate(X, y)
    assert "Observed over expected there went from" in fit.recalibrate(X, y, same_unit=True).summary().recalibrated


def test_a_short_follow_up_or_a_sicker_site_is_no_other_unit(fit, trial):
    X, time, status = trial
    for y in (km.surv(time.clip(upper=200), (status == 2) & (time <= 200)), km.surv(time / 2, status)):
        assert "to 1.00" in fit.recalibrate(X, y).summary().recalibrated


@pytest.fixture(scope="module")
def clinic():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"glucose": 75 + rng.gamma(3, 15, 500), "sex": rng.integers(2, size=500), "age": rng.normal(55, 12, 500)}
    )
    return X, km.dr(X, rng.random(500) < X["glucose"] / 300, random_state=0)


@pytest.mark.parametrize("n_rows", [1, 100])
@pytest.mark.parametrize(("column", "change"), [("glucose", lambda mg: mg / 18), ("sex", lambda sex: 2)])
def test_a_column_in_another_unit_or_coding_is_named(clinic, column, change, n_rows):
    X, fit = clinic
    with pytest.warns(km.FarValueWarning, match=column):
        fit.predict(X[:n_rows].assign(**{column: change(X[column])}))


@pytest.mark.filterwarnings("error")
def test_an_older_cohort_gets_its_predictions(clinic):
    X, fit = clinic
    assert np.isfinite(fit.predict_proba(X.assign(age=X["age"] + 15))).all()


def test_the_outcome_among_the_columns_is_refused(trial):
    X, time, status = trial
    cost = (time * X["age"]).rename("cost")
    leaks = [
        (X.assign(months=(time / 30).round(1)), km.surv(time, status)),
        (X.assign(died_on=time.where(status == 2)), km.surv(time, status)),
        (X.assign(state=status.map({1: "well", 2: "ill"})), km.surv(time, status)),
        (X.assign(days=time), km.surv(np.ceil(time / 30), status)),
        (X.assign(to_relapse=time.where(X.index % 5 > 0, time // 2)), km.surv(time, status)),
        (X.assign(status=status + (X["m"] > 1) * 2), (status == 2).where(X["m"] <= 1, False)),
        (X.assign(dead=status.map({1: "no", 2: "yes"})), status),
        (X.assign(cost=cost), np.log(cost)),
    ]
    for table, y in leaks:
        with pytest.raises(ValueError, match=f"Column {table.columns[-1]!r} gives away"):
            km.validate(table, y)
    with pytest.warns(km.TableWarning, match="'log_cost' alone determines the outcome"):
        km.dr(X.assign(log_cost=np.log(cost)), cost, cv=2)


def test_a_perfect_predictor_with_words_of_its_own_gets_a_warning_and_a_nearly_perfect_one_none(trial, recwarn):
    X, _, status = trial
    km.validate(X.assign(test=status.mask(X.index == 3, 3 - status)), status, cv=3)
    assert not any("'test'" in str(warning.message) for warning in recwarn)
    with pytest.warns(km.TableWarning, match="'island' alone determines"):
        km.dr(X.assign(island=status.map({1: "Dream", 2: "Biscoe"})), status, cv=2)


def test_a_remembered_coding_is_not_forced_on_another_column(fit, trial):
    X, time, _ = trial
    with pytest.raises(ValueError, match="But the model's were"):
        fit.evaluate(X, km.surv(time, pd.Series(1, X.index, name="died")))


def test_a_rare_state_is_not_recorded(trial):
    X, time, status = trial
    states = status.map({1: "well", 2: "relapse"}).mask(X.index == 1, "withdrew after a diagnosis")
    y = km.surv(time, states, event_value="relapse", censored=["well", "withdrew after a diagnosis"])
    fit = km.dr(X, y, cv=2)
    assert "withdrew" not in str(fit.summary()) + str(fit.model_.outcome.coding)
    assert fit.model_.outcome.coding.censored == ("well",)


def test_a_new_word_for_the_event_is_not_taken_as_censored(run, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=200), "time": rng.exponential(size=200)})
    table["status"] = ["lost"] * 2 + ["dead", "alive"] * 99
    table.to_csv(tmp_path / "home.csv", index=False)
    table.assign(status=["dead", "died", "alive", "alive"] * 50).to_csv(tmp_path / "site.csv", index=False)
    assert run("fit home.csv --time time --event status --event-value dead --out m.npz")[0] == 0
    status, printed = run("evaluate m.npz site.csv")
    assert status == 1
    assert "'died' (50 rows)" in printed


def test_an_older_model_of_a_censoring_flag_warns_whenever_it_is_opened():
    with pytest.warns(km.TableWarning, match="'CNSR' as the event.*Fit it again"):
        assert "Fit it again" in str(km.load(CASES / "adtte_format_3.npz").summary())


@pytest.mark.parametrize("options", ["--id id", "--id id --drop tstart", "--drop id"])
def test_start_stop_rows_are_noticed(options, run):
    status, printed = run(f"fit @start_stop.csv --time tstop --event status {options} --out m.npz")
    assert status == 1
    assert "start–stop intervals" in printed


def test_the_time_that_remains_from_each_visit_is_no_start_stop_form():
    table = pd.read_csv(CASES / "start_stop.csv")
    last = table.groupby("id")[["tstop", "status"]].transform("last")
    y = km.surv(last["tstop"] - table["tstart"], last["status"])
    assert km.dr(table[["age", "marker", "tstart"]], y, groups=table["id"], cv=2).summary().groups == 400

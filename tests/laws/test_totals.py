"""Cases of the first law: the data are never altered, and totals are kept."""

import numpy as np
import pandas as pd
import pytest

import drkm4mc as km
from drkm4mc.cli.main import main
from drkm4mc.outcomes.extremes import check_extremes
from drkm4mc.tables.people import People

pytestmark = pytest.mark.filterwarnings("ignore::drkm4mc.FarValueWarning", "error::drkm4mc.TableWarning")


@pytest.mark.parametrize("method", [km.dr, km.cc])
def test_sparse_claims_keep_their_total(method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 4)), (rng.random(600) < 0.025) * rng.gamma(2, 1000, 600)
    assert method(X, y, random_state=0).predict(X).mean() == pytest.approx(y.mean())


def test_a_rare_large_count_is_a_count():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), np.append(3, rng.poisson(0.1, 599))
    assert km.dr(X, y, outcome="count", random_state=0).predict(X).sum() == pytest.approx(y.sum())


REAL = {
    "gamma": lambda rng: rng.gamma(0.5, size=600),
    "lognormal": lambda rng: rng.lognormal(0, 1.5, 600),
    "Pareto": lambda rng: rng.pareto(1.5, 600),
    "sparse claims": lambda rng: (rng.random(600) < 0.03) * rng.lognormal(7, 1.2, 600),
    "seven claims": lambda rng: np.append(rng.lognormal(7, 1.5, 7), np.zeros(293)),
    "a few rows": lambda rng: rng.lognormal(0, 1, 30),
    "Student's": lambda rng: rng.standard_t(2, 600),
}


def is_refused(y):
    try:
        check_extremes(y, People.one_to_a_row(len(y)))
    except ValueError:
        return True
    return False


@pytest.mark.parametrize("shape", REAL)
def test_what_costs_and_claims_bring_is_next_to_never_refused(shape):
    rng = np.random.default_rng(0)
    assert np.mean([is_refused(REAL[shape](rng)) for _ in range(500)]) < 0.01


@pytest.mark.parametrize("typed", [[1200], [-999] * 12, [9999] * 12])
def test_a_slipped_decimal_and_a_code_are_refused(typed):
    y = np.random.default_rng(0).normal(120, 12, 400).round()
    assert is_refused(np.append(y, typed))
    assert not is_refused(np.append(y, [250, 40]))


@pytest.mark.parametrize("typed", [[500], [68_000] * 8])
def test_a_lesser_slip_or_several_count_in_full_but_not_in_silence(typed):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 2)), rng.gamma(25, 2.8, 400)
    km.cc(X, y, cv=2)
    y[: len(typed)] = typed
    with pytest.warns(km.TableWarning, match=f"Row 0: The outcome {typed[0]} lies far"):
        km.cc(X, y, cv=2)
    km.cc(X, y, cv=2, keep_extremes=True)


def test_every_route_refuses_a_typing_error_and_can_keep_it(tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 2)), columns=["a", "b"])
    X.loc[::5, "b"] = np.nan
    clean = 120 + 10 * X["a"] + rng.normal(size=150)
    y = clean.mask(X.index == 7, 120_000)
    fit = km.dr(X, clean, random_state=0)
    routes = [
        lambda **keep: km.validate(X, y, cv=2, **keep),
        lambda **keep: km.compare(X, y, strategies=["cc"], cv=2, n_jobs=1, **keep),
        lambda **keep: km.sensitivity(X, y, "b", [0], **keep),
        lambda **keep: fit.evaluate(X, y, **keep),
        lambda **keep: fit.recalibrate(X, y, **keep),
    ]
    for route in routes:
        with pytest.raises(ValueError, match="Row 7: The outcome 120000 .*keep_extremes=True"):
            route()
        route(keep_extremes=True)

    monkeypatch.chdir(tmp_path)
    X.assign(y=y).to_csv("t.csv", index=False)
    command = ["fit", "t.csv", "--target", "y", "--out", "m.npz"]
    assert main(command) == 1
    assert "Row 9: " in (error := capsys.readouterr().err) and "--keep-extremes" in error
    assert main([*command, "--keep-extremes"]) == 0


@pytest.mark.parametrize("n_claims", [0, 4, 5])
def test_recalibration_on_a_few_claims_gives_their_mean_or_refuses(n_claims):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 2))
    fit = km.dr(X[100:], rng.poisson(0.3 * np.exp(X[100:, 0] / 2)), outcome="count", random_state=0)
    y = 1 * (np.arange(100) < n_claims)
    if n_claims < 5:
        with pytest.raises(ValueError, match=f"above zero. There are {n_claims}"):
            fit.recalibrate(X[:100], y)
    else:
        assert fit.recalibrate(X[:100], y).predict(X[:100]).mean() == pytest.approx(0.05)


@pytest.mark.parametrize("shift", [-80, 80])
def test_a_site_may_lie_beyond_the_training_floor_or_ceiling(shift, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    score = 50 + 20 * X[:, 0] + 20 * rng.normal(size=4000)
    fit = km.dr(X[:600], score[:600].clip(0, 100).round().clip(5, 95), random_state=0)
    fit.recalibrate(X[600:1000], score[600:1000] + shift).save(tmp_path / "m.npz")
    updated, y = km.load(tmp_path / "m.npz"), score[1000:] + shift
    low, high = updated.predict_interval(X[1000:]).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.04)
    assert updated.predict(X[1000:]).mean() == pytest.approx(y.mean(), abs=3)


@pytest.mark.parametrize("day", [7, 30, 90])
@pytest.mark.parametrize("groups", [None, np.arange(300) % 20], ids=["rows", "sites"])
def test_a_few_early_events_count_in_full(day, groups):
    rng = np.random.default_rng(0)
    X, time = rng.normal(size=(300, 3)), np.append(rng.uniform(0, day, 9), np.full(291, 1825))
    fit = km.dr(X, km.surv(time, time <= day), groups=groups, random_state=0)
    assert fit.predict_risk(X, day).mean() == pytest.approx(9 / 300, abs=0.002)


def test_a_time_without_any_training_event_can_still_be_recalibrated():
    rng = np.random.default_rng(0)
    X, time = rng.normal(size=(400, 2)), 100 + rng.exponential(1000, 400)
    fit = km.dr(X, km.surv(time, np.ones(400, bool)), random_state=0)
    assert 0 < fit.predict_risk(X, 90).mean() < 0.5 / 400
    site = km.surv(np.minimum(time - 100, 90), time < 190)
    assert fit.recalibrate(X, site, same_unit=True).predict_risk(X, 90).mean() == pytest.approx(
        site["event"].mean(), rel=0.1
    )


def test_the_case_mix_of_a_skewed_column_is_exact():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"receptor": rng.lognormal(4, 1.3, 700), "age": rng.normal(size=700)})
    mix = km.cc(X, X["age"] > 0, cv=2, random_state=0).evaluate(X, X["age"] > 0).case_mix().loc["receptor"]
    assert [mix["training_mean"], mix["training_deviation"]] == pytest.approx(
        [X["receptor"].mean(), X["receptor"].std(ddof=0)]
    )

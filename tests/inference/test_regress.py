"""`regress`: beside statsmodels without gaps, and beside the truth with them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import drkm4mc as km
from drkm4mc.cli.main import main

KINDS = ["continuous", "classes", "count", "ordinal", "survival"]
FAMILIES = {"continuous": sm.families.Gaussian, "classes": sm.families.Binomial, "count": sm.families.Poisson}
SLOPES = pd.Series({"a": 0.3, "b": 0.4})


def simulated(kind, n, seed=0):
    """`b` bends with `a`. Also a number by which gaps may depend on the outcome."""
    rng = np.random.default_rng(seed)
    a = rng.uniform(-1.7, 1.7, n)
    X = pd.DataFrame({"a": a, "b": 2 * np.abs(a) - 1.7 + 0.6 * rng.normal(size=n)})
    signal = (X @ SLOPES).to_numpy()
    time, end = rng.exponential(np.exp(-signal)), rng.uniform(0, 3, n)
    y = {
        "continuous": signal + rng.normal(size=n),
        "classes": 1 * (rng.random(n) < expit(signal)),
        "count": rng.poisson(np.exp(signal - 1)),
        "ordinal": np.digitize(signal + rng.logistic(size=n), [-1, 0, 1]),
        "survival": km.surv(np.ceil(20 * np.minimum(time, end)), time < end),
    }[kind]
    extent = 1.0 * (y["event"] if kind == "survival" else y)
    return X, y, (extent - extent.mean()) / extent.std()


def with_gaps(kind, n):
    X, y, extent = simulated(kind, n)
    chance = expit(0.5 + 0.5 * extent + 0.6 * X["a"])
    return X.assign(b=X["b"].where(np.random.default_rng(1).random(n) < chance)), y, chance


def regress(kind, *args, **options):
    return km.regress(*args, outcome="auto" if kind == "survival" else kind, **options)


def assert_same(table, estimates, errors):
    np.testing.assert_allclose(table["estimate"], estimates, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(table["standard_error"], errors, rtol=1e-4)


@pytest.mark.parametrize("kind", FAMILIES)
@pytest.mark.parametrize("groups", [None, np.arange(400) // 4], ids=["rows", "groups"])
def test_a_glm_without_gaps_is_statsmodels(kind, groups):
    X, y, _ = simulated(kind, 400)
    robust = {"cov_type": "HC0"} if groups is None else {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    peer = sm.GLM(y, sm.add_constant(X), FAMILIES[kind]()).fit(**robust)
    assert_same(regress(kind, X, y, groups=groups).table, peer.params, peer.bse)


def test_an_exposure_is_an_offset():
    X, _, _ = simulated("count", 400)
    rng = np.random.default_rng(2)
    years = rng.uniform(0.5, 5, 400)
    y = rng.poisson(years * np.exp(X @ SLOPES))
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), exposure=years).fit(cov_type="HC0")
    assert_same(km.regress(X.assign(years=years), y, exposure="years").table, peer.params, peer.bse)


def test_proportional_odds_without_gaps_are_statsmodels():
    X, y, _ = simulated("ordinal", 400)
    peer = OrderedModel(y, X, distr="logit").fit(method="newton", cov_type="HC0", disp=False)
    assert_same(regress("ordinal", X, y).table.loc[list(X)], peer.params[:2], peer.bse[:2])


def test_cox_without_gaps_is_statsmodels():
    """The times are tied for Efron's estimates, and untied for the errors: statsmodels' take ties as Breslow does."""
    X, y, _ = simulated("survival", 400)
    peer = sm.PHReg(y["time"], X, y["event"], ties="efron").fit()
    np.testing.assert_allclose(km.regress(X, y).table["estimate"], peer.params, rtol=1e-6)
    time = y["time"] + np.random.default_rng(0).random(400)
    peer = sm.PHReg(time, X, y["event"]).fit()
    residuals = np.nan_to_num(peer.score_residuals) @ peer.cov_params()
    found = km.regress(X, km.surv(time, y["event"])).table
    np.testing.assert_allclose(found["standard_error"], np.linalg.norm(residuals, axis=0), rtol=0.1)


def test_terms_are_as_in_a_formula():
    X, y, _ = simulated("continuous", 300)
    X = X.assign(ward=np.resize(list("pqr"), 300), dose=np.exp(X["b"]))
    peer = smf.ols("y ~ C(ward, Treatment('q')) + a * np.log(dose) + I(a**2)", X.assign(y=y)).fit(cov_type="HC0")
    found = km.regress(X.rename(columns={"dose": "dose.mg"}), y, "relevel(ward, ref='q') + a * log(dose.mg) + I(a**2)")
    assert_same(
        found.table.sort_values("estimate"), peer.params.sort_values(), peer.bse[peer.params.sort_values().index]
    )


def test_a_natural_spline_follows_a_bend():
    X, _, _ = simulated("continuous", 300)
    found = km.regress(X[["a"]], X["b"], "ns(a, df=3)").table
    assert len(found) == 4
    assert found["p"].iloc[1:].min() < 1e-10


class ConstantPropensity:
    def fit(self, Z, signs, observed, weight):
        self.share = np.average(observed, weights=weight)

    def predict_propensity(self, Z, signs):
        return np.full(len(Z), self.share)


@pytest.mark.parametrize("kind", KINDS)
def test_the_slopes_are_right_under_a_wrong_imputer(kind):
    X, y, chance = with_gaps(kind, 20_000)
    found = regress(kind, X, y, imputer="regression", propensity=chance).table.loc[SLOPES.index]
    assert ((found["estimate"] - SLOPES).abs() < 3 * found["standard_error"]).all()
    assert found["standard_error"].max() < 0.03


@pytest.mark.parametrize("kind", ["continuous", "classes"])
def test_the_slopes_are_right_under_wrong_propensities_and_the_complete_cases_are_not(kind):
    X, y, extent = simulated(kind, 20_000)
    rng = np.random.default_rng(1)
    X["b"] = rng.normal(size=20_000)
    signal = X @ SLOPES
    y = signal + rng.normal(size=20_000) if kind == "continuous" else 1 * (rng.random(20_000) < expit(signal))
    X["b"] = X["b"].where(rng.random(20_000) < expit(np.sign(y - 0.5) * X["a"]))
    result = regress(kind, X, y, propensity=ConstantPropensity())
    errors = [(own["estimate"] - SLOPES).abs() / own["standard_error"] for own in (result.table, result.complete_cases)]
    assert errors[0].max() < 3
    assert errors[1]["a"] > 6


@pytest.mark.parametrize("kind", KINDS)
def test_units_rescale_a_slope_and_the_scale_of_weights_changes_nothing(kind):
    X, y, _ = with_gaps(kind, 400)
    weight = np.random.default_rng(3).uniform(1, 3, 400)
    plain = regress(kind, X, y, sample_weight=km.survey_weights(weight)).table.loc[list(X)]
    scaled = regress(kind, 100 * X, y, sample_weight=km.survey_weights(1000 * weight)).table.loc[list(X)]
    figures = ["estimate", "standard_error"]
    np.testing.assert_allclose(100 * scaled[figures], plain[figures], rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_repeating_each_persons_row_does_not_narrow_the_intervals(kind):
    X, y, _ = with_gaps(kind, 400)
    person = np.repeat(np.arange(400), 4)
    once, repeated = regress(kind, X, y), regress(kind, X.iloc[person], y[person], groups=person)
    np.testing.assert_allclose(repeated.table["standard_error"], once.table["standard_error"], rtol=0.15)


def test_what_the_rows_cannot_support_is_refused():
    X, y, _ = with_gaps("classes", 300)
    with pytest.raises(ValueError, match="separation in flag"):
        km.regress(X.assign(flag=y * (np.arange(300) < 40)), y)
    with pytest.raises(ValueError, match="a, twice are collinear"):
        km.regress(X.assign(twice=2 * X["a"]), y)
    with pytest.raises(ValueError, match="rows are complete.*km.impute"):
        km.regress(X.assign(b=X["b"].where(X.index < 12)), y)


@pytest.mark.parametrize(("n_flagged", "is_withheld"), [(2, True), (4, False)])
@pytest.mark.filterwarnings("ignore::drkm4mc.WithheldWarning")
def test_a_slope_of_one_or_two_rows_has_no_interval(n_flagged, is_withheld):
    X, y, _ = simulated("continuous", 300)
    result = km.regress(X.assign(flag=1.0 * (X.index < n_flagged)), y)
    assert np.isnan(result.table.loc["flag", "low"]) == is_withheld
    assert ("not given" in str(result)) == is_withheld


def test_rows_that_are_never_complete_draw_a_warning():
    X, y, _ = simulated("continuous", 2000)
    with pytest.warns(km.TableWarning, match="next to no chance of being complete"):
        km.regress(X.assign(b=X["b"].where(y < 0.5)), y)


def test_the_command_gives_the_same_ratios_and_a_plot(tmp_path, capsys):
    X, y, _ = with_gaps("classes", 300)
    X.assign(ill=y).to_csv(tmp_path / "t.csv", index=False)
    outputs = ["--out", str(tmp_path / "r.csv"), "--plot", str(tmp_path / "f.png")]
    assert main(["regress", str(tmp_path / "t.csv"), "--target", "ill", "--terms", "a * b", *outputs]) == 0
    result = km.regress(X, y, "a * b")
    written = pd.read_csv(tmp_path / "r.csv", index_col=0)
    np.testing.assert_allclose(written["ratio_estimate"][1:], np.exp(result.table["estimate"][1:]), rtol=1e-6)
    assert result.formatted().iloc[0, 0] in capsys.readouterr().out
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")
    assert [label.get_text() for label in result.plot(Figure().subplots()).get_yticklabels()] == ["a", "b", "a:b"]


def test_what_would_be_ignored_is_refused():
    X, y, _ = simulated("continuous", 300)
    with pytest.raises(ValueError, match="Pass those rows too"):
        km.regress(X, y, propensity=np.full(300, 0.5))
    with pytest.raises(ValueError, match="what follows the ~"):
        km.regress(X, y, "log(y) ~ a")
    with pytest.raises(ValueError, match="outcome is missing in 1 rows"):
        km.regress(X, np.append(np.nan, y[1:]))
    with pytest.raises(ValueError, match="flag is the same in every complete row"):
        km.regress(
            X.assign(flag=1.0 * (X.index < 90), b=X["b"].mask(X.index < 90)).assign(
                flag=lambda X: X["flag"].mask(X.index == 0)
            ),
            y,
        )


def test_an_identifier_or_a_date_in_no_term_changes_nothing():
    X, y, _ = with_gaps("classes", 300)
    wider = X.assign(name=[f"P{row}" for row in X.index], seen=pd.date_range("2020", periods=300))
    pd.testing.assert_frame_equal(km.regress(wider, y, "a + b").table, km.regress(X, y).table)


def test_levels_are_named_alike_with_gaps_and_a_lone_one_has_no_interval():
    X, y, _ = simulated("continuous", 40)
    X = X.assign(dose=np.append(30, np.resize([5, 10], 39)), a=np.append(12, X["a"][1:]))
    with pytest.warns(km.WithheldWarning, match=r"T\.30"):
        found = km.regress(X, y, 'a + relevel(factor(dose), ref="10")').table
    assert found["low"].isna().tolist() == [False, False, False, True]
    X, y, _ = simulated("continuous", 300)
    X["dose"] = np.resize([5, 10, np.nan], 300)
    assert km.regress(X, y, "factor(dose)").table.index[1] == "factor(dose)[T.10]"


@pytest.mark.parametrize(("heaviest", "is_noted"), [(2, False), (60, True)])
@pytest.mark.filterwarnings("ignore::drkm4mc.TableWarning")
def test_a_weight_that_decides_a_slope_is_noted(heaviest, is_noted):
    X, y, _ = simulated("continuous", 300)
    result = km.regress(X, y, sample_weight=km.survey_weights(np.append(heaviest, np.ones(299))))
    assert ("heavily weighted" in str(result)) == is_noted


def test_imputations_far_beyond_the_observed_range_do_not_decide_a_slope():
    """A straight imputer gives a row with a high count an absurd `b`, which would halve its slope."""
    rng = np.random.default_rng(0)
    a = rng.normal(size=6000)
    X = pd.DataFrame({"a": a, "b": 2 * np.abs(a) - 1.6 + 0.7 * rng.normal(size=6000)})
    y = rng.poisson(np.exp(0.3 * a + 0.5 * X["b"]))
    X["b"] = X["b"].mask(rng.random(6000) < expit(0.8 * np.sqrt(y) - 0.4 * a - 1.1))
    found = km.regress(X, y, outcome="count", imputer="regression", keep_extremes=True)
    assert found.table.loc["b", "estimate"] == pytest.approx(0.5, abs=0.08)


def test_at_a_floor_of_one_the_notes_claim_no_double_robustness():
    X, y, _ = with_gaps("classes", 300)
    assert "They hold if the imputer is right." in km.regress(X, y, min_propensity=1).notes

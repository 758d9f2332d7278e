"""The figures for rows had they been complete are right, or withheld with the reason."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import drkm4mc as km
from drkm4mc.learners.default import fitting
from drkm4mc.missing.weighting.propensity import RegressionPropensity, SteppedPropensity

REASON = "rest mostly on an imputer that has seen the labels"


def saddle(n, n_columns, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, n_columns))).add_prefix("x")
    return X, (X["x0"] * X["x1"] > 0) != (rng.random(n) < 0.05), rng


def true_error(fit, n_columns):
    return 1 - fit.score(*saddle(20_000, n_columns, 99)[:2])


def test_scattered_gaps_that_leave_no_complete_rows_get_the_reason_everywhere(tmp_path):
    X, _, rng = saddle(500, 12, 0)
    y = rng.random(500) < expit(3 * X["x0"] + 2 * X["x1"])
    gappy = X.mask(rng.random(X.shape) < 0.35)
    estimator = km.DoublyRobustClassifier(cv=3, n_components=100)
    result = km.validate(gappy, y, estimator, cv=2, random_state=0)
    summary = result.estimator.summary()
    assert (summary.scores, summary.cv_error) == (None, None)
    assert summary.observed_scores.low < result.observed_error < summary.observed_scores.high
    assert result.metrics[["estimate", "low", "high"]].isna().all(axis=None)
    assert result.metrics["observed"].notna().all()
    assert np.isnan([result.error, *result.interval()]).all()
    assert len(km.plot_roc(result).lines) == 2  # the diagonal, and the rows as given
    result.report(tmp_path / "r.html")
    comparison = km.compare(gappy, y, [estimator], strategies=["mean"], cv=2, n_jobs=1, random_state=0)
    assert comparison.metric == "observed_error"
    assert comparison.table["error"].isna().all()
    for text in (str(summary), str(result), str(comparison), (tmp_path / "r.html").read_text()):
        assert REASON in text
        assert "nan" not in text.split("<img")[0].lower()

    with pytest.warns(km.WithheldWarning, match=REASON):
        assert result.importance(["x0"])["estimate"].isna().all()
    with pytest.warns(km.WithheldWarning, match=REASON):
        assert km.sensitivity(gappy, y, "x0", [0], estimator=estimator, random_state=0)["error"].isna().all()


def interval_with_gaps_by_label(method, seed, **options):
    """Whether it holds the truth, and its width. None if it is withheld."""
    X, y, rng = saddle(2000, 12, seed)
    fit = method(X.mask(rng.random(X.shape) < np.where(y, 0.08, 0.16)[:, None]), y, random_state=seed, **options)
    scores = fit.summary().scores
    return None if scores.low is None else (scores.low < true_error(fit, 12) < scores.high, scores.high - scores.low)


def test_enough_complete_rows_correct_a_wrong_imputer():
    covers, width = interval_with_gaps_by_label(km.dr, 0)
    assert covers
    assert width < 0.15
    kernels = ["auto", "learnt"] * 4
    found = (interval_with_gaps_by_label(km.cc, seed, kernel=kernel) for seed, kernel in enumerate(kernels))
    shown = list(filter(None, found))
    covers, widths = zip(*shown, strict=True)
    assert len(shown) >= 4
    assert sum(covers) >= len(shown) - 1
    assert max(widths) < 0.2


@pytest.mark.parametrize(("lost_fits", "has_interval"), [(0, True), (2, False)])
def test_the_summary_has_an_interval_unless_its_folds_fits_differ_too_much(lost_fits, has_interval, monkeypatch):
    """Some folds' fits are made to miss the signal, as a kernel may miss a saddle."""
    fold_models = fitting.fold_models

    def with_lost_fits(*arguments):
        folds = fold_models(*arguments)["random"]
        lost = [fold._replace(values=lambda X, fold=fold: fold.values(X[::-1])) for fold in folds[:lost_fits]]
        return {"random": lost + folds[lost_fits:]}

    monkeypatch.setattr(fitting, "fold_models", with_lost_fits)
    summary = km.dr(*saddle(1000, 2, 0)[:2], random_state=0).summary()
    assert (summary.scores.low is not None) == has_interval
    assert ("the folds' fits differ too much" in str(summary)) != has_interval


def test_without_a_signal_the_summarys_interval_allows_for_its_optimism():
    def covers(seed):
        rng = np.random.default_rng(seed)
        scores = (
            km.cc(rng.normal(size=(100, 3)), np.arange(100) % 2, cv=3, n_jobs=1, random_state=seed).summary().scores
        )
        return scores.low is None or scores.low < 0.5 < scores.high

    assert np.mean([covers(seed) for seed in range(50)]) >= 0.9


def test_gaps_in_columns_that_the_model_hardly_uses_withhold_nothing():
    X, y, rng = saddle(1500, 6, 0)
    X.loc[::2, "x4"] = X.loc[1::2, "x5"] = np.nan
    fit = km.dr(X, y, random_state=0)
    assert fit.summary().complete_rows == 0
    assert fit.summary().scores.low < true_error(fit, 6) < fit.summary().scores.high


def stepped(n, seed):
    """No rule errs on under a third of the rows."""
    rng = np.random.default_rng(seed)
    full = rng.normal(size=(n, 2))
    y = rng.random(n) < expit(3 * full[:, 1] * (full[:, 0] < 0))
    return np.where((full[:, :1] > 0) & (rng.random((n, 1)) < 0.7) & [False, True], np.nan, full), y, full


@pytest.mark.parametrize("kernel", ["auto", "rbf"])
def test_the_figure_follows_a_step_in_the_propensity(kernel):
    """A propensity model without the step puts the error at 24%."""
    figures = [km.dr(*stepped(3000, seed)[:2], kernel=kernel, random_state=0).summary().scores for seed in range(4)]
    assert np.mean([scores.error for scores in figures]) == pytest.approx(1 / 3, abs=0.03)
    assert sum(scores.low < 1 / 3 < scores.high for scores in figures) >= 3
    assert np.median([scores.high - scores.low for scores in figures]) < 0.09


@pytest.mark.parametrize("has_step", [True, False])
def test_the_propensity_model_steps_only_where_the_rows_do(has_step):
    rng = np.random.default_rng(0)
    Z, signs = rng.normal(size=(2000, 4)), rng.choice([-1.0, 1.0], (2000, 1))
    truth = np.where((Z[:, 0] > 0) & (signs[:, 0] > 0), 0.3, 0.95) if has_step else expit(Z[:, 0] + signs[:, 0])
    observed = rng.random(2000) < truth
    smooth, flexible = (
        np.abs(model.fit(Z, signs, observed, np.ones(2000)).predict_propensity(Z, signs) - truth).mean()
        for model in (RegressionPropensity("logit"), SteppedPropensity("logit"))
    )
    assert flexible < smooth / 2 if has_step else flexible == smooth


@pytest.fixture(scope="module")
def linear():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2500, 6))).add_prefix("x")
    y = (rng.random(2500) < expit(X[["x0", "x1", "x2"]].sum(axis=1) + 0.3 * X["x3"])).to_numpy()
    return km.dr(X[:1000], y[:1000], random_state=0), X[1000:], y[1000:]


def test_shuffled_labels_get_no_auc_from_columns_that_a_site_never_records(linear):
    fit, X, y = linear
    shuffled = np.random.default_rng(1).permutation(y)
    result = fit.evaluate(X.assign(x0=np.nan, x1=np.nan, x2=np.nan), shuffled)
    assert np.isnan(result.metrics.loc["auc", "estimate"])
    assert result.metrics.loc["auc", "observed_low"] < 0.5 < result.metrics.loc["auc", "observed_high"]
    assert REASON in result.withheld


def test_other_sites_complete_rows_do_not_answer_for_one_that_has_none(linear):
    fit, X, y = linear
    site = np.arange(len(y)) % 5
    y = np.where(site == 0, np.random.default_rng(1).permutation(y), y)
    result = fit.evaluate(X.mask((site == 0)[:, None] & X.columns.isin(["x0", "x1", "x2"])), y, groups=site)
    assert result.imputer_share == pytest.approx(0.2)
    truth = fit.evaluate(X, y).metrics["estimate"]
    assert truth.between(result.metrics["low"], result.metrics["high"]).all()


def test_the_summary_and_validate_agree_on_the_same_folds():
    """At a fixed λ, a linear machine is nearly the same fit in the search's folds as in those of `validate`."""
    gappy, y, _ = stepped(2000, 0)
    estimator = km.DoublyRobustClassifier(kernel="linear", lam=0.01, min_propensity=1, random_state=0)
    scores = estimator.fit(gappy, y).summary().scores
    result = km.validate(gappy, y, estimator, random_state=0)
    found = result.metrics
    optimism = result.standard_error
    expected = found.loc["error"].tolist()[:3]
    assert [scores.error, scores.low, scores.high - optimism] == pytest.approx(expected, abs=0.012)
    assert [scores.auc, scores.brier] == pytest.approx(found.loc[["auc", "brier"], "estimate"].tolist(), abs=0.012)


def test_every_brier_score_of_three_classes_is_on_one_scale():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 3))
    y = np.digitize(X[:, 0] + X[:, 1] + rng.normal(size=900), [-0.7, 0.7])
    X[rng.random(900) > np.array([0.3, 0.6, 0.9])[y], 1] = np.nan
    summary = km.dr(X, y, random_state=0).summary()
    assert f"{summary.scores.brier:.3f} with 'random'" in str(summary)
    peer = km.validate(X[:, :1], y, LogisticRegression(), random_state=0).metrics.loc["brier", "observed"]
    assert 0.7 * peer < summary.scores.brier < peer

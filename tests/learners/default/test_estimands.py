"""One model answers one question, says which, and can be asked the other without a new fit."""

import warnings
from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import drkm4mc as km
from drkm4mc.cli.main import main


def risk(fit, X, **options):
    return fit.predict_proba(X, **options)[:, 1]


def ordered_for_the_ill(n, seed, intercept=-1.0, seen=(0.75, 0.2)):
    """x1 is seen in 75% of positives and 20% of negatives, so a complete row's odds are 3.75 times the truth."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3))).add_prefix("x")
    truth = expit(intercept + 1.5 * X["x0"] + X["x1"]).to_numpy()
    y = (rng.random(n) < truth).astype(int)
    return X, X.assign(x1=X["x1"].where(rng.random(n) < np.where(y, *seen))), y, truth


@pytest.fixture(scope="module")
def fit():
    _, gappy, y, _ = ordered_for_the_ill(2000, 0)
    with pytest.warns(km.GapsMatterWarning, match="With future_gaps='random'.*with 'same' and 0"):
        return km.dr(gappy, y, random_state=0)


@pytest.fixture(scope="module")
def new():
    return ordered_for_the_ill(4000, 1)


def test_where_the_answers_differ_every_row_gets_the_papers(fit, new):
    X, _, _, truth = new
    assert fit.future_gaps_ == "random"
    assert np.abs(risk(fit, X) - truth).mean() < 0.04
    averaged = expit(1.5 * X[["x0"]].to_numpy() - 1 + np.random.default_rng(2).normal(size=500)).mean(axis=1)
    assert np.abs(risk(fit, X.assign(x1=np.nan)) - averaged).mean() < 0.04


def test_the_other_answer_needs_no_new_fit(fit, new):
    X, gappy, y, truth = new
    assert np.abs(risk(fit, X, future_gaps="same") - expit(logit(truth) + np.log(3.75))).mean() < 0.04
    has_gap = gappy["x1"].isna().to_numpy()
    assert risk(fit, gappy[has_gap], future_gaps="same").mean() == pytest.approx(y[has_gap].mean(), abs=0.025)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        chosen_at_fit = km.dr(*ordered_for_the_ill(2000, 0)[1:3], future_gaps="same", random_state=0)
    changed = copy(fit).set_params(future_gaps="same")
    np.testing.assert_array_equal(risk(changed, gappy), risk(chosen_at_fit, gappy))
    np.testing.assert_array_equal(fit.predict(gappy, future_gaps="same"), chosen_at_fit.predict(gappy))
    assert changed.summary() == chosen_at_fit.summary()
    assert fit.evaluate(gappy, y, future_gaps="same") == chosen_at_fit.evaluate(gappy, y)
    assert fit.future_gaps_ == "random"


def test_the_summary_has_what_each_answer_would_score(fit, new):
    X, gappy, y, _ = new
    summary = fit.summary()
    for estimand, figures in summary.figures.items():
        for scores, rows in ((figures.as_given, gappy), (figures.if_complete, X)):
            assert scores.brier == pytest.approx(np.mean((risk(fit, rows, future_gaps=estimand) - y) ** 2), abs=0.015)
            assert f"{scores.brier:.3f} with '{estimand}'" in str(summary)
    assert "future_gaps='random'" in str(summary)


def test_a_saved_model_says_which_it_took_until_its_user_chooses(fit, new, tmp_path):
    gappy = new[1][:20]
    fit.save(tmp_path / "m.npz")
    loaded = km.load(tmp_path / "m.npz")
    with pytest.warns(km.GapsMatterWarning, match="With future_gaps='random'.*Brier"):
        np.testing.assert_array_equal(risk(loaded, gappy), risk(fit, gappy))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        loaded.set_params(future_gaps="same").save(tmp_path / "same.npz")
        np.testing.assert_array_equal(risk(km.load(tmp_path / "same.npz"), gappy), risk(fit, gappy, future_gaps="same"))


def test_the_commands_say_which_and_take_the_other(fit, new, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gappy, y = new[1][:300], new[2][:300]
    gappy.assign(y=y).to_csv("new.csv", index=False)
    fit.save("m.npz")
    for flags, estimand in (([], "random"), (["--future-gaps", "same"], "same")):
        assert main(["predict", "m.npz", "new.csv", "--out", "p.csv", *flags]) == 0
        assert f"With --future-gaps {estimand}," in capsys.readouterr().err
        expected = risk(fit, gappy, future_gaps=estimand)
        np.testing.assert_allclose(pd.read_csv("p.csv")["probability_1"], expected, atol=1e-6)
        assert main(["evaluate", "m.npz", "new.csv", "--target", "y", *flags]) == 0
        assert f"{np.mean((expected - y) ** 2):.3f}" in capsys.readouterr().out


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_validate_asks_every_fold_the_final_models_question(in_pipeline, tmp_path):
    _, gappy, y, _ = ordered_for_the_ill(400, 0)
    estimator = km.DoublyRobustClassifier(cv=3)
    result = km.validate(gappy, y, make_pipeline(StandardScaler(), estimator) if in_pipeline else estimator, cv=2)
    assert [(own[-1] if in_pipeline else own).future_gaps for own in result.estimators] == ["random"] * 2
    result.report(tmp_path / "r.html")
    for text in (str(result), (tmp_path / "r.html").read_text().replace("&#x27;", "'")):
        assert "With future_gaps='random'" in text
        assert "with 'same'" in text


def test_where_the_answers_agree_gaps_stay_evidence():
    """A gap in one column says much of the label, but is so rare that having none says little."""
    X, gappy, y, _ = ordered_for_the_ill(3000, 0, intercept=0, seen=(0.94, 1))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit = km.dr(gappy, y, random_state=0)
    assert fit.future_gaps_ == "same"
    assert risk(fit, X.assign(x1=np.nan)).mean() > 0.85


def test_known_propensities_select_the_papers_answer():
    _, gappy, y, _ = ordered_for_the_ill(300, 0, seen=(0.7, 0.7))
    assert km.dr(gappy, y, random_state=0).future_gaps_ == "same"
    assert km.dr(gappy, y, propensity=np.full(300, 0.7), random_state=0).future_gaps_ == "random"


def differ_on_few_rows(n_columns, rates, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, n_columns))
    y = rng.random(200) < expit(X[:, 0] + X[:, 1])
    X[rng.random(X.shape) < np.where(y, *rates)[:, None]] = np.nan
    return km.dr(X, y, random_state=seed).summary().questions.differ


@pytest.mark.parametrize("n_columns", [10, 30])
def test_the_size_of_the_difference_decides_on_few_rows(n_columns):
    """With 30 columns next to no row is complete."""
    assert all(differ_on_few_rows(n_columns, (0.1, 0.25), seed) for seed in range(5))


def test_gaps_by_chance_seldom_pass_for_a_difference():
    """The size is itself noisy on so few rows. At a rate of one in twenty, four would come once in sixty tries."""
    assert sum(differ_on_few_rows(10, (0.17, 0.17), seed) for seed in range(20)) < 4


def test_a_rare_outcomes_small_risks_are_compared_on_their_own_scale():
    X, gappy, y, truth = ordered_for_the_ill(8000, 0, intercept=-6)
    fit = km.dr(gappy, y, random_state=0)
    assert fit.summary().questions.distance < 0.05
    assert fit.future_gaps_ == "random"
    assert risk(fit, X).mean() == pytest.approx(truth.mean(), rel=0.25)


def test_a_model_that_has_one_answer_refuses_the_other(new):
    gappy, y = new[1][:200], new[2][:200]
    for fit in (km.wcc(gappy, y), km.dr(gappy, y, kernel="linear")):
        with pytest.raises(ValueError, match="needs a doubly robust model with the learnt kernel"):
            fit.predict(gappy, future_gaps="same")
    with pytest.raises(ValueError, match="Unknown future_gaps 'Same'"):
        fit.predict(gappy, future_gaps="Same")

"""A spread of fits whose outputs were recorded. Run this file with `paper` or `default` to record those anew."""

import sys
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import drkm4mc as km
from drkm4mc.learners.tuning.search import choose_winner

FILES = Path(__file__).parent / "fixtures"
ROWS = 25


def one_block():
    d = km.gen_data(1, 150, random_state=0)
    return d.X, d.y


def large():
    d = km.gen_data(2, 14_000, random_state=0)
    return d.X, d.y


def nested():
    d, rng = km.gen_data(2, 200, random_state=1), np.random.default_rng(1)
    stage = rng.integers(3, size=200)
    return np.where(np.arange(4) >= 2 + stage[:, None], np.nan, d.X_full[:, :4]), d.y


def mixed():
    """Numbers and categories with crossing gaps, and three classes."""
    rng, n = np.random.default_rng(2), 210
    table = pd.DataFrame({"a": rng.normal(size=n), "b": rng.gamma(1, size=n), "c": rng.choice(list("xyz"), n)})
    score = table.a + np.log(table.b) + (table.c == "x") + rng.normal(size=n) / 2
    return km.make_gaps(table, list(table), 0.15, together=False, random_state=2), np.digitize(score, [-1, 0.5])


def visits():
    """Three visits of each patient, an ordered outcome whose last level is not the last alphabetically, and weights."""
    rng, patient = np.random.default_rng(3), np.arange(360) // 3
    table = pd.DataFrame(rng.normal(size=(120, 4))[patient] + rng.normal(size=(360, 4)) / 2).add_prefix("x")
    is_ill = table.x0 * table.x1 + table.x2 + rng.normal(size=360) / 2 > 0.5
    y = pd.Series(pd.Categorical(np.where(is_ill, "ill", "well"), ["well", "ill"], ordered=True))
    table = km.make_gaps(table, ["x1", "x2"], 0.2, together=False, random_state=3)
    return table, y, {"groups": patient, "sample_weight": rng.uniform(1, 3, 360)}


def wide():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(90, 150)) + rng.normal(size=(90, 1))
    y = X[:, 0] - X[:, 1] + rng.normal(size=90) / 2 > 0
    return np.where(rng.random(X.shape) < 0.05, np.nan, X), y


def with_a_corner(kind, n=900):
    """A corner of the columns that trees find, gaps in one of them, and an outcome of any kind."""
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"dose": rng.normal(size=n), "age": rng.normal(size=n), "ward": rng.choice(list("abc"), n)})
    signal = 2 * (table.dose > 0.3) * (table.age > 0) + (table.ward == "b")
    noisy = signal + rng.normal(size=n) / 3
    time, end = rng.exponential(np.exp(-signal)), rng.uniform(0.2, 3, n)
    outcomes = {
        "classes": noisy > 1.5,
        "ordinal": np.digitize(noisy, [0, 1, 2]),
        "continuous": noisy,
        "cost": np.exp(1.2 * noisy - 3),
        "count": rng.poisson(np.exp(signal / 2)),
        "time": km.surv(np.minimum(time, end), time < end),
    }
    return km.make_gaps(table, ["age"], 0.15, random_state=5), outcomes[kind]


def many_levels():
    rng = np.random.default_rng(6)
    postcode = rng.integers(210, size=2100)
    table = pd.DataFrame({"postcode": [f"P{number}" for number in postcode], "age": rng.normal(size=2100)})
    return table, np.sin(postcode) + table.age + rng.normal(size=2100) / 2


PAPER_FITS = {
    "dr": (km.dr, one_block, {}),
    "wcc": (km.wcc, one_block, {}),
    "cc": (km.cc, one_block, {}),
    "hinge": (km.dr, one_block, {"loss": "hinge", "criterion": "hinge", "min_propensity": 0.05}),
    "paper": (
        km.dr,
        one_block,
        {"lam": 0.01, "sigma": 1.0, "loss": "hinge", "imputer": "regression", "min_propensity": 0}
        | {"standardize": False, "fit_intercept": False, "tol": 1e-10},
    ),
    "logistic": (km.dr, one_block, {"loss": "logistic", "propensity": "probit", "criterion": "error"}),
    "exponential": (km.wcc, nested, {"loss": "exponential", "unskew": False}),
    "lum": (km.dr, nested, {"loss": "lum", "lum_gamma": 0.3, "kernel": "linear"}),
    "nested": (km.dr, nested, {"min_propensity": 0.1, "n_imputations": 3}),
    "weighted": (km.dr, mixed, {"sample_weight": np.arange(210) % 4, "min_propensity": 0.1}),
    "donors": (km.dr, mixed, {"imputer": "donors", "lam": 0.01, "sigma": 0.3, "cv": 2}),
    "em": (km.dr, one_block, {"imputer": "em", "lam": 0.01, "sigma": 0.3, "cv": 2}),
    "cached": (km.dr, one_block, {"loss": "hinge", "solver": "cached", "lam": 0.003, "sigma": 1}),
    "nystroem": (km.dr, nested, {"n_components": 40, "min_propensity": 0.2}),
    "large": (km.dr, large, {"min_propensity": 0.1, "lam": [0.001, 0.01]}),
}

DEFAULT_FITS = {
    "by label": (km.DoublyRobustClassifier(), one_block),
    "complete": (km.DoublyRobustClassifier(), km.load_vertebral),
    "nested": (km.DoublyRobustClassifier(min_propensity=0.1), nested),
    "three classes": (km.DoublyRobustClassifier(), mixed),
    "visits": (km.DoublyRobustClassifier(class_weight={"ill": 2}), visits),
    "wide": (km.DoublyRobustClassifier(), wide),
    "wcc": (km.WeightedCompleteCaseClassifier(), mixed),
    "cc": (km.CompleteCaseClassifier(criterion="roc_auc"), nested),
    "classes with trees": (km.DoublyRobustClassifier(), partial(with_a_corner, "classes")),
    "ordinal": (km.DoublyRobustClassifier(outcome="ordinal"), partial(with_a_corner, "ordinal")),
    "continuous": (km.DoublyRobustRegressor(), partial(with_a_corner, "continuous")),
    "cost": (km.DoublyRobustRegressor(), partial(with_a_corner, "cost")),
    "count": (km.DoublyRobustRegressor(outcome="count"), partial(with_a_corner, "count")),
    "time": (km.DoublyRobustSurvival(), partial(with_a_corner, "time")),
    "time by wcc": (km.WeightedCompleteCaseSurvival(), partial(with_a_corner, "time", 300)),
    "many levels": (km.DoublyRobustRegressor(), many_levels),
}


def paper_outputs(name):
    """Decision values, probabilities, the chosen settings and two estimates of the error, in one vector."""
    method, table, options = PAPER_FITS[name]
    X, y = table()
    fit = method(X, y, random_state=0, **{"kernel": "rbf"} | options)
    settings = [fit.lam_, fit.sigma_ or 0, fit.min_propensity_ or 0]
    errors = [fit.cv_results_["error"][choose_winner(fit.cv_results_)], fit.evaluate(X[:100], y[:100]).observed_error]
    return np.concatenate([fit.decision_function(X[:ROWS]), fit.predict_proba(X[:ROWS]), settings, errors], axis=None)


def predictions(fit, X, estimand):
    if hasattr(fit, "predict_proba"):
        return fit.predict_proba(X, future_gaps=estimand)
    if hasattr(fit, "predict_survival"):
        return fit.predict_survival(X, [0.1, 0.5, 2], future_gaps=estimand)
    return np.column_stack([fit.predict(X, future_gaps=estimand), fit.predict_interval(X, future_gaps=estimand)])


def default_outputs(name):
    """Predictions, the columns' relevance, the summary's figures and those of `validate`, in one vector."""
    estimator, table = DEFAULT_FITS[name]
    X, y, *by_row = table()
    result = km.validate(X, y, estimator, cv=2, random_state=0, **dict(*by_row))
    fit = result.estimator
    figures = fit.summary().figures
    predicted = [predictions(fit, X[:ROWS], estimand) for estimand in sorted(figures)]
    scores = [astuple(own) for _, both in sorted(figures.items()) for own in (both.as_given, both.if_complete) if own]
    validated = result.metrics.loc[list(result.task.compared[1:])]
    return np.concatenate([*predicted, fit.relevance_, np.array(scores, float), validated], axis=None)


RECORDINGS = {"paper": (PAPER_FITS, paper_outputs), "default": (DEFAULT_FITS, default_outputs)}


def recording_of(learner):
    return FILES / f"recorded_{learner}_fits.npz"


if __name__ == "__main__":
    names, outputs = RECORDINGS[sys.argv[1]]
    np.savez_compressed(recording_of(sys.argv[1]), **{name: outputs(name) for name in names})

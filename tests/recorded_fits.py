"""A spread of fits whose outputs were recorded with version 0.1.0. Run this file to record them anew."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import drkm4mc as km
from drkm4mc.tuning.search import choose_winner

RECORDING = Path(__file__).parent / "files" / "recorded_fits.npz"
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


FITS = {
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
    "crossing": (km.dr, mixed, {"min_propensity": [0.3, 0.1], "class_weight": "balanced"}),
    "weighted": (km.dr, mixed, {"sample_weight": np.arange(210) % 4, "min_propensity": 0.1}),
    "donors": (km.dr, mixed, {"imputer": "donors", "lam": 0.01, "sigma": 0.3, "cv": 2}),
    "em": (km.dr, one_block, {"imputer": "em", "lam": 0.01, "sigma": 0.3, "cv": 2}),
    "cached": (km.dr, one_block, {"loss": "hinge", "solver": "cached", "lam": 0.003, "sigma": 1}),
    "nystroem": (km.dr, nested, {"n_components": 40, "min_propensity": 0.2}),
    "large": (km.dr, large, {"min_propensity": 0.1, "lam": [0.001, 0.01]}),
}


def outputs(name):
    """Decision values, probabilities, the chosen settings and two estimates of the error, in one vector."""
    method, table, options = FITS[name]
    X, y = table()
    fit = method(X, y, random_state=0, **{"kernel": "rbf"} | options)
    if "class_weight" in options:  # 0.1.0 left the weights out of the average over a row's gaps
        fit.model_ = replace(fit.model_, rule=replace(fit.model_.rule, completion=fit.model_.population))
    settings = [fit.lam_, fit.sigma_ or 0, fit.min_propensity_ or 0]
    errors = [fit.cv_results_["error"][choose_winner(fit.cv_results_)], fit.evaluate(X[:100], y[:100]).observed_error]
    return np.concatenate([fit.decision_function(X[:ROWS]), fit.predict_proba(X[:ROWS]), settings, errors], axis=None)


if __name__ == "__main__":
    np.savez_compressed(RECORDING, **{name: outputs(name) for name in FITS})

"""Simulated tables for `regress` and `impute`, whose true coefficients are known."""

import numpy as np
import pandas as pd
from scipy.special import expit

import drkm4mc as km

KINDS = ["linear", "logistic", "Poisson", "ordinal", "Cox"]
PATTERNS = ["one block", "drop-out", "scattered"]
MODELS = ["both right", "wrong imputer", "wrong propensity"]
SLOPES = pd.Series({"a": 0.3, "b": 0.5, "c": -0.4, "d": 0.2})


class ConstantPropensity:
    """Wrong wherever gaps depend on anything."""

    def fit(self, Z, signs, observed, weight):
        self.share = np.average(observed, weights=weight)

    def predict_propensity(self, Z, signs):
        return np.full(len(Z), self.share)


def outcome(kind, signal, rng):
    """The outcome, the options that name its kind, and a number of about unit size by which gaps depend on it."""
    n = len(signal)
    if kind == "linear":
        y = signal + rng.normal(size=n)
        return y, {}, y / 1.5
    if kind == "logistic":
        y = rng.random(n) < expit(signal - 0.3)
        return y, {}, 2.0 * y - 1
    if kind == "Poisson":
        y = rng.poisson(np.exp(signal))
        return y, {"outcome": "count"}, 2 * (np.sqrt(y) - 1) / 1.5
    if kind == "ordinal":
        y = np.digitize(signal + rng.logistic(size=n), [-1.2, 0, 1.2])
        return y, {"outcome": "ordinal"}, (y - 1.5) / 1.2
    time, end = rng.exponential(np.exp(-signal)), rng.uniform(0, 3, n)
    return km.surv(np.minimum(time, end), time < end), {}, 2.0 * (time < end) - 1


def table(kind, pattern, models, n, rng):
    """X with gaps, y, and the options of `regress`.

    The chance of a gap depends on the outcome and on `a`, which is always seen. Under "wrong imputer", `b` bends with
    `a` and the imputer is a straight regression.
    """
    a, noise = rng.normal(size=n), rng.normal(size=(3, n))
    b = (2 * np.abs(a) - 1.6 if models == "wrong imputer" else 0.6 * a) + 0.7 * noise[0]
    X = pd.DataFrame({"a": a, "b": b, "c": 0.4 * a + 0.9 * noise[1], "d": 1.0 * (noise[2] > 0)})
    y, options, extent = outcome(kind, (X @ SLOPES).to_numpy(), rng)
    tendency = 0.6 * extent - 0.4 * a

    if pattern == "one block":
        X.loc[rng.random(n) < expit(tendency - 0.3), ["b", "d"]] = np.nan
    elif pattern == "drop-out":
        X.loc[rng.random(n) < expit(tendency - 1.3), ["b", "c", "d"]] = np.nan
        X.loc[rng.random(n) < expit(tendency + 0.4 * X["c"].fillna(0) - 1), ["b", "d"]] = np.nan
    else:
        X[["b", "c", "d"]] = X[["b", "c", "d"]].mask(rng.random((n, 3)) < expit(0.7 * tendency - 1.4)[:, None])
    wrong = {"wrong imputer": {"imputer": "regression"}, "wrong propensity": {"propensity": ConstantPropensity()}}
    return X, y, options | wrong.get(models, {})

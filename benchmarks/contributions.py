"""fit.contributions() beside SHAP's model-agnostic explainer, on 20 columns and one core.

python benchmarks/contributions.py

The truth is the Shapley values against 2,000 training rows, each with its own orders of the columns. The error is the
root mean square distance from them, over their own root mean square. SHAP is timed on a few of the 1,000 rows.
"""

import time
import warnings

import numpy as np
import pandas as pd
import shap
from timing import show

import drkm4mc as km

JUDGED_ROWS = 20


def tables(rng):
    X = rng.normal(size=(3000, 20))
    noise = rng.logistic(size=len(X))
    yield "5 columns interact", X, noise < 2 * X[:, 0] * X[:, 1] + X[:, 2] + np.abs(X[:, 3]) * X[:, 4]
    X = np.exp((X + rng.normal(size=(len(X), 1))) / 2)
    yield "20 skewed columns add up", X, noise < np.log(X) @ rng.normal(size=20)


def shapley_values(risk, row, background, rng):
    place = rng.permuted(np.tile(np.arange(len(row)), (len(background), 1)), axis=1)
    values = []
    for order in (place, len(row) - 1 - place):
        worth = np.array([risk(np.where(order < size, row, background)) for size in range(len(row) + 1)])
        values.append(np.take_along_axis(np.diff(worth, axis=0).T, order, axis=1))
    return np.mean(values, axis=(0, 1))


def measure(X, y, rng):
    new, train = X[:1000], X[1000:]
    fit = km.dr(train, y[1000:], n_jobs=1, random_state=0)

    def risk(rows):
        return fit.predict_proba(rows)[:, 1]

    truth = np.array([shapley_values(risk, row, train, rng) for row in new[:JUDGED_ROWS]])

    def seconds_and_error(explain, n_rows):
        explain(new[:1])
        start = time.process_time()
        values = explain(new[:n_rows])[:JUDGED_ROWS]
        return (time.process_time() - start) * 1000 / n_rows, np.sqrt(
            np.mean((values - truth) ** 2) / np.mean(truth**2)
        )

    def by_shap(max_evals):
        explainer = shap.PermutationExplainer(risk, train[rng.choice(len(train), 100, replace=False)], seed=0)
        return seconds_and_error(lambda rows: explainer(rows, max_evals=max_evals, silent=True).values, JUDGED_ROWS)

    return {
        "contributions()": seconds_and_error(lambda rows: fit.contributions(rows).to_numpy()[:, :-1], 1000),
        **{f"SHAP, max_evals={own}": np.mean([by_shap(own) for _ in range(4)], axis=0) for own in (500, 123, 41)},
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", km.FarValueWarning)
    rng = np.random.default_rng(0)
    results = pd.DataFrame({name: measure(X, y, rng) for name, X, y in tables(rng)})
    show(results.map(lambda own: "{:.1f} s, error {:.3f}".format(*own)).rename_axis("1,000 rows").reset_index())

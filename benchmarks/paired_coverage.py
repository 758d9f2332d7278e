"""How often the paired 95% intervals of `versus` and `compare` hold the true difference, after cross-validation.

python benchmarks/paired_coverage.py [REPLICATIONS]

The truth is the difference between the two models, each fitted on all the rows, on many new rows. A cell has the
coverage as it is, then without the term for how much the folds' fits vary.
"""

import sys
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from timing import show

import drkm4mc as km

ROWS = 400
PAIRS = {
    "dr() and logistic regression": (km.DoublyRobustClassifier(n_jobs=1, random_state=0), LogisticRegression()),
    "two ridges": (LogisticRegression(C=0.03), LogisticRegression()),
    "a forest and neighbours": (ExtraTreesClassifier(40, random_state=0), KNeighborsClassifier(15)),
}
MEASURES = {"error": lambda y, risk: np.mean(y != (risk > 0.5)), "auc": roc_auc_score, "brier": brier_score_loss}


def table(n, rng):
    X = rng.normal(size=(n, 6))
    return X, rng.logistic(size=n) < X[:, 0] + X[:, 1] / 2 + 0.7 * X[:, 2] * X[:, 3]


def replicate(pair, replication):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(replication)
    (X, y), (X_new, y_new) = table(ROWS, rng), table(30_000, rng)
    first, second = PAIRS[pair]
    results = [km.validate(X, y, estimator, random_state=replication) for estimator in (first, second)]
    risks = [clone(estimator).fit(X, y).predict_proba(X_new)[:, 1] for estimator in (first, second)]
    truth = pd.Series({name: measure(y_new, risks[0]) - measure(y_new, risks[1]) for name, measure in MEASURES.items()})

    def covered():
        paired = results[0].versus(results[1]).loc[truth.index]
        models = {"first": first, "second": second}
        ranking = km.compare(X, y, models, strategies=[], metric="brier", n_jobs=1, random_state=replication).table
        excess = truth["brier"] if ranking.index[0] == "second" else -truth["brier"]
        by_compare = ranking["excess_low"].iloc[1] <= excess <= ranking["excess_high"].iloc[1]
        return truth.between(paired["low"], paired["high"]).add_prefix("versus, ").to_dict() | {
            "compare, brier": by_compare
        }

    as_it_is = covered()
    with patch("drkm4mc.assessment.estimation.intervals.FIT_VARIANCE_FACTOR", 0.0):
        return pd.DataFrame([as_it_is, covered()])


if __name__ == "__main__":
    replications = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    rows = []
    for pair in PAIRS:
        found = (
            pd.concat(Parallel(-1)(delayed(replicate)(pair, k) for k in range(replications))).groupby(level=0).mean()
        )
        rows.append({"Models": pair} | {name: "{:.0f}, {:.0f}".format(*100 * own) for name, own in found.items()})
    show(rows)

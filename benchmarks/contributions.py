"""fit.contributions() beside SHAP's model-agnostic explainer, on 20 columns and one core.

python benchmarks/contributions.py

Both get the same model and background rows. The error is the root mean square distance from SHAP's values at forty
times its usual effort, over their own root mean square. SHAP is timed on a few of the 1,000 rows.
"""

import time

import numpy as np
import shap
from timing import show

import drkm4mc as km
from drkm4mc.assessment.choosing_task import make_task
from drkm4mc.assessment.contributions import background_rows

if __name__ == "__main__":
    table = km.gen_data(model=3, n=3000, random_state=0)
    X = np.asarray(table.X_full)
    y = np.random.default_rng(0).logistic(size=len(X)) < 2 * X[:, 0] * X[:, 1] + X[:, 2] + np.abs(X[:, 3]) * X[:, 4]
    fit = km.dr(X[1000:], y[1000:], n_jobs=1, random_state=0)
    background = background_rows(fit.model_, make_task(fit.model_.outcome))
    explainer = shap.PermutationExplainer(lambda rows: fit.predict_proba(rows)[:, 1], background, seed=0)
    truth = explainer(X[:6], max_evals=20_000, silent=True).values

    def row(name, explain, n_rows):
        start = time.process_time()
        values = explain(X[:n_rows])[: len(truth)]
        seconds = (time.process_time() - start) * 1000 / n_rows
        error = np.sqrt(np.mean((values - truth) ** 2) / np.mean(truth**2))
        return {"Explainer": name, "Seconds for 1,000 rows": f"{seconds:.1f}", "Error": f"{error:.3f}"}

    rows = [row("contributions()", lambda rows: fit.contributions(rows).to_numpy()[:, :-1], 1000)]
    for effort in (41, 500):
        rows.append(
            row(
                f"SHAP, max_evals={effort}", lambda rows, n=effort: explainer(rows, max_evals=n, silent=True).values, 30
            )
        )
    show(rows)

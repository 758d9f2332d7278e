"""Plain dr(X, y) on the paper's settings, as 4 × the test error.

python benchmarks/accuracy.py [REPLICATIONS]

Replication r uses seed r. The defaults were chosen on seeds from 900,000.
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from timing import show

import drkm4mc as km

SETTINGS = [(model, n) for model in (1, 2, 3) for n in (100, 200, 400)] + ["transfusion", "liver", "vertebral"]


def risk(setting, seed):
    if isinstance(setting, str):
        train = km.paper_split(setting, seed)
        X_test, y_test = train.X_test, train.y_test
    else:
        train, test = km.gen_data(*setting, seed), km.gen_data(setting[0], 10_000, [seed, 1])
        X_test, y_test = test.X_full, test.y
    return 4 * (1 - km.dr(train.X, train.y, random_state=seed, n_jobs=1).score(X_test, y_test))


if __name__ == "__main__":
    reps, rows = int(sys.argv[1]) if len(sys.argv) > 1 else 100, []
    for setting in SETTINGS:
        risks = Parallel(n_jobs=-1)(delayed(risk)(setting, seed) for seed in range(reps))
        name = setting if isinstance(setting, str) else "model {}, n = {}".format(*setting)
        rows.append(
            {
                "Setting": name,
                "dr()": f"{np.mean(risks):.3f}",
                "Standard error": f"{np.std(risks, ddof=1) / reps**0.5:.3f}",
            }
        )
    show(rows)

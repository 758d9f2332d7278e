"""The studies' baseline SVM beside libsvm tuned the same way, on the tables without gaps.

python benchmarks/against_libsvm.py [REPLICATIONS]
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing import show

from drkm4mc.studies.liu_goldberg import LiuGoldberg

CELLS = [("table2", (model, 200)) for model in (1, 2, 3)] + [("table4", ("liver",)), ("table4", ("vertebral",))]


def risks(table, cell, rep):
    study = LiuGoldberg(table)
    setting, (_, y, X, X_test, y_test) = study.data(cell, rep, 0)
    scaler, costs = StandardScaler().fit(X), float(setting.p) ** np.arange(-6, 7)
    peer = GridSearchCV(SVC(gamma=1 / setting.p), {"C": costs}, cv=KFold(10)).fit(scaler.transform(X), y)
    return study.replicate(cell, rep, 0)("Full"), 4 * (1 - peer.score(scaler.transform(X_test), y_test))


if __name__ == "__main__":
    reps, rows = int(sys.argv[1]) if len(sys.argv) > 1 else 20, []
    for table, cell in CELLS:
        ours, peer = np.transpose(Parallel(n_jobs=-1)(delayed(risks)(table, cell, rep) for rep in range(reps)))
        difference = f"{np.mean(ours - peer):+.3f} ± {np.std(ours - peer, ddof=1) / reps**0.5:.3f}"
        name = cell[0] if table == "table4" else "model {}, n = {}".format(*cell)
        rows.append(
            {"Setting": name, "drkm4mc": f"{ours.mean():.3f}", "libsvm": f"{peer.mean():.3f}", "Difference": difference}
        )
    show(rows)

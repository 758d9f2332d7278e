"""How far predict_proba is from model 1's true probabilities: ten bins, 1,000 training rows, 20 replications.

python benchmarks/calibration.py
"""

import warnings

import numpy as np
from timing import show

import drkm4mc as km

GAPS = {
    "none": lambda d: d.X_full,
    "half the rows, mildly dependent on the label": lambda d: km.make_gaps(
        d.X_full, [1], 0.5, "mar", y=d.y, strength=1, random_state=0
    ),
    "the paper's": lambda d: d.X,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", km.GapsMatterWarning)
    test, rows = km.gen_data(1, 10_000, 999), []
    for name, gaps in GAPS.items():
        distances = []
        for seed in range(20):
            d = km.gen_data(1, 1000, seed)
            chance = km.dr(gaps(d), d.y, random_state=seed).predict_proba(test.X_full)[:, 1]
            bins = np.minimum(10 * chance, 9).astype(int)
            distances.append(np.abs(np.bincount(bins, chance - test.probability)).sum() / len(chance))
        rows.append({"Gaps": name, "Mean distance from the truth": f"{np.mean(distances):.3f}"})
    show(rows)

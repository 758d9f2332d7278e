"""dr() on tables of many sorts, beside the recorded losses of AutoGluon, CatBoost, LightGBM and a linear model.

python benchmarks/varied_tables.py FOLDER

FOLDER is named varied. It has the tables as CSV files, and peers.txt, which has each peer's loss on the same folds.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from ablation_cases import real_table
from joblib import Parallel, delayed
from scipy.stats import gmean
from timing import show

PEERS = ["autogluon", "catboost", "lightgbm", "linear"]
SEEDS = range(2)


def mean_loss(path):
    warnings.simplefilter("ignore")
    return np.mean([real_table(path, seed)[0] for seed in SEEDS])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    losses = pd.read_csv(folder / "peers.txt", index_col="table")[PEERS]
    best = losses.min(axis=1)
    losses.insert(0, "dr()", Parallel(-1)(delayed(mean_loss)(folder / f"{name}.csv") for name in losses.index))
    ratios = losses.div(best, axis=0)
    ratios.loc["**All**"] = ratios.apply(gmean)
    show(ratios.map("{:.3f}".format).reset_index())

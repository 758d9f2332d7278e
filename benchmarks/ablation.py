"""What each mechanism of the default learner earns: the loss and the time without it, over those with it.

python benchmarks/ablation.py FOLDER [all]

FOLDER has the folders incomplete, large, continuous, survival and varied, of CSV files. Without `all`, only the
`QUICK_TABLES` among them are used. It needs the `bench` extra.
"""

import sys
import warnings
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd
from ablation_cases import SIMULATED, real_tables, warm_up
from joblib import Parallel, delayed
from scipy.stats import gmean
from timing import show

QUICK_TABLES = [
    *("births", "help", "hepatitis", "house_votes", "hypothyroid", "students"),
    *("birthweight", "grinnell", "vocabulary", "colon", "pbc3", "cars", "churn", "meats", "salary"),
]
SIMULATED_SEEDS = range(2)
NEXT_TO_NOTHING = 1e-9
# What stands in for each mechanism, by its place in drkm4mc.learners.default.
WITHOUT = {
    "Trees": {"as_given.grow_forests": lambda *_: []},
    "Dropping the trees' useless columns": {"as_given.without_useless_columns": lambda _, __, boosted: boosted},
    "The line": {"as_given.choose_ridge": lambda _: 1e6},
    "Fitting the stacks": {"stacking.STIFFNESS": 1e6},
    "Learning the kernel's weights": {"kernel.ard.WEIGHT_SEARCH": (1, 256, 0.0)},
    "Balanced blocks": {"kernel.ard.BLOCK_BALANCE": 0},
    "The kernel's steps": {"kernel.terms.STEPS_PER_COLUMN": 0},
    "Choosing λ": {"as_given.KERNEL_RIDGES": (1.3,)},
    "Less weight for rare flags": {"problem.FULL_FLAG_GAPS": NEXT_TO_NOTHING},
    "The kernel's correction": {
        "correction._solve_steps": lambda _, solver, *__: [0 * np.array([solver.coordinates] * 2)]
    },
    "Discounting a wrong imputer": {"correction._imputers_credit": lambda *_: 1.0},
}


def run(mechanism, kind, name, case, seed):
    warnings.simplefilter("ignore")
    warm_up()
    with ExitStack() as patches:
        for place, stand_in in WITHOUT.get(mechanism, {}).items():
            patches.enter_context(patch(f"drkm4mc.learners.default.{place}", stand_in))
        loss, seconds = case(seed)
    return {"mechanism": mechanism, "kind": kind, "case": name, "loss": loss, "seconds": seconds}


def described(mechanism, ratios):
    loss = ratios["loss"]
    return {
        "Without": mechanism,
        "Real tables": f"{gmean(loss['real']):.3f}",
        "Simulated": f"{gmean(loss['simulated']):.3f}",
        "Worst": f"{loss.max():.2f} ({loss.idxmax()[1]})",
        "Time": f"{gmean(ratios['seconds']):.2f}",
    }


if __name__ == "__main__":
    cases = [
        ("real", f"{folder}/{name}", case, 0)
        for (folder, name), case in real_tables(sys.argv[1]).items()
        if name in QUICK_TABLES or "all" in sys.argv[2:]
    ]
    cases += [("simulated", name, case, seed) for name, case in SIMULATED.items() for seed in SIMULATED_SEEDS]
    runs = Parallel(-1)(delayed(run)(mechanism, *case) for mechanism in ["nothing", *WITHOUT] for case in cases)
    means = pd.DataFrame(runs).groupby(["mechanism", "kind", "case"]).mean()
    show([described(mechanism, means.loc[mechanism] / means.loc["nothing"]) for mechanism in WITHOUT])

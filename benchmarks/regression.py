"""`regress`, `impute` and `pool`: coverage, and error and time beside R's mice.

python benchmarks/regression.py coverage TABLES   how often the 95% intervals of `regress` hold the slopes
python benchmarks/regression.py pooled TABLES     the same for `impute` and `pool`
python benchmarks/regression.py mice TABLES       the RMSE and the processor time, beside mice with 20 imputations
python benchmarks/regression.py nwtco             a case-cohort design, beside the full cohort
python benchmarks/regression.py size ROWS         time and memory

`mice` and `nwtco` need R, with mice and survival.
"""

import io
import resource
import subprocess
import sys
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from regression_cases import KINDS, MODELS, PATTERNS, SLOPES, table
from timing import show

import drkm4mc as km

MICE = """
suppressMessages(library(mice))
tables <- read.csv(file("stdin"))
family <- commandArgs(TRUE)[1]
for (own in split(tables[-1], tables$table)) {
  own$d <- factor(own$d)
  seconds <- system.time({
    completed <- mice(own, m = 20, printFlag = FALSE, seed = 1)
    pooled <- pool(with(completed, glm(y ~ a + b + c + d, family = family)))
  })
  cat(pooled$pooled$estimate[-1], seconds[1] + seconds[2], "\\n")
}
"""


def from_r(code, *arguments, given=None):
    found = subprocess.run(["Rscript", "-e", code, *arguments], input=given, capture_output=True, text=True, check=True)
    return io.StringIO(found.stdout)


def by_regress(X, y, options):
    return km.regress(X, y, keep_extremes=True, **options).table


def by_pooling(X, y, options):
    tables = km.impute(X, y, m=10, random_state=0, **options)
    return km.pool([by_regress(own, y, options) for own in tables], df=len(X) - 5)


def covered(analysis, case, n_rows, n_tables):
    """The share of the tables in which each slope's interval holds it."""
    warnings.simplefilter("ignore")
    found = (analysis(*table(*case, n_rows, np.random.default_rng(seed))).loc[SLOPES.index] for seed in range(n_tables))
    return np.mean([SLOPES.between(own["low"], own["high"]) for own in found], axis=0)


def show_coverage(analysis, models, sizes, n_tables):
    """A cell has the mean over the patterns of gaps and the slopes, and then the least of those twelve."""
    cells = list(product(KINDS, sizes, models))
    shares = Parallel(-1)(
        delayed(covered)(analysis, (kind, pattern, own), n_rows, n_tables)
        for kind, n_rows, own in cells
        for pattern in PATTERNS
    )
    text = [f"{own.mean():.0f}; {own.min():.0f}" for own in 100 * np.reshape(shares, (len(cells), -1))]
    shown = pd.Series(text, pd.MultiIndex.from_tuples(cells, names=["Model", "Rows", None])).unstack(sort=False)
    show(shown.reset_index().astype(str))


def coverage(n_tables):
    show_coverage(by_regress, MODELS[1:], [300, 3000], n_tables)


def pooled(n_tables):
    show_coverage(by_pooling, MODELS[:1], [300], n_tables)


def mice(n_tables):
    shown = []
    for (kind, family), n_rows in product([("linear", "gaussian"), ("logistic", "binomial")], [300, 3000]):
        tables = [
            table(kind, PATTERNS[seed % 3], "both right", n_rows, np.random.default_rng(seed))
            for seed in range(n_tables)
        ]
        start = time.process_time()
        ours = np.array([by_regress(*own).loc[SLOPES.index, "estimate"] for own in tables])
        seconds = time.process_time() - start
        stacked = pd.concat({number: X.assign(y=1 * y) for number, (X, y, _) in enumerate(tables)}, names=["table"])
        theirs = np.loadtxt(from_r(MICE, family, given=stacked.droplevel(1).to_csv()))
        ratio = np.linalg.norm(ours - SLOPES.to_numpy()) / np.linalg.norm(theirs[:, :-1] - SLOPES.to_numpy())
        shown.append([kind, str(n_rows), f"{ratio:.2f}", f"{theirs[:, -1].sum() / seconds:.0f}"])
    show(pd.DataFrame(shown, columns=["Model", "Rows", "RMSE over mice's", "Times faster"]))


def nwtco():
    cohort = pd.read_csv(from_r("write.csv(survival::nwtco, row.names = FALSE)"))
    X, y = cohort[["histol", "stage", "age", "instit"]], km.surv(cohort["edrel"], cohort["rel"])
    terms = "factor(histol) + factor(stage) + I(age / 12)"
    is_kept = cohort["in.subcohort"] | (cohort["rel"] == 1)
    sampled = km.regress(X.assign(histol=X["histol"].where(is_kept)), y, terms)
    found = {
        "Full cohort": km.regress(X, y, terms).table,
        "regress": sampled.table,
        "Complete cases": sampled.complete_cases,
    }
    text = "{0[estimate]:.2f} ({0[standard_error]:.2f})".format
    show(pd.DataFrame({name: own.apply(text, axis=1) for name, own in found.items()}).reset_index())


def size(n_rows):
    for kind in ("logistic", "Cox"):
        rng = np.random.default_rng(0)
        X, y, options = table(kind, "scattered", "both right", n_rows, rng)
        X = X.join(pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("noise"))
        start = time.perf_counter()
        km.regress(X, y, **options)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{kind}: {time.perf_counter() - start:.0f} s, and a peak so far of {peak:.1f} GB")


if __name__ == "__main__":
    {own.__name__: own for own in (coverage, pooled, mice, nwtco, size)}[sys.argv[1]](*map(int, sys.argv[2:]))

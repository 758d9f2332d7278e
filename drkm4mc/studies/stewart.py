"""The two simulations of Stewart, Zeng & Wu (2018), with WCC and DR added."""

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from drkm4mc import strategies
from drkm4mc.datasets.real import bundled
from drkm4mc.datasets.stewart import chained_gaps, first_column_gaps, logistic_boundary, two_normals
from drkm4mc.estimators.classifiers import ESTIMATORS, CompleteCaseClassifier
from drkm4mc.studies.figures import box_plots
from drkm4mc.studies.runner import Cell, seed_for
from drkm4mc.studies.tables import failures, write_tables

SCALE = "AOPE: points of test error above the oracle's"
ROWS_1, ROWS_2, VALIDATION_ROWS = 500, 300, 10_000
_ROUNDING = 0.05  # the published quartiles have one decimal


def _svm(kernel: str, n: int, p: int, seed: int) -> CompleteCaseClassifier:
    """An SVM on n standardised rows, its cost and width chosen by the five-fold error."""
    costs = 2.0 ** np.arange(-5, 6, 1 if kernel == "linear" else 2)
    return CompleteCaseClassifier(
        1 / (2 * n * costs),
        np.array([0.25, 1, 4]) / p,
        kernel=kernel,
        loss="hinge",
        unskew=False,
        criterion="error",
        solver="dense",
        tol=1e-3,
        n_jobs=1,
        random_state=seed,
    )


def _error(method: str, kernel: str, X: np.ndarray, y: np.ndarray, validation: tuple, seed: int) -> float:
    complete, (n, p) = ~np.isnan(X).any(axis=1), X.shape
    if method == "CC" and len(set(y[complete])) == 1:  # all that such rows can teach
        return 100 * np.mean(validation[1] != y[complete][0])
    svm = _svm(kernel, max(1, complete.sum()) if method == "CC" else n, p, seed)
    makers: dict[str, Callable[[], Any]] = {
        "CC": lambda: svm,
        "Imp": lambda: strategies.MeanImputationClassifier(svm),
        "KNN": lambda: strategies.KNNImputationClassifier(svm),
        "MI": lambda: strategies.MultipleImputationClassifier(svm, imputer="regression", random_state=seed),
        "PC": lambda: strategies.ProbabilityConstraintClassifier(svm.lam[::5], random_state=seed),
        "WCC": lambda: ESTIMATORS["wcc"](kernel=kernel, n_jobs=1, random_state=seed),
        "DR": lambda: ESTIMATORS["dr"](kernel=kernel, n_jobs=1, random_state=seed),
    }
    return 100 * np.mean(makers[method]().fit(X, y).predict(validation[0]) != validation[1])


@lru_cache(maxsize=16)
def _complete(setting: Cell, rep: int, seed: int) -> tuple[np.ndarray, np.ndarray, tuple, str, float]:
    """What the cells that differ only in their gaps share: rows, validation rows, kernel and the oracle's error."""
    rng, kernel = np.random.default_rng(seed_for(seed, *setting, rep)), "rbf" if setting == ("nonlinear",) else "linear"
    if isinstance(setting[0], str):
        (X, y), validation = (logistic_boundary(n, setting[0], rng) for n in (ROWS_2, VALIDATION_ROWS))
    else:
        (X, y), validation = (two_normals(n, setting[0], setting[1], rng) for n in (ROWS_1, VALIDATION_ROWS))
    return X, y, validation, kernel, _error("CC", kernel, X, y, validation, int(rng.integers(2**31)))


class _Stewart:
    name: str
    keys: tuple[str, ...]
    score = "aope"

    def _gaps(self, X: np.ndarray, y: np.ndarray, cell: Cell, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def replicate(self, cell: Cell, rep: int, seed: int) -> Callable[[str], float | None]:
        full, y, validation, kernel, oracle = _complete(cell[: len(self.keys) // 2], rep, seed)
        X = self._gaps(full, y, cell, np.random.default_rng(seed_for(seed, *cell, rep)))

        def aope(method: str) -> float | None:
            if method == "PC" and kernel != "linear":
                return None
            return _error(method, kernel, X, y, validation, seed_for(seed, *cell, rep, method)) - oracle

        return aope

    def report(self, replications: pd.DataFrame, folder: Path) -> str:
        keys, groups = [*self.keys, "method"], replications.groupby([*self.keys, "method"], sort=False)["aope"]
        replications.to_csv(folder / "replications.csv", index=False, float_format="%.10g")
        ours = pd.DataFrame({"median": groups.median(), "q1": groups.quantile(0.25), "q3": groups.quantile(0.75)})
        ours.to_csv(folder / "summary.csv", float_format="%.4g")
        both = ours.assign(failed=groups.size() - groups.count()).reset_index()
        both = both.merge(bundled(self.name), "left", keys, suffixes=("", "_published"))
        inside = both["median"].round(9).between(both["q1_published"] - _ROUNDING, both["q3_published"] + _ROUNDING)
        both["inside"] = inside.astype("boolean").mask(both["median_published"].isna())
        both.to_csv(folder / "comparison.csv", index=False, float_format="%.4g")

        shown = both[keys].copy()
        for column, suffix in (("ours", ""), ("published", "_published")):
            values = both[[f"{stat}{suffix}" for stat in ours]].to_numpy()
            shown[column] = ["" if np.isnan(row[0]) else "{:.1f} [{:.1f}, {:.1f}]".format(*row) for row in values]
        shown["inside"], shown["failed"] = both["inside"].map({True: "yes", False: "no"}).fillna(""), both["failed"]
        notes = [
            f"{SCALE}; median [quartiles] of {replications['rep'].nunique()} replications.",
            f"{both['inside'].sum()} of {both['inside'].count()} medians lie inside the published quartiles.",
            *failures(replications),
        ]
        pooled = {"method": lambda table: table["method"] + " " + table["mechanism"].str.replace("_", " ")}
        medians = both.assign(**pooled, aope=both["median"])
        marks = medians.groupby([self.keys[0], "method"], as_index=False).agg(aope=("median_published", "median"))
        title = "Medians of the cells, by method and mechanism"
        box_plots(medians, marks, self.keys[0], "aope", title, "AOPE, points", "published").savefig(
            folder / "figure.png"
        )
        return write_tables(f"Stewart, Zeng and Wu, simulation {self.name[-1]}", shown, notes, folder)


class Stewart1(_Stewart):
    name = "stewart1"
    keys: tuple[str, ...] = ("p", "bayes", "missing", "mechanism", "beta")
    cells: list[Cell] = list(
        product(
            [2, 20, 200], [0.1, 0.25, 0.4], [0.1, 0.4, 0.7], ["MAR_X", "MAR_XY", "MNAR_X", "MNAR_XY"], [-5, -1, 0, 1, 5]
        )
    )
    methods: tuple[str, ...] = ("CC", "WCC", "DR")

    def _gaps(self, X: np.ndarray, y: np.ndarray, cell: Cell, rng: np.random.Generator) -> np.ndarray:
        return first_column_gaps(X, y, cell[3], cell[4], cell[2], rng)


class Stewart2(_Stewart):
    name = "stewart2"
    keys: tuple[str, ...] = ("boundary", "mechanism", "beta")
    cells: list[Cell] = list(product(["linear", "nonlinear"], ["MAR_X", "MAR_XY"], [-6, -2, 0, 2, 6]))
    methods: tuple[str, ...] = ("CC", "Imp", "KNN", "MI", "PC", "WCC", "DR")

    def _gaps(self, X: np.ndarray, y: np.ndarray, cell: Cell, rng: np.random.Generator) -> np.ndarray:
        return chained_gaps(X, y, cell[1], cell[2], rng)

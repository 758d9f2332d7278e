"""The two simulations of Stewart, Zeng & Wu (2018), with WCC and DR added."""

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from drkm4mc import strategies
from drkm4mc.datasets.real import bundled
from drkm4mc.datasets.stewart import chained_gaps, first_column_gaps, logistic_boundary, two_normals
from drkm4mc.estimators.classifiers import ESTIMATORS, CompleteCaseClassifier
from drkm4mc.options import KernelName
from drkm4mc.studies.figures import box_plots
from drkm4mc.studies.runner import Cell, seed_for
from drkm4mc.studies.tables import run_notes, write_tables, yes_or_no

SCALE = "AOPE: points of test error above the oracle's"
ROWS_1 = 500  # training rows in simulation 1
ROWS_2 = 300  # and in simulation 2
VALIDATION_ROWS = 10_000
_ROUNDING = 0.05  # the published quartiles have one decimal


class _Rows(NamedTuple):
    X: np.ndarray  # shape (n, p)
    y: np.ndarray  # ±1, shape (n,)


class _CompleteData(NamedTuple):
    """What the cells that differ only in their gaps share."""

    train: _Rows
    validation: _Rows
    kernel: KernelName
    oracle_error: float


def _svm(kernel: KernelName, n: int, p: int, seed: int) -> CompleteCaseClassifier:
    """An SVM on n standardised rows, its cost and width chosen by the five-fold error."""
    if kernel == "linear":
        costs = 2.0 ** np.arange(-5, 6)
        sigma = None
    else:
        costs = 2.0 ** np.arange(-5, 6, 2)
        sigma = np.array([0.25, 1, 4]) / p
    return CompleteCaseClassifier(
        lam=1 / (2 * n * costs),
        sigma=sigma,
        kernel=kernel,
        loss="hinge",
        unskew=False,
        criterion="error",
        solver="dense",
        tol=1e-3,
        n_jobs=1,
        random_state=seed,
    )


def _classifier(method: str, kernel: KernelName, n: int, p: int, seed: int) -> BaseEstimator:
    """The unfitted classifier of a method that will train on n rows."""
    if method in ("WCC", "DR"):
        return ESTIMATORS[method.lower()](kernel=kernel, n_jobs=1, random_state=seed)
    svm = _svm(kernel, n, p, seed)
    makers: dict[str, Callable[[], BaseEstimator]] = {
        "CC": lambda: svm,
        "Imp": lambda: strategies.MeanImputationClassifier(svm),
        "KNN": lambda: strategies.KNNImputationClassifier(svm),
        "MI": lambda: strategies.MultipleImputationClassifier(svm, imputer="regression", random_state=seed),
        "PC": lambda: strategies.ProbabilityConstraintClassifier(np.asarray(svm.lam)[::5], random_state=seed),
    }
    return makers[method]()


def _error(method: str, kernel: KernelName, train: _Rows, validation: _Rows, seed: int) -> float:
    """A method's validation error, in per cent."""
    n, p = train.X.shape
    if method == "CC":
        is_complete = ~np.isnan(train.X).any(axis=1)
        labels = train.y[is_complete]
        if len(set(labels)) == 1:  # all that such rows can teach
            return 100 * np.mean(validation.y != labels[0])
        n = max(1, len(labels))
    classifier = _classifier(method, kernel, n, p, seed).fit(train.X, train.y)
    return 100 * np.mean(classifier.predict(validation.X) != validation.y)


def _with_oracle(train: _Rows, validation: _Rows, kernel: KernelName, rng: np.random.Generator) -> _CompleteData:
    """The oracle is the SVM on the training rows before they get their gaps."""
    oracle_error = _error("CC", kernel, train, validation, seed=int(rng.integers(2**31)))
    return _CompleteData(train, validation, kernel, oracle_error)


@lru_cache(maxsize=16)
def _complete_data_1(p: int, bayes: float, rep: int, seed: int) -> _CompleteData:
    rng = np.random.default_rng(seed_for(seed, p, bayes, rep))
    train = _Rows(*two_normals(ROWS_1, p, bayes, rng))
    validation = _Rows(*two_normals(VALIDATION_ROWS, p, bayes, rng))
    return _with_oracle(train, validation, "linear", rng)


@lru_cache(maxsize=16)
def _complete_data_2(boundary: str, rep: int, seed: int) -> _CompleteData:
    rng = np.random.default_rng(seed_for(seed, boundary, rep))
    train = _Rows(*logistic_boundary(ROWS_2, boundary, rng))
    validation = _Rows(*logistic_boundary(VALIDATION_ROWS, boundary, rng))
    kernel: KernelName = "rbf" if boundary == "nonlinear" else "linear"
    return _with_oracle(train, validation, kernel, rng)


class _Stewart:
    """What the two simulations share. Each supplies its complete data and its gaps."""

    name: str
    keys: tuple[str, ...]
    score = "aope"
    revision = 1

    def _data(self, cell: Cell, rep: int, seed: int, rng: np.random.Generator) -> tuple[_CompleteData, np.ndarray]:
        """The complete data, and their training X with gaps drawn from `rng`."""
        raise NotImplementedError

    def replicate(self, cell: Cell, rep: int, seed: int) -> Callable[[str], float | None]:
        rng = np.random.default_rng(seed_for(seed, *cell, rep))
        complete, X = self._data(cell, rep, seed, rng)
        train = _Rows(X, complete.train.y)

        def aope(method: str) -> float | None:
            if method == "PC" and complete.kernel != "linear":
                return None
            error = _error(method, complete.kernel, train, complete.validation, seed_for(seed, *cell, rep, method))
            return error - complete.oracle_error

        return aope

    def report(self, replications: pd.DataFrame, folder: Path) -> str:
        keys = [*self.keys, "method"]
        replications.to_csv(folder / "replications.csv", index=False, float_format="%.10g")

        scores = replications.groupby(keys, sort=False)["aope"]
        summary = pd.DataFrame({"median": scores.median(), "q1": scores.quantile(0.25), "q3": scores.quantile(0.75)})
        summary.to_csv(folder / "summary.csv", float_format="%.4g")

        summary["failed"] = scores.size() - scores.count()
        comparison = _compare(summary.reset_index(), bundled(self.name), keys)
        comparison.to_csv(folder / "comparison.csv", index=False, float_format="%.4g")

        _plot(comparison, panel=self.keys[0], folder=folder)
        title = f"Stewart, Zeng and Wu, simulation {self.name.removeprefix('stewart')}"
        return write_tables(title, _as_text(comparison, keys), _notes(replications, comparison), folder)


class Stewart1(_Stewart):
    """Two normal classes, with gaps in the first column."""

    name = "stewart1"
    keys: tuple[str, ...] = ("p", "bayes", "missing", "mechanism", "beta")
    cells: list[Cell] = list(
        product(
            [2, 20, 200],
            [0.1, 0.25, 0.4],
            [0.1, 0.4, 0.7],
            ["MAR_X", "MAR_XY", "MNAR_X", "MNAR_XY"],
            [-5, -1, 0, 1, 5],
        )
    )
    methods: tuple[str, ...] = ("CC", "WCC", "DR")

    def _data(self, cell: Cell, rep: int, seed: int, rng: np.random.Generator) -> tuple[_CompleteData, np.ndarray]:
        p, bayes, missing_rate, mechanism, beta = cell
        complete = _complete_data_1(p, bayes, rep, seed)
        X = first_column_gaps(complete.train.X, complete.train.y, mechanism, beta, missing_rate, rng)
        return complete, X


class Stewart2(_Stewart):
    """A linear or spherical boundary, with gaps in every column but the last."""

    name = "stewart2"
    keys: tuple[str, ...] = ("boundary", "mechanism", "beta")
    cells: list[Cell] = list(product(["linear", "nonlinear"], ["MAR_X", "MAR_XY"], [-6, -2, 0, 2, 6]))
    methods: tuple[str, ...] = ("CC", "Imp", "KNN", "MI", "PC", "WCC", "DR")

    def _data(self, cell: Cell, rep: int, seed: int, rng: np.random.Generator) -> tuple[_CompleteData, np.ndarray]:
        boundary, mechanism, beta = cell
        complete = _complete_data_2(boundary, rep, seed)
        X = chained_gaps(complete.train.X, complete.train.y, mechanism, beta, rng)
        return complete, X


def _compare(summary: pd.DataFrame, published: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Our quartiles beside the published ones, with whether our median lies inside theirs."""
    comparison = summary.merge(published, how="left", on=keys, suffixes=("", "_published"))
    low = comparison["q1_published"] - _ROUNDING
    high = comparison["q3_published"] + _ROUNDING
    inside = comparison["median"].round(9).between(low, high)
    comparison["inside"] = inside.astype("boolean").mask(comparison["median_published"].isna())
    return comparison


def _quartiles_as_text(quartiles: pd.DataFrame) -> list[str]:
    return ["" if np.isnan(median) else f"{median:.1f} [{q1:.1f}, {q3:.1f}]" for median, q1, q3 in quartiles.to_numpy()]


def _as_text(comparison: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    shown = comparison[keys].copy()
    shown["ours"] = _quartiles_as_text(comparison[["median", "q1", "q3"]])
    shown["published"] = _quartiles_as_text(comparison[["median_published", "q1_published", "q3_published"]])
    shown["inside"] = yes_or_no(comparison["inside"])
    shown["failed"] = comparison["failed"]
    return shown


def _notes(replications: pd.DataFrame, comparison: pd.DataFrame) -> list[str]:
    inside = comparison["inside"]
    return [
        f"{SCALE}; median [quartiles] of {replications['rep'].nunique()} replications.",
        f"{inside.sum()} of {inside.count()} medians lie inside the published quartiles.",
        *run_notes(replications),
    ]


def _plot(comparison: pd.DataFrame, panel: str, folder: Path) -> None:
    """A box for each method and mechanism, over the medians of its cells."""
    box_names = comparison["method"] + " " + comparison["mechanism"].str.replace("_", " ")
    medians = comparison.assign(method=box_names, aope=comparison["median"])
    marks = medians.groupby([panel, "method"], as_index=False).agg(aope=("median_published", "median"))
    title = "Medians of the cells, by method and mechanism"
    figure = box_plots(medians, marks, panel, score="aope", title=title, label="AOPE, points", mark_label="published")
    figure.savefig(folder / "figure.png")

"""Every way of handling a table's gaps, on the same folds, with the uncertainty of their differences."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import ClassifierMixin

from drkm4mc import strategies
from drkm4mc.assessment.evaluation import mean_and_standard_error, subject_errors
from drkm4mc.estimators.classifiers import ESTIMATORS
from drkm4mc.missing.methods import DR
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.propensity import seeded_clone
from drkm4mc.missing.recipe import Recipe
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.options import Seed, UnsuitableTableError, check_choice, check_fraction, random_streams
from drkm4mc.parallel import single_threaded_blas, with_progress
from drkm4mc.reporting.axes import literal, new_axes
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.labelled import read_labelled
from drkm4mc.tuning.folds import Folds, make_splits
from drkm4mc.tuning.grid import judging_floor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STRATEGIES: dict[str, Any] = {
    **ESTIMATORS,
    "mean": strategies.MeanImputationClassifier,
    "knn": strategies.KNNImputationClassifier,
    "multiple": strategies.MultipleImputationClassifier,
    "expected_kernel": strategies.ExpectedKernelClassifier,
    "probability_constraint": strategies.ProbabilityConstraintClassifier,
    "geometric_margin": strategies.GeometricMarginClassifier,
    "pattern_mixture": strategies.PatternMixtureClassifier,
}
_COLUMNS = ["error", "standard_error", "excess", "excess_low", "excess_high", "observed_error", "seconds"]


@dataclass(frozen=True, repr=False)
class Comparison:
    """`table` has a row for each strategy, best first. `skipped` gives the reason for each that could not run.

    `error` is the doubly robust estimate of the error on rows without gaps, `excess` is that minus the
    best's, and `observed_error` is the error on the held-out rows as they stand.
    """

    table: pd.DataFrame
    skipped: dict[str, str]
    level: float

    def __repr__(self) -> str:
        shown = pd.DataFrame(
            [
                (
                    f"{100 * r.error:.1f} +/- {100 * r.standard_error:.1f}",
                    f"{100 * r.excess:.1f} ({100 * r.excess_low:.1f} to {100 * r.excess_high:.1f})" if i else "best",
                    f"{100 * r.observed_error:.1f}",
                    f"{r.seconds:.1f}",
                )
                for i, r in enumerate(self.table.itertuples())
            ],
            self.table.index.rename(None),
            ["DR error, %", f"above the best ({self.level:.0%})", "rows as given, %", "seconds"],
        )
        return "\n".join([shown.to_string(), *(f"Not run: {name}: {reason}" for name, reason in self.skipped.items())])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each strategy's excess error over the best, with its interval."""
        ax = new_axes(ax)
        percent = 100 * self.table
        places = np.arange(len(percent))
        ax.errorbar(percent["excess"], places, xerr=percent["excess_high"] - percent["excess"], fmt="o", capsize=3)
        ax.axvline(0, color="grey", linewidth=1)
        ax.set_yticks(places, [f"{literal(name)} ({error:.1f}%)" for name, error in percent["error"].items()])
        ax.set(xlabel=f"points of error above the best, with {self.level:.0%} interval", title="Doubly robust error")
        ax.invert_yaxis()
        return ax


class _Entry(NamedTuple):
    """A classifier, and the errors by which it declines a table. Any other is a bug, and is raised."""

    estimator: ClassifierMixin
    refusals: tuple[type[Exception], ...]


class _Outcome(NamedTuple):
    """The labels of a fold's held-out rows and then of their weighted sample, and the time taken."""

    labels: np.ndarray
    seconds: float


class _JudgedFold(NamedTuple):
    train: Subjects
    held: Subjects
    sample: WeightedSample


def _entries(estimators: Any, names: Sequence[str]) -> dict[str, _Entry]:
    for name in names:
        check_choice("strategy", name, STRATEGIES)
    entries = {name: _Entry(STRATEGIES[name](), (UnsuitableTableError, MemoryError)) for name in names}
    if hasattr(estimators, "fit"):
        estimators = [estimators]
    if isinstance(estimators, Mapping):
        given = list(estimators.items())
    else:
        given = [(type(estimator).__name__, estimator) for estimator in estimators]
    for name, estimator in given:
        if name in entries:
            raise ValueError(f"Two estimators are called {name!r}. Pass a dict that gives each its own name.")
        entries[name] = _Entry(estimator, (ValueError, MemoryError))
    return entries


def _attempt(entry: _Entry, X: TableLike, y: np.ndarray, new: TableLike, seed: int) -> _Outcome | str:
    """Predictions for `new`, or the reason that there are none."""
    start = time.perf_counter()
    try:
        labels = seeded_clone(entry.estimator, seed).fit(X, y).predict(new)
    except entry.refusals as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return _Outcome(np.ravel(labels), time.perf_counter() - start)


def compare(
    X: TableLike,
    y: ArrayLike,
    estimators: Mapping[str, ClassifierMixin] | Sequence[ClassifierMixin] = (),
    *,
    strategies: Sequence[str] = tuple(STRATEGIES),
    cv: Folds = 5,
    level: float = 0.95,
    n_jobs: int | None = -1,
    random_state: Seed = None,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate the strategies for missing values on one table, each tuned inside every fold.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
    estimators : dict or list of scikit-learn classifiers, default=()
        Compared as well. They get an array, or a DataFrame if X is one or has categories, with NaN for gaps.
    strategies : list of names, default=all
        The built-in strategies to run.
    cv : int, splitter or list of splits, default=5
    level : float, default=0.95
        The confidence level of the intervals.
    n_jobs : int or None, default=-1
        Processes.
    random_state : int, Generator or RandomState, optional
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import drkm4mc as km
    >>> d = km.gen_data(model=1, n=200, random_state=0)
    >>> km.compare(d.X, d.y, strategies=["cc", "dr"], cv=3, n_jobs=1, random_state=0).table.index.tolist()
    ['dr', 'cc']
    """
    entries = _entries(estimators, strategies)
    level = check_fraction("level", level)
    rows = read_labelled(X, y)
    subjects = Subjects.from_rows(rows)
    rng = random_streams(random_state)[0]
    splits = make_splits(cv, subjects, rows.kept, rng)
    if np.bincount(np.concatenate([split.held for split in splits])).max() > 1:
        raise ValueError("cv holds some rows out twice, which would make the intervals too narrow. Use plain folds.")
    floor = judging_floor(Recipe(DR), subjects, len(subjects))
    seed = int(rng.integers(2**31))
    folds = [_judged_fold(subjects.take(split.train), subjects.take(split.held), floor, rng) for split in splits]

    decode = rows.schema.decode if isinstance(X, pd.DataFrame) or rows.schema.categories else np.asarray
    tables = [
        (decode(fold.train.X), rows.classes[fold.train.y], decode(np.vstack([fold.held.X, fold.sample.X])))
        for fold in folds
    ]
    attempts = [delayed(_attempt)(entry, *table, seed) for entry, table in product(entries.values(), tables)]
    done = with_progress(
        Parallel(n_jobs, return_as="generator")(attempts), len(attempts), "comparing" if verbose else None
    )
    results = list(done)

    outcomes = {}
    skipped = {}
    for place, name in enumerate(entries):
        by_fold = results[place * len(folds) : (place + 1) * len(folds)]
        reasons = [result for result in by_fold if isinstance(result, str)]
        if reasons:
            skipped[name] = reasons[0]
        else:
            outcomes[name] = by_fold
    if not outcomes:
        listed = " ".join(f"{name}: {reason}" for name, reason in skipped.items())
        raise ValueError(f"No strategy could run on this table. {listed}")
    return Comparison(_rank(outcomes, folds, rows.classes, floor, level), skipped, level)


def _judged_fold(train: Subjects, held: Subjects, floor: float, rng: np.random.Generator) -> _JudgedFold:
    with single_threaded_blas():
        return _JudgedFold(train, held, Recipe(DR).nuisance(train, rng).sample(held, [floor], rng))


def _rank(
    outcomes: dict[str, list[_Outcome]], folds: list[_JudgedFold], classes: np.ndarray, floor: float, level: float
) -> pd.DataFrame:
    errors = {}
    observed = {}
    for name, by_fold in outcomes.items():
        weighted = []
        as_given = []
        for fold, outcome in zip(folds, by_fold, strict=True):
            on_rows, on_sample = np.split(pd.Index(classes).get_indexer(outcome.labels), [len(fold.held)])
            as_given.append(on_rows != fold.held.y)
            weighted.append(subject_errors(fold.sample, on_sample, floor))
        errors[name] = np.concatenate(weighted)
        observed[name] = np.concatenate(as_given).mean()

    ranked = sorted(errors, key=lambda name: errors[name].mean())
    equal = np.ones(len(errors[ranked[0]]))
    table = []
    for name in ranked:
        error, standard_error = mean_and_standard_error(errors[name], equal)
        excess, paired_error = mean_and_standard_error(errors[name] - errors[ranked[0]], equal)
        half_width = ndtri((1 + level) / 2) * paired_error
        seconds = sum(outcome.seconds for outcome in outcomes[name])
        table.append(
            (
                np.clip(error, 0, 1),
                standard_error,
                excess,
                excess - half_width,
                excess + half_width,
                observed[name],
                seconds,
            )
        )
    return pd.DataFrame(table, pd.Index(ranked, name="strategy"), _COLUMNS)

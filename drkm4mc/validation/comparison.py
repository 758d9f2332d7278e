"""Every way of handling a table's gaps, on the same folds, with the uncertainty of their differences."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import ndtri

from drkm4mc import strategies
from drkm4mc.assessment.evaluation import mean_and_standard_error, subject_errors
from drkm4mc.estimators.classifiers import ESTIMATORS
from drkm4mc.missing.methods import DR
from drkm4mc.missing.propensity import seeded_clone
from drkm4mc.missing.recipe import Recipe, streams
from drkm4mc.options import check_choice, check_fraction
from drkm4mc.parallel import single_threaded_blas, with_progress
from drkm4mc.reporting.plots import literal, new_axes
from drkm4mc.tables.labelled import read_training
from drkm4mc.tuning.grid import judging_floor
from drkm4mc.tuning.search import make_splits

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

    def plot(self, ax: Any = None) -> Any:
        """Each strategy's excess error over the best, with its interval."""
        ax, percent = new_axes(ax), 100 * self.table
        places = np.arange(len(percent))
        ax.errorbar(percent["excess"], places, xerr=percent["excess_high"] - percent["excess"], fmt="o", capsize=3)
        ax.axvline(0, color="grey", linewidth=1)
        ax.set_yticks(places, [f"{literal(name)} ({error:.1f}%)" for name, error in percent["error"].items()])
        ax.set(xlabel=f"points of error above the best, with {self.level:.0%} interval", title="Doubly robust error")
        ax.invert_yaxis()
        return ax


def _entries(estimators: Any, names: Any) -> dict[str, Any]:
    for name in names:
        check_choice("strategy", name, STRATEGIES)
    entries = {name: STRATEGIES[name]() for name in names}
    if isinstance(estimators, Mapping):
        given = list(estimators.items())
    else:
        given = [(type(own).__name__, own) for own in ([estimators] if hasattr(estimators, "fit") else estimators)]
    for name, estimator in given:
        if name in entries:
            raise ValueError(f"Two estimators are called {name!r}. Pass a dict that gives each its own name.")
        entries[name] = estimator
    return entries


def _try(estimator: Any, X: Any, y: np.ndarray, new: Any, seed: int) -> tuple[np.ndarray, float] | str:
    """Predictions for `new` and the seconds taken, or the reason that there are none."""
    start = time.perf_counter()
    try:
        return np.asarray(seeded_clone(estimator, seed).fit(X, y).predict(new)), time.perf_counter() - start
    except Exception as error:  # a user's estimator may raise anything
        return str(error).strip().partition("\n")[0] or type(error).__name__


def compare(
    X: Any,
    y: Any,
    estimators: Any = (),
    *,
    strategies: Any = tuple(STRATEGIES),
    cv: Any = 5,
    level: float = 0.95,
    n_jobs: int | None = -1,
    random_state: Any = None,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate the strategies for missing values on one table, each tuned inside every fold.

    Parameters
    ----------
    estimators : dict or list of scikit-learn classifiers
        Compared as well. They get an array, or a DataFrame if X is one or has categories, with NaN for gaps.
    strategies : list of names
        The built-in strategies to run; all by default.
    level : float
        The confidence level of the intervals.
    """
    entries, z = _entries(estimators, strategies), ndtri((1 + check_fraction("level", level)) / 2)
    subjects, schema, classes, kept = read_training(X, y)
    decode = schema.decode if isinstance(X, pd.DataFrame) or schema.groups else np.asarray
    rng, recipe, folds = streams(random_state)[0], Recipe(DR), []
    splits = make_splits(cv, subjects, kept, rng)
    if np.bincount(np.concatenate([held for _, held in splits])).max() > 1:
        raise ValueError("cv holds some rows out twice, which would make the intervals too narrow. Use plain folds.")
    floor, seed = judging_floor(recipe, subjects, len(subjects)), int(rng.integers(2**31))
    with single_threaded_blas():
        for train, held in ((subjects.take(train), subjects.take(held)) for train, held in splits):
            sample = recipe.nuisance(train, rng).sample(held, [floor], rng)
            folds.append((held, sample, (decode(train.X), classes[train.y], decode(np.vstack([held.X, sample.X])))))

    tasks = list(product(entries.values(), folds))
    done = Parallel(n_jobs, return_as="generator")(
        delayed(_try)(estimator, *fold[2], seed) for estimator, fold in tasks
    )
    results = list(with_progress(done, len(tasks), "comparing" if verbose else None))
    errors, rest, skipped = {}, {}, {}
    for k, name in enumerate(entries):
        own = results[k * len(folds) : (k + 1) * len(folds)]
        if reasons := [result for result in own if isinstance(result, str)]:
            skipped[name] = reasons[0]
            continue
        weighted, observed = [], []
        for (held, sample, _), (labels, _) in zip(folds, own, strict=True):
            predicted = pd.Index(classes).get_indexer(labels.ravel())
            observed.append(predicted[: len(held)] != held.y)
            weighted.append(subject_errors(sample, predicted[len(held) :], floor))
        errors[name], rest[name] = (
            np.concatenate(weighted),
            (np.concatenate(observed).mean(), sum(spent for _, spent in own)),
        )
    if not errors:
        raise ValueError(
            f"No strategy could run on this table. {' '.join(f'{name}: {why}' for name, why in skipped.items())}"
        )

    ranked, rows = sorted(errors, key=lambda name: errors[name].mean()), []
    for name in ranked:
        equal = np.ones(len(errors[name]))
        error, spread = mean_and_standard_error(errors[name], equal)
        excess, paired = mean_and_standard_error(errors[name] - errors[ranked[0]], equal)
        rows.append((min(max(error, 0), 1), spread, excess, excess - z * paired, excess + z * paired, *rest[name]))
    return Comparison(pd.DataFrame(rows, pd.Index(ranked, name="strategy"), _COLUMNS), skipped, level)

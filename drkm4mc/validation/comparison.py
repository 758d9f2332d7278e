"""Every way of handling a table's gaps, on the same folds, with the uncertainty of their differences."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import delayed
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from drkm4mc import strategies
from drkm4mc.assessment.estimation.aipw import withheld_note
from drkm4mc.assessment.estimation.cohort import Cohort
from drkm4mc.assessment.estimation.given_table import GivenTable
from drkm4mc.assessment.estimation.intervals import COMPARED_FITS
from drkm4mc.assessment.estimation.metrics import as_number
from drkm4mc.assessment.measures.points import Measured, Points, Predictions
from drkm4mc.assessment.results.differences import PairedPoints, paired_variance_of_fits
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.estimators.choosing import estimator_for
from drkm4mc.estimators.classifiers import ESTIMATORS
from drkm4mc.learners.tuning.folds import Folds, read_folds
from drkm4mc.options import (
    MetricName,
    OutcomeOption,
    Seed,
    UnsuitableTableError,
    check_choice,
    check_fraction,
    random_streams,
)
from drkm4mc.outcomes.kinds import CLASS_KINDS
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.outcomes.log_odds import log_odds_of
from drkm4mc.outcomes.one_vs_rest import winners
from drkm4mc.outcomes.plausibility import check_training_rows
from drkm4mc.parallel import in_processes, with_progress
from drkm4mc.reporting.axes import literal, new_axes
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight, Weighting
from drkm4mc.user_estimators import weight_parameter
from drkm4mc.validation.cross_fitting import (
    FoldFit,
    FoldPlan,
    calibrate_across_folds,
    fit_fold,
    join_folds,
    kind_for,
    with_exposure_set,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STRATEGIES: dict[str, Any] = {
    **ESTIMATORS,
    "mean": strategies.MeanImputationClassifier,
    "knn": strategies.KNNImputationClassifier,
    "multiple": strategies.MultipleImputationClassifier,
    "expected_kernel": strategies.ExpectedKernelClassifier,
    "exponential_family": strategies.ExponentialFamilyClassifier,
    "probability_constraint": strategies.ProbabilityConstraintClassifier,
    "geometric_margin": strategies.GeometricMarginClassifier,
    "pattern_mixture": strategies.PatternMixtureClassifier,
}
_SHOWN_MEASURES = 3


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    table : DataFrame
        A row for each strategy, best first by `metric`. "error", "auc", "brier" and "log_loss" are doubly robust
        estimates for rows without gaps, and the same names with "observed_" are for the held-out rows as they stand.
        A number has "rmse", "mae" and "r2", and a time "concordance", "auc", "brier" and "integrated_brier".
        "standard_error" is that of the first. "excess" is by how much `metric` is worse than the best's, with the
        interval "excess_low" to "excess_high". "seconds" is for training and predicting, summed over the folds.
    skipped : dict
        The reason for each strategy that could not run.
    level : float
    metric : str
        What ranks them: the one asked for or, if that is withheld, the same for the rows as they stand.
    withheld : str or None
        Why there are no figures for complete rows, if there are none. They are then NaN.
    weighting : Weighting or None
        What any sample weights were taken to mean.
    """

    table: pd.DataFrame
    skipped: dict[str, str]
    level: float
    metric: str
    withheld: str | None
    weighting: Weighting | None
    _task: Task
    _coding: str

    def __repr__(self) -> str:
        def as_text(name: str, number: float) -> str:
            return as_number(self._task.measures[name.removeprefix("observed_")], number, self.table[name].iloc[0])

        kinds = ({} if self.withheld else {"had rows been complete": ""}) | {"rows as given": "observed_"}
        shown = {
            (kind, self._task.measures[name].title): self.table[prefix + name].map(partial(as_text, prefix + name))
            for kind, prefix in kinds.items()
            for name in self._task.compared[:_SHOWN_MEASURES]
        }
        excess = self.table[["excess", "excess_low", "excess_high"]].map(partial(as_text, self.metric)).to_numpy()
        shown[self.metric, f"worse than the best ({self.level:.0%})"] = pd.Series(
            ["best", *("{} ({} to {})".format(*row) for row in excess[1:])], self.table.index
        )
        shown["", "seconds"] = self.table["seconds"].map("{:.1f}".format)
        lines = [pd.DataFrame(shown).rename_axis(None).to_string()]
        lines += [f"The outcome is {self._coding}."] if self._coding else []
        lines += [f"The weights are {self.weighting}."] if self.weighting else []
        lines += [f"The measures at the horizon need {self._task.shortfall}."] if self._task.shortfall else []
        lines += [withheld_note(self.withheld)] if self.withheld else []
        reasons = pd.Series(self.skipped, dtype=object)
        return "\n".join(
            [
                *lines,
                *(f"Not run: {', '.join(own.index)}: {reason}" for reason, own in reasons.groupby(reasons, sort=False)),
            ]
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """By how much each strategy is worse than the best, with its interval."""
        ax = new_axes(ax)
        table = self.table
        places = np.arange(len(table))
        ax.errorbar(table["excess"], places, xerr=table["excess_high"] - table["excess"], fmt="o", capsize=3)
        ax.axvline(0, color="grey", linewidth=1)
        ax.set_yticks(places, [f"{literal(name)} ({value:.3f})" for name, value in table[self.metric].items()])
        ax.set(xlabel=f"worse than the best, with {self.level:.0%} interval", title=self.metric.replace("_", " "))
        ax.invert_yaxis()
        return ax


class _Entry(NamedTuple):
    """A classifier, and the errors by which it declines a table. Any other is a bug, and is raised."""

    estimator: BaseEstimator
    refusals: tuple[type[Exception], ...]


def _named(estimators: Any) -> list[tuple[str, Any]]:
    if isinstance(estimators, Mapping):
        return list(estimators.items())
    return [(type(own).__name__, own) for own in ([estimators] if hasattr(estimators, "fit") else estimators)]


def _entries(given: list[tuple[str, Any]], names: Sequence[str], kind: str) -> dict[str, _Entry]:
    for name in names:
        check_choice("strategy", name, STRATEGIES)
    built_in = {name: estimator_for(name, kind, {}) if name in ESTIMATORS else STRATEGIES[name]() for name in names}
    applies = [name for name in names if name in ESTIMATORS or kind in CLASS_KINDS]
    entries = {name: _Entry(built_in[name], (UnsuitableTableError, MemoryError)) for name in applies}
    for name, estimator in given:
        if name in entries:
            raise ValueError(f"Two estimators are called {name!r}. Pass a dict that gives each its own name.")
        entries[name] = _Entry(estimator, (ValueError, MemoryError))
    return entries


class _Attempt(NamedTuple):
    """A fold's held-out predictions, and the same fit's forecasts for all the subjects if it is among the first."""

    fit: FoldFit
    for_all: np.ndarray | None


def _attempt(folds: FoldPlan, entry: _Entry, fold: int) -> _Attempt | str:
    """Or the reason that there are no predictions."""
    if folds.table.has_weights:
        try:
            weight_parameter(entry.estimator)
        except ValueError:
            return "It takes no sample weights."
    try:
        fit = fit_fold(folds, entry.estimator, fold)
        for_all = folds.forecast_rows(fit.fitted) if fold < COMPARED_FITS else None
        return _Attempt(fit._replace(fitted=None), for_all)
    except entry.refusals as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__


def compare(
    X: TableLike,
    y: ArrayLike,
    estimators: Mapping[str, BaseEstimator] | Sequence[BaseEstimator] = (),
    *,
    strategies: Sequence[str] = tuple(STRATEGIES),
    outcome: OutcomeOption = "auto",
    exposure: str | int | None = None,
    keep_extremes: bool = False,
    metric: MetricName | None = None,
    horizon: float | None = None,
    groups: ArrayLike | None = None,
    sample_weight: SampleWeight = None,
    cv: Folds = 5,
    level: float = 0.95,
    n_jobs: int | None = -1,
    random_state: Seed = None,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate the strategies for missing values on one table, each tuned inside every fold.

    A classifier without probabilities gets them from a logistic curve of its decision values, fitted on the other
    folds. The intervals allow for how much the folds' fits vary, and are not adjusted for picking the best.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
    estimators : dict or list of scikit-learn estimators, default=()
        Compared as well. They get the rows in the form of X, gaps and all, but with text as pandas categories.
    strategies : list of names, default=all
        The built-in strategies to run. All but "dr", "wcc" and "cc" are for classes alone.
    outcome, exposure, keep_extremes, horizon
        As in `validate`.
    metric : str, optional
        The measure of `Comparison.table` that ranks them, by default its first: for rows without gaps or, after
        "observed_", for the rows as they stand.
    groups, sample_weight : array-like of shape (n_rows,), optional
        As in `validate`. With survey weights, a strategy that takes none is not run.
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
    given = _named(estimators)
    kind = kind_for(given[0][1] if given else None, y, outcome, exposure)
    entries = {
        name: entry._replace(estimator=with_exposure_set(entry.estimator, exposure))
        for name, entry in _entries(given, strategies, kind).items()
    }
    level = check_fraction("level", level)
    rows = read_labelled(X, y, sample_weight, groups=groups, kind=kind, exposure=exposure)
    check_training_rows(rows, keep_extremes)
    task = make_task(rows.outcome, horizon=horizon)
    asked = metric or task.leading
    check_choice("metric", asked, _metric_names(task))
    table = GivenTable.of(X, rows).with_categories()
    folds = FoldPlan.of(table, read_folds(cv, rows, X, y, groups), task, random_streams(random_state)[0])

    n_folds = len(folds.splits)
    attempts = [delayed(_attempt)(folds, entry, fold) for entry, fold in product(entries.values(), range(n_folds))]
    results = list(with_progress(in_processes(attempts, n_jobs), len(attempts), "comparing" if verbose else None))

    predictions = {}
    by_fit = {}
    seconds = {}
    skipped = {name: "It is for classes alone." for name in strategies if name not in entries}
    for place, (name, entry) in enumerate(entries.items()):
        attempted = results[place * n_folds : (place + 1) * n_folds]
        reasons = [own for own in attempted if isinstance(own, str)]
        if reasons:
            skipped[name] = reasons[0]
        else:
            predictions[name] = _predictions(folds, entry.estimator, [own.fit for own in attempted])
            by_fit[name] = [folds.cohort.at_rows(own.for_all) for own in attempted[:COMPARED_FITS]]
            seconds[name] = sum(own.fit.seconds for own in attempted)
    if not predictions:
        listed = " ".join(f"{name}: {reason}" for name, reason in skipped.items())
        raise ValueError(f"No strategy could run on this table. {listed}")
    misses = (own.if_complete.squared_misses for own in predictions.values())
    withheld = next(filter(None, map(folds.cohort.aipw.reason_to_withhold, misses)), None)
    ranked_by = f"observed_{asked.removeprefix('observed_')}" if withheld else asked
    ranking = _rank(predictions, by_fit, ranked_by, folds.cohort, level).assign(seconds=pd.Series(seconds))
    if withheld:
        ranking[[*task.compared, "standard_error"]] = np.nan
    return Comparison(ranking, skipped, level, ranked_by, withheld, rows.weighting, folds.cohort.task, rows.coding)


def _metric_names(task: Task) -> list[str]:
    return [prefix + name for prefix in ("", "observed_") for name in task.compared]


def _predictions(folds: FoldPlan, estimator: BaseEstimator, fits: list[FoldFit]) -> Predictions:
    forecasts = join_folds(folds, fits)
    if not folds.cohort.task.needs_calibration(estimator):
        return folds.cohort.gather(forecasts, folds.scorers(forecasts))
    values = list(map(log_odds_of, forecasts))
    probabilities = calibrate_across_folds(folds, values)
    calibrated: Any = folds.cohort.gather(probabilities, folds.scorers(probabilities))
    return Predictions(
        *(replace(points, predicted=winners(own)) for points, own in zip(calibrated, values, strict=True))
    )


def _points(predictions: Predictions, metric: str) -> Points:
    return predictions.as_given if metric.startswith("observed_") else predictions.if_complete


def _rank(
    predictions: dict[str, Predictions], by_fit: dict[str, list[Points]], metric: str, cohort: Cohort, level: float
) -> pd.DataFrame:
    """`by_fit` has, for each strategy, what several folds' fits each predict for all the rows as they stand."""
    task = cohort.task

    def measured(own: Predictions, metric: str) -> Measured:
        """One that the folds or the model leave undefined is NaN."""
        points, name = _points(own, metric), metric.removeprefix("observed_")
        found = None if name in task.unavailable(points.forecasts) else task.measures[name].of(points)
        return found or Measured(np.nan, np.zeros(len(points.y)))

    def within_its_range(own: Predictions, metric: str) -> float:
        kind = task.measures[metric.removeprefix("observed_")].kind
        most = 1 if kind in ("proportion", "area", "explained share") else np.inf
        return float(np.clip(measured(own, metric).value, -np.inf if kind == "explained share" else 0, most))

    aipw = None if metric.startswith("observed_") else cohort.aipw
    direction = -1 if task.measures[metric.removeprefix("observed_")].is_higher_better else 1
    values = pd.Series({name: direction * measured(own, metric).value for name, own in predictions.items()})
    ranked = values.sort_values(kind="stable").index.tolist()
    best = measured(predictions[ranked[0]], metric)
    if np.isnan(best.value) and task.shortfall:
        raise ValueError(f"To rank by {metric!r} needs {task.shortfall}.")
    if np.isnan(best.value):
        raise ValueError("No fold holds rows of both classes, so there is no AUC to rank by. Use fewer folds.")

    def half_width_for(strategy: str) -> float:
        """Of the interval for a strategy's difference from the best."""
        pair = PairedPoints(*(_points(predictions[name], metric) for name in (strategy, ranked[0])))
        fits = [PairedPoints(*own) for own in zip(by_fit[strategy], by_fit[ranked[0]], strict=True)]
        influence = measured(predictions[strategy], metric).influence - best.influence
        variance = cohort.units.variance(influence, pair.first.subject)
        variance += paired_variance_of_fits(task.measures[metric.removeprefix("observed_")], pair, fits, variance)
        return cohort.units.quantile(level) * variance**0.5 + (aipw.slack(influence) if aipw else 0.0)

    def row(strategy: str) -> dict[str, float]:
        own = predictions[strategy]
        excess = abs(measured(own, metric).value - best.value)
        half_width = half_width_for(strategy)
        return {name: within_its_range(own, name) for name in _metric_names(task)} | {
            "standard_error": cohort.units.variance(measured(own, task.leading).influence, own.if_complete.subject)
            ** 0.5,
            "excess": excess,
            "excess_low": excess - half_width,
            "excess_high": excess + half_width,
        }

    return pd.DataFrame(list(map(row, ranked)), pd.Index(ranked, name="strategy"))

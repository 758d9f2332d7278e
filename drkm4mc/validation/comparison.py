"""Every way of handling a table's gaps, on the same folds, with the uncertainty of their differences."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np
import pandas as pd
from joblib import delayed
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from drkm4mc import strategies
from drkm4mc.assessment.aipw import withheld_note
from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.intervals import Units
from drkm4mc.assessment.measures import MEASURES, Measured
from drkm4mc.assessment.predictions import Points, Predictions, gather
from drkm4mc.estimators.classifiers import ESTIMATORS
from drkm4mc.learners.tuning.folds import Folds
from drkm4mc.options import MetricName, Seed, UnsuitableTableError, check_choice, check_fraction, random_streams
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.one_vs_rest import winners
from drkm4mc.parallel import in_processes, with_progress
from drkm4mc.reporting.axes import literal, new_axes
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight, Weighting
from drkm4mc.user_estimators import weight_parameter
from drkm4mc.validation.cross_fitting import FoldFit, FoldPlan, calibrate_across_folds, fit_fold, join_folds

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
_MEASURES = ("error", "auc", "brier", "log_loss")
_SHOWN = {"error": "{:.1%}", "auc": "{:.3f}", "brier": "{:.3f}"}


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    table : DataFrame
        A row for each strategy, best first by `metric`. "error", "auc", "brier" and "log_loss" are doubly robust
        estimates for rows without gaps, and the same names with "observed_" are for the held-out rows as they stand.
        "standard_error" is that of "error". "excess" is by how much `metric` is worse than the best's, with the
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
    metric: str = "error"
    withheld: str | None = None
    weighting: Weighting | None = None

    def __repr__(self) -> str:
        form = _SHOWN.get(self.metric.removeprefix("observed_"), "{:.3f}")
        kinds = ({} if self.withheld else {"had rows been complete": ""}) | {"rows as given": "observed_"}
        shown = {
            (kind, MEASURES[name].title): self.table[prefix + name].map(own_form.format)
            for kind, prefix in kinds.items()
            for name, own_form in _SHOWN.items()
        }
        excess = self.table[["excess", "excess_low", "excess_high"]].to_numpy()
        shown[self.metric, f"worse than the best ({self.level:.0%})"] = pd.Series(
            ["best", *(f"{form} ({form} to {form})".format(*row) for row in excess[1:])], self.table.index
        )
        shown["", "seconds"] = self.table["seconds"].map("{:.1f}".format)
        lines = [pd.DataFrame(shown).rename_axis(None).to_string()]
        lines += [f"The weights are {self.weighting}."] if self.weighting else []
        lines += [withheld_note(self.withheld)] if self.withheld else []
        return "\n".join([*lines, *(f"Not run: {name}: {reason}" for name, reason in self.skipped.items())])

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

    estimator: ClassifierMixin
    refusals: tuple[type[Exception], ...]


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


def _attempt(folds: FoldPlan, entry: _Entry, fold: int) -> FoldFit | str:
    """A fold's predictions, or the reason that there are none."""
    if folds.table.has_weights:
        try:
            weight_parameter(entry.estimator)
        except ValueError:
            return "It takes no sample weights."
    try:
        return fit_fold(folds, entry.estimator, fold)._replace(fitted=None)
    except entry.refusals as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__


def compare(
    X: TableLike,
    y: ArrayLike,
    estimators: Mapping[str, ClassifierMixin] | Sequence[ClassifierMixin] = (),
    *,
    strategies: Sequence[str] = tuple(STRATEGIES),
    metric: MetricName = "error",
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
    folds. The intervals are not adjusted for picking the best, nor for the overlap of training sets.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
    estimators : dict or list of scikit-learn classifiers, default=()
        Compared as well. They get the rows in the form of X, gaps and all, but with text as pandas categories.
    strategies : list of names, default=all
        The built-in strategies to run.
    metric : {"error", "auc", "brier", "log_loss"}, or the same after "observed_", default="error"
        What ranks them: for rows without gaps or, with "observed_", for the rows as they stand.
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
    entries = _entries(estimators, strategies)
    check_choice("metric", metric, get_args(MetricName))
    level = check_fraction("level", level)
    rng = random_streams(random_state)[0]
    folds = FoldPlan.of(X, y, groups, sample_weight, cv, rng)
    folds = replace(folds, table=folds.table.with_categories())
    n_folds = len(folds.splits)
    attempts = [delayed(_attempt)(folds, entry, fold) for entry, fold in product(entries.values(), range(n_folds))]
    results = list(with_progress(in_processes(attempts, n_jobs), len(attempts), "comparing" if verbose else None))

    predictions = {}
    seconds = {}
    skipped = {}
    for place, (name, entry) in enumerate(entries.items()):
        fits = results[place * n_folds : (place + 1) * n_folds]
        reasons = [fit for fit in fits if isinstance(fit, str)]
        if reasons:
            skipped[name] = reasons[0]
        else:
            predictions[name] = _predictions(folds, entry.estimator, fits)
            seconds[name] = sum(fit.seconds for fit in fits)
    if not predictions:
        listed = " ".join(f"{name}: {reason}" for name, reason in skipped.items())
        raise ValueError(f"No strategy could run on this table. {listed}")
    misses = (own.if_complete.squared_misses for own in predictions.values())
    withheld = next(filter(None, map(folds.aipw.reason_to_withhold, misses)), None)
    ranked_by = f"observed_{metric.removeprefix('observed_')}" if withheld else metric
    table = _rank(predictions, ranked_by, folds, level).assign(seconds=pd.Series(seconds))
    if withheld:
        table[[*_MEASURES, "standard_error"]] = np.nan
    return Comparison(table, skipped, level, ranked_by, withheld, folds.table.rows.weighting)


def _predictions(folds: FoldPlan, estimator: ClassifierMixin, fits: list[FoldFit]) -> Predictions:
    outputs = join_folds(folds, fits)
    decision = Decision.checked(classes_of(folds.table.rows), None, None)
    has_probabilities = hasattr(estimator, "predict_proba")
    probabilities = outputs if has_probabilities else calibrate_across_folds(folds, outputs)
    predictions = gather(probabilities, folds.subjects, folds.aipw, decision, folds.scorers(probabilities))
    if has_probabilities:
        return predictions
    own_classes = zip(predictions, map(winners, outputs), strict=True)
    return Predictions(*(replace(points, predicted=predicted) for points, predicted in own_classes))


def _points(predictions: Predictions, metric: str) -> Points:
    return predictions.as_given if metric.startswith("observed_") else predictions.if_complete


def _measured(predictions: Predictions, metric: str) -> Measured:
    """An area that the folds leave undefined is NaN."""
    points = _points(predictions, metric)
    return MEASURES[metric.removeprefix("observed_")].of(points) or Measured(np.nan, np.zeros(len(points.y)))


def _rank(predictions: dict[str, Predictions], metric: str, folds: FoldPlan, level: float) -> pd.DataFrame:
    units = Units(folds.subjects.cluster, folds.subjects.weight)
    aipw = None if metric.startswith("observed_") else folds.aipw
    direction = -1 if metric.endswith("auc") else 1
    ranked = sorted(predictions, key=lambda name: direction * _measured(predictions[name], metric).value)
    best = _measured(predictions[ranked[0]], metric)
    if np.isnan(best.value):
        raise ValueError("No fold holds rows of both classes, so there is no AUC to rank by. Use fewer folds.")

    def row(own: Predictions) -> dict[str, float]:
        measured = _measured(own, metric)
        excess = abs(measured.value - best.value)
        difference = measured.influence - best.influence
        half_width = units.half_width(difference, _points(own, metric).subject, level, aipw)
        most = {name: 1 if name.endswith(("error", "auc")) else np.inf for name in get_args(MetricName)}
        return {name: float(np.clip(_measured(own, name).value, 0, limit)) for name, limit in most.items()} | {
            "standard_error": units.variance(_measured(own, "error").influence, own.if_complete.subject) ** 0.5,
            "excess": excess,
            "excess_low": excess - half_width,
            "excess_high": excess + half_width,
        }

    return pd.DataFrame([row(predictions[name]) for name in ranked], pd.Index(ranked, name="strategy"))

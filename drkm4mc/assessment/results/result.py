"""A model's measures on labelled rows: as they stand, and had they been complete."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc.assessment.estimation.aipw import WithheldWarning, withheld_note
from drkm4mc.assessment.estimation.cohort import Run
from drkm4mc.assessment.estimation.given_table import GivenTable
from drkm4mc.assessment.estimation.intervals import Estimate
from drkm4mc.assessment.estimation.metrics import COLUMNS, LEVEL, as_figure, estimate_all, undefined_notes
from drkm4mc.assessment.measures.points import Predictions
from drkm4mc.assessment.results.differences import differences
from drkm4mc.assessment.results.rivals import runs_of_column, runs_of_estimator
from drkm4mc.assessment.results.subgroups import by_subgroup, subgroup_notes
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.options import check_flag, check_fraction
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.tables.weights import Weighting

_NOTABLE_IMPUTER_SHARE = 0.05
_Result = TypeVar("_Result", bound="Assessment")


@dataclass(frozen=True, repr=False)
class Assessment:
    """How well a model did. Print it, or read its fields.

    Every figure is given twice. The plain name is the doubly robust estimate had the rows been complete, and the
    name with `observed` is for the rows as they stand, gaps and all.

    Attributes
    ----------
    metrics : DataFrame
        Its columns are "estimate", "low" and "high", then "observed", "observed_low" and "observed_high": 95%
        intervals. For classes its rows are "error", "baseline_error" (of always naming the commoner class), "auc",
        "average_precision", "brier", "log_loss", "observed_over_expected", "calibration_intercept",
        "calibration_slope", "sensitivity", "specificity", "ppv" and "npv", and for ordered ones also
        "ranked_probability_score". With more than two, each of at least five rows is taken against the rest and the
        mean given. For a number they are "rmse", "baseline_rmse", "mae", "r2", the three of calibration, and the
        "coverage" and "width" of the 90% intervals, and with an exposure "poisson_deviance". For a time to an event
        they are "concordance", "harrell", "auc", "brier", "integrated_brier", the three of calibration and, with a
        threshold, "sensitivity", "specificity", "ppv" and "npv".
    withheld : str or None
        Why there are no figures for complete rows, if there are none. They are then NaN.
    undefined : dict
        The measures that these rows cannot give, which `metrics` leaves out, and what each needs.
    error, standard_error, observed_error, observed_standard_error : float
        Of the leading measure: the error rate, the root mean squared error or the concordance.
    rows, complete_rows, groups : int
        `groups` is the number of independent units.
    corrected : bool
        False if too few rows are complete for the propensity model, so that imputation alone fills the gaps.
    imputer_share : float
        The share of rows that had next to no chance of being complete. The intervals allow for wrong imputations there.
    positive : label or None
        With two classes, the one that sensitivity and the threshold refer to.
    threshold, horizon : float or None
    weighting : Weighting or None
        What any sample weights were taken to mean.
    about_model : list of str
        Which `future_gaps` was taken and what the other would score, where that matters.
    unlabelled_rows : int
        The rows of a file that the command passed over.
    """

    metrics: pd.DataFrame = field(compare=False)
    withheld: str | None
    undefined: dict[str, str]
    error: float
    standard_error: float
    observed_error: float
    observed_standard_error: float
    rows: int
    complete_rows: int
    groups: int
    corrected: bool
    imputer_share: float
    positive: Any
    threshold: float | None
    horizon: float | None
    weighting: Weighting | None
    given: GivenTable = field(compare=False)
    runs: Sequence[Run] = field(compare=False)
    _error: Estimate | None = field(compare=False)
    about_model: list[str] = field(kw_only=True)
    unlabelled_rows: int = field(default=0, kw_only=True)
    _at_other_horizons: Sequence[Self] = field(default=(), kw_only=True, compare=False)

    @property
    def horizons(self) -> list[Any]:
        """All that were asked for. The other fields and methods are for the first."""
        return [self.horizon, *(own.horizon for own in self._at_other_horizons)]

    def at(self, horizon: float | None) -> Self:
        """The result at one of `horizons` alone, from the same fits."""
        if horizon not in self.horizons:
            raise ValueError(
                f"This result's horizons are {self.horizons}. To have {horizon} too, ask for it with them."
            )
        found = [self, *self._at_other_horizons][self.horizons.index(horizon)]
        return replace(found, _at_other_horizons=(), unlabelled_rows=self.unlabelled_rows)

    @property
    def by_horizon(self) -> pd.DataFrame:
        """`metrics` at each of `horizons`, indexed by (horizon, measure)."""
        return pd.concat({own: self.at(own).metrics for own in self.horizons}, names=["horizon", "measure"])

    @property
    def task(self) -> Task:
        return self.runs[0].cohort.task

    @property
    def predictions(self) -> Predictions:
        return self.runs[0].predictions

    @property
    def classes(self) -> np.ndarray:
        return classes_of(self.given.rows, "This").labels

    @property
    def observed_confusion(self) -> pd.DataFrame:
        """The rows by true class (down) and predicted class (across)."""
        return self._confusion(0)

    @property
    def confusion(self) -> pd.DataFrame:
        """The same had they been complete."""
        return self._confusion(1) * (np.nan if self.withheld else 1)

    def _confusion(self, side: int) -> pd.DataFrame:
        classes_of(self.given.rows, "A confusion table")
        return self.task.confusion([run.predictions[side] for run in self.runs])

    def confusion_tables(self) -> dict[str, pd.DataFrame]:
        """By their captions. An outcome without classes has none."""
        sides = ["Rows as given, by true and predicted class", "Had they been complete"]
        tables = {
            caption: self.task.confusion([run.predictions[side] for run in self.runs])
            for side, caption in enumerate(sides[: 1 + self.has_figures_if_complete])
        }
        return {caption: table for caption, table in tables.items() if table is not None}

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        """A confidence interval for `error`, at any level."""
        level = check_fraction("level", level)
        return self._error.interval(level) if self._error else (np.nan, np.nan)

    def by(self, column: str | ArrayLike) -> pd.DataFrame:
        """Every measure within each subgroup or centre.

        Parameters
        ----------
        column : str or array-like of shape (n_rows,)
            A predictor's name, or each row's subgroup. At most 200 subgroups; rows without one make up another.

        Returns
        -------
        DataFrame
            Indexed by (group, measure), with the columns of `metrics`. A figure for which a subgroup is too small is
            NaN: a `WithheldWarning` says why, and so does `attrs["notes"]`. `attrs["rows"]` has the subgroups' sizes.
        """
        table = by_subgroup(self.runs, self.given, column)
        if notes := subgroup_notes(table):
            warnings.warn(" ".join(["Some figures are NaN.", *notes]), WithheldWarning, stacklevel=2)
        return table

    def versus(self, other: Any, *, as_risk: bool = False, unseen: bool = False) -> pd.DataFrame:
        """This model's measures less another's on the same rows, with paired intervals.

        Parameters
        ----------
        other : Assessment, estimator or array-like of shape (n_rows,)
            Another result for these rows; any fitted scikit-learn estimator; or another model's predictions, which are
            risks of the positive class, classes, means, risks by the horizon, or risk scores. After `validate`, an
            estimator that is not fitted is cross-validated on the same folds. So is one that shows that it was fitted
            on these rows. Any other must not have seen them, and one that looks as if it had gets an error.
        as_risk : bool, default=False
            For a time to an event, take predictions as risks by the horizon even where they look like a risk score.
        unseen : bool, default=False
            The other model has never seen these rows, however like this one it is. Judge its predictions as they are.

        Returns
        -------
        DataFrame
            In the form of `metrics`, with the measures that both models have. A column of predictions cannot be made
            again for completed rows, so the figures had the rows been complete are then withheld.
        """
        as_risk, unseen = check_flag("as_risk", as_risk), check_flag("unseen", unseen)
        if isinstance(other, Assessment):
            return differences(self.runs, other.runs)
        if hasattr(other, "predict"):
            return differences(self.runs, self._runs_of(other, unseen))
        own = None if unseen else self._own_forecasts()
        return differences(self.runs, runs_of_column(other, self.runs, self.given, own, as_risk))

    def _runs_of(self, estimator: Any, unseen: bool) -> Sequence[Run]:
        return runs_of_estimator(estimator, self.runs, self.given)

    def _own_forecasts(self) -> np.ndarray:
        """What a user who asks this model to predict these rows would get."""
        return self.predictions.as_given.forecasts

    @property
    def has_figures_if_complete(self) -> bool:
        """Whether there are figures for complete rows that differ from those for the rows as they stand."""
        return self.complete_rows < self.rows and not self.withheld

    def table(self, metrics: pd.DataFrame | None = None) -> pd.DataFrame:
        """The measures as text, with their intervals; or those of a table in the form of `metrics`."""
        kinds = {"Rows as given": COLUMNS[3:], "Had they been complete": COLUMNS[:3]}
        if not self.has_figures_if_complete:
            kinds = {"Rows as given" if self.withheld else "Estimate": COLUMNS[3:]}
        measures, metrics = self.task.measures, self.metrics if metrics is None else metrics
        cells = {
            measures[name].title: {kind: as_figure(measures[name], *row[columns]) for kind, columns in kinds.items()}
            for name, row in metrics.loc[self.task.in_reporting_order(list(metrics.index))].iterrows()
        }
        return pd.DataFrame(cells).T

    def notes(self) -> list[str]:
        """What a reader must know of these figures."""
        groups = f" in {self.groups:,} groups" if self.groups < self.rows else ""
        notes = [
            f"{self.rows:,} rows{groups}, of which {self.complete_rows:,} complete. 95% intervals are in brackets."
        ]
        if coding := self.given.rows.coding:
            notes.append(f"The outcome is {coding}.")
        if len(self.runs) > 1:
            notes.append(f"The figures are means over {len(self.runs)} sets of folds.")
        if self.unlabelled_rows:
            notes.append(f"{self.unlabelled_rows:,} more rows have no label, and were passed over.")
        notes += self.task.notes(self.predictions.as_given)
        if self.weighting:
            notes.append(f"The weights are {self.weighting}.")
        if self.withheld:
            notes.append(withheld_note(self.withheld))
        elif self.imputer_share >= _NOTABLE_IMPUTER_SHARE:
            notes.append(
                f"About {self.imputer_share:.0%} of the rows had next to no chance of being complete. For them the "
                "figures for complete rows rest on the imputer alone, and the intervals are wider for that."
            )
        notes += undefined_notes(self.undefined, self.task)
        return [*notes, *self.about_model]

    def __repr__(self) -> str:
        if self._at_other_horizons:
            results = list(map(self.at, self.horizons))
            by_horizon = [f"At the horizon {own.horizon:g}\n{own.table().to_string()}" for own in results]
            notes = dict.fromkeys(note for own in results for note in own.notes())
            return "\n\n".join([*by_horizon, "\n".join(notes)])
        as_given = list(self.confusion_tables().values())[:1]
        tables = [self.table(), *(counts.round(1).map("{:g}".format) for counts in as_given)]
        return "\n\n".join([*(table.to_string() for table in tables), "\n".join(self.notes())])


def with_horizons(results: Sequence[_Result]) -> _Result:
    return replace(results[0], _at_other_horizons=results[1:])


def assess(runs: Sequence[Run], given: GivenTable) -> dict[str, Any]:
    """The fields of an `Assessment`."""
    cohort = runs[0].cohort
    estimates = estimate_all(runs)
    error, observed_error = estimates.by_measure.get(cohort.task.leading, (None, None))
    return {
        "metrics": estimates.table(),
        "withheld": estimates.withheld,
        "undefined": estimates.undefined,
        "error": error.value if error else np.nan,
        "standard_error": error.variance**0.5 if error else np.nan,
        "observed_error": observed_error.value if observed_error else np.nan,
        "observed_standard_error": observed_error.variance**0.5 if observed_error else np.nan,
        "rows": len(cohort.subjects),
        "complete_rows": int(cohort.subjects.patterns.complete.sum()),
        "groups": cohort.units.count,
        "corrected": cohort.aipw.corrected,
        "imputer_share": cohort.aipw.imputer_share,
        "positive": getattr(cohort.task, "positive_label", None),
        "threshold": getattr(cohort.task, "threshold", None),
        "horizon": getattr(cohort.task, "horizon", None),
        "weighting": given.rows.weighting,
        "given": given,
        "runs": runs,
        "_error": error,
    }

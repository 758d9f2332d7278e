"""A classifier's measures on labelled rows: as they stand, and had they been complete."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from drkm4mc.assessment.aipw import AipwSample, withheld_note
from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.intervals import Estimate, Units, estimate
from drkm4mc.assessment.measures import MEASURES
from drkm4mc.assessment.predictions import LEAST_CLASS_ROWS, Points, Predictions
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import check_fraction
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.tables.weights import Weighting

LEVEL = 0.95
COLUMNS = ["estimate", "low", "high", "observed", "observed_low", "observed_high"]
_NEED_PROBABILITIES = ("brier", "log_loss", "calibration_intercept", "calibration_slope")
_NOTABLE_IMPUTER_SHARE = 0.05


@dataclass(frozen=True, repr=False)
class Assessment:
    """How well a classifier did. Print it, or read its fields.

    Every figure is given twice. The plain name is the doubly robust estimate had the rows been complete, and the
    name with `observed` is for the rows as they stand, gaps and all.

    Attributes
    ----------
    metrics : DataFrame
        Its rows are "error", "baseline_error" (of always naming the commoner class), "auc", "brier", "log_loss",
        "calibration_intercept", "calibration_slope", "sensitivity", "specificity", "ppv" and "npv". Its columns are
        "estimate", "low" and "high", then "observed", "observed_low" and "observed_high": 95% intervals. With more
        than two classes, each of at least five rows is taken against the rest and the mean given.
    withheld : str or None
        Why there are no figures for complete rows, if there are none. They are then NaN.
    undefined : dict
        The measures that these rows cannot give, which `metrics` leaves out, and what each needs.
    confusion, observed_confusion : DataFrame
        The rows by true class (down) and predicted class (across).
    error, standard_error, observed_error, observed_standard_error : float
    rows, complete_rows, groups : int
        `groups` is the number of independent units.
    corrected : bool
        False if too few rows are complete for the propensity model, so that imputation alone fills the gaps.
    imputer_share : float
        The share of rows that had next to no chance of being complete. The intervals allow for wrong imputations there.
    positive : label or None
        With two classes, the one that sensitivity and the threshold refer to.
    threshold : float or None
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
    confusion: pd.DataFrame = field(compare=False)
    observed_confusion: pd.DataFrame = field(compare=False)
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
    weighting: Weighting | None
    classes: np.ndarray = field(compare=False)
    predictions: Predictions = field(compare=False)
    _error: Estimate | None = field(compare=False)
    about_model: list[str] = field(kw_only=True)
    unlabelled_rows: int = field(default=0, kw_only=True)

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        """A confidence interval for `error`, at any level."""
        level = check_fraction("level", level)
        return self._error.interval(level) if self._error else (np.nan, np.nan)

    @property
    def has_figures_if_complete(self) -> bool:
        """Whether there are figures for complete rows that differ from those for the rows as they stand."""
        return self.complete_rows < self.rows and not self.withheld

    def table(self) -> pd.DataFrame:
        """The measures as text, with their intervals."""
        kinds = {"Rows as given": COLUMNS[3:], "Had they been complete": COLUMNS[:3]}
        if not self.has_figures_if_complete:
            kinds = {"Rows as given" if self.withheld else "Estimate": COLUMNS[3:]}
        cells = {
            MEASURES[name].title: {kind: _figure(name, *row[columns]) for kind, columns in kinds.items()}
            for name, row in self.metrics.iterrows()
        }
        return pd.DataFrame(cells).T

    def notes(self) -> list[str]:
        """What a reader must know of these figures."""
        groups = f" in {self.groups:,} groups" if self.groups < self.rows else ""
        notes = [
            f"{self.rows:,} rows{groups}, of which {self.complete_rows:,} complete. 95% intervals are in brackets."
        ]
        if self.unlabelled_rows:
            notes.append(f"{self.unlabelled_rows:,} more rows have no label, and were passed over.")
        if self.positive is not None:
            called = 0.5 if self.threshold is None else self.threshold
            notes.append(f"The positive class is {self.positive!r}, predicted from a probability of {called:g}.")
        if self.weighting:
            notes.append(f"The weights are {self.weighting}.")
        if self.withheld:
            notes.append(withheld_note(self.withheld))
        elif self.imputer_share >= _NOTABLE_IMPUTER_SHARE:
            notes.append(
                f"About {self.imputer_share:.0%} of the rows had next to no chance of being complete. For them the "
                "figures for complete rows rest on the imputer alone, and the intervals are wider for that."
            )
        rows = self.predictions.as_given
        if rows.positive is None and (small := np.delete(self.classes, rows.sought).tolist()):
            notes.append(f"The means over classes leave out {small}: each has under {LEAST_CLASS_ROWS} rows.")
        notes += [f"Not given: {MEASURES[name].title}. It needs {need}." for name, need in self.undefined.items()]
        return [*notes, *self.about_model]

    def __repr__(self) -> str:
        confusion = self.observed_confusion.round(1).map("{:g}".format)
        return "\n\n".join([self.table().to_string(), confusion.to_string(), "\n".join(self.notes())])


def _figure(name: str, value: float, low: float, high: float) -> str:
    form = "{:.1%}" if MEASURES[name].kind == "proportion" else "{:.3f}"
    return f"{form} ({form} to {form})".format(value, low, high)


def assess(
    predictions: Predictions,
    rows: LabelledRows,
    subjects: Subjects,
    aipw: AipwSample,
    decision: Decision,
    has_probabilities: bool = True,
    by_fit: Sequence[Predictions] = (),
) -> dict[str, Any]:
    """The fields of an `Assessment`. `subjects` are those of the `rows` that were predicted.

    `by_fit` has the predictions of some of the folds' fits, each for all those rows.
    """
    as_given, if_complete = predictions
    classes = classes_of(rows)
    has_gaps = not subjects.patterns.complete.all()
    withheld = aipw.reason_to_withhold(if_complete.squared_misses)
    units = Units(subjects.cluster, subjects.weight)
    estimates = {}
    undefined = {}
    for name, measure in MEASURES.items():
        if name in _NEED_PROBABILITIES and not has_probabilities:
            undefined[name] = "a model that gives probabilities"
            continue
        observed = weighted = estimate(measure, as_given, units, None, [own.as_given for own in by_fit])
        if withheld:
            weighted = None
        elif has_gaps:
            weighted = estimate(measure, if_complete, units, aipw, [own.if_complete for own in by_fit])
        if observed and (weighted or withheld):
            estimates[name] = weighted, observed
        else:
            undefined[name] = measure.needs

    def confusion(points: Points) -> pd.DataFrame:
        counts = np.maximum(points.confusion(), 0)[np.ix_(classes.order, classes.order)]
        labels = classes.labels[classes.order]
        return pd.DataFrame(counts, pd.Index(labels, name="true"), pd.Index(labels, name="predicted"))

    figures = {name: [*_with_interval(pair[0]), *_with_interval(pair[1])] for name, pair in estimates.items()}
    error, observed_error = estimates["error"]
    return {
        "metrics": pd.DataFrame.from_dict(figures, "index", columns=COLUMNS),
        "withheld": withheld,
        "undefined": undefined,
        "confusion": confusion(if_complete) * (np.nan if withheld else 1),
        "observed_confusion": confusion(as_given),
        "error": error.value if error else np.nan,
        "standard_error": error.variance**0.5 if error else np.nan,
        "observed_error": observed_error.value,
        "observed_standard_error": observed_error.variance**0.5,
        "rows": len(subjects),
        "complete_rows": int(subjects.patterns.complete.sum()),
        "groups": units.count,
        "corrected": aipw.corrected,
        "imputer_share": aipw.imputer_share,
        "positive": None if decision.positive is None else classes.labels.tolist()[decision.positive],
        "threshold": decision.threshold,
        "weighting": rows.weighting,
        "classes": classes.labels,
        "predictions": predictions,
        "_error": error,
    }


def _with_interval(found: Estimate | None) -> tuple[float, float, float]:
    return (found.value, *found.interval(LEVEL)) if found else (np.nan, np.nan, np.nan)

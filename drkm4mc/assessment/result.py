"""A classifier's measures on labelled rows: as they stand, and had they been complete."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.assessment.completing import Completed
from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.intervals import Estimate, Units, estimate
from drkm4mc.assessment.measures import MEASURES, Points
from drkm4mc.missing.patterns import Subjects
from drkm4mc.options import check_fraction

LEVEL = 0.95
COLUMNS = ["estimate", "low", "high", "observed", "observed_low", "observed_high"]
_NEED_PROBABILITIES = ("brier", "log_loss", "calibration_intercept", "calibration_slope")
_NOTABLE_IMPUTER_SHARE = 0.05


class Predictions(NamedTuple):
    """`refits` holds the same as `if_complete`, under resampled nuisance models."""

    as_given: Points
    if_complete: Points
    refits: list[Points]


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
        than two classes, each is taken against the rest and the mean given.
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
        The share of rows that had next to no chance of being complete. No interval covers the imputer's errors there.
    positive : label or None
        With two classes, the one that sensitivity and the threshold refer to.
    threshold : float or None
    unlabelled_rows : int
        The rows of a file that the command passed over.
    """

    metrics: pd.DataFrame = field(compare=False)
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
    predictions: Predictions = field(compare=False)
    _error: Estimate = field(compare=False)
    unlabelled_rows: int = field(default=0, kw_only=True)

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        """A confidence interval for `error`, at any level."""
        return self._error.interval(check_fraction("level", level))

    def table(self) -> pd.DataFrame:
        """The measures as text, with their intervals."""
        kinds = {"Rows as given": COLUMNS[3:], "Had they been complete": COLUMNS[:3]}
        if self.rows == self.complete_rows:
            kinds = {"Estimate": COLUMNS[3:]}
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
        if not self.corrected:
            notes.append("Too few rows are complete: the figures for complete rows come from imputations alone.")
        elif self.imputer_share >= _NOTABLE_IMPUTER_SHARE:
            notes.append(
                f"About {self.imputer_share:.0%} of the rows had next to no chance of being complete. For them the "
                "figures for complete rows rest on the imputer alone, and the intervals do not cover its errors."
            )
        notes += [f"Not given: {MEASURES[name].title}. It needs {need}." for name, need in self.undefined.items()]
        return notes

    def __repr__(self) -> str:
        confusion = self.observed_confusion.round(1).map("{:g}".format)
        return "\n\n".join([self.table().to_string(), confusion.to_string(), "\n".join(self.notes())])


def _figure(name: str, value: float, low: float, high: float) -> str:
    form = "{:.1%}" if MEASURES[name].kind == "proportion" else "{:.3f}"
    return f"{form} ({form} to {form})".format(value, low, high)


def assess(
    predictions: Predictions,
    subjects: Subjects,
    completed: Completed,
    classes: np.ndarray,
    decision: Decision,
    has_probabilities: bool = True,
) -> dict[str, Any]:
    """The fields of an `Assessment`."""
    as_given, if_complete, refits = predictions
    has_gaps = not subjects.patterns.complete.all()
    units = Units(subjects.cluster)
    estimates = {}
    figures = {}
    undefined = {}
    for name, measure in MEASURES.items():
        if name in _NEED_PROBABILITIES and not has_probabilities:
            undefined[name] = "a model that gives probabilities"
            continue
        observed = estimate(measure, as_given, units, [])
        weighted = estimate(measure, if_complete, units, refits) if has_gaps else observed
        if weighted and observed:
            estimates[name] = weighted, observed
            figures[name] = [weighted.value, *weighted.interval(LEVEL), observed.value, *observed.interval(LEVEL)]
        else:
            undefined[name] = measure.needs

    def confusion(points: Points) -> pd.DataFrame:
        counts = np.maximum(points.confusion(), 0)
        return pd.DataFrame(counts, pd.Index(classes, name="true"), pd.Index(classes, name="predicted"))

    error, observed_error = estimates["error"]
    return {
        "metrics": pd.DataFrame.from_dict(figures, "index", columns=COLUMNS),
        "undefined": undefined,
        "confusion": confusion(if_complete),
        "observed_confusion": confusion(as_given),
        "error": error.value,
        "standard_error": error.variance**0.5,
        "observed_error": observed_error.value,
        "observed_standard_error": observed_error.variance**0.5,
        "rows": len(subjects),
        "complete_rows": int(subjects.patterns.complete.sum()),
        "groups": units.count,
        "corrected": completed.corrected,
        "imputer_share": completed.imputer_share,
        "positive": None if decision.positive is None else classes.tolist()[decision.positive],
        "threshold": decision.threshold,
        "predictions": predictions,
        "_error": error,
    }

"""Whether a sample is large enough to develop a prediction model, by the criteria of Riley and others (2019, 2020).

They are for a regression with one parameter for each number and each further level. A flexible model may need more.
"""

from functools import singledispatch
from typing import NamedTuple

import numpy as np
from scipy.special import entr, expit, logit, ndtri

from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.numbers import Numbers
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.times.survival import TimeToEvent

SHRINKAGE = 0.9
OPTIMISM = 0.05  # of Nagelkerke's R², or of a number's R²
MARGIN = 0.05  # of the overall risk
CAUTIOUS_SHARE = 0.15  # of the greatest R², which Riley and others take where nothing is known. No less is assumed
_OVERFITTING = "an expected shrinkage of 10% at most"
_OPTIMISM = "an optimism in R² of 0.05 at most"


class SampleSizeWarning(UserWarning):
    """There are too few rows for so many predictors, so a model is likely to be unstable."""


class SampleSize(NamedTuple):
    """`needed` has the rows that each criterion asks for, if the model's R² is `r2`: for a risk, Cox and Snell's."""

    rows: int
    parameters: int
    r2: float
    needed: dict[str, int]

    @property
    def against_overfitting(self) -> int:
        return max(self.needed[_OVERFITTING], self.needed[_OPTIMISM])

    @property
    def warning(self) -> str | None:
        if self.rows >= self.against_overfitting:
            return None
        return (
            f"By Riley's criteria, {self.parameters:,} parameters need "
            f"{self.against_overfitting:,} rows, and these count "
            f"as {self.rows:,}. Single predictions may be unstable: see their uncertainty, or use fewer predictors."
        )


def sample_size(rows: LabelledRows, effective_rows: float, figures: dict[str, float | None]) -> SampleSize:
    """`figures` has the model's cross-validated "auc", "r2" or "concordance", if it is known."""
    schema = rows.schema
    columns = zip(schema.names, schema.levels, strict=True)
    parameters = max(1, sum(len(levels) - 1 if levels else 1 for name, levels in columns if name not in schema.unused))
    r2, needed = _criteria(rows.outcome, rows, parameters, figures)
    return SampleSize(
        round(effective_rows), parameters, r2, {name: int(np.ceil(size)) for name, size in needed.items()}
    )


@singledispatch
def _criteria(outcome: Outcome, rows: LabelledRows, parameters: int, figures: dict) -> tuple[float, dict[str, float]]:
    raise NotImplementedError


@_criteria.register
def _of_classes(outcome: Classes, rows: LabelledRows, parameters: int, figures: dict) -> tuple[float, dict[str, float]]:
    """With more than two, the rarest is taken against the rest."""
    share = max(np.bincount(rows.y, rows.weight).min() / rows.weight.sum(), 1e-9)
    most_r2 = -np.expm1(-2 * (entr(share) + entr(1 - share)))
    r2 = max(r2_from_auc(figures.get("auc") or 0.5, share), CAUTIOUS_SHARE * most_r2)
    return r2, for_a_risk(parameters, r2, most_r2, share)


@_criteria.register
def _of_times(
    outcome: TimeToEvent, rows: LabelledRows, parameters: int, figures: dict
) -> tuple[float, dict[str, float]]:
    share = np.average(rows.y["event"], weights=rows.weight)
    most_r2 = -np.expm1(-2 * (entr(share) + share))  # under an exponential model, with the mean follow-up as the unit
    r2 = max(r2_from_concordance(figures.get("concordance") or 0.5, share), CAUTIOUS_SHARE * most_r2)
    return r2, for_a_risk(parameters, min(r2, most_r2), most_r2, share)


@_criteria.register
def _of_numbers(outcome: Numbers, rows: LabelledRows, parameters: int, figures: dict) -> tuple[float, dict[str, float]]:
    r2 = float(np.clip(figures.get("r2") or 0, CAUTIOUS_SHARE, 0.999))
    return r2, for_a_number(parameters, r2)


def for_a_risk(parameters: int, r2: float, most_r2: float, share: float) -> dict[str, float]:
    def for_shrinkage(shrinkage: float) -> float:
        return parameters / ((shrinkage - 1) * np.log1p(-min(r2 / shrinkage, 0.999)))

    return {
        _OVERFITTING: for_shrinkage(SHRINKAGE),
        _OPTIMISM: for_shrinkage(r2 / (r2 + OPTIMISM * most_r2)),
        "the overall risk to within 0.05": (1.96 / MARGIN) ** 2 * share * (1 - share),
    }


def for_a_number(parameters: int, r2: float) -> dict[str, float]:
    """`r2` is the adjusted R²."""
    sizes = np.arange(parameters + 2, 100 * (parameters + 2))
    apparent_r2 = (r2 * (sizes - parameters - 1) + parameters) / (sizes - 1)
    shrinkage = 1 + (parameters - 2) / (sizes * np.log1p(-apparent_r2))
    return {
        _OVERFITTING: sizes[shrinkage < SHRINKAGE].max(initial=parameters + 1) + 1,
        _OPTIMISM: 1 + parameters * (1 - r2) / OPTIMISM,
        "the residual standard deviation to within 10%": 234 + parameters,
    }


def r2_from_auc(auc: float, share: float) -> float:
    """Cox and Snell's, if the linear predictor is normal in each class (Riley, Van Calster and Collins, 2021)."""
    distance = np.sqrt(2) * ndtri(np.clip(auc, 0.5, 0.9999))
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    risks = expit(logit(share) + distance * nodes + np.array([[1], [-1]]) * distance**2 / 2)
    entropy = [share, 1 - share] @ (entr(risks) + entr(1 - risks)) @ weights / weights.sum()
    return float(-np.expm1(-2 * (entr(share) + entr(1 - share) - entropy)))


def r2_from_concordance(concordance: float, share: float) -> float:
    """Through Royston's D (Jinks, Royston and Parmar, 2015). `share` of the rows have the event."""
    lead = max(concordance - 0.5, 0)
    variance = (5.5 * lead + 10.26 * lead**3) ** 2 * np.pi / 8
    return float(1 - (1 + variance) ** -share)

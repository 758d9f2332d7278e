"""What `regress` did and assumed, in words for its result."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from drkm4mc.advice import TableWarning
from drkm4mc.assessment.estimation.aipw import WithheldWarning
from drkm4mc.inference.estimating import Coefficients
from drkm4mc.inference.terms import ModelTerms
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.recipe import Recipe
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.tables.cleaning import listed_columns

FEW_UNITS = 10  # effective rows behind a coefficient, below which the weights are said to have cost its precision


def check_outcome_is_known(y: Any) -> None:
    if (
        np.ndim(y) == 1
        and getattr(getattr(y, "dtype", None), "names", None) is None
        and (n_gaps := pd.Series(y).isna().sum())
    ):
        raise ValueError(
            f"The outcome is missing in {n_gaps:,} rows. Leave those rows out, or impute it too: make it a column of X "
            "for km.impute."
        )


def about_the_rows(rows: LabelledRows, subjects: Subjects, references: dict[str, Any]) -> list[str]:
    groups = f" in {subjects.cluster.max() + 1:,} groups" if subjects.is_clustered else ""
    notes = [f"{len(subjects):,} rows{groups}, of which {subjects.patterns.complete.sum():,} complete."]
    notes += [f"The outcome is {rows.coding}."] if rows.coding else []
    notes += [f"The weights are {rows.weighting}."] if rows.weighting else []
    if references:
        notes.append(f"Reference levels: {', '.join(f'{name} = {level}' for name, level in references.items())}.")
    clustered = ", and allow for the groups" if groups else ""
    return [*notes, *rows.notes, f"The standard errors are robust (sandwich){clustered}."]


def about_the_gaps(subjects: Subjects, recipe: Recipe, floor: float, read: list[str], terms: ModelTerms) -> list[str]:
    """`read` are the columns that the models of the gaps saw."""
    propensities = "estimated" if subjects.propensity is None else "known"
    notes = [
        f"The estimates are by augmented inverse probability weighting (AIPW), with {recipe.n_imputations} imputations "
        f"and {propensities} propensities floored at {floor:.2g}.",
        f"They hold if {'either the propensities or ' if floor < 1 else ''}the imputer is right.",
    ]
    if subjects.patterns.nested:
        notes.append("Values are taken to be missing at random, given the observed columns and the outcome.")
    else:
        notes.append(
            "Given a pattern's observed columns and the outcome, its missing values are taken to be distributed as in "
            "the complete rows."
        )
    if auxiliary := [name for name in read if name not in terms.columns and name != subjects.outcome.exposure_column]:
        notes.append(f"The auxiliary columns {listed_columns(auxiliary)} helped to impute and to weight.")
    if left_out := [name for name in terms.names if name not in read]:
        notes.append(f"Not used, since they are in no term and have gaps of their own: {listed_columns(left_out)}.")
    return notes


def warn_of_weak_terms(table: pd.DataFrame, found: Coefficients, n_intercepts: int) -> list[str]:
    """Those without a standard error, those that a few weights decide, and those that a wrong imputer could move."""
    notes = []
    if withheld := table.index[table["standard_error"].isna()].tolist():
        notes.append(f"No standard error is given for {', '.join(withheld)}: each rests on one or two rows or groups.")
        warnings.warn(notes[-1], WithheldWarning, stacklevel=4)
    is_outweighed = (found.degrees_of_freedom < FEW_UNITS) & (found.units > 3 * FEW_UNITS)
    if outweighed := table.index[n_intercepts:][is_outweighed[n_intercepts:]].tolist():
        notes.append(
            f"A few heavily weighted rows decide {', '.join(outweighed)}, so the intervals are wide, with under "
            f"{FEW_UNITS} degrees of freedom. If the gaps cause those weights, a higher floor such as "
            "min_propensity=0.2 is more precise, and leans more on the imputer."
        )
        warnings.warn(notes[-1], TableWarning, stacklevel=4)
    swayed = pd.Series(found.sway, table.index).where(found.sway > table["standard_error"]).iloc[n_intercepts:].dropna()
    if len(swayed):
        bounds = ", ".join(f"{term} by {size:.2g}" for term, size in swayed.items())
        notes.append(
            "Some rows had next to no chance of being complete, so for them the estimates are not doubly robust. The "
            f"intervals hold if the imputer is right there. If not, a coefficient may be off: {bounds}."
        )
        warnings.warn(notes[-1], TableWarning, stacklevel=4)
    return notes

"""A paper's first table: each predictor's values and gaps, in all the rows and by their outcome."""

import numpy as np
import pandas as pd

from drkm4mc.model.description import three_digits
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.tables.levels import spelling
from drkm4mc.tables.people import People

LISTED_COLUMNS = 60
_LISTED_LEVELS = 4
_MOST_STRATA = 4


def characteristics(rows: LabelledRows) -> dict[str, pd.DataFrame]:
    """By its caption. A stratum gets a column only if all have enough people to describe."""
    outcome, table = rows.outcome, rows.decoded().iloc[:, :LISTED_COLUMNS]
    parts = {"All": np.ones(len(table), bool)}
    stratum = outcome.strata(rows.y)
    n_people = rows.people.count_by_code(stratum, outcome.n_strata)
    if 1 < outcome.n_strata <= _MOST_STRATA and n_people.min() >= 4 * rows.people.least:
        parts |= {name[0].upper() + name[1:]: stratum == own for own, name in enumerate(outcome.stratum_names)}

    described = {
        f"{title} (n = {part.sum():,})": [
            _described(column[part], rows.weight[part], rows.people.among(part)) for _, column in table.items()
        ]
        for title, part in parts.items()
    }
    described["Missing"] = [
        f"{gaps.sum():,} ({np.average(gaps, weights=rows.weight):.1%})" for _, gaps in table.isna().items()
    ]
    n_columns = len(rows.schema.names)
    which = "" if n_columns <= LISTED_COLUMNS else f", for the first {LISTED_COLUMNS} of {n_columns:,} predictors"
    return {
        f"Characteristics{which}: median (quartiles), or shares of the observed": pd.DataFrame(described, table.columns)
    }


def _described(column: pd.Series, weight: np.ndarray, people: People) -> str:
    """Its observed values. A level of a handful of people is not named, nor a quartile with so few beyond it."""
    values = column.dropna()
    weights = pd.Series(weight, column.index)[values.index]
    if isinstance(values.dtype, pd.CategoricalDtype) or values.nunique() == 2:
        codes, levels = pd.factorize(column, sort=True)
        common = levels[~people.are_few_by_code(codes, len(levels))]
        shares = (weights.groupby(values, observed=True).sum() / weights.sum()).loc[common].nlargest(_LISTED_LEVELS)
        listed = [f"{spelling(level)}: {share:.0%}" for level, share in shares.sort_index().items()]
        return ", ".join([*listed, *(["rarer ones"] if len(shares) < values.nunique() else [])]) or "never observed"
    if people.count(column.notna().to_numpy()) < max(1, 4 * people.least):
        return "observed in too few rows to describe" if len(values) else "never observed"
    quartiles = np.quantile(values, [0.5, 0.25, 0.75], weights=weights, method="inverted_cdf")
    return "{} ({} to {})".format(*map(three_digits, quartiles))

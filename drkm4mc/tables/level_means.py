"""A category with too many levels for an indicator each becomes one number: its level's random effect.

That is the level's shrunken mean of what the other columns leave of the outcome.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge, RidgeCV

from drkm4mc.parallel import blocks
from drkm4mc.tables.columns import POOLED
from drkm4mc.tables.levels import distinct, match_levels
from drkm4mc.tables.people import People
from drkm4mc.tables.warping import Warping

MEAN_FOLDS = 10  # a training row's mean is that of the other folds, since its own outcome would leak into it
_LEAST_PRIOR_ROWS = 0.1
_BACKFITTING_PASSES = 2
_REGRESSION_CELLS = 1_000_000  # the other columns' regression learns from a sample of this size, to save time


@dataclass(frozen=True)
class LevelMeans:
    """`means`, shape (n_levels,), are centred and rising. Any other level, new or of a handful of people, gets 0."""

    levels: list[str]
    means: np.ndarray

    @classmethod
    def numbering(cls, column: pd.Series) -> Self:
        """With a number for each level, in place of its mean."""
        levels = list(dict.fromkeys(distinct(column)[1]))
        return cls(levels, np.arange(len(levels), dtype=float))

    def encode(self, column: pd.Series) -> np.ndarray:
        return np.append(self.means, [0, np.nan])[match_levels(column, self.levels, unknown=len(self.levels))]

    def decode(self, values: np.ndarray) -> pd.Categorical:
        """The level with the nearest mean."""
        nearest = np.searchsorted((self.means[:-1] + self.means[1:]) / 2, values)
        return pd.Categorical.from_codes(np.where(np.isnan(values), -1, nearest), self.levels or [POOLED])


class _Category(NamedTuple):
    """`level`, shape (n_rows,), is each row's place in `levels`, or their number for a gap or a rare level."""

    levels: list[str]
    level: np.ndarray
    is_missing: np.ndarray

    @classmethod
    def of(cls, column: pd.Series, people: People) -> Self:
        codes, words = distinct(column)
        levels = pd.Index(words)[~people.are_few_by_code(codes, len(words))].unique().tolist()
        level = match_levels(column, levels, unknown=len(levels))
        return cls(levels, np.where(level < 0, len(levels), level), codes < 0)

    def effects(self, residuals: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Each level's shrunken mean, and then 0."""
        weight = weight * (self.level < len(self.levels))
        if not weight.any():
            return np.zeros(len(self.levels) + 1)
        centred = residuals - np.average(residuals, weights=weight)
        sums, sizes = (np.bincount(self.level, summed, len(self.levels) + 1) for summed in (weight * centred, weight))
        return sums / (sizes + _prior_rows(centred, self.level, weight))


def fit_level_means(
    columns: dict[str, pd.Series], others: np.ndarray, targets: np.ndarray, weight: np.ndarray, people: People
) -> dict[str, tuple[LevelMeans, np.ndarray]]:
    """For each of some `columns`, its effects given the rest and the encoded `others`, and the training rows' values.

    Those are cross-fitted: a row's outcome has no part in any step that makes its own value. A person's rows are in
    one fold. `targets` has the shape (n_rows, n_targets).
    """
    if not columns:
        return {}
    categories = [_Category.of(column, people) for column in columns.values()]
    weight = weight / weight.mean()
    fold_of_row = pd.util.hash_array(people.person) % MEAN_FOLDS
    weights = [weight * (fold_of_row != fold) for fold in range(MEAN_FOLDS)] + [weight]

    fitted = {}
    for place, (name, category) in enumerate(zip(columns, categories, strict=True)):
        if place == 0 or targets.shape[1] > 1:  # with one target, one fit serves all the columns
            target = _leading_target(targets, category.level, weight)
            by_fit = list(map(partial(_backfit, categories), _residuals(others, target, weights), weights))
        *by_fold, whole = (effects[place] for effects in by_fit)
        values = np.array(by_fold)[fold_of_row.astype(int), category.level] * whole.any()
        rising = np.argsort(whole[:-1], kind="stable")
        means = LevelMeans([category.levels[level] for level in rising], whole[rising])
        fitted[name] = means, np.where(category.is_missing, np.nan, values)
    return fitted


def _residuals(X: np.ndarray, target: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    """Of a ridge regression on the columns' robust scores and their powers, under each of the `weights`.

    The shape is (n_weights, n_rows).
    """
    some = slice(None, None, 1 + X.size // _REGRESSION_CELLS)
    if X.shape[1] == 0 or not all(weight[some].any() for weight in weights):
        return np.tile(target, (len(weights), 1))
    warping = Warping.fit(X[some])

    def design(rows: slice) -> np.ndarray:
        scores = np.nan_to_num(warping(X[rows]))
        graded = scores[:, warping.is_graded]
        return np.hstack([scores, graded**2 / 2, graded**3 / 6])

    sample = design(some)
    ridge = RidgeCV(np.logspace(0, 4, 5)).fit(sample, target[some], weights[-1][some]).alpha_
    slopes = np.array([Ridge(ridge).fit(sample, target[some], weight[some]).coef_ for weight in weights])
    return target - np.hstack([slopes @ design(rows).T for rows in blocks(len(X), _REGRESSION_CELLS // X.shape[1])])


def _backfit(categories: list[_Category], residuals: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
    """Each category's effects, from what the others leave."""
    effects = [np.zeros(len(category.levels) + 1) for category in categories]
    for _ in range(_BACKFITTING_PASSES):
        for place, category in enumerate(categories):
            residuals = residuals + effects[place][category.level]
            effects[place] = category.effects(residuals, weight)
            residuals = residuals - effects[place][category.level]
    return effects


def _leading_target(targets: np.ndarray, level: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The combination of the targets in which the levels differ most, centred. Shape (n_rows,)."""
    centred = targets - np.average(targets, axis=0, weights=weight)
    sums = np.array([np.bincount(level, weight * own) for own in centred.T])
    direction = np.linalg.svd(sums / np.sqrt(np.bincount(level, weight) + 1), full_matrices=False)[0][:, 0]
    return centred @ direction * np.sign(direction[-1] or 1)


def _prior_rows(target: np.ndarray, level: np.ndarray, weight: np.ndarray) -> float:
    """The variance within levels over that between them, by the analysis of variance.

    The latter is taken two standard errors low. The training rows' values share each other's outcomes, so a likeness
    within levels that is mere chance would pass for an effect in every fold of a search.
    """
    sizes = np.bincount(level, weight)
    n_levels = np.count_nonzero(sizes)
    between = np.sum(np.bincount(level, weight * target) ** 2 / np.maximum(sizes, 1e-300))
    within = (weight @ target**2 - between) / max(np.count_nonzero(weight) - n_levels, 1)
    of_levels = (between - (n_levels + 2 * np.sqrt(2 * n_levels)) * within) / sizes.sum()
    return max(float(within / of_levels), _LEAST_PRIOR_ROWS) if of_levels > 0 else np.inf

"""A category with too many levels for an indicator each becomes one number: its level's random effect.

That is the level's shrunken mean of what the other columns leave of the outcome.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

from drkm4mc.parallel import blocks
from drkm4mc.tables.columns import POOLED
from drkm4mc.tables.handful import HANDFUL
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

    @classmethod
    def fit(cls, column: pd.Series, targets: np.ndarray, weight: np.ndarray, people: People) -> tuple[Self, np.ndarray]:
        """Also the training rows' own values, out of fold.

        `targets` has the shape (n_rows, n_targets). A person's rows are in one fold.
        """
        codes, words = distinct(column)
        levels = pd.Index(words)[~people.are_few_by_code(codes, len(words))].unique().tolist()
        if not levels:
            return cls([], np.empty(0)), np.where(codes < 0, np.nan, 0.0)
        level = match_levels(column, levels, unknown=len(levels))
        weight = weight / weight.mean() * ((level >= 0) & (level < len(levels)))
        level = np.where(weight > 0, level, len(levels))
        target = _leading_target(targets, level, weight)
        prior_rows = _prior_rows(target, level, weight)

        def means_without(is_held: np.ndarray) -> np.ndarray:
            own = weight * ~is_held
            centred = target - own @ target / max(own.sum(), 1e-300)
            sums, sizes = (np.bincount(level, values, len(levels) + 1) for values in (own * centred, own))
            return sums / (sizes + prior_rows) * (np.bincount(level, own > 0, len(sums)) >= HANDFUL)

        out_of_fold = np.empty(len(column))
        fold_of_row = pd.util.hash_array(people.person) % MEAN_FOLDS
        for fold in range(MEAN_FOLDS):
            is_held = fold_of_row == fold
            out_of_fold[is_held] = means_without(is_held)[level[is_held]]
        means = means_without(np.zeros(len(column), bool))[:-1]
        rising = np.argsort(means, kind="stable")
        return cls([levels[place] for place in rising], means[rising]), np.where(codes < 0, np.nan, out_of_fold)

    def encode(self, column: pd.Series) -> np.ndarray:
        return np.append(self.means, [0, np.nan])[match_levels(column, self.levels, unknown=len(self.levels))]

    def decode(self, values: np.ndarray) -> pd.Categorical:
        """The level with the nearest mean."""
        nearest = np.searchsorted((self.means[:-1] + self.means[1:]) / 2, values)
        return pd.Categorical.from_codes(np.where(np.isnan(values), -1, nearest), self.levels or [POOLED])


def fit_level_means(
    columns: dict[str, pd.Series], others: np.ndarray, targets: np.ndarray, weight: np.ndarray, people: People
) -> dict[str, tuple[LevelMeans, np.ndarray]]:
    """`LevelMeans.fit` for each of some `columns`, given each other and the encoded `others`, by backfitting."""
    if not columns:
        return {}
    left = targets - _regression_on(others, targets, weight)
    codes = {name: distinct(column)[0] + 1 for name, column in columns.items()}
    effects = dict.fromkeys(columns, np.zeros_like(left))
    for name in list(columns) * _BACKFITTING_PASSES:
        left = left + effects[name]
        effects[name] = _random_effects(left, codes[name], weight / weight.mean())
        left = left - effects[name]
    return {name: LevelMeans.fit(column, left + effects[name], weight, people) for name, column in columns.items()}


def _regression_on(X: np.ndarray, targets: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The fitted values of a ridge regression on the columns' robust scores and their squares and cubes."""
    if X.shape[1] == 0:
        return np.average(targets, axis=0, weights=weight)
    some = slice(None, None, 1 + X.size // _REGRESSION_CELLS)
    warping = Warping.fit(X[some])

    def design(rows: slice) -> np.ndarray:
        scores = np.nan_to_num(warping(X[rows]))
        graded = scores[:, warping.is_graded]
        return np.hstack([scores, graded**2 / 2, graded**3 / 6])

    regression = RidgeCV(np.logspace(0, 4, 5)).fit(design(some), targets[some], weight[some] / weight.mean())
    fitted = [regression.predict(design(rows)) for rows in blocks(len(X), _REGRESSION_CELLS // X.shape[1])]
    return np.concatenate(fitted).reshape(targets.shape)


def _random_effects(residuals: np.ndarray, level: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each row's level's shrunken mean, in the shape of `residuals`."""
    prior_rows = _prior_rows(_leading_target(residuals, level, weight), level, weight)
    sums = np.column_stack([np.bincount(level, weight * residual) for residual in residuals.T])
    return (sums / (np.bincount(level, weight) + prior_rows)[:, None])[level]


def _leading_target(targets: np.ndarray, level: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The combination of the targets in which the levels differ most, centred. Shape (n_rows,)."""
    centred = targets - np.average(targets, axis=0, weights=weight)
    sums = np.array([np.bincount(level, weight * own) for own in centred.T])
    direction = np.linalg.svd(sums / np.sqrt(np.bincount(level, weight) + 1), full_matrices=False)[0][:, 0]
    return centred @ direction * np.sign(direction[-1] or 1)


def _prior_rows(target: np.ndarray, level: np.ndarray, weight: np.ndarray) -> float:
    """The variance within levels over that between them, by the analysis of variance."""
    sizes = np.bincount(level, weight)
    n_levels = np.count_nonzero(sizes)
    between = np.sum(np.bincount(level, weight * target) ** 2 / np.maximum(sizes, 1e-300))
    within = (weight @ target**2 - between) / max(np.count_nonzero(weight) - n_levels, 1)
    of_levels = (between - n_levels * within) / sizes.sum()
    return float(np.clip(within / max(of_levels, 1e-12), _LEAST_PRIOR_ROWS, sizes.sum()))

"""Categories inside a normal model: each level has a few scores, and a draw is turned back into a level."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from drkm4mc.missing.imputation.normal import ScoreNormals
from drkm4mc.tables.people import People

FULLY_SCORED_LEVELS = 10  # a larger category gets a few scores, not one for each level: time against detail
MOST_LEVEL_SCORES = 3
LEVEL_PRIOR_ROWS = 1.0  # for each level, towards its frequency in all strata: noise against bias


@dataclass(frozen=True)
class LevelScores:
    """All the categories that have one number of levels and of scores, so that they are handled together.

    Attributes
    ----------
    encoded : ndarray of shape (n_categories, n_indicators)
        Their columns in an encoded row: one for each level, or a single one for two levels.
    values : ndarray of shape (n_categories, n_levels, n_indicators)
        What those columns hold at each level.
    modelled : ndarray of shape (n_categories, n_scores)
        Their columns in the normal model.
    scores : ndarray of shape (n_categories, n_levels, n_scores)
        Each category's levels are in order of their first score.
    frequency : ndarray of shape (n_strata, n_categories, n_levels)
    """

    encoded: np.ndarray
    values: np.ndarray
    modelled: np.ndarray
    scores: np.ndarray
    frequency: np.ndarray

    def score(self, X: np.ndarray, out: np.ndarray) -> None:
        """Write the scores of encoded rows into their columns of `out`. A gap stays NaN."""
        cells = X[:, self.encoded].swapaxes(0, 1)
        if self.encoded.shape[1] == 1:
            low, high = self.values[:, :1], self.values[:, 1:]
            is_high = np.clip((cells - low) / np.where(high == low, 1, high - low), 0, 1)
            membership = np.concatenate([1 - is_high, is_high], axis=2)
        else:
            membership = cells @ self.values.mT
        out[:, self.modelled] = (membership @ self.scores).swapaxes(0, 1)

    def draw(
        self, drawn: np.ndarray, pull: np.ndarray, normals: ScoreNormals, stratum: int, X: np.ndarray, out: np.ndarray
    ) -> None:
        """Write a level into `out` for each gap of X, given the rest of the normal draws.

        Rounding a normal draw would distort the levels' frequencies. Here each level's frequency in the stratum is
        multiplied by the likelihood of the other columns, as in discriminant analysis. The draw's own residual
        then picks the level, so that no new randomness enters.

        Parameters
        ----------
        drawn : ndarray of shape (n_rows, n_draws, n_modelled_columns)
        pull : ndarray of the same shape
            The draws' distance from the stratum's mean, times its precision.
        X : ndarray of shape (n_rows, n_columns)
        out : ndarray of shape (n_rows, n_draws, n_columns)
        """
        row, category = np.nonzero(np.isnan(X[:, self.encoded[:, 0]]))
        if len(row) == 0:
            return
        precision, covariance = normals.blocks(self.modelled, stratum)
        centred = self.scores - normals.mean[stratum][self.modelled][:, None]
        curvature = ((centred @ (precision - np.linalg.inv(covariance))) * centred).sum(axis=2)
        log_prior = np.log(self.frequency[stratum]) - curvature / 2

        cells = row[:, None], slice(None), self.modelled[category]
        own_pull = pull[cells].mT
        own_distance = drawn[cells].mT - normals.mean[stratum][self.modelled[category]][:, None]
        pull_of_the_rest = own_distance @ precision[category] - own_pull
        probabilities = softmax(log_prior[category, None] + pull_of_the_rest @ centred[category].mT, axis=2)

        quantile = ndtr(own_pull[..., 0] / np.sqrt(precision[category, :1, 0]))
        level = (np.cumsum(probabilities, axis=2)[..., :-1] < quantile[..., None]).sum(axis=2)
        out[row[:, None], :, self.encoded[category]] = self.values[category[:, None], level].mT


class _Category(NamedTuple):
    """One row of each of the arrays of `LevelScores`."""

    encoded: np.ndarray
    values: np.ndarray
    scores: np.ndarray
    frequency: np.ndarray


def score_levels(
    X: np.ndarray,
    y: np.ndarray,
    n_strata: int,
    spans: Sequence[slice],
    numbers: np.ndarray,
    first_column: int,
    people: People,
) -> list[LevelScores]:
    """Score the categories at `spans`, whose columns in the normal model start at `first_column`.

    `numbers`, shape (n_rows, n_numeric), holds the numeric columns' scores, which place the levels of a large category.
    """
    strata = (y == np.arange(n_strata)[:, None]).astype(float)
    alike = defaultdict(list)
    for span in spans:
        category = _describe(X[:, span], np.arange(span.start, span.stop), strata, numbers, people)
        alike[category.scores.shape].append(category)

    groups = []
    for categories in alike.values():
        encoded, values, scores, frequency = map(np.array, zip(*categories, strict=True))
        modelled = first_column + np.arange(len(scores) * scores.shape[2]).reshape(len(scores), -1)
        groups.append(LevelScores(encoded, values, modelled, scores, frequency.swapaxes(0, 1).copy()))
        first_column += modelled.size
    return groups


def _describe(
    cells: np.ndarray, encoded: np.ndarray, strata: np.ndarray, numbers: np.ndarray, people: People
) -> _Category:
    if len(encoded) == 1:
        seen = cells[~np.isnan(cells)]
        values = np.array([[seen.min()], [seen.max()]]) if len(seen) else np.zeros((2, 1))
        membership = (cells == values.T).astype(float)
    else:
        values = np.eye(len(encoded))
        membership = np.nan_to_num(cells)
    by_stratum = strata @ membership
    is_lone = _are_few(membership, strata, people) & (by_stratum > 0)
    by_stratum[is_lone] = people.least / 2  # an exact count might tell one person's outcome
    counts = by_stratum.sum(axis=0)
    overall = (counts + 0.01) / (counts + 0.01).sum()
    frequency = by_stratum + LEVEL_PRIOR_ROWS * len(counts) * overall
    frequency /= frequency.sum(axis=1, keepdims=True)

    few_levels = len(counts) <= FULLY_SCORED_LEVELS
    scores = np.eye(len(counts))[:, 1:] if few_levels else _leading_level_means(membership, numbers, people)
    scores = scores - overall @ scores
    scores /= np.sqrt(np.maximum(overall @ scores**2, 1e-3))
    order = np.argsort(scores[:, 0], kind="stable")
    return _Category(encoded, values[order], scores[order], frequency[:, order])


def _are_few(membership: np.ndarray, strata: np.ndarray, people: People) -> np.ndarray:
    """Whether only a handful of people in each stratum have each level, shape (n_strata, n_levels)."""
    n_levels = membership.shape[1]
    cell = np.where(membership.any(axis=1), strata.argmax(axis=0) * n_levels + membership.argmax(axis=1), -1)
    return people.are_few_by_code(cell, len(strata) * n_levels).reshape(len(strata), n_levels)


def _leading_level_means(membership: np.ndarray, numbers: np.ndarray, people: People) -> np.ndarray:
    """The directions in which the levels' means differ by more than chance, and at least one."""
    counts = membership.sum(axis=0)[:, None]
    if numbers.shape[1] == 0:
        return np.arange(len(counts), dtype=float)[:, None] / len(counts)
    standardised_means = membership.T @ np.nan_to_num(numbers) / np.sqrt(counts + 1)
    standardised_means[people.are_few(membership > 0)] = 0  # a rare level's would be its rows' values
    directions, strengths, _ = np.linalg.svd(standardised_means, full_matrices=False)
    chance_strength = np.sqrt(standardised_means.shape).sum()
    n_scores = np.clip((strengths > chance_strength).sum(), 1, MOST_LEVEL_SCORES)
    return directions[:, :n_scores] * np.sqrt(counts.sum() / (counts + 1))

"""The default learner's imputer: a normal model of robust scores, with curved relations and true levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from drkm4mc.missing.imputation.levels import LevelScores, score_levels
from drkm4mc.missing.imputation.lone_cells import hide_lone_cells
from drkm4mc.missing.imputation.normal import fit_scores
from drkm4mc.missing.imputation.population import Population
from drkm4mc.missing.subjects import Subjects
from drkm4mc.tables.people import People
from drkm4mc.tables.warping import Warping, has_two_values

CURVE_CANDIDATES = 60  # a table with more scores is not searched for curves: time
MOST_CURVES = 8  # bent relations against noise
ROWS_PER_CURVE = 30
CURVE_EVIDENCE = 4.0  # a χ² beyond twice the log of the number of tests: missed curves against false ones
CURVE_SOFTENING = 1.0  # larger is nearer a parabola, smaller nearer |z|. Part of the saved format


@dataclass(frozen=True)
class Scoring:
    """From encoded rows to the normal model's columns: the numbers' scores, the levels' scores, then the curves.

    Attributes
    ----------
    numeric : ndarray of shape (n_numeric,)
        The encoded columns that `warping` maps.
    curved : ndarray of shape (n_curves,)
        The scores whose size, whatever their sign, helps to predict a column with gaps.
    """

    numeric: np.ndarray
    warping: Warping
    levels: list[LevelScores]
    curved: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        n_scores = len(self.numeric) + sum(group.modelled.size for group in self.levels)
        Z = np.empty((len(X), n_scores + len(self.curved)))
        Z[:, : len(self.numeric)] = self.warping(X[:, self.numeric])
        for group in self.levels:
            group.score(X, out=Z)
        Z[:, n_scores:] = _curve(Z[:, self.curved])
        return Z


@dataclass(frozen=True)
class MixedPopulation(Population):
    """A normal distribution of the columns' scores, from which numbers and levels are drawn back."""

    scoring: Scoring

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        n_strata: int,
        weight: np.ndarray,
        categories: Sequence[slice],
        people: People,
    ) -> Self:
        spans = [span for span in categories if span.stop - span.start > 1]
        is_numeric = np.ones(X.shape[1], bool)
        for span in spans:
            is_numeric[span] = False
        two_valued = is_numeric & has_two_values(X)
        spans += [slice(column, column + 1) for column in np.flatnonzero(two_valued)]
        numeric = np.flatnonzero(is_numeric & ~two_valued)

        warping = Warping.fit(people.for_quantiles(X[:, numeric]))
        levels = score_levels(X, y, n_strata, spans, warping(X[:, numeric]), len(numeric), people)
        straight = Scoring(numeric, warping, levels, curved=np.empty(0, int))
        shown = hide_lone_cells(X, y, categories, people)
        scoring = replace(straight, curved=_find_curves(straight(shown), len(numeric), y, n_strata))
        return cls(fit_scores(scoring(shown), y, n_strata, weight), scoring)

    def modelled(self, X: np.ndarray) -> np.ndarray:
        return self.scoring(self._widened(X))

    def _widened(self, X: np.ndarray) -> np.ndarray:
        """The model's last columns may stand for the outcome. Rows that come without them have gaps there."""
        n_absent = len(self.scoring.numeric) + sum(group.encoded.size for group in self.scoring.levels) - X.shape[1]
        return np.hstack([X, np.full((len(X), n_absent), np.nan)]) if n_absent else X

    def complete(self, X: np.ndarray, stratum: int, noise: np.ndarray) -> np.ndarray:
        numeric, width = self.scoring.numeric, X.shape[1]
        X = self._widened(X)
        drawn = self.normals.complete(self.scoring(X), stratum, noise)
        n_rows, n_draws, _ = drawn.shape
        numbers = self.scoring.warping.undo(drawn[..., : len(numeric)].reshape(n_rows * n_draws, len(numeric)))
        points = np.repeat(X[:, None], n_draws, axis=1)
        given = points[..., numeric]
        points[..., numeric] = np.where(np.isnan(given), numbers.reshape(given.shape), given)
        if np.isnan(points[:, 0]).any():
            pull = self.normals.times_precision(drawn - self.normals.mean[stratum], stratum)
            for group in self.scoring.levels:
                group.draw(drawn, pull, self.normals, stratum, X, out=points)
        return points[..., :width]


def _curve(z: np.ndarray) -> np.ndarray:
    """A parabola that straightens in the tails, about standardised for a normal z."""
    return 3 * (np.sqrt(CURVE_SOFTENING + z * z) - np.sqrt(CURVE_SOFTENING + 0.85))


def _find_curves(Z: np.ndarray, n_numeric: int, y: np.ndarray, n_strata: int) -> np.ndarray:
    """The numeric scores whose curve clearly adds to the linear prediction of another one that has gaps."""
    gaps = np.isnan(Z)
    if not 0 < n_numeric <= Z.shape[1] <= min(CURVE_CANDIDATES, len(Z) // 2):
        return np.empty(0, int)
    design = np.column_stack([np.where(gaps, 0.0, Z), y[:, None] == np.arange(n_strata)])
    curves = np.where(gaps[:, :n_numeric], 0.0, _curve(Z[:, :n_numeric]))
    evidence = np.zeros(n_numeric)
    for column in np.flatnonzero(gaps[:, :n_numeric].any(axis=0)):
        rows = ~gaps[:, column]
        others = np.delete(design[rows], column, axis=1)
        targets = np.column_stack([Z[rows, column], curves[rows]])
        slopes = np.linalg.solve(others.T @ others + 1e-3 * np.eye(others.shape[1]), others.T @ targets)
        residuals = targets - others @ slopes
        # A score test that allows for unequal variances.
        products = residuals[:, :1] * residuals[:, 1:]
        statistic = products.sum(axis=0) ** 2 / np.maximum((products**2).sum(axis=0), 1e-12)
        statistic[column] = 0
        evidence = np.maximum(evidence, statistic)
    strongest = np.argsort(-evidence, kind="stable")[: min(MOST_CURVES, len(Z) // ROWS_PER_CURVE)]
    threshold = CURVE_EVIDENCE + 2 * np.log(n_numeric * max(1, gaps.any(axis=0).sum()))
    return np.sort(strongest[evidence[strongest] > threshold])


class MixedImputer(BaseEstimator):
    """Draws numbers, 0/1 columns and categories together, from a normal model of their scores in each class.

    Numbers enter by their ranks, so skew and outliers do no harm and draws stay within the observed range. A curved
    relation is added where the table shows one. Levels are drawn with their true frequencies. A wide table gets a
    factor model, whose time is linear in the columns. This is `imputer="mixed"`. It takes no parameters.

    Attributes
    ----------
    model_ : MixedPopulation

    Examples
    --------
    >>> import numpy as np
    >>> from drkm4mc import MixedImputer
    >>> X = np.array([[0.0, 0], [1.0, 0], [2.0, 1], [3.0, 1], [4.0, np.nan]])
    >>> y = np.array([0, 1, 0, 1, 0])
    >>> copies = MixedImputer().fit(X, y).draw(X[4:], y[4:], 20, np.random.default_rng(0))
    >>> bool(np.isin(copies[..., 1], [0, 1]).all())
    True
    """

    def fit(
        self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None, categories: Sequence[slice] = ()
    ) -> Self:
        """Fit each class's distribution.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_columns)
            Floats, with NaN for gaps.
        y : ndarray of shape (n_rows,)
            Class numbers from 0.
        sample_weight : ndarray of shape (n_rows,), default=None
        categories : sequence of slice, default=()
            The runs of indicator columns that each encode one category.

        Returns
        -------
        self
        """
        weight = np.ones(len(X)) if sample_weight is None else sample_weight
        self.model_ = MixedPopulation.fit(X, y, y.max() + 1, weight, categories, People.one_to_a_row(len(X)))
        return self

    def draw(self, X: np.ndarray, y: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
        """Stratified draws, as `Imputer.draw` describes."""
        prior = self.model_.normals.prior
        # A class too rare to reach this training fold is drawn as the commonest one.
        return self.model_.draw(X, np.where(y < len(prior), y, prior.argmax()), m, rng)


def mixed_population(imputer: object, subjects: Subjects) -> MixedPopulation:
    """The mixed model of these subjects. The mixed imputer has already fitted it, unless people have several rows."""
    n_strata, people = subjects.outcome.n_strata, subjects.people
    if type(imputer) is MixedImputer and len(imputer.model_.normals.prior) == n_strata and not people.are_grouped:
        return imputer.model_
    return MixedPopulation.fit(
        subjects.with_outcome, subjects.stratum, n_strata, subjects.weight, subjects.categories, people
    )

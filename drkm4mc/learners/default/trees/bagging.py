"""The trees' part of a fit: a boosted forest from each fold, whose mean is the model's."""

from collections.abc import Sequence

import numpy as np

from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.problem import FoldRows, LearningProblem
from drkm4mc.learners.default.trees.boosting import Boosted, boost_together
from drkm4mc.learners.default.trees.forest import Forest
from drkm4mc.missing.subjects import Subjects

FURTHER_ROWS = 60_000  # each forest learns from up to this many of the rows outside the search. More cost time


def grow_forests(
    problem: LearningProblem, subjects: Subjects, folds: Sequence[FoldRows], rng: np.random.Generator
) -> list[Boosted]:
    """One for each fold. The list is empty if no tree helps."""
    train = [_examples(problem, part) for part in _with_further_rows(subjects, folds, rng)]
    held = [_examples(problem, fold.held) for fold in folds]
    return boost_together(train, held, rng, problem.plan.n_jobs, problem.plan.progress("growing trees"))


def _examples(problem: LearningProblem, subjects: Subjects) -> Examples:
    rows = problem.usable(subjects)
    return Examples(problem.filling.scores(rows.X), rows.y, rows.weight, rows.cluster, rows.outcome)


def _with_further_rows(subjects: Subjects, folds: Sequence[FoldRows], rng: np.random.Generator) -> list[Subjects]:
    """Each fold's training rows, with its part of the `subjects` that the search left out."""
    is_searched = np.isin(
        subjects.row, np.concatenate([part.row for fold in folds for part in (fold.train, fold.held)])
    )
    owner = rng.integers(len(folds), size=len(subjects))
    widened = []
    for place, (train, held, _) in enumerate(folds):
        further = np.flatnonzero(~is_searched & (owner == place) & ~np.isin(subjects.cluster, held.cluster))
        widened.append(subjects.take(np.append(train.row, further[:FURTHER_ROWS])))
    return widened


def without_useless_columns(
    problem: LearningProblem, folds: Sequence[FoldRows], boosted: list[Boosted]
) -> list[Boosted]:
    """Trees split on noise too, so that blanking a useless column would move a risk.

    A column is useless unless permuting it raises the held-out loss by a standard error. Each forest then takes it at
    another quantile, and their mean averages over it. This is for the final model alone: the held-out rows could
    not judge a forest whose columns they had chosen.
    """
    held = [_examples(problem, fold.held) for fold in folds]
    group = problem.terms.group[: len(problem.filling.used)]
    forests = [forest for forest, _ in boosted]

    def losses(forest: Forest, rows: Examples, scores: np.ndarray) -> np.ndarray:
        return rows.weight * rows.outcome.loss.derivatives(forest(scores), rows.y).loss

    unpermuted = [losses(forest, rows, rows.inputs) for forest, rows in zip(forests, held, strict=True)]

    def is_useful(column: int) -> bool:
        rises = []
        for forest, rows, before in zip(forests, held, unpermuted, strict=True):
            others = np.random.default_rng(column).permutation(rows.inputs)
            rises.append(losses(forest, rows, np.where(group == column, others, rows.inputs)) - before)
        rise = np.concatenate(rises)
        return bool(rise.sum() > np.linalg.norm(rise))

    is_split_on = np.sum([gain for _, gain in boosted], axis=0) > 0
    is_useless = ~np.isin(group, list(filter(is_useful, np.unique(group[is_split_on]))))
    scores = np.nan_to_num(np.concatenate([rows.inputs for rows in held]))
    quantiles = np.quantile(scores, (np.arange(len(boosted)) + 0.5) / len(boosted), axis=0)
    return [
        Boosted(forest.with_constant_scores(is_useless, usual), gain * ~is_useless)
        for (forest, gain), usual in zip(boosted, quantiles, strict=True)
    ]

"""The trees' part of a fit: a boosted forest from each fold, whose mean is the model's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.default.trees.boosting import Boosted, boost, losses
from drkm4mc.missing.subjects import Subjects
from drkm4mc.parallel import in_threads

LEAST_HELD_ROWS = 100  # in every fold, for boosting to know when to stop, and the folds what it is worth
MOST_FORESTS = 10  # with more folds there are no trees: time
MOST_TREE_SCORES = 1000  # nor in a wider table: time
COLUMN_EVIDENCE = 1.0  # standard errors by which shuffling a column must raise the loss: weak columns against noise
FURTHER_ROWS = 60_000  # of those outside the search, for each forest: accuracy on a very large table against time


class FoldRows(NamedTuple):
    train: Subjects
    held: Subjects


def can_grow_trees(problem: LearningProblem, folds: Sequence[FoldRows]) -> bool:
    if (
        not problem.plan.has_partners
        or not 2 <= len(folds) <= MOST_FORESTS
        or len(problem.filling.used) > MOST_TREE_SCORES
    ):
        return False
    return all(len(problem.usable(part)) >= LEAST_HELD_ROWS for fold in folds for part in fold)


def _examples(problem: LearningProblem, subjects: Subjects) -> Examples:
    rows = problem.usable(subjects)
    return Examples(
        problem.filling.scores(rows.X), rows.y, rows.weight / rows.weight.mean(), rows.cluster, rows.outcome
    )


def grow(problem: LearningProblem, fold: FoldRows, seed: int) -> Boosted:
    return boost(_examples(problem, fold.train), _examples(problem, fold.held), seed)


def without_useless_columns(
    problem: LearningProblem, folds: Sequence[FoldRows], boosted: list[Boosted]
) -> list[Boosted]:
    """Trees split on noise too, so that blanking a useless column would move a risk.

    A column is useless unless shuffling it clearly raises the held-out loss. Each forest then takes it at another
    quantile, and their mean averages over it.
    """
    held = [_examples(problem, fold.held) for fold in folds]
    group = problem.terms.group[: len(problem.filling.used)]
    as_they_are = [losses(own.forest(rows.inputs), rows) for own, rows in zip(boosted, held, strict=True)]

    def is_useful(column: int) -> bool:
        rises = []
        for own, rows, before in zip(boosted, held, as_they_are, strict=True):
            others = np.random.default_rng(column).permutation(len(rows.y))
            shuffled = np.where(group == column, rows.inputs[others], rows.inputs)
            rises.append(rows.weight * (losses(own.forest(shuffled), rows) - before))
        rise = np.concatenate(rises)
        return rise.sum() > COLUMN_EVIDENCE * np.sqrt(rise @ rise)

    is_split_on = np.sum([own.gain for own in boosted], axis=0) > 0
    is_useless = ~np.isin(group, list(filter(is_useful, np.unique(group[is_split_on]))))
    scores = np.nan_to_num(np.concatenate([rows.inputs for rows in held]))
    quantiles = np.quantile(scores, (np.arange(len(boosted)) + 0.5) / len(boosted), axis=0)
    return [
        Boosted(forest.deaf_to(is_useless, usual), gain * ~is_useless)
        for (forest, gain), usual in zip(boosted, quantiles, strict=True)
    ]


def regrow(
    problem: LearningProblem, subjects: Subjects, folds: Sequence[FoldRows], rng: np.random.Generator
) -> list[Boosted]:
    """Each fold's forest again, with its own part of the `subjects` that the search left out."""
    is_searched = np.isin(subjects.row, np.concatenate([part.row for fold in folds for part in fold]))
    owner = rng.integers(len(folds), size=len(subjects))

    def widened(place: int) -> FoldRows:
        train, held = folds[place]
        further = np.flatnonzero(~is_searched & (owner == place) & ~np.isin(subjects.cluster, held.cluster))
        rows = np.append(train.row, further[:: 1 + len(further) // FURTHER_ROWS])
        return FoldRows(subjects.take(rows), held)

    tasks = list(enumerate(rng.integers(2**31, size=len(folds)).tolist()))
    label = problem.plan.progress("growing trees")
    boosted = in_threads(lambda task: grow(problem, widened(task[0]), task[1]), tasks, problem.plan.n_jobs, label)
    return without_useless_columns(problem, folds, list(boosted))

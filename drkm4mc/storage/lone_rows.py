"""Taking single rows out of a model of format 1 or 2, when it is saved again.

Those versions let a handful of rows shape some numbers: the covariances and frequencies of a rare level, the outermost
knots, the slopes of a tiny class. The rows are not at hand, so what is rare is read from the model itself.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import orth
from scipy.special import ndtr, ndtri

from drkm4mc.learners.default.kernel.basis import LearntFunction
from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.learners.paper.rule import FixedKernelRule
from drkm4mc.missing.imputation.factors import FactorNormals
from drkm4mc.missing.imputation.mixed import MixedPopulation
from drkm4mc.missing.imputation.normal import ScoreNormals
from drkm4mc.missing.imputation.population import NormalPopulation, Population
from drkm4mc.missing.imputation.small_strata import describing_large_strata
from drkm4mc.model.fitted import FittedModel, observed_shares
from drkm4mc.model.summary import Summary, round_outwards
from drkm4mc.tables.handful import least_rows, trimmed_rows
from drkm4mc.tables.ranges import Ranges
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.warping import Warping, extend_tails

_LEVEL_PRIOR_ROWS = 1.0  # that those versions added for each level, in each class
_KNOT_ROWS = 4000  # the most on which they fitted a column's knots
_NO_FREQUENCY = 1e-9
_FARTHEST = 10  # times a column's central range, beyond which its limits tell of an outlier


def without_lone_rows(model: FittedModel) -> FittedModel:
    """The same model but for what rests on a handful of rows. Predictions for ordinary rows hardly move."""
    class_rows = np.array(list(model.summary.class_rows.values()))
    observed_share = observed_shares(model)
    population: Any
    if isinstance(model.population, MixedPopulation):
        population, is_rare = _mixed_population(model.population, class_rows, observed_share)
    else:
        assert isinstance(model.population, NormalPopulation)
        population, is_rare = _normal_population(model.population, class_rows, model.ranges)
    is_small = class_rows < least_rows(class_rows.sum())
    population = describing_large_strata(population, is_small)

    rule: Any
    if isinstance(model.rule, LearntKernelRule):
        n_learnt_from = model.summary.rows if model.summary.method == "dr" else model.summary.complete_rows
        rule = _learnt_rule(model.rule, is_rare, n_learnt_from * observed_share, model.schema)
    else:
        rule = _linear_rule(model.rule, is_rare)
    rule = rule.hiding_small_classes(is_small, population.normals.prior)
    completion = population.with_prior(model.rule.completion.normals.prior)  # which may have the class weights in it
    return replace(
        model,
        schema=_without_rare_names(model.schema, is_rare, population),
        rule=replace(rule, completion=completion),
        population=population,
        ranges=_ranges(model.ranges),
        summary=_summary(model.summary),
        shows_lone_rows=False,
    )


def _blunted(warping: Warping, n_observed: np.ndarray) -> Warping:
    """Each knot that an extreme value had a part in becomes the nearest one that none had."""
    n_observed = np.clip(np.round(n_observed), 4, _KNOT_ROWS).astype(int)
    knots, scores = warping.knots[:, 1:-1].T, warping.scores[:, 1:-1].T
    ranks = ndtr(np.outer(np.linspace(-1, 1, len(knots)), ndtri(1 - 1.5 / n_observed))) * n_observed
    n_unsafe = (ranks < 1 + trimmed_rows(n_observed)).sum(axis=0).clip(max=len(knots) // 2 - 1)
    nearest_safe = np.clip(np.arange(len(knots))[:, None], n_unsafe, len(knots) - 1 - n_unsafe)
    knots = extend_tails(np.take_along_axis(knots, nearest_safe, axis=0), n_observed)
    scores = extend_tails(np.take_along_axis(scores, nearest_safe, axis=0), n_observed)
    graded = warping.is_graded[:, None]
    return Warping(np.where(graded, knots, warping.knots), np.where(graded, scores, warping.scores))


def _became_constant(before: Warping, after: Warping) -> np.ndarray:
    return before.is_graded & (np.ptp(after.knots, axis=1) == 0)


def _forgetting(normals: ScoreNormals, directions: list[np.ndarray], label: int) -> ScoreNormals:
    """In one class the `directions` become independent noise. The rest is as among the rows that are usual in them."""
    if not directions:
        return normals
    axes = orth(np.transpose(directions))
    mean = normals.mean.copy()
    mean[label] -= mean[label] @ axes @ axes.T
    if isinstance(normals, FactorNormals):
        uniqueness = np.where((axes**2).sum(axis=1) > 0.99, 1, normals.uniqueness)
        loadings = normals.loadings - axes @ (axes.T @ normals.loadings)
        return replace(normals, mean=mean, loadings=loadings, uniqueness=uniqueness)
    rest = np.eye(len(axes)) - axes @ axes.T
    precision = normals.precision.copy()
    precision[label] = rest @ precision[label] @ rest + axes @ axes.T
    return replace(normals, mean=mean, precision=precision)


def _direction(width: int, columns: Any, values: Any = 1) -> np.ndarray:
    direction = np.zeros(width)
    direction[columns] = values
    return direction


def _mixed_population(
    population: MixedPopulation, class_rows: np.ndarray, observed_share: np.ndarray
) -> tuple[MixedPopulation, np.ndarray]:
    """Also which encoded columns only a handful of rows depart in, shape (width,)."""
    scoring, normals = population.scoring, population.normals
    least = least_rows(class_rows.sum())
    n_scores = normals.mean.shape[1]
    warping = _blunted(scoring.warping, class_rows.sum() * observed_share[scoring.numeric])
    is_rare = np.zeros(len(observed_share), bool)
    constant = np.flatnonzero(_became_constant(scoring.warping, warping))
    is_rare[scoring.numeric[constant]] = True
    curves = n_scores - len(scoring.curved) + np.flatnonzero(np.isin(scoring.curved, constant))
    forgotten = [[_direction(n_scores, score) for score in (*constant, *curves)] for _ in class_rows]

    groups = [replace(group, scores=group.scores.copy(), frequency=group.frequency.copy()) for group in scoring.levels]
    changed = []
    for group in groups:
        for category, encoded in enumerate(group.encoded):
            frequency, scores, modelled = group.frequency[:, category], group.scores[category], group.modelled[category]
            n_rows = class_rows[:, None] * observed_share[encoded[0]]
            prior_rows = _LEVEL_PRIOR_ROWS * len(scores)
            counts = frequency * (n_rows + prior_rows) - prior_rows * np.average(frequency, axis=0, weights=class_rows)
            is_rare_level = counts.sum(axis=0) < least - 0.5
            is_lone = ((counts > 0.5) & (counts < least - 0.5)) | is_rare_level
            if not is_lone.any():
                continue
            is_rare[encoded] |= is_rare_level @ group.values[category] > 0 if len(encoded) > 1 else is_rare_level.any()
            frequency[:] = np.where(is_rare_level, _NO_FREQUENCY, np.where(is_lone, least / 2 / n_rows, frequency))
            frequency /= frequency.sum(axis=1, keepdims=True)
            if scores.shape[1] < len(scores) - 1:  # a large category's scores are its levels' means
                scores[is_rare_level] = 0
                continue
            indicators = np.linalg.pinv(np.column_stack([scores, np.ones(len(scores))]))[:-1].T
            for label, level in np.argwhere(is_lone):
                forgotten[label].append(_direction(n_scores, modelled, indicators[level]))
            changed.append((modelled, frequency @ scores))

    for label, directions in enumerate(forgotten):
        normals = _forgetting(normals, directions, label)
    mean = normals.mean.copy()
    for modelled, by_class in changed:
        mean[:, modelled] = by_class
    return MixedPopulation(replace(normals, mean=mean), replace(scoring, warping=warping, levels=groups)), is_rare


def _normal_population(
    population: NormalPopulation, class_rows: np.ndarray, ranges: Ranges
) -> tuple[NormalPopulation, np.ndarray]:
    """Also which encoded columns only a handful of rows depart in, shape (width,)."""
    normals: Any = population.normals
    scaling = normals.scaling
    least = least_rows(class_rows.sum())
    share = scaling.centre % 1
    is_indicator = np.isclose(scaling.spread**2, share * (1 - share), rtol=1e-3)  # of two values that lie 1 apart
    is_rare = is_indicator & (np.minimum(share, 1 - share) * class_rows.sum() < least - 0.5)
    has_outlier = ~is_indicator & (scaling.spread > ranges.high - ranges.low) & (ranges.high > ranges.low)
    class_shares = scaling.undo(normals.mean) - np.floor(scaling.centre)
    is_lone = is_indicator & (np.minimum(class_shares, 1 - class_shares) * class_rows[:, None] < least - 0.5)

    for label, lone in enumerate(is_lone | is_rare | has_outlier):
        directions = _with_their_complements(lone, population.categories, scaling.spread)
        normals = _forgetting(normals, directions, label)
    return replace(population, normals=normals), is_rare


def _with_their_complements(is_marked: np.ndarray, categories: Any, units: np.ndarray) -> list[np.ndarray]:
    """The marked columns' directions. A category's indicators sum to 1, so the sum of the others would tell as much."""
    width = len(is_marked)
    directions = [_direction(width, column) for column in np.flatnonzero(is_marked)]
    return directions + [_direction(width, span, units[span]) for span in categories if is_marked[span].any()]


def _learnt_rule(
    rule: LearntKernelRule, is_rare: np.ndarray, n_observed: np.ndarray, schema: Schema
) -> LearntKernelRule:
    filling = rule.filling
    is_rare = is_rare.copy()
    for span in filling.ordered:
        is_rare[span] = False  # the input is a rank
    warping = _blunted(filling.warping, n_observed[filling.used])
    is_dropped = is_rare[filling.used] | _became_constant(filling.warping, warping)
    warping = Warping(warping.knots * ~is_dropped[:, None], warping.scores * ~is_dropped[:, None])

    normals = filling.normals
    if normals is not None:
        column_of = schema.column_of[filling.used[filling.predicted]]
        lone = is_dropped[filling.predicted]
        categories = [column_of == column for column in np.unique(column_of[lone])]
        normals = _forgetting(normals, _with_their_complements(lone, categories, np.ones(len(lone))), label=0)
    dropped = np.flatnonzero(is_dropped)
    return replace(
        rule,
        filling=replace(filling, warping=warping, normals=normals),
        as_given=replace(rule.as_given, kernel=_without_inputs(rule.as_given.kernel, dropped)),
        if_complete=replace(rule.if_complete, kernel=_without_inputs(rule.if_complete.kernel, dropped)),
    )


def _without_inputs(function: LearntFunction, inputs: np.ndarray) -> LearntFunction:
    basis = function.basis
    centres, coef = basis.centres.copy(), function.coef.copy()
    centres[:, inputs] = 0
    coef[len(centres) + inputs] = 0
    coef[len(centres) + len(basis.scales) + np.flatnonzero(np.isin(basis.steps.source, inputs))] = 0
    return LearntFunction(replace(basis, centres=centres), coef)


def _linear_rule(rule: FixedKernelRule, is_rare: np.ndarray) -> FixedKernelRule:
    """A rare indicator's term is taken at its usual value."""
    function = rule.function
    usual = rule.scaling(np.round(rule.scaling.centre))
    intercept = function.intercept + usual[is_rare] @ function.coef[is_rare]
    return replace(rule, function=replace(function, coef=function.coef * ~is_rare[:, None], intercept=intercept))


def _without_rare_names(schema: Schema, is_rare: np.ndarray, population: Population) -> Schema:
    """Two levels share one indicator. The `population` no longer draws the rare one, which tells which that is."""
    nothing = np.full((1, schema.width), np.nan)
    usual = population.complete_at(nothing, 0, np.zeros((1, 1)))[0, 0]
    all_levels = []
    for name, levels, span in zip(schema.names, schema.levels, schema.spans, strict=True):
        if levels and name not in schema.ordered:
            rare = is_rare[span] if len(levels) > 2 else is_rare[span] & (np.arange(2) != usual[span])
            levels = [f"(rare {place})" if rare[place] else level for place, level in enumerate(levels)]
        all_levels.append(levels)
    return replace(schema, levels=all_levels)


def _ranges(ranges: Ranges) -> Ranges:
    extent = ranges.high - ranges.low
    is_known = (extent > 0) & (ranges.most < np.finfo(float).max)
    least = np.where(is_known, np.maximum(ranges.least, ranges.low - _FARTHEST * extent), ranges.least)
    most = np.where(is_known, np.minimum(ranges.most, ranges.high + _FARTHEST * extent), ranges.most)
    return replace(ranges, least=least, most=most)


def _summary(summary: Summary) -> Summary:
    return replace(
        summary,
        patterns=[(missing, rows) for missing, rows in summary.patterns if rows >= least_rows(summary.rows)],
        propensity_range=summary.propensity_range and round_outwards(*summary.propensity_range),
        floored_range=summary.floored_range and round_outwards(*summary.floored_range),
    )

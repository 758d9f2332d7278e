"""The steps that fit the paper's learner."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drkm4mc.learners.paper.calibration import fit_slopes
from drkm4mc.learners.paper.machine.routes import plan_route
from drkm4mc.learners.paper.plan import PaperPlan
from drkm4mc.learners.paper.preparing import fit_population, fit_scaling
from drkm4mc.learners.paper.rule import FixedKernelRule
from drkm4mc.learners.paper.tuning import Tuning, fit_machine, make_grid, rows_worth, tune
from drkm4mc.learners.result import FoldModel, LearnerFit
from drkm4mc.missing.imputation.lone_cells import hide_outliers
from drkm4mc.missing.imputation.small_strata import describing_large_strata
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import rows_for_models
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.log_odds import recalibrate_log_odds
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.tables.ranges import Ranges
from drkm4mc.tables.scaling import Scaling


class _Calibration(NamedTuple):
    """The `slopes` of a rule, and any correction that goes into its function instead."""

    slopes: np.ndarray | None
    of_function: Recalibration | None = None

    def __call__(self, rule: FixedKernelRule) -> FixedKernelRule:
        function = rule.function
        if self.of_function:
            coef = self.of_function.slope * function.coef
            function = replace(function, coef=coef, intercept=self.of_function(function.intercept))
        return replace(rule, function=function, slopes=self.slopes)


def fit(rows: LabelledRows, subjects: Subjects, plan: PaperPlan, streams: list[np.random.Generator]) -> LearnerFit:
    """Nuisance models → scaling → search → weighted sample → kernel machine → calibration."""
    classes = classes_of(subjects)
    plan_route(plan.recipe.points(subjects), subjects.X.shape[1], plan.settings)  # refuses now what it would later
    sample_rng, search_rng = streams
    nuisance = plan.recipe.nuisance(subjects, sample_rng)
    modelled = rows_for_models(subjects, search_rng, plan.settings.memory)
    scaling = fit_scaling(modelled, plan)
    grid = make_grid(subjects, scaling(modelled.X), plan)
    tuning = tune(subjects, grid, plan, search_rng)
    sample = nuisance.sample(subjects, [tuning.chosen.floor], sample_rng, plan.progress("sampling"))
    scaling(sample.X, out=sample.X)
    fits = fit_machine(sample, tuning.chosen, classes, plan.settings)

    is_small = subjects.is_small_stratum
    population = fit_population(nuisance, modelled, plan.holds_rows)
    if not plan.holds_rows:
        population = describing_large_strata(population, is_small)
    calibrate = _fit_calibration(tuning, plan)

    def finished(rule: FixedKernelRule) -> FixedKernelRule:
        return calibrate(rule).hiding_small_classes(is_small, subjects.stratum_shares)

    rule = finished(FixedKernelRule.of(scaling, fits.functions, population, classes, plan.settings))
    if not plan.holds_rows:
        rule = _in_the_users_units(rule, Scaling.fit(hide_outliers(modelled.X, modelled.people)).centre)
    fold_rules = ((fold.held_rows, finished(fold.rule)) for fold in tuning.folds)
    return LearnerFit(
        rule=rule,
        population=population,
        ranges=Ranges.of(rows.people.for_quantiles(rows.X), rows.schema),
        sample=sample,
        chosen=tuning.chosen,
        kernel=fits.functions.kernel.name,
        loss=plan.loss_name,
        route=fits.route.name,
        n_centres=len(fits.functions.centres),
        cv_results=tuning.results,
        searched=tuning.searched,
        fold_models={"random": [FoldModel(held, own, own.probabilities) for held, own in fold_rules]},
        unskewed=[name for name, power in zip(rows.schema.encoded_names, scaling.power, strict=True) if power != 1],
        notes=plan.notes,
    )


def _fit_calibration(tuning: Tuning, plan: PaperPlan) -> _Calibration:
    """People publish a logistic regression's equation, so there the calibration must be part of it."""
    if tuning.out_of_fold is None or tuning.searched is None:
        return _Calibration(None)
    worth = rows_worth(tuning.searched)
    if plan.settings.kernel.is_linear and plan.loss_name == "logistic":
        return _Calibration(np.ones(2), recalibrate_log_odds(*tuning.out_of_fold, worth))
    return _Calibration(fit_slopes(*tuning.out_of_fold, worth))


def _in_the_users_units(rule: FixedKernelRule, centre: np.ndarray) -> FixedKernelRule:
    """A linear function about another `centre`, without the means and spreads from which an outlier can be read."""
    coef = rule.function.coef / rule.scaling.spread[:, None]
    intercept = rule.function.intercept + (centre - rule.scaling.centre) @ coef
    function = replace(rule.function, coef=coef, intercept=intercept)
    return replace(rule, scaling=Scaling.linear(centre, np.ones(len(centre))), function=function)

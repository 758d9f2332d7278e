"""The steps of a fit. Every CC, WCC and DR fit in the package goes through `train`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from drkm4mc.advice import TableWarning
from drkm4mc.assessment.sample_size import SampleSizeWarning, sample_size
from drkm4mc.estimators.figures import cross_validated_figures
from drkm4mc.estimators.summarising import known_propensities, summarise
from drkm4mc.learners.default import fitting as default
from drkm4mc.learners.default.plan import DefaultPlan
from drkm4mc.learners.estimands import GapsMatterWarning
from drkm4mc.learners.paper import fitting as paper
from drkm4mc.learners.paper.plan import PaperPlan
from drkm4mc.learners.plan import FitPlan
from drkm4mc.learners.rare_values import without_rare_levels, without_rare_values
from drkm4mc.learners.result import LearnerFit
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.model.case_mix import CaseMix
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import check_budget, random_streams
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.parallel import single_threaded_blas

_LEARNERS: dict[type[FitPlan], Callable[..., LearnerFit]] = {DefaultPlan: default.fit, PaperPlan: paper.fit}


@dataclass(frozen=True)
class Training:
    """A fitted model, and the weighted sample that it was trained on, scaled if the kernel is the paper's."""

    model: FittedModel
    sample: WeightedSample


def train(rows: LabelledRows, plan: FitPlan) -> Training:
    """Table with gaps → patterns → propensity and imputation → weighted sample → kernel machine."""
    rows = _without_handfuls(rows, plan)
    rows = _with_outcome_options(rows, plan)
    subjects = Subjects.from_rows(rows)
    if plan.chooses_imputer:
        plan = replace(plan, recipe=replace(plan.recipe, imputer=plan.usual_imputer(subjects)))
    plan.recipe.check(subjects)
    plan = _reserve_memory(plan, subjects)

    sample_rng, search_rng, figures_rng = random_streams(plan.random_state, 3)
    with single_threaded_blas():
        fit = _LEARNERS[type(plan)](rows, subjects, plan, [sample_rng, search_rng])
        figures = cross_validated_figures(fit, figures_rng)

    summary = summarise(rows, subjects, plan, fit, figures)
    if plan.future_gaps == "auto":
        for note in summary.choice_notes():
            warnings.warn(note, GapsMatterWarning, stacklevel=3)
    if summary.has_too_few_effective_rows:
        warnings.warn(f"{summary.weights_note} Cap the largest weights.", UserWarning, stacklevel=3)
    if isinstance(plan, DefaultPlan):
        scores = summary.observed_scores or summary.scores
        if too_few := sample_size(rows, subjects.effective_size, scores.by_name if scores else {}).warning:
            warnings.warn(too_few, SampleSizeWarning, stacklevel=3)
    model = FittedModel(
        schema=rows.schema,
        outcome=rows.outcome,
        rule=fit.rule,
        population=fit.population,
        ranges=fit.ranges,
        cv_results=fit.cv_results,
        propensities=known_propensities(rows, fit.sample, plan.recipe.needs_propensity(subjects)),
        summary=summary,
        target_name=rows.target_name,
        case_mix=CaseMix.of(rows.X, rows.weight, rows.people).without_constants(),
    )
    return Training(model, fit.sample)


def _with_outcome_options(rows: LabelledRows, plan: FitPlan) -> LabelledRows:
    """With the class weights, and with what a user should know of how the outcome was read."""
    outcome = rows.outcome.weighted(plan.class_weight, rows.y, rows.weight / rows.weight.mean())
    return replace(rows, outcome=outcome, notes=[*rows.notes, *outcome.notes])


def _without_handfuls(rows: LabelledRows, plan: FitPlan) -> LabelledRows:
    """What only a handful of the people who are learnt from have is left out, so that the model cannot show it."""
    counted = np.full(len(rows.y), plan.recipe.method.uses_imputer) | ~np.isnan(rows.X).any(axis=1)
    rows = without_rare_levels(rows, counted)
    if plan.holds_rows:
        return rows
    rows = without_rare_values(rows, counted, keeps_ranks=plan.keeps_ranks)
    is_few = rows.people.are_few_by_code(rows.outcome.strata(rows.y), rows.outcome.n_strata)
    is_small = rows.outcome.small_classes(is_few)
    if not is_small.any():
        return rows
    small = classes_of(rows).labels[is_small].tolist()
    note = (
        f"Only a handful of rows or groups are of the class {', '.join(map(repr, small))}. That is too few to "
        "learn from or to keep, so the columns do not move its probability. Supply more such rows, or merge classes."
    )
    warnings.warn(note, TableWarning, stacklevel=4)
    return replace(rows, notes=[*rows.notes, note])


def _reserve_memory(plan: FitPlan, subjects: Subjects) -> FitPlan:
    """Take the sample's memory out of the budget."""
    needed = plan.recipe.memory(subjects) + plan.own_memory(subjects)
    remedy = "use fewer rows, columns or imputations"
    check_budget(f"The weighted sample of {plan.recipe.points(subjects):,} points", needed, plan.memory, remedy)
    left = plan.memory - needed
    return replace(plan, memory=left, recipe=replace(plan.recipe, working_memory=left))

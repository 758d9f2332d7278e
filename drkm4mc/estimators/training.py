"""The steps of a fit. Every CC, WCC and DR fit in the package goes through `train`."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from drkm4mc.estimators.figures import cross_validated_figures
from drkm4mc.estimators.summarising import known_propensities, summarise
from drkm4mc.learners.default import fitting as learnt_kernel
from drkm4mc.learners.estimands import GapsMatterWarning
from drkm4mc.learners.paper import fitting as fixed_kernel
from drkm4mc.learners.plan import ClassWeight, FitPlan
from drkm4mc.learners.rare_values import without_rare_levels, without_rare_values
from drkm4mc.learners.small_classes import find_small_classes
from drkm4mc.missing.imputation.imputers import MAX_DENSE_COLUMNS
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import check_budget, random_streams
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.outcomes.one_vs_rest import count_functions
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.problems import TableWarning
from drkm4mc.tables.ranges import Ranges


@dataclass(frozen=True)
class Training:
    """A fitted model, and the weighted sample that it was trained on, scaled if the kernel is the paper's."""

    model: FittedModel
    sample: WeightedSample


def train(rows: LabelledRows, plan: FitPlan) -> Training:
    """Table with gaps → patterns → propensity and imputation → weighted sample → kernel machine."""
    rows = _without_handfuls(rows, plan)
    subjects = Subjects.from_rows(rows)
    plan = _choose_imputer(plan, subjects)
    plan.recipe.check(subjects, rows.classes)
    plan = _reserve_memory(plan, subjects)
    class_weight = _class_weights(plan.class_weight, subjects, rows.classes)

    *fit_streams, figures_rng = random_streams(plan.random_state, 3)
    with single_threaded_blas():
        machine = (learnt_kernel if plan.learnt else fixed_kernel).fit(rows, subjects, class_weight, plan, fit_streams)
        figures = cross_validated_figures(machine, figures_rng)

    summary = summarise(rows, subjects, plan, machine, figures, class_weight)
    if plan.future_gaps == "auto":
        for note in summary.choice_notes():
            warnings.warn(note, GapsMatterWarning, stacklevel=3)
    if summary.has_too_few_effective_rows:
        warnings.warn(f"{summary.weights_note} Cap the largest weights.", UserWarning, stacklevel=3)
    model = FittedModel(
        schema=rows.schema,
        classes=rows.classes,
        rule=machine.rule,
        population=machine.population,
        ranges=Ranges.of(rows.X, rows.schema),
        class_weight=class_weight,
        class_order=rows.class_order,
        cv_results=machine.cv_results,
        propensities=known_propensities(rows, machine.sample, plan.recipe.needs_propensity(subjects)),
        summary=summary,
        target_name=rows.target_name,
    )
    return Training(model, machine.sample)


def _without_handfuls(rows: LabelledRows, plan: FitPlan) -> LabelledRows:
    """What only a handful of the rows that are learnt from have is left out, so that the model cannot show it."""
    counted = np.full(len(rows.y), plan.recipe.method.uses_imputer) | ~np.isnan(rows.X).any(axis=1)
    rows = without_rare_levels(rows, counted)
    if plan.holds_rows:
        return rows
    rows = without_rare_values(rows, counted, keeps_ranks=plan.learnt)
    small = rows.classes[find_small_classes(np.bincount(rows.y))].tolist()
    if not small:
        return rows
    note = (
        f"Only a handful of rows are of the class {', '.join(map(repr, small))}. That is too few to learn from or to "
        "keep, so the columns do not move its probability. Supply more such rows, or merge classes."
    )
    warnings.warn(note, TableWarning, stacklevel=4)
    return replace(rows, notes=[*rows.notes, note])


def _choose_imputer(plan: FitPlan, subjects: Subjects) -> FitPlan:
    """The paper's machine keeps to the normal imputer, where the table is narrow enough for it."""
    if not plan.chooses_imputer:
        return plan
    is_mixed = plan.learnt or subjects.X.shape[1] > MAX_DENSE_COLUMNS
    return replace(plan, recipe=replace(plan.recipe, imputer="mixed" if is_mixed else "normal"))


def _reserve_memory(plan: FitPlan, subjects: Subjects) -> FitPlan:
    """Take the sample's memory out of the budget."""
    n_points = plan.recipe.points(subjects)
    n_columns = subjects.X.shape[1]
    n_functions = count_functions(subjects.n_classes)
    needed = plan.recipe.memory(subjects)
    if plan.learnt:
        needed += n_points * (4.0 * n_columns + 48 * n_functions)
    else:
        needed += n_points * 16.0 * (n_functions - 1)  # the ±1 labels of further classes
        if n_columns <= MAX_DENSE_COLUMNS:
            needed += 32.0 * subjects.n_classes * n_columns**2
    remedy = "use fewer rows, columns or imputations"
    check_budget(f"The weighted sample of {n_points:,} points", needed, plan.settings.memory, remedy)
    left = plan.settings.memory - needed
    return replace(plan, settings=replace(plan.settings, memory=left), recipe=replace(plan.recipe, working_memory=left))


def _class_weights(class_weight: ClassWeight, subjects: Subjects, classes: np.ndarray) -> np.ndarray:
    weights = compute_class_weight(class_weight, classes=classes, y=classes[subjects.y], sample_weight=subjects.weight)
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise ValueError(f"class_weight is {class_weight}. Give every class a positive weight.")
    return weights

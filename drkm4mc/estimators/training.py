"""The steps of a fit. Every CC, WCC and DR fit in the package goes through `train`."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from drkm4mc.estimators import fixed_kernel
from drkm4mc.estimators.plan import ClassWeight, FitPlan
from drkm4mc.estimators.summarising import known_propensities, summarise
from drkm4mc.machine.routes import plan as plan_route
from drkm4mc.missing.completion import NormalCompletion
from drkm4mc.missing.gaussian import ClassNormals
from drkm4mc.missing.normal import NormalImputer, fit_normals
from drkm4mc.missing.nuisance import Nuisance, rows_for_models
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.model.fitted import FittedModel
from drkm4mc.model.fixed_kernel import FixedKernelRule
from drkm4mc.options import check_budget, random_streams
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.labelled import LabelledRows
from drkm4mc.tuning.calibration import fit_slopes


@dataclass(frozen=True)
class Training:
    """A fitted model, and the scaled weighted sample that it was trained on."""

    model: FittedModel
    sample: WeightedSample


def train(rows: LabelledRows, plan: FitPlan) -> Training:
    """Table with gaps → patterns → propensity and imputation → weighted sample → kernel machine."""
    subjects = Subjects.from_rows(rows)
    plan.recipe.check(subjects, rows.classes)
    plan = _reserve_memory(plan, subjects)
    class_weight = _class_weights(plan.class_weight, subjects, rows.classes)
    sample_rng, search_rng = random_streams(plan.random_state)

    with single_threaded_blas():
        nuisance = plan.recipe.nuisance(subjects, sample_rng)
        modelled = rows_for_models(subjects, search_rng)
        scaling = fixed_kernel.fit_scaling(modelled, plan)
        grid = fixed_kernel.make_grid(subjects, scaling(modelled.X), plan)
        tuned = fixed_kernel.tune(subjects, rows.kept, grid, class_weight, plan, search_rng)
        sample = nuisance.sample(subjects, [tuned.chosen.floor], sample_rng, plan.progress("sampling"))
        scaling(sample.X, out=sample.X)
        fits = fixed_kernel.fit_machine(sample, tuned.chosen, class_weight, plan.settings)
        normals = _class_normals(nuisance, modelled)

    completion = NormalCompletion(normals, subjects.categories)
    rule = FixedKernelRule(scaling, fits.functions, completion, plan.settings.n_jobs, plan.settings.label is not None)
    model = FittedModel(
        schema=rows.schema,
        classes=rows.classes,
        rule=rule,
        slopes=fit_slopes(*tuned.search.out_of_fold, tuned.rows) if tuned.search else None,
        normals=normals,
        cv_results=tuned.search.results if tuned.search else {},
        propensities=known_propensities(rows, sample, plan.recipe.needs_propensity(subjects)),
        summary=summarise(rows, subjects, sample, plan, tuned, rule, fits.route.name),
        target_name=rows.target_name,
    )
    return Training(model, sample)


def _reserve_memory(plan: FitPlan, subjects: Subjects) -> FitPlan:
    """Take the sample's memory out of the budget, and refuse now what the solver would refuse later."""
    n_points = plan.recipe.points(subjects)
    n_columns = subjects.X.shape[1]
    normal_model = 32.0 * subjects.n_classes * n_columns**2
    needed = plan.recipe.memory(subjects) + normal_model
    remedy = "use fewer rows, columns or imputations"
    check_budget(f"The weighted sample of {n_points:,} points", needed, plan.settings.memory, remedy)
    settings = replace(plan.settings, memory=plan.settings.memory - needed)
    plan_route(n_points, n_columns, settings)
    return replace(plan, settings=settings)


def _class_weights(class_weight: ClassWeight, subjects: Subjects, classes: np.ndarray) -> np.ndarray:
    weights = compute_class_weight(class_weight, classes=classes, y=classes[subjects.y], sample_weight=subjects.weight)
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise ValueError(f"class_weight is {class_weight}. Give every class a positive weight.")
    return weights


def _class_normals(nuisance: Nuisance, subjects: Subjects) -> ClassNormals:
    """The normal model of each class. The default imputer has already fitted it."""
    imputer = nuisance.imputer
    if type(imputer) is NormalImputer and len(imputer.normals_.prior) == subjects.n_classes:
        return imputer.normals_
    return fit_normals(subjects.X, subjects.y, subjects.n_classes, subjects.weight)

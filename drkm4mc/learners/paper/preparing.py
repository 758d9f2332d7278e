"""What the paper's learner fits on any training rows before its machine: their scaling and their population."""

import numpy as np

from drkm4mc.learners.paper.plan import PaperPlan
from drkm4mc.missing.imputation.imputers import MAX_DENSE_COLUMNS
from drkm4mc.missing.imputation.lone_cells import hide_lone_cells, hide_outliers
from drkm4mc.missing.imputation.mixed import mixed_population
from drkm4mc.missing.imputation.normal import fit_normals
from drkm4mc.missing.imputation.normal_imputers import NormalImputer
from drkm4mc.missing.imputation.population import NormalPopulation, Population
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import Nuisance
from drkm4mc.tables.scaling import Scaling
from drkm4mc.tables.warping import has_two_values


def fit_scaling(subjects: Subjects, plan: PaperPlan) -> Scaling:
    n_columns = subjects.X.shape[1]
    if not plan.standardize:
        return Scaling.linear(np.zeros(n_columns), np.ones(n_columns))
    if not plan.recipe.method.uses_propensity:
        subjects = subjects.take(subjects.patterns.complete)
    unskew = plan.unskew and not plan.settings.kernel.is_linear
    return Scaling.fit(subjects.X, subjects.weight, subjects.categories, unskew)


def fit_population(nuisance: Nuisance, subjects: Subjects, holds_rows: bool = True) -> Population:
    """The normal model of each class, which the normal imputer has already fitted, if the table is not too wide.

    Unless the machine `holds_rows` anyway, the cells that would show a row are left out of it.
    """
    imputer = nuisance.imputer
    X, people = subjects.X, subjects.people
    if X.shape[1] > MAX_DENSE_COLUMNS:
        return mixed_population(imputer, subjects)
    shown = X if holds_rows else hide_outliers(hide_lone_cells(X, subjects.y, subjects.categories, people), people)
    if shown is X and type(imputer) is NormalImputer and len(imputer.normals_.prior) == subjects.outcome.n_strata:
        normals = imputer.normals_
    else:
        normals = fit_normals(shown, subjects.y, subjects.outcome.n_strata, subjects.weight)

    is_number = np.ones(X.shape[1], bool)
    for span in subjects.categories:
        is_number[span] = False
    low, high = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
    columns = np.flatnonzero(is_number & has_two_values(X) & (low < high)).tolist()
    return NormalPopulation(normals, subjects.categories, {column: (low[column], high[column]) for column in columns})

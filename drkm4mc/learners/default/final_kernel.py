"""The kernel's last fits, on all the rows, under the settings that the folds chose."""

from typing import NamedTuple

import numpy as np

from drkm4mc.learners.default.folds import solve_corrections
from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.learnt_kernel import LearntKernel
from drkm4mc.learners.default.mixing import KernelSolution
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.default.tuning import Searches, WeightedSearch
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import Nuisance
from drkm4mc.missing.weighting.sample import WeightedSample


class FinalKernel(NamedTuple):
    """A solution, and the inputs of the searched rows that its kernel was learnt from."""

    solution: KernelSolution
    inputs: np.ndarray


def fit_final_kernels(
    problem: LearningProblem,
    subjects: Subjects,
    searches: Searches,
    nuisance: Nuisance,
    sample: WeightedSample,
    rng: np.random.Generator,
) -> tuple[FinalKernel, FinalKernel | None]:
    """On the rows as they stand, and on the weighted `sample`. A kernel without a share keeps the pilot's fits."""
    seen = problem.examples(problem.usable(searches.searched))
    if searches.as_given.rules_out_the_kernel:
        solution, weighted = searches.solutions_in(0)
        return FinalKernel(solution, seen.inputs), weighted and FinalKernel(weighted, seen.inputs)

    as_given = start = FinalKernel(_solve_as_given(problem, subjects, searches, seen, rng), seen.inputs)
    if searches.weighted is None:
        return as_given, None
    if searches.weighted.sample_fit.own_kernel:
        imputed = problem.imputed_examples(nuisance.sample(searches.searched, [1.0], rng), searches.searched)
        start = FinalKernel(_solve_imputed(problem, imputed, searches.weighted, rng), imputed.inputs)
    return as_given, start._replace(solution=_solve_weighted(problem, sample, searches.weighted, start.solution))


def _solve_as_given(
    problem: LearningProblem, subjects: Subjects, searches: Searches, seen: Examples, rng: np.random.Generator
) -> KernelSolution:
    """On the searched rows and then, if there are more, on all."""
    plan, judged = problem.plan, searches.as_given.kernel
    ridge = problem.ridge(judged.search.best.lam)
    kernel = LearntKernel.pool(problem, [fold.kernel for fold in searches.as_given.folds], seen, rng)

    def solve(rows: Examples, start: np.ndarray) -> np.ndarray:
        return kernel.solver(rows.inputs, rows.y, start, plan.memory / 2, plan.n_jobs).solve(rows.weight, ridge)

    coordinates = solve(seen, kernel.baseline(seen))
    if len(searches.searched) < len(subjects):
        coordinates = solve(problem.examples(problem.usable(subjects)), coordinates)
    # What a fit on a sample of the rows needed for being shrunk, a fit on all of them needs less.
    return KernelSolution(kernel, coordinates, judged.recalibration.partly(searches.share))


def _solve_imputed(
    problem: LearningProblem, imputed: Examples, search: WeightedSearch, rng: np.random.Generator
) -> KernelSolution:
    """The weighted sample's own kernel, and a function to start from."""
    kernel = LearntKernel.pool(problem, [fold.kernel for fold in search.folds], imputed, rng)
    solver = kernel.solver(imputed.inputs, imputed.y, kernel.baseline(imputed), problem.plan.memory / 2)
    coordinates = solver.solve(imputed.weight, problem.ridge(search.judged.search.best.lam))
    return KernelSolution(kernel, coordinates, search.judged.recalibration)


def _solve_weighted(
    problem: LearningProblem, sample: WeightedSample, search: WeightedSearch, start: KernelSolution
) -> KernelSolution:
    plan, best = problem.plan, search.judged.search.best
    solver = start.kernel.solver(problem.inputs(sample.X), sample.y, start.coordinates, plan.memory / 2, plan.n_jobs)
    (coordinates,) = solve_corrections(problem, solver, sample, [(best.floor, best.imputed_share)], best.lam)
    blended = search.sample_fit.blend(coordinates, start.coordinates)
    return KernelSolution(start.kernel, blended, search.judged.recalibration)

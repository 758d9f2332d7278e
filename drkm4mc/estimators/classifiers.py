"""The three estimators. Every fit in the package goes through `GapClassifier.fit`."""

import os
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from drkm4mc.assessment.evaluation import ErrorEstimate, estimate_error
from drkm4mc.criteria import make_criterion
from drkm4mc.estimators.base import DecisionClassifier
from drkm4mc.files.model_file import write_model
from drkm4mc.machine.fitting import fit_paths, warn_if_unconverged
from drkm4mc.machine.routes import plan
from drkm4mc.machine.settings import Settings
from drkm4mc.missing.completion import NormalCompletion, average_over_gaps
from drkm4mc.missing.methods import DR, METHODS
from drkm4mc.missing.normal import NormalImputer, fit_normals
from drkm4mc.missing.nuisance import rows_for_models
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.recipe import Recipe, scaled_sample, streams
from drkm4mc.model.summary import Summary, summarise
from drkm4mc.options import check_budget, check_flag, check_fraction
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.classes import signs, winners
from drkm4mc.tables.labelled import read_labelled, read_training
from drkm4mc.tuning.calibration import fit_slopes, probabilities
from drkm4mc.tuning.grid import Grid
from drkm4mc.tuning.search import search


def _is_cross_validated(estimator: "GapClassifier") -> bool:
    if estimator.cv is None:
        raise AttributeError("Probabilities are calibrated on held-out folds. Fit with cv=5 rather than cv=None.")
    return True


class GapClassifier(DecisionClassifier):
    """A tuned kernel machine on a table with gaps.

    Parameters
    ----------
    lam, sigma, min_propensity : float, list or None
        The penalty λ, the σ of exp(-σ‖x - x′‖²), and the floor under propensities. A number fixes
        one, a list is a grid to search, and None searches the default grid.
    kernel : {"rbf", "linear"}
    loss : {"quadratic", "hinge", "logistic", "exponential", "lum"}
    lum_gamma : float
        From 0 to 1, for the LUM loss; 1 is the hinge.
    propensity : {"logit", "probit"} or a scikit-learn classifier
        The model of which rows are complete. Known values go to `fit`. CC does not use it.
    imputer : {"normal", "regression", "donors", "em"} or an `Imputer`
        DR only.
    n_imputations : int
        Copies drawn for each row. DR only.
    standardize : bool
        Centre and scale the columns.
    unskew : bool
        With `standardize` and the RBF kernel, power-transform strongly skewed columns.
    fit_intercept : bool
        Add 1 to the kernel, which gives f an intercept that is penalised with the rest.
    class_weight : dict, "balanced" or None
    cv : int, splitter, list of splits or None
        Folds of rows. None skips cross-validation, and needs a single candidate.
    criterion : {"brier", "error", "hinge"} or callable
        What cross-validation minimises.
    solver : {"auto", "dense", "cached", "nystroem", "quadprog"}
    tol : float
        The duality gap, relative to the objective, at which the final fit stops.
    n_components : int or None
        The most Nyström features. Setting it selects the low-rank route.
    max_memory : str or float
        The budget for the weighted sample and the solver's arrays.
    n_jobs : int or None
        Workers; -1 is one for each core. The result is the same for any number.
    random_state : int, Generator, RandomState or None
    verbose : bool
        Show progress.

    Attributes
    ----------
    lam_, sigma_, min_propensity_ : float or None
        The chosen settings; None where one does not apply.
    cv_results_ : dict of arrays
        Each candidate's settings, criterion, penalty and error rate.
    propensity_ : array
        The fitted P(complete) of the training rows listed in `propensity_rows_`, before the floor.
    """

    method: ClassVar[str]

    def __init__(
        self,
        lam: Any = None,
        sigma: Any = None,
        min_propensity: Any = None,
        *,
        kernel: str = "rbf",
        loss: str = "quadratic",
        lum_gamma: float = 0.5,
        propensity: Any = "logit",
        imputer: Any = "normal",
        n_imputations: int = 5,
        standardize: bool = True,
        unskew: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        cv: Any = 5,
        criterion: Any = "brier",
        solver: str = "auto",
        tol: float = 1e-6,
        n_components: int | None = None,
        max_memory: str | float = "3GB",
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.lam = lam
        self.sigma = sigma
        self.min_propensity = min_propensity
        self.kernel = kernel
        self.loss = loss
        self.lum_gamma = lum_gamma
        self.propensity = propensity
        self.imputer = imputer
        self.n_imputations = n_imputations
        self.standardize = standardize
        self.unskew = unskew
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.cv = cv
        self.criterion = criterion
        self.solver = solver
        self.tol = tol
        self.n_components = n_components
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def recipe(self) -> Recipe:
        """The options that lead from a table to its weighted sample, checked."""
        standardize, unskew = check_flag("standardize", self.standardize), check_flag("unskew", self.unskew)
        return Recipe(
            METHODS[self.method],
            self.propensity,
            self.imputer,
            self.n_imputations,
            standardize,
            unskew and self.kernel == "rbf",
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, propensity: Any = None) -> Self:
        """Tune and train.

        Parameters
        ----------
        X : array or DataFrame
            Numbers, text, booleans or categories. NaN, None, pd.NA and masked cells are gaps.
        y : array
            A label for each row.
        sample_weight : array, optional
            Only their ratios matter, and a weight of zero removes the row.
        propensity : array, optional
            Each row's known probability of being complete.
        """
        settings, criterion, recipe = (
            Settings.checked(
                **{name: getattr(self, name) for name in Settings.checked.__annotations__ if name != "return"}
            ),
            make_criterion(self.criterion),
            self.recipe(),
        )
        subjects, schema, classes, kept = read_training(X, y, sample_weight, propensity, self)
        recipe.check(subjects, classes)
        settings = _leave_room(settings, recipe, subjects)
        class_weight = compute_class_weight(
            self.class_weight, classes=classes, y=classes[subjects.y], sample_weight=subjects.weight
        )
        if not (np.isfinite(class_weight) & (class_weight > 0)).all():
            raise ValueError(f"class_weight is {self.class_weight}. Give every class a positive weight.")
        rng, search_rng = streams(self.random_state)

        with single_threaded_blas():
            nuisance = recipe.nuisance(subjects, rng)
            some = rows_for_models(subjects, search_rng)
            scaling = recipe.scaling(some)
            variance = _total_variance(scaling(some.X))
            grid = Grid.build(self.lam, self.sigma, self.min_propensity, subjects, recipe, settings, variance)
            lam, sigma, floor, found = grid.lams[0], grid.sigmas[0], grid.floors[0], None
            if self.cv is not None:
                found = search(subjects, self.cv, kept, recipe, grid, settings, criterion, class_weight, search_rng)
                lam, sigma, floor = (
                    float(found.results[key][found.best]) for key in ("lam", "sigma", "min_propensity")
                )
                lam = grid.carry_over(lam, found.rows / len(subjects))
                self.slopes_ = fit_slopes(found.values, found.y, found.shares, found.rows)
            elif grid.size > 1:
                raise ValueError(
                    "cv=None cannot choose among candidates. Fix lam, sigma and min_propensity, or set cv."
                )

            sample = scaled_sample(nuisance, scaling, subjects, [floor], rng, settings.label and "sampling")
            weights = sample.shares(floor) * class_weight[sample.y]
            fits = fit_paths(sample.X, signs(sample.y, len(classes)), weights[None], [lam], sigma, settings)
            if type(nuisance.imputer) is NormalImputer and len(nuisance.imputer.normals_.prior) == len(classes):
                self.normals_ = nuisance.imputer.normals_
            else:
                self.normals_ = fit_normals(some.X, some.y, len(classes), some.weight)
        warn_if_unconverged(fits.gap, settings.tol)

        self.classes_, self.schema_, self.scaling_, self.function_ = classes, schema, scaling, fits.functions
        self.lam_, self.sigma_ = lam, None if self.kernel == "linear" else sigma
        self.min_propensity_ = None if self.method == "cc" or subjects.patterns.complete.all() else floor
        self.cv_results_ = {} if found is None else found.results
        self.target_name_ = y.name if isinstance(y, pd.Series) and isinstance(y.name, str) else None
        self.id_columns_: list[str] = []  # set by the command line, whose predictions repeat these columns
        known = ~np.isnan(sample.propensity) & (self.min_propensity_ is not None)
        self.propensity_, self.propensity_classes_ = sample.propensity[known], subjects.y[known]
        self.propensity_rows_ = np.flatnonzero(kept)[known]
        self.summary_ = summarise(self, subjects, sample, known, found, fits.route.name)
        return self

    def _values(self, X: np.ndarray) -> np.ndarray:
        # Small enough blocks that a long prediction is shared among the cores and can be interrupted.
        rows = max(64, 2**22 // max(1, len(self.function_.centres)))
        return average_over_gaps(
            lambda points: self.function_(self.scaling_(points)),
            X,
            NormalCompletion(self.normals_, self.schema_.groups),
            self.n_jobs,
            rows,
            "predicting" if self.verbose else None,
        )

    @available_if(_is_cross_validated)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, a column for each of `classes_`. The largest is the predicted class."""
        return probabilities(self._decide(X), self.slopes_)

    def summary(self) -> Summary:
        """What the fit saw and chose: print it, or read its fields."""
        check_is_fitted(self, "summary_")
        return self.summary_

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        propensity: Any = None,
        min_propensity: float = 0.02,
        random_state: Any = 0,
    ) -> ErrorEstimate:
        """Estimate the error rate, with its standard error, from new labelled rows that may have gaps.

        The estimate is doubly robust: it combines a logistic propensity model fitted on these rows, or
        their known `propensity`, with draws from the normal model fitted in training.
        """
        subjects, recipe = read_labelled(self, X, y, sample_weight, propensity), Recipe(DR, m=10)
        recipe.check(subjects, self.classes_)
        floor, rng = check_fraction("min_propensity", min_propensity), streams(random_state)[0]
        with single_threaded_blas():
            return estimate_error(lambda rows: winners(self._values(rows)), subjects, recipe, self.normals_, floor, rng)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file for `load`. The file holds training rows, so treat it as you would the data."""
        check_is_fitted(self, "summary_")
        write_model(self, path)


def _leave_room(settings: Settings, recipe: Recipe, subjects: Subjects) -> Settings:
    """Take the sample's memory out of the budget, and refuse now what the solver would refuse later."""
    needed, points = recipe.memory(subjects), recipe.points(subjects)
    needed += 32.0 * subjects.n_classes * subjects.X.shape[1] ** 2  # the normal model
    remedy = "use fewer rows, columns or imputations"
    check_budget(f"The weighted sample of {points:,} points", needed, settings.memory, remedy)
    settings = replace(settings, memory=settings.memory - needed)
    plan(points, subjects.X.shape[1], settings)
    return settings


def _total_variance(Z: np.ndarray) -> float:
    seen = Z[:, ~np.isnan(Z).all(axis=0)]
    with np.errstate(over="ignore"):
        variance = float(np.nanvar(seen, axis=0).sum())
    if not variance < 1e200:
        raise ValueError("The features are too large to square. Rescale them, or leave standardize=True.")
    return variance if variance > 1e-200 else 1.0


class CompleteCaseClassifier(GapClassifier):
    """Learns from the complete rows alone. See `GapClassifier` for the options."""

    method = "cc"


class WeightedCompleteCaseClassifier(GapClassifier):
    """Weights each complete row by one over its propensity. See `GapClassifier` for the options."""

    method = "wcc"


class DoublyRobustClassifier(GapClassifier):
    """Combines propensity weights with imputed copies of every row. See `GapClassifier` for the options."""

    method = "dr"


ESTIMATORS = {
    kind.method: kind for kind in (DoublyRobustClassifier, WeightedCompleteCaseClassifier, CompleteCaseClassifier)
}

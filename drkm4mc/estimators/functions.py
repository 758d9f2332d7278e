"""One-call forms of the estimators, and loading a saved one."""

import os
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from drkm4mc.criteria import Criterion
from drkm4mc.estimators.choosing import choose_estimator, estimator_for
from drkm4mc.learners.tuning.folds import Folds
from drkm4mc.missing.imputation.imputers import Imputer
from drkm4mc.options import (
    Candidates,
    CriterionName,
    FutureGaps,
    ImputerName,
    KernelOption,
    LinkName,
    LossName,
    OutcomeOption,
    Seed,
    SolverName,
)
from drkm4mc.outcomes.classes import ClassWeight
from drkm4mc.storage.model_file import read_model
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight


def dr(
    X: TableLike,
    y: ArrayLike,
    *,
    outcome: OutcomeOption = "auto",
    exposure: str | int | None = None,
    keep_extremes: bool = False,
    groups: ArrayLike | None = None,
    sample_weight: SampleWeight = None,
    lam: Candidates = None,
    sigma: Candidates = None,
    min_propensity: Candidates = None,
    propensity: LinkName | ClassifierMixin | ArrayLike = "logit",
    imputer: ImputerName | Literal["auto"] | Imputer = "auto",
    n_imputations: int = 5,
    future_gaps: FutureGaps = "auto",
    kernel: KernelOption = "auto",
    loss: LossName | Literal["auto"] = "auto",
    lum_gamma: float = 0.5,
    standardize: bool = True,
    unskew: bool = True,
    fit_intercept: bool = True,
    class_weight: ClassWeight = None,
    cv: Folds | None = 5,
    criterion: CriterionName | Criterion = "brier",
    solver: SolverName = "auto",
    tol: float = 1e-6,
    n_components: int | None = None,
    max_memory: str | float = "3GB",
    n_jobs: int | None = -1,
    random_state: Seed = None,
    verbose: bool = False,
) -> Any:
    """Tune and train a doubly robust kernel machine on a table with gaps.

    It learns from every row, and is right when either the propensity model or the imputer is. A row's
    propensity is its probability of being complete.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
        Numbers, text, booleans or categories. NaN, None, pd.NA and masked cells are gaps, in any pattern.
    y : array-like of shape (n_rows,)
        Classes, numbers, or times to an event from `surv`. It has no gaps.
    outcome : {"auto", "classes", "ordinal", "continuous", "count"}, default="auto"
        "auto" takes text and two values for classes, an ordered category for ordinal, and fractions or more than 50
        values for continuous. A few well-filled whole numbers are classes; for other whole numbers an error asks.
        The paper's kernels, `criterion` and `class_weight` are for classes alone.
    exposure : str or int, optional
        For a count or an amount, the column of X to which its mean is proportional, such as the years at risk. Its log
        is an offset, and it is no predictor. It must be positive in every row, in new ones too.
    keep_extremes : bool, default=False
        Take a numeric outcome that lies so far out that it would be refused as a typing error. It counts in full.
    groups : array-like of shape (n_rows,), optional
        Rows of one group, such as a patient's visits, stay in one fold and count as one person. Copies of a row do so
        unasked, and so do rows that are plainly one person's.
    sample_weight : array-like of shape (n_rows,), optional
        Counts of people, or survey weights of which only the ratios matter. Whole numbers are counts where the table
        lists each cell once for each label, and an error asks where that is unclear. `counts` and `survey_weights`
        settle it. A weight of zero removes its row.
    future_gaps : {"auto", "same", "random"}, default="auto"
        How the rows to be predicted will get their gaps. "same": as the training rows did, so which cells are
        missing is evidence. "random": not at all or by chance, so gaps say nothing. "auto" takes "random", with a
        warning, if the two differ materially for a complete row; "random" too if the propensities are known; and
        otherwise "same". It can be changed after the fit. The paper's kernels always answer as for "random".
    class_weight : dict or "balanced", optional
        A weight for each class. Probabilities are then those of the reweighted classes.
    kernel : {"auto", "learnt", "rbf", "linear"}, default="auto"
        "learnt" finds a weight for each column, has an additive part, and uses the logistic loss. "auto" gives
        boosted trees and a linear model a share beside that. "rbf" and "linear" are the paper's. An
        option that only the paper's machine has turns "auto" into "rbf": `sigma`, another `loss`, `solver`,
        `cv=None`, or False for `standardize`, `unskew` or `fit_intercept`.
    lam : float or list of float, optional
        The penalty λ on ‖f‖². A number fixes it, a list is a grid to search, and None searches the default grid.
    sigma : float or list of float, optional
        σ in the kernel exp(-σ‖x - x′‖²), given as `lam` is.
    min_propensity : float or list of float, optional
        The floor: smaller propensities are raised to it, which trades bias for variance. At 1, DR is multiple
        imputation and WCC is CC. Given as `lam` is. By default the learnt kernel takes one that falls as the rows grow.
    propensity : {"logit", "probit"}, classifier or array-like of shape (n_rows,), default="logit"
        The model of which rows are complete, or each row's known propensity, which DR takes for one block of
        gaps only. A scikit-learn classifier sees the standardised observed columns, then the class as ±1,
        then their products.
    imputer : {"auto", "mixed", "normal", "regression", "donors", "em"} or Imputer, default="auto"
        The model that draws the missing values, given the observed ones and the class. "auto" is "mixed" for the
        learnt kernel or beyond 1,000 columns, and otherwise "normal".
    n_imputations : int, default=5
        Copies drawn of each row with gaps. The learnt kernel draws fewer where they would pass 400,000 in all.
    loss : {"auto", "logistic", "quadratic", "hinge", "exponential", "lum"}, default="auto"
        "auto" is logistic for the learnt kernel, and quadratic for the paper's.
    lum_gamma : float, default=0.5
        From 0 to 1, for the LUM loss; 1 is the hinge.
    standardize : bool, default=True
        Centre and scale the columns.
    unskew : bool, default=True
        With `standardize` and the RBF kernel, power-transform strongly skewed columns.
    fit_intercept : bool, default=True
        Add 1 to the kernel, which gives f an intercept that is penalised with the rest.
    cv : int, splitter, list of splits or None, default=5
        The folds for tuning and calibration. None skips both, so it needs a single candidate and gives no
        `predict_proba`.
    criterion : {"brier", "log_loss", "roc_auc", "error", "hinge"} or callable, default="brier"
        What cross-validation minimises. A function is like those in `drkm4mc.criteria`.
    solver : {"auto", "dense", "cached", "nystroem", "quadprog"}, default="auto"
        For the paper's kernels, the route to the solution: exact on a stored or a cached kernel matrix, low rank,
        or the slow reference.
    tol : float, default=1e-6
        For the paper's kernels, the duality gap, relative to the objective, at which the final fit stops. A
        `ConvergenceWarning` says if it is not reached.
    n_components : int, optional
        The learnt kernel's centres (400 to 512 by default), or the most Nyström features of the RBF kernel, for
        which it selects the low-rank route.
    max_memory : str or float, default="3GB"
        The budget for the fit's arrays, as text or in bytes.
    n_jobs : int or None, default=-1
        Threads; -1 is one for each core. The result is the same for any number.
    random_state : int, Generator or RandomState, optional
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    DoublyRobustClassifier, DoublyRobustRegressor or DoublyRobustSurvival
        Fitted.

    References
    ----------
    Liu, T. and Goldberg, Y. (2023). Kernel machines with missing covariates. doi:10.1214/23-EJS2158.

    Examples
    --------
    >>> import drkm4mc as km
    >>> split = km.paper_split("vertebral", random_state=0)
    >>> fit = km.dr(split.X, split.y, random_state=0)
    >>> fit.predict_proba(split.X_test).shape
    (110, 2)
    >>> fit.score(split.X_test, split.y_test) > 0.75
    True
    """
    return _fit("dr", **locals())


def wcc(
    X: TableLike, y: ArrayLike, *, groups: ArrayLike | None = None, sample_weight: SampleWeight = None, **options: Any
) -> Any:
    """Tune and train a kernel machine on the complete rows, each weighted by one over its propensity.

    It is right when the propensity model is. Every class needs a complete row.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
    groups, sample_weight
        As in `dr`.
    **options
        Those of `dr`, but for `imputer`, `n_imputations` and `future_gaps`.

    Returns
    -------
    WeightedCompleteCaseClassifier, or its twin for the outcome
        Fitted.

    References
    ----------
    Liu, T. and Goldberg, Y. (2023). Kernel machines with missing covariates. doi:10.1214/23-EJS2158.

    Examples
    --------
    >>> import drkm4mc as km
    >>> d = km.gen_data(model=1, n=200, random_state=0)
    >>> km.wcc(d.X, d.y, propensity=d.propensity, random_state=0).predict(d.X).shape
    (200,)
    """
    return _fit("wcc", X, y, sample_weight, groups, **options)


def cc(
    X: TableLike, y: ArrayLike, *, groups: ArrayLike | None = None, sample_weight: SampleWeight = None, **options: Any
) -> Any:
    """Tune and train a kernel machine on the complete rows alone.

    It is right when they represent all rows. Every class needs a complete row.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
    groups, sample_weight
        As in `dr`.
    **options
        Those of `wcc`, but for `propensity` and `min_propensity`.

    Returns
    -------
    CompleteCaseClassifier, or its twin for the outcome
        Fitted.

    References
    ----------
    Liu, T. and Goldberg, Y. (2023). Kernel machines with missing covariates. doi:10.1214/23-EJS2158.

    Examples
    --------
    >>> import drkm4mc as km
    >>> d = km.gen_data(model=1, n=200, random_state=0)
    >>> km.cc(d.X, d.y, random_state=0).predict(d.X).shape
    (200,)
    """
    return _fit("cc", X, y, sample_weight, groups, **options)


def holds_known_propensities(propensity: Any) -> bool:
    """Whether the option is each row's value, rather than a model or a model's name."""
    return not hasattr(propensity, "fit") and np.ndim(propensity) > 0


def _fit(
    method: str,
    X: TableLike,
    y: ArrayLike,
    sample_weight: SampleWeight,
    groups: ArrayLike | None,
    **options: Any,
) -> Any:
    known = options.pop("propensity") if holds_known_propensities(options.get("propensity")) else None
    return choose_estimator(method, y, **options).fit(X, y, sample_weight, known, groups)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save`. Nothing in the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator
        Fitted, as it was saved.
    """
    model, options = read_model(path)
    estimator = estimator_for(model.summary.method, model.outcome.kind, {"outcome": "auto"} | options)
    estimator.model_ = replace(model, was_loaded=True)
    return estimator

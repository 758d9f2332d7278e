"""`regress`: from a table with gaps to doubly robust coefficients."""

from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from drkm4mc.advice import Advice
from drkm4mc.estimators.functions import holds_known_propensities
from drkm4mc.inference.assumptions import about_the_gaps, about_the_rows, check_outcome_is_known, warn_of_weak_terms
from drkm4mc.inference.estimating import Coefficients, Estimation
from drkm4mc.inference.models.choosing import model_for
from drkm4mc.inference.result import Regression
from drkm4mc.inference.solving import NoSolutionError, collinear_columns
from drkm4mc.inference.tables import coefficient_table
from drkm4mc.inference.terms import Design, ModelTerms
from drkm4mc.inference.user_values import as_category
from drkm4mc.missing.imputation.imputers import Imputer
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.methods import DR
from drkm4mc.missing.weighting.recipe import FEW_COMPLETE_ROWS, Recipe
from drkm4mc.options import ImputerName, LinkName, OutcomeOption, Seed, check_budget, check_fraction, random_streams
from drkm4mc.outcomes.kinds import choose_kind
from drkm4mc.outcomes.labelled import LabelledRows, read_labelled
from drkm4mc.outcomes.plausibility import check_training_rows
from drkm4mc.outcomes.rates import name_of_exposure
from drkm4mc.parallel import single_threaded_blas
from drkm4mc.tables.frames import TableLike, as_frame
from drkm4mc.tables.problems import TableError
from drkm4mc.tables.weights import SampleWeight

FLOOR_RATE = (
    1.0  # over √n, the default propensity floor: a lower one has less bias under a wrong imputer, and more noise
)
IMPUTED_POINTS = 6000  # rows with gaps get fewer copies once they would pass this many in all, to save time
LEAST_COPIES = 4  # but no fewer than this, unless the table is huge
LEAST_UNITS = 2.5  # a coefficient that rests on fewer rows or groups has no standard error to speak of
COMPLETE_ROWS_PER_TERM = 2
MEMORY = 3e9


def regress(
    X: TableLike,
    y: ArrayLike,
    terms: str | list[str] | None = None,
    *,
    outcome: OutcomeOption = "auto",
    exposure: str | int | None = None,
    groups: ArrayLike | None = None,
    sample_weight: SampleWeight = None,
    propensity: LinkName | ClassifierMixin | ArrayLike = "logit",
    imputer: ImputerName | Imputer = "mixed",
    n_imputations: int | Literal["auto"] = "auto",
    min_propensity: float | None = None,
    level: float = 0.95,
    keep_extremes: bool = False,
    random_state: Seed = 0,
) -> Regression:
    """Regression coefficients, with standard errors, from a table with missing predictors.

    They are right if either the propensity model or the imputer is. The outcome chooses the model: linear for a
    continuous number, logistic for two classes, Poisson for a count or with an exposure, proportional odds for ordered
    levels, and Cox for a time to an event. Without gaps it is that model's usual fit, with robust standard errors.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
        Complete columns that the terms do not use still help to impute and to weight.
    y : array-like of shape (n_rows,)
    terms : str or list of str, optional
        As in R: `"age * sex + log(bili) + ns(dose, df=3) + relevel(stage, ref=2)"`. By default, each column. They are
        run as Python code, by formulaic, so take none from strangers. Put a name with spaces or signs in backticks.
    outcome, exposure, groups, sample_weight, propensity, imputer, keep_extremes
        As in `dr`.
    n_imputations : int or "auto", default="auto"
        Copies drawn of each row with gaps: by default from 20 on small tables to 2 on the largest.
    min_propensity : float, optional
        The floor under the propensities. By default it is 1/√n, or at most the least of any that are known.
    level : float, default=0.95
    random_state : int, Generator, RandomState or None, default=0

    Returns
    -------
    Regression

    References
    ----------
    Robins, J., Rotnitzky, A. and Zhao, L. (1994). Estimation of regression coefficients when some regressors are not
    always observed. Journal of the American Statistical Association 89, 846–866.

    Examples
    --------
    >>> import drkm4mc as km
    >>> X, y = km.load_vertebral()
    >>> X = km.make_gaps(X, ["pelvic_radius"], random_state=0)
    >>> km.regress(X, y, "pelvic_tilt + pelvic_radius").table.index.tolist()
    ['Intercept', 'pelvic_tilt', 'pelvic_radius']
    """
    level = check_fraction("level", level)
    frame = as_frame(X).rename(columns=str)
    exposure = None if exposure is None else name_of_exposure(exposure, frame)
    names = list(frame)
    asked = ModelTerms.of(terms, names, [name for name in names if name != exposure])
    frame = _columns_to_read(frame, asked, exposure)
    known = propensity if holds_known_propensities(propensity) else None
    check_outcome_is_known(y)
    kind = choose_kind(y, outcome, has_exposure=exposure is not None)
    read = partial(
        read_labelled, y=y, sample_weight=sample_weight, propensity=known, groups=groups, kind=kind, exposure=exposure
    )
    try:
        rows = read(frame)
    except TableError as error:  # an identifier or a date that is in no term can be no auxiliary column either
        unusable = set(error.unusable_columns)
        frame = frame.drop(columns=list(unusable - {*asked.columns, exposure}))
        rows = read(frame)
    check_training_rows(rows, keep_extremes)
    subjects = Subjects.from_rows(rows)
    _check_complete_rows(subjects, len(asked.columns))
    _check_known_propensities(subjects)

    copies = _copies(subjects, n_imputations)
    recipe = Recipe(DR, propensity if known is None else "logit", imputer, copies, True, copies * len(subjects))
    recipe.check(subjects)
    floor = _floor(subjects) if min_propensity is None else check_fraction("min_propensity", min_propensity)
    with single_threaded_blas():
        return _regress(_Request(rows, frame, asked, level), subjects, recipe, floor, random_streams(random_state)[0])


class _Request(NamedTuple):
    """`frame` has the user's columns that were read."""

    rows: LabelledRows
    frame: pd.DataFrame
    terms: ModelTerms
    level: float


def _regress(
    request: _Request, subjects: Subjects, recipe: Recipe, floor: float, rng: np.random.Generator
) -> Regression:
    """Weighted sample → design → the complete cases' fit → the doubly robust one → the tables and their notes."""
    rows, frame, terms, level = request
    model_type = model_for(rows.outcome)
    nuisance = recipe.nuisance(subjects, rng)
    sample = nuisance.sample(subjects, [floor], rng)
    _keep_within_observed_range(sample.X, subjects.X)
    one_point_each = np.unique(sample.subject, return_index=True)[1]
    design = terms.design(_columns_of(rows, frame, terms, sample.X, sample.subject), one_point_each)
    check_budget("The design", 40.0 * design.values.size, MEMORY, "use fewer rows, terms or imputations")
    _check_complete_rows(subjects, len(design.names))
    estimation = Estimation.of(model_type(rows.outcome, design.values, sample.y, sample.subject), design.names)
    estimation.check_not_collinear()

    found = complete = _complete_cases(estimation, design, rows, subjects, np.flatnonzero(~sample.imputed))
    notes = [*about_the_rows(rows, subjects, design.references), *estimation.model.notes]
    has_gaps = not subjects.patterns.complete.all()
    if has_gaps:
        try:
            found, floor = estimation.doubly_robust(subjects, nuisance, sample, floor)
        except NoSolutionError as error:
            raise estimation.separation(error.drifting) from None
        notes += about_the_gaps(subjects, recipe, floor, list(frame), terms)
    assert found is not None

    names = [*estimation.model.intercept_names, *design.names]
    table = _table(found, names, level)
    notes += [] if complete else ["The complete rows alone have separation or collinear terms, and give no estimates."]
    covariance = pd.DataFrame(found.covariance, table.index, table.index)
    return Regression(
        table=table,
        complete_cases=_table(complete, names, level) if complete else table * np.nan,
        covariance=covariance.where(table["standard_error"].notna(), axis=0),
        title=model_type.title + ", doubly robust" * has_gaps,
        ratio=model_type.ratio,
        level=level,
        rows=len(subjects),
        complete_rows=int(subjects.patterns.complete.sum()),
        notes=[*notes, *warn_of_weak_terms(table, found, estimation.n_intercepts)],
        _n_intercepts=estimation.n_intercepts,
    )


def _keep_within_observed_range(points: np.ndarray, observed: np.ndarray) -> None:
    """In place. Only imputed cells can move, and no weight can correct one that lies where no complete row does."""
    np.fmax(points, np.fmin.reduce(observed), out=points)
    np.fmin(points, np.fmax.reduce(observed), out=points)


def _columns_to_read(frame: pd.DataFrame, asked: ModelTerms, exposure: str | None) -> pd.DataFrame:
    """The terms' and, if those have gaps, the complete ones. A gap in any other would cost a complete row."""
    has_gaps = frame.isna().any()
    is_needed = frame.columns.isin([*asked.columns, exposure])
    if not asked.columns:
        asked.design({}, np.empty(0, int))  # for its error
    is_auxiliary = ~has_gaps & has_gaps[is_needed].any()
    frame = frame.loc[:, is_needed | is_auxiliary]
    return frame.assign(**{name: frame[name].convert_dtypes().astype("category") for name in asked.factors})


def _copies(subjects: Subjects, n_imputations: Any) -> int:
    if n_imputations != "auto":
        return n_imputations
    n_incomplete = max(1, np.sum(~subjects.patterns.complete))
    return 2 if len(subjects) > 100_000 else int(np.clip(IMPUTED_POINTS // n_incomplete, LEAST_COPIES, 20))


def _floor(subjects: Subjects) -> float:
    floor = FLOOR_RATE / len(subjects) ** 0.5
    return (
        floor
        if subjects.propensity is None
        else min(floor, subjects.propensity[subjects.patterns.complete].min(initial=1))
    )


def _check_known_propensities(subjects: Subjects) -> None:
    if subjects.propensity is not None and subjects.patterns.complete.all() and (subjects.propensity < 1).any():
        raise ValueError(
            "The propensities say that some rows are incomplete, but none is in the "
            "terms' columns. Pass those rows too. "
            "If only the sampled ones are at hand, pass sample_weight=km.survey_weights(1 / propensity) instead."
        )


def _check_complete_rows(subjects: Subjects, n_terms: int) -> None:
    n_complete = int(subjects.patterns.complete.sum())
    needed = max(FEW_COMPLETE_ROWS, COMPLETE_ROWS_PER_TERM * n_terms)
    if n_complete < needed:
        other_way = Advice("km.impute and km.pool", for_command="drkm4mc impute")
        cause = f"Only {n_complete:,} rows are complete in the terms' columns, and {n_terms:,} terms need {needed:,}. "
        remedy = Advice(", or ", other_way, ", which rests on the imputer alone") if n_complete < len(subjects) else ""
        raise ValueError(Advice(cause, "Use fewer terms", remedy, "."))


def _columns_of(
    rows: LabelledRows, frame: pd.DataFrame, asked: ModelTerms, points: np.ndarray, subject: np.ndarray
) -> dict[str, Any]:
    """The terms' columns at some encoded points."""
    schema, columns = rows.schema, {}
    for name in asked.columns:
        place, given = schema.names.index(name), frame[name].iloc[rows.source]
        if name in schema.level_means:
            raise ValueError(f"Column {name!r} has too many levels for a slope each. Merge some, or pass it as groups.")
        if name == rows.outcome.exposure_column:
            columns[name] = given.to_numpy(float)[subject]
        elif name in schema.unused:
            raise ValueError(f"Column {name!r} has no observed value. Leave it out of the terms.")
        else:
            columns[name] = (
                as_category(rows, given, place, points)
                if schema.levels[place]
                else points[:, schema.spans[place].start]
            )
    return columns


def _complete_cases(
    estimation: Estimation, design: Design, rows: LabelledRows, subjects: Subjects, points: np.ndarray
) -> Coefficients | None:
    """None if the complete rows alone give no fit, unless imputed values would merely hide why not."""
    complete = estimation.at(points)
    subject = complete.model.subject
    gappy = {rows.schema.names[column] for column in rows.schema.column_of[subjects.patterns.masks.any(axis=0)]}
    is_imputed = np.array([bool(columns & gappy) for columns in design.columns])
    if collinear_columns(complete.model.design).any():
        complete.of_slopes(is_imputed).check_not_collinear("complete row")
        return None
    try:
        return complete.of_complete_rows(subjects.weight[subject], subjects.cluster[subject])
    except NoSolutionError as error:
        if not gappy or (error.drifting[estimation.n_intercepts :] & is_imputed).any():
            raise estimation.separation(error.drifting) from None
    return None


def _table(found: Coefficients, names: list[str], level: float) -> pd.DataFrame:
    variance = np.where(found.units >= LEAST_UNITS, found.covariance.diagonal(), np.nan)
    return coefficient_table(names, found.estimate, variance, found.degrees_of_freedom, level)

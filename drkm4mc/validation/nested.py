"""Cross-validating one classifier, with all its tuning inside the folds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.pipeline import Pipeline

from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.importance import importance
from drkm4mc.assessment.intervals import COMPARED_FITS
from drkm4mc.assessment.predictions import gather
from drkm4mc.assessment.result import Assessment, assess
from drkm4mc.estimators.classifiers import DoublyRobustClassifier
from drkm4mc.files.atomic import replacing
from drkm4mc.learners.tuning.folds import Folds
from drkm4mc.model.fitted import model_in
from drkm4mc.options import Seed, random_streams
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.log_odds import class_probabilities
from drkm4mc.parallel import with_progress
from drkm4mc.reporting.page import render
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import SampleWeight
from drkm4mc.validation.cross_fitting import FoldFit, FoldPlan, fit_fold, join_folds, predict_all
from drkm4mc.validation.report import report_page


@dataclass(frozen=True, repr=False)
class Validation(Assessment):
    """An `Assessment` of held-out predictions, which can also explain itself and write a report.

    Attributes
    ----------
    estimators : list
        The classifier as it was fitted in each fold.
    seed : int
        The `random_state` that repeats the result.
    """

    estimators: list[Any] = field(compare=False)
    seed: int
    _template: ClassifierMixin = field(compare=False)
    _folds: FoldPlan = field(compare=False)
    _whole: Any = field(compare=False)

    @cached_property
    def estimator(self) -> Any:
        """The classifier fitted on all the rows: the model whose performance these figures estimate."""
        return _fit_whole(self._folds, self._template) if self._whole is None else self._whole

    def importance(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """As `GapClassifier.importance`, with each row predicted by the fit that did not see it."""
        folds = self._folds
        table = folds.table

        def predict(points: np.ndarray, row: np.ndarray) -> np.ndarray:
            probabilities = np.empty((len(points), len(self.classes)))
            for fold in np.unique(folds.fold_of[row]):
                held = folds.fold_of[row] == fold
                outputs = table.predict(self.estimators[fold], table.restore(points[held]))
                probabilities[held] = (
                    outputs if hasattr(self._template, "predict_proba") else class_probabilities(outputs)
                )
            return probabilities

        return importance(predict, table.rows, folds.subjects, columns, np.random.default_rng(folds.seed))

    def report(self, path: str | os.PathLike[str], title: str | None = None) -> None:
        """Write one self-contained HTML page: the data, the assumptions, the measures and the plots.

        It shows no individual row.

        Parameters
        ----------
        path : str or path-like
        title : str, optional
        """
        page = report_page(self, self._folds, self.estimator, self.importance, self.seed, title)
        with replacing(path) as file:
            file.write(render(page).encode())


def validate(
    X: TableLike,
    y: ArrayLike,
    estimator: ClassifierMixin | None = None,
    groups: ArrayLike | None = None,
    *,
    cv: Folds = 5,
    threshold: float | None = None,
    positive: Any = None,
    sample_weight: SampleWeight = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> Validation:
    """Estimate how well a classifier will do on new rows, by cross-validation with all tuning inside the folds.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
    estimator : scikit-learn classifier, optional
        By default, `DoublyRobustClassifier()`. It gets the rows in the form of X, gaps and all.
    groups : array-like of shape (n_rows,), optional
        Rows of one group stay in one fold and count as one unit in the intervals. Copies of a row do so unasked.
    cv : int, splitter or list of splits, default=5
        No row may be held out twice. Folds too small to hold both classes, as in leave-one-out, are also merged into
        ten for the AUC and the calibration slope, which compare only rows that one fit scored.
    threshold, positive
        As in `GapClassifier.evaluate`.
    sample_weight : array-like of shape (n_rows,), optional
        As in `dr`.
    random_state : int, Generator or RandomState, optional
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    Validation

    Examples
    --------
    >>> import drkm4mc as km
    >>> split = km.paper_split("vertebral", random_state=0)
    >>> result = km.validate(split.X, split.y, cv=3, random_state=0)
    >>> bool(result.metrics.loc["auc", "estimate"] > 0.8)
    True
    >>> result.report("report.html")
    """
    template = DoublyRobustClassifier() if estimator is None else estimator
    has_probabilities = hasattr(template, "predict_proba")
    if threshold is not None and not has_probabilities:
        raise ValueError(f"A threshold needs probabilities, and {type(template).__name__} has none. Leave it out.")
    seed = random_state if isinstance(random_state, int) else int(random_streams(random_state)[0].integers(2**31))
    rng = random_streams(seed)[0]
    folds = FoldPlan.of(X, y, groups, sample_weight, cv, rng)
    decision = Decision.checked(classes_of(folds.table.rows), threshold, positive)

    # The folds must have the estimand that the final model will, so that is fitted first.
    choice = _choice_parameter(template)
    has_gaps = not folds.subjects.patterns.complete.all()
    whole = _fit_whole(folds, template) if choice and has_gaps else None
    model = model_in(whole)
    in_folds = clone(template).set_params(**{choice: model.rule.future_gaps}) if choice and model else template

    def as_probabilities(outputs: list[np.ndarray]) -> list[np.ndarray]:
        return outputs if has_probabilities else [class_probabilities(values) for values in outputs]

    def cross_fit(own: FoldPlan) -> tuple[list[FoldFit], list[np.ndarray]]:
        work = (fit_fold(own, in_folds, fold) for fold in range(len(own.splits)))
        fits = list(with_progress(work, len(own.splits), "validating" if verbose else None))
        return fits, as_probabilities(join_folds(own, fits))

    fits, probabilities = cross_fit(folds)
    ranking = folds.for_ranking(rng)
    ranking_fits, ranked = (fits, probabilities) if ranking is folds else cross_fit(ranking)
    subjects, aipw = folds.subjects, folds.aipw
    predictions = gather(probabilities, subjects, aipw, decision, ranking.scorers(ranked))
    each_on_all = (as_probabilities(predict_all(folds, fit.fitted)) for fit in ranking_fits[:COMPARED_FITS])
    by_fit = [gather(own, subjects, aipw, decision) for own in each_on_all]
    return Validation(
        **assess(predictions, folds.table.rows, subjects, aipw, decision, has_probabilities, by_fit),
        about_model=model.summary.choice_notes() if model else [],
        estimators=[fit.fitted for fit in fits],
        seed=seed,
        _template=template,
        _folds=folds,
        _whole=whole,
    )


def _fit_whole(folds: FoldPlan, template: ClassifierMixin) -> Any:
    return folds.table.fit(template, np.arange(len(folds.table.frame)), folds.seed)


def _choice_parameter(template: ClassifierMixin) -> str | None:
    """The name under which a classifier, or a pipeline that ends in it, takes `future_gaps`."""
    if isinstance(template, Pipeline):
        step, last = template.steps[-1]
        name = _choice_parameter(last)
        return name and f"{step}__{name}"
    return "future_gaps" if isinstance(template, DoublyRobustClassifier) else None

"""Cross-validating one classifier, with all its tuning inside the folds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.evaluation import gather
from drkm4mc.assessment.importance import importance
from drkm4mc.assessment.result import Assessment, assess
from drkm4mc.estimators.classifiers import DoublyRobustClassifier
from drkm4mc.files.atomic import replacing
from drkm4mc.options import Seed, random_streams
from drkm4mc.parallel import with_progress
from drkm4mc.reporting.page import render
from drkm4mc.tables.classes import class_probabilities
from drkm4mc.tables.frames import TableLike
from drkm4mc.tuning.folds import Folds
from drkm4mc.validation.cross_fitting import Design, fit_fold, join_folds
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
    _design: Design = field(compare=False)

    @cached_property
    def estimator(self) -> Any:
        """The classifier fitted on all the rows: the model whose performance these figures estimate."""
        table = self._design.table
        return table.fit(self._template, np.arange(len(table.frame)), self._design.seed)

    def importance(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """As `GapClassifier.importance`, with each row predicted by the fit that did not see it."""
        design = self._design
        table = design.table

        def predict(points: np.ndarray, row: np.ndarray) -> np.ndarray:
            chances = np.empty((len(points), design.subjects.n_classes))
            for fold in np.unique(design.fold_of[row]):
                held = design.fold_of[row] == fold
                outputs = table.predict(self.estimators[fold], table.restore(points[held]))
                chances[held] = outputs if hasattr(self._template, "predict_proba") else class_probabilities(outputs)
            return chances

        return importance(predict, table.rows, design.subjects, columns, np.random.default_rng(design.seed))

    def report(self, path: str | os.PathLike[str], title: str | None = None) -> None:
        """Write one self-contained HTML page: the data, the assumptions, the measures and the plots.

        It shows no individual row.

        Parameters
        ----------
        path : str or path-like
        title : str, optional
        """
        page = report_page(self, self._design, self.estimator, self.importance, self.seed, title)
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
    sample_weight: ArrayLike | None = None,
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
        No row may be held out twice.
    threshold, positive
        As in `GapClassifier.evaluate`.
    sample_weight : array-like of shape (n_rows,), optional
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
    design = Design.of(X, y, groups, sample_weight, cv, rng)
    classes = design.table.rows.classes
    decision = Decision.checked(classes, threshold, positive)

    n_folds = len(design.splits)
    work = (fit_fold(design, template, fold) for fold in range(n_folds))
    fits = list(with_progress(work, n_folds, "validating" if verbose else None))
    outputs = join_folds(design, fits)
    chances = outputs if has_probabilities else [class_probabilities(values) for values in outputs]
    predictions = gather(chances, design.subjects, design.completed, decision)
    return Validation(
        **assess(predictions, design.subjects, design.completed, classes, decision, has_probabilities),
        estimators=[fit.fitted for fit in fits],
        seed=seed,
        _template=template,
        _design=design,
    )

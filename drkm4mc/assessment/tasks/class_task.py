"""What is asked of a classifier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from drkm4mc.assessment.measures.class_measures import MEASURES, ranked_probability_score
from drkm4mc.assessment.measures.class_points import LEAST_CLASS_ROWS, ClassPoints
from drkm4mc.assessment.measures.points import Measure, Points, Scorers
from drkm4mc.assessment.tasks.task import CALIBRATION, NEED_PROBABILITIES, Figure, Task, leading_with
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.fitted import FittedModel
from drkm4mc.model.scores import Scores
from drkm4mc.options import check_fraction
from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.log_odds import class_probabilities
from drkm4mc.outcomes.one_vs_rest import count_functions, indicators, signs
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.levels import match_levels


@dataclass(frozen=True)
class ClassTask(Task):
    """With two classes, the number of the one that is sought, and any threshold on its probability.

    `has_probabilities` is false for a model whose forecasts only rank the rows. `row_thresholds`, one for each of
    the table's rows, replace the threshold where each fold has chosen its own. `rows` are those of the subjects.
    """

    classes: Classes
    positive: int | None
    threshold: float | None = None
    has_probabilities: bool = True
    row_thresholds: np.ndarray | None = field(default=None, compare=False)
    rows: np.ndarray | None = field(default=None, compare=False)

    leading = "error"
    compared = ("error", "auc", "brier", "log_loss")
    loss_title = "Brier score"
    word = "risk"
    options = ("threshold", "positive")

    @classmethod
    def of(cls, outcome: Classes, threshold: float | None = None, positive: Any = None, **_: Any) -> "ClassTask":
        """Of two classes, the last in order is sought by default."""
        if len(outcome) == 2:
            checked = None if threshold is None else check_fraction("threshold", threshold)
            return cls(outcome, None, checked).seeking(positive)
        if threshold is not None or positive is not None:
            raise ValueError(
                f"A threshold and a positive class need two classes, and there are {len(outcome)}. Leave them out."
            )
        return cls(outcome, None)

    def seeking(self, positive: Any) -> "ClassTask":
        sought = self.classes.order[-1] if positive is None else self.classes.encode(np.array([positive], object))[0]
        return replace(self, positive=int(sought))

    @property
    def measures(self) -> dict[str, Measure]:
        measures = dict(MEASURES)
        if self.positive is None:
            del measures["observed_over_expected"]
        return measures

    def in_reporting_order(self, names: Sequence[str]) -> list[str]:
        return leading_with(
            names, ["auc", *CALIBRATION, "brier", "log_loss", "ranked_probability_score", "average_precision"]
        )

    def for_subjects(self, subjects: Subjects) -> "ClassTask":
        return replace(self, rows=subjects.row)

    def unavailable(self, forecasts: np.ndarray) -> dict[str, str]:
        if self.has_probabilities:
            return {}
        needs = dict.fromkeys(NEED_PROBABILITIES, "a model that gives probabilities")
        if _are_decisions(forecasts):
            needs |= dict.fromkeys(["auc", "average_precision"], "a model that ranks the rows")
        return needs

    def reduced(self, forecasts: np.ndarray, like: np.ndarray) -> np.ndarray:
        if self.has_probabilities or not _are_decisions(like):
            return forecasts
        return indicators(forecasts.argmax(axis=1), len(self.classes)).astype(float)

    def decide(self, probabilities: np.ndarray, subject: np.ndarray | None = None) -> np.ndarray:
        """Class numbers, from probabilities of shape (n_rows, n_classes)."""
        if self.threshold is None or self.positive is None:
            return probabilities.argmax(axis=1)
        threshold: Any = self.threshold
        if self.row_thresholds is not None and self.rows is not None:
            threshold = self.row_thresholds[self.rows[subject]]
        return np.where(probabilities[:, self.positive] >= threshold, self.positive, 1 - self.positive)

    def forecast(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        """A fit without calibration gets stand-ins that rank the rows as it does."""
        return model.probabilities(outputs) if model.rule.has_probabilities else class_probabilities(outputs)

    def forecast_by(self, fitted: Any, X: TableLike) -> np.ndarray:
        if not hasattr(fitted, "predict_proba"):
            return class_probabilities(self.decision_values(fitted, X))
        probabilities = np.zeros((len(X), len(self.classes)))
        probabilities[:, self.classes.encode(np.asarray(fitted.classes_))] = fitted.predict_proba(X)
        return probabilities

    def decision_values(self, fitted: Any, X: TableLike) -> np.ndarray:
        """Shape (n_rows, n_functions)."""
        n_classes = len(self.classes)
        if hasattr(fitted, "decision_function") and len(fitted.classes_) == n_classes:
            return np.reshape(fitted.decision_function(X), (len(X), count_functions(n_classes)))
        return signs(self.classes.encode(np.ravel(fitted.predict(X))), n_classes).T

    def from_column(self, predictions: np.ndarray) -> np.ndarray:
        _check_risks(predictions)
        if self.positive is not None and predictions.shape[1] == 1:
            return np.hstack([1 - predictions, predictions])[:, [1 - self.positive, self.positive]]
        if predictions.shape[1] != len(self.classes):
            raise ValueError(f"Give a column of probabilities for each of the classes {self.classes.labels.tolist()}.")
        return predictions

    def points(
        self, y: np.ndarray, forecasts: np.ndarray, weights: np.ndarray, subject: np.ndarray, scorers: Scorers | None
    ) -> ClassPoints:
        return ClassPoints(y, forecasts, weights, subject, scorers, self.decide(forecasts, subject), self.positive)

    def headline(self, model: FittedModel, outputs: np.ndarray) -> np.ndarray:
        probabilities = self.forecast(model, outputs)
        return probabilities if self.positive is None else probabilities[:, [self.positive]]

    @property
    def positive_label(self) -> Any:
        return None if self.positive is None else self.classes.labels.tolist()[self.positive]

    @property
    def headline_names(self) -> list[str]:
        labels = self.classes.labels.tolist() if self.positive is None else [self.positive_label]
        return [f"probability of {label}" for label in labels]

    def notes(self, points: Points) -> list[str]:
        assert isinstance(points, ClassPoints)
        if self.positive is None:
            small = np.delete(self.classes.labels, points.sought).tolist()
            return (
                [f"The means over classes leave out {small}: each has under {LEAST_CLASS_ROWS} rows."] if small else []
            )
        called = 0.5 if self.threshold is None else self.threshold
        chosen = "" if self.row_thresholds is None else " Each fold was judged at a threshold chosen without its rows."
        return [f"The positive class is {self.positive_label!r}, predicted from a probability of {called:.3g}.{chosen}"]

    def for_model(self, model: FittedModel) -> "ClassTask":
        if self.threshold is not None and not model.rule.has_probabilities:
            raise ValueError("A threshold needs probabilities. Fit with cv=5 rather than cv=None.")
        return replace(self, has_probabilities=model.rule.has_probabilities)

    def for_estimator(self, has_probabilities: bool) -> "ClassTask":
        return replace(self, has_probabilities=has_probabilities, row_thresholds=None)

    def needs_calibration(self, estimator: Any) -> bool:
        return not hasattr(estimator, "predict_proba")

    def changed_decisions(self, headline: np.ndarray, other: np.ndarray) -> dict[str, np.ndarray]:
        return {"changed": (headline >= 0.5) != (other >= 0.5)}

    def confusion(self, by_run: Sequence[Any]) -> pd.DataFrame:
        order = self.classes.order
        counts = np.maximum(np.mean([points.confusion() for points in by_run], axis=0), 0)[np.ix_(order, order)]
        labels = self.classes.labels[order]
        return pd.DataFrame(counts, pd.Index(labels, name="true"), pd.Index(labels, name="predicted"))

    def summary_scores(self, leading: Figure, value_of: Callable[[str], Any]) -> Scores:
        return Scores(*leading, value_of("auc"), value_of("brier"))

    def informative_rows(self, y: np.ndarray) -> np.ndarray:
        return y != np.bincount(y).argmax()

    def observed_and_expected(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the positive class or, with more than two, of each in order."""
        shown = self.classes.order[-1:] if len(self.classes) == 2 else self.classes.order
        return indicators(y, len(self.classes))[:, shown], class_probabilities(outputs)[:, shown]

    def deviance(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        return float(-2 * weight @ np.log(np.maximum(class_probabilities(outputs)[np.arange(len(y)), y], 1e-300)))

    def stratum_probabilities(self, model: FittedModel, X: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """They are of the rows as they truly are, so class weights come out."""
        unweighted = model.probabilities(outputs) / self.classes.weight
        return unweighted / unweighted.sum(axis=1, keepdims=True)

    def explanation(self, headline: np.ndarray, sought: np.ndarray, ranges: dict[str, np.ndarray]) -> pd.DataFrame:
        label = self.classes.labels[sought if self.positive is None else np.full(len(sought), self.positive)]
        return pd.DataFrame({"probability": headline} | ranges | {"class": label})

    def decisions_in(self, column: pd.DataFrame) -> np.ndarray | None:
        """Indicators of each row's class, if the column names classes, or says 0 or 1 for the positive one."""
        if column.shape[1] > 1:
            return None
        called = match_levels(column.iloc[:, 0], self.classes.labels.tolist())
        if (called < 0).any() and self.positive is not None:
            called = np.array([1 - self.positive, self.positive, -1])[match_levels(column.iloc[:, 0], [0, 1])]
        return None if (called < 0).any() else indicators(called, len(self.classes)).astype(float)

    def headline_odds_weights(self) -> tuple[float, float]:
        assert self.positive is not None
        return self.classes.weight[self.positive], np.delete(self.classes.weight, self.positive).mean()

    @property
    def headline_title(self) -> str:
        return f"risk of {self.positive_label!r}"


class OrdinalTask(ClassTask):
    @property
    def measures(self) -> dict[str, Measure]:
        return super().measures | {"ranked_probability_score": ranked_probability_score(self.classes.order)}


def _are_decisions(forecasts: np.ndarray) -> bool:
    return bool(np.isin(forecasts, [0, 1]).all())


def _check_risks(predictions: np.ndarray) -> None:
    if not ((predictions >= 0) & (predictions <= 1)).all():
        raise ValueError("The other model's risks must be from 0 to 1. If they are percentages, divide them by 100.")

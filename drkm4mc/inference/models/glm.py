"""Linear, logistic and Poisson regression. Each has its canonical link, so a score is the residual times the design."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from drkm4mc.inference.models.model import ByPoint, Equations, RegressionModel
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.outcomes.numbers import numbers_of


class GeneralisedLinearModel(RegressionModel):
    @cached_property
    def response(self) -> np.ndarray:
        return numbers_of(self).amounts(self.y)

    @abstractmethod
    def mean_and_variance(self, linear_predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def _residuals_and_curvature(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self.mean_and_variance(coefficients[0] + self.design @ coefficients[1:])
        return self.response - mean, variance

    @cached_property
    def _with_constant(self) -> np.ndarray:
        return np.column_stack([np.ones(len(self.design)), self.design])

    def equations(self, coefficients: np.ndarray, weight: np.ndarray) -> Equations:
        residuals, curvature = self._residuals_and_curvature(coefficients)
        design = self._with_constant
        return Equations((weight * residuals) @ design, (design.T * (weight * curvature)) @ design)

    def by_point(self, coefficients: np.ndarray, weight: np.ndarray) -> ByPoint:
        residuals, curvature = self._residuals_and_curvature(coefficients)
        return ByPoint(residuals[:, None] * self._with_constant, curvature)


class LinearModel(GeneralisedLinearModel):
    title = "Linear regression"
    ratio = None

    def null_intercepts(self, weight: np.ndarray) -> np.ndarray:
        return np.array([np.average(self.response, weights=weight)])

    def mean_and_variance(self, linear_predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return linear_predictor, np.ones(len(linear_predictor))


class LogisticModel(GeneralisedLinearModel):
    title = "Logistic regression"
    ratio = "Odds ratio"

    @cached_property
    def response(self) -> np.ndarray:
        return (self.y == classes_of(self).order[-1]).astype(float)

    @property
    def notes(self) -> list[str]:
        other, positive = (self.outcome.levels[place] for place in classes_of(self).order)
        return [f"The odds are those of {positive!r} against {other!r}."]

    def null_intercepts(self, weight: np.ndarray) -> np.ndarray:
        return logit([np.average(self.response, weights=weight)])

    def mean_and_variance(self, linear_predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        risk = expit(linear_predictor)
        return risk, risk * (1 - risk)


class PoissonModel(GeneralisedLinearModel):
    title = "Poisson regression"
    ratio = "Rate ratio"

    @cached_property
    def _exposure(self) -> np.ndarray:
        multiple = self.outcome.exposure(self.y)
        return np.ones(len(self.y)) if multiple is None else multiple * numbers_of(self).usual_exposure

    @property
    def notes(self) -> list[str]:
        offset = f"The log of {self.outcome.exposure_column!r} is an offset. " if self.outcome.exposure_column else ""
        return [f"{offset}The robust standard errors allow for overdispersion."]

    def null_intercepts(self, weight: np.ndarray) -> np.ndarray:
        return np.log([weight @ self.response / (weight @ self._exposure)])

    def mean_and_variance(self, linear_predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = self._exposure * np.exp(linear_predictor)
        return mean, mean

"""The uncertainty of a prediction: how far the true risk or mean of such rows may lie from the model's."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from drkm4mc.assessment.estimation.evaluation import headlines
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.learners.default.rule import LearntKernelRule
from drkm4mc.model.fitted import FittedModel


def has_uncertainty(model: FittedModel) -> bool:
    return isinstance(model.rule, LearntKernelRule) and model.rule.draws is not None


def with_interval(
    model: FittedModel, task: Task, figure: Callable[[FittedModel], np.ndarray], level: float
) -> np.ndarray:
    """Some headlines or their means, then the two ends of their intervals, stacked on a new first axis.

    The standard error is that over the model's posterior draws, on the task's scale, such as the log odds.
    """
    rule = model.rule
    if not isinstance(rule, LearntKernelRule) or rule.draws is None:
        raise ValueError(
            "This model holds nothing on its own uncertainty: it has one of the paper's kernels, or was saved by "
            "version 0.3.0 or earlier. Fit it again with the default kernel."
        )
    estimate = figure(model)
    to_scale, from_scale = task.scale_of_errors
    squares = sum(
        (to_scale(figure(replace(model, rule=rule.departed(draw)))) - to_scale(estimate)) ** 2 for draw in rule.draws
    )
    half_width = stdtrit(len(rule.draws), (1 + level) / 2) * np.sqrt(squares / len(rule.draws))
    low, high = (from_scale(to_scale(estimate) + sign * half_width) for sign in (-1, 1))
    return np.array([estimate, np.minimum(low, estimate), np.maximum(high, estimate)])


def uncertainty(
    model: FittedModel, task: Task, X: np.ndarray, level: float, exposure: np.ndarray | None
) -> pd.DataFrame:
    """Of the encoded rows' headlines or, with several classes, of the probability of each one's predicted class."""
    found = with_interval(model, task, lambda own: headlines(own, task, X), level)
    sought = found[0].argmax(axis=1)
    estimate, low, high = found[:, np.arange(len(X)), sought] * task.at_exposure(exposure)
    return task.explanation(estimate, sought, {"low": low, "high": high})

"""The balance property of a GLM: the predicted means of the training rows sum to their outcomes.

Shrinkage, trees and a recalibration each lose it. Under a log link and a long tail they can lose half of the total.
"""

from dataclasses import replace

import numpy as np

from drkm4mc.learners.default.rule import LearntKernelRule, MixedFunction
from drkm4mc.outcomes.numbers import numbers_of


def balanced(
    rule: LearntKernelRule, function: MixedFunction, X: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> MixedFunction:
    """One of the rule's functions, with the intercept at which its weighted total at these points is that of `y`."""
    is_used = weight != 0
    if not is_used.all():
        X, y, weight = X[is_used], y[is_used], weight[is_used]
    outputs = rule.outputs_in_threads(replace(function, spread=None), X)
    coef = function.kernel.coef.copy()
    coef[-1] += numbers_of(rule).fit_offsets(outputs, y, weight)[0]
    return replace(function, kernel=replace(function.kernel, coef=coef))

"""Fitting a scikit-learn estimator that the user supplies: seeding a copy, and handing it weights."""

from inspect import signature
from typing import Any, TypeVar

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

_Model = TypeVar("_Model")


def seeded_clone(model: _Model, seed: int) -> _Model:
    """An unfitted copy in which every unset `random_state` is `seed`."""
    copy: BaseEstimator = clone(model, safe=False)
    settings = copy.get_params() if hasattr(copy, "get_params") else {}
    unset = {name: seed for name, value in settings.items() if name.endswith("random_state") and value is None}
    return copy.set_params(**unset) if unset else copy


def holds_ours(model: Any) -> bool:
    """Whether it is one of our estimators, or a Pipeline or a search that has one."""
    parts = model.get_params().values() if hasattr(model, "get_params") else []
    return any(hasattr(part, "kind_for") for part in (model, *parts))


def keeps_extremes(model: Any) -> bool:
    """The option `keep_extremes` of one of our regressors, also inside a Pipeline or a search."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    return next((value for name, value in settings.items() if name.endswith("keep_extremes")), False)


def weight_parameter(classifier: Any) -> str:
    """The name under which a classifier's `fit` takes sample weights, also inside a Pipeline or a search."""
    if isinstance(classifier, Pipeline):
        step, last = classifier.steps[-1]
        return f"{step}__{weight_parameter(last)}"
    if has_fit_parameter(classifier, "sample_weight"):
        return "sample_weight"
    hands_on = any(part.kind == part.VAR_KEYWORD for part in signature(classifier.fit).parameters.values())
    if hands_on and hasattr(classifier, "estimator"):
        return weight_parameter(classifier.estimator)
    raise ValueError(
        f"{type(classifier).__name__} takes no sample_weight, so it would ignore yours. Use a classifier that takes it."
    )


def last_step(fitted: Any, X: Any) -> tuple[Any, Any]:
    """An estimator and the rows as it gets them. A pipeline or a search hands on only scikit-learn's own methods."""
    if isinstance(fitted, Pipeline):
        return last_step(fitted[-1], fitted[:-1].transform(X) if len(fitted) > 1 else X)
    return last_step(fitted.best_estimator_, X) if hasattr(fitted, "best_estimator_") else (fitted, X)

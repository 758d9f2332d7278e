"""The estimator for a method and a kind of outcome."""

from dataclasses import fields
from typing import Any

from drkm4mc.estimators.classifiers import ESTIMATORS
from drkm4mc.estimators.default_learner import refuse_options_for_classes
from drkm4mc.estimators.planning import options_for_classes
from drkm4mc.estimators.regressors import CompleteCaseRegressor, DoublyRobustRegressor, WeightedCompleteCaseRegressor
from drkm4mc.estimators.survival import CompleteCaseSurvival, DoublyRobustSurvival, WeightedCompleteCaseSurvival
from drkm4mc.missing.weighting.methods import CC, DR, WCC
from drkm4mc.outcomes.kinds import CLASS_KINDS, choose_kind

REGRESSORS: dict[str, type[Any]] = {
    DR.name: DoublyRobustRegressor,
    WCC.name: WeightedCompleteCaseRegressor,
    CC.name: CompleteCaseRegressor,
}
SURVIVAL_ESTIMATORS: dict[str, type[Any]] = {
    DR.name: DoublyRobustSurvival,
    WCC.name: WeightedCompleteCaseSurvival,
    CC.name: CompleteCaseSurvival,
}


def estimator_for(method: str, kind: str, options: dict[str, Any]) -> Any:
    """Unfitted, with those of the `options` that it takes."""
    family = ESTIMATORS if kind in CLASS_KINDS else SURVIVAL_ESTIMATORS if kind == "survival" else REGRESSORS
    names = {field.name for field in fields(family[method])}
    offered: dict[str, Any] = {"outcome": kind} | options
    return family[method](**{name: value for name, value in offered.items() if name in names})


def choose_estimator(method: str, y: Any, **options: Any) -> Any:
    """From the options of `dr`. One that only classes have settles what whole numbers are, or is refused."""
    outcome = options.pop("outcome", "auto")
    for_numbers = {"keep_extremes": options.pop("keep_extremes", False), "exposure": options.pop("exposure", None)}
    classifier = ESTIMATORS[method](**options)
    every_option = classifier.get_params(deep=False)
    expects_classes = bool(options_for_classes(every_option)) or classifier.class_weight is not None
    kind = choose_kind(y, outcome, expects_classes, has_exposure=for_numbers["exposure"] is not None)
    if kind in CLASS_KINDS:
        return classifier.set_params(outcome=outcome)
    refuse_options_for_classes(every_option)
    return estimator_for(method, kind, options | for_numbers)

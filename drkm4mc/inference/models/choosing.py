"""The regression model for an outcome."""

from drkm4mc.advice import Advice, option
from drkm4mc.inference.models.cox import CoxModel
from drkm4mc.inference.models.glm import LinearModel, LogisticModel, PoissonModel
from drkm4mc.inference.models.model import RegressionModel
from drkm4mc.inference.models.proportional_odds import ProportionalOddsModel
from drkm4mc.outcomes.outcome import Outcome

_MODELS: dict[str, type[RegressionModel]] = {
    "classes": LogisticModel,
    "ordinal": ProportionalOddsModel,
    "continuous": LinearModel,
    "count": PoissonModel,
    "survival": CoxModel,
}


def model_for(outcome: Outcome) -> type[RegressionModel]:
    model = PoissonModel if outcome.exposure_column else _MODELS[outcome.kind]
    if model is LogisticModel and len(outcome.levels) > 2:
        cause = f"The outcome has {len(outcome.levels)} classes without an order, and there is no multinomial model. "
        choices = Advice(option("outcome", "ordinal"), ", or ", option("outcome", "count"), ".")
        raise ValueError(Advice(cause, "Take one against the rest, or pass ", choices))
    return model

"""Checking that a model from a file holds together, so that damage shows at once and not as a wrong prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from drkm4mc.assessment.explaining.effects import drawn_rows
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.missing.weighting.methods import method_named
from drkm4mc.model.fitted import FittedModel


def check_sound(model: FittedModel, options: Mapping[str, Any]) -> None:
    """Raise some error unless the shapes agree, and the model can describe itself, predict and draw."""
    schema = model.schema
    outcome = model.outcome
    texts = [
        *schema.names,
        *(level for levels in schema.levels for level in levels or ()),
        *schema.na,
        *model.id_columns,
    ]
    shapes = [
        (model.propensities.counts[:, 0], (outcome.n_strata,)),
        *((update.offset, outcome.offset.shape) for update in model.updates.values()),
        *((own.means, (len(own.levels),)) for own in schema.level_means.values()),
        *((array, (schema.width,)) for array in (vars(model.case_mix).values() if model.case_mix else ())),
        *((array, (schema.width,)) for array in vars(model.ranges).values()),
        *((scores, (model.summary.candidates,)) for scores in model.cv_results.values()),
        *([] if model.relevance is None else [(model.relevance, (len(schema.names),))]),
    ]
    is_whole = (
        isinstance(model, FittedModel)
        and isinstance(options, dict)
        and len(schema.names) == len(schema.levels)
        and model.summary.outcome == outcome.kind
        and len(model.summary.class_rows) == len(outcome.levels)
        and all(isinstance(text, str) for text in texts)
        and all(array.shape == shape for array, shape in shapes)
        and isinstance(model.rule.n_jobs, int | None)
        and model.rule.n_jobs != 0
    )
    if not is_whole:
        raise ValueError("The model's parts do not fit together.")
    method_named(model.summary.method)
    repr(model.summary)

    with np.errstate(all="ignore"):
        nothing = np.full((1, schema.width), np.nan)
        outputs = model.values(np.vstack([drawn_rows(model, outcome.n_strata), nothing]))
        forecasts = make_task(outcome).forecast(model, outputs)
    model.rule.check_shapes(schema.width, outcome.loss.n_functions)
    if outputs.shape[1] != len(outcome.offset) or not np.isfinite(forecasts).all():
        raise ValueError("The model does not give a prediction.")

"""Checking that a model from a file holds together, so that damage shows at once and not as a wrong prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from drkm4mc.missing.weighting.methods import method_named
from drkm4mc.model.fitted import FittedModel
from drkm4mc.outcomes.classes import classes_of


def check_sound(model: FittedModel, options: Mapping[str, Any]) -> None:
    """Raise some error unless the shapes agree, and the model can describe itself, predict and draw."""
    schema = model.schema
    classes = classes_of(model)
    n_classes = len(classes)
    texts = [
        *schema.names,
        *(level for levels in schema.levels for level in levels or ()),
        *schema.na,
        *model.id_columns,
    ]
    shapes = [
        (classes.labels, (len(set(classes.labels.tolist())),)),
        (classes.weight, (n_classes,)),
        (classes.order, (n_classes,)),
        (model.propensities.counts[:, 0], (n_classes,)),
        *((array, (schema.width,)) for array in vars(model.ranges).values()),
        *((scores, (model.summary.candidates,)) for scores in model.cv_results.values()),
        *([] if model.relevance is None else [(model.relevance, (len(schema.names),))]),
    ]
    is_whole = (
        isinstance(model, FittedModel)
        and isinstance(options, dict)
        and len(schema.names) == len(schema.levels)
        and len(model.summary.class_rows) == n_classes > 1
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
        nothing = np.full((n_classes, schema.width), np.nan)
        drawn = model.draw(nothing, np.arange(n_classes), 1, np.random.default_rng(0))[:, 0]
        values = model.values(np.vstack([drawn, nothing[:1]]))
        probabilities = model.probabilities(values) if model.rule.has_probabilities else np.zeros(1)
    model.rule.check_shapes(schema.width, classes.n_functions)
    if values.shape[1] != classes.n_functions or not (probabilities >= 0).all():
        raise ValueError("The model does not give one probability for each class.")

"""A few rows that stand for a model's training rows far better than as many drawn at random."""

import numpy as np
from scipy.stats import rankdata

from drkm4mc.assessment.estimation.evaluation import headlines
from drkm4mc.assessment.explaining.effects import drawn_rows, influence
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.model.fitted import FittedModel

BACKGROUND_ROWS = 48  # the noise of the baseline and of the orders against time
CANDIDATE_ROWS = 2400  # from which they are chosen: the same
MATCHED_COLUMNS = 12  # the most relevant encoded ones, whose products they match: time


def background_rows(model: FittedModel, task: Task) -> np.ndarray:
    """They match rows drawn from the model in the mean prediction, each column's distribution, and leading products."""
    drawn = drawn_rows(model, CANDIDATE_ROWS)
    moments = _moments(drawn, influence(model)[model.schema.column_of], headlines(model, task, drawn))
    return drawn[_herd(moments - moments.mean(axis=0))]


def _moments(rows: np.ndarray, relevance: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """What each row adds to the means that are to be matched, in proportion to how much each matters."""
    ranks = np.sqrt(12) * ((rankdata(rows, axis=0) - 0.5) / len(rows) - 0.5)
    share = relevance / (relevance.sum() or 1)
    leading = np.argsort(-share * ranks.var(axis=0))[:MATCHED_COLUMNS]
    scaled = ranks[:, leading] * np.sqrt(share[leading])
    products = (scaled[:, :, None] * scaled[:, None]).reshape(len(rows), -1)
    powers = [ranks**power * np.sqrt(share) / power for power in (1, 2, 3)]
    return np.hstack([*powers, products, predictions / (predictions.std() or 1)])


def _herd(centred: np.ndarray) -> np.ndarray:
    """Rows whose sum is near 0: each in turn is replaced by the one that brings it nearest."""
    chosen = np.linspace(0, len(centred) - 1, BACKGROUND_ROWS).astype(int)
    squares = (centred**2).sum(axis=1)
    for place in np.tile(np.arange(BACKGROUND_ROWS), 3):
        others = np.delete(chosen, place)
        distance = squares + 2 * centred @ centred[others].sum(axis=0)
        distance[others] = np.inf
        chosen[place] = distance.argmin()
    return chosen

"""Refusing a numeric outcome that is too far out to be real. Every value that is taken counts in full."""

import numpy as np

from drkm4mc.advice import Advice, option
from drkm4mc.outcomes.outcome import StrayOutcomeError
from drkm4mc.tables.people import People
from drkm4mc.tables.suspects import gap_codes

TAIL_PEOPLE = 20  # from whom the tail's index is estimated: its noise against its bias
TAIL_INDEX_RATE = 15.0  # a Pareto tail passes the limit in about one table of 1,000: true values against typing errors
LIMIT_RATIOS = (20.0, 1000.0)  # the least and the most that the limit may be, over the reach of all but a handful


def check_extremes(y: np.ndarray, people: People, least_reach: float = 0.0) -> None:
    """`least_reach` is a distance from the median that is known to be ordinary, as in a model's training rows."""
    distances = np.abs(y - np.median(y))
    is_far = distances > _limit(people.largest(distances), max(people.least, 1), least_reach)
    is_code = np.isin(y, gap_codes(y))
    if not (is_far | is_code).any():
        return
    place = int(np.argmax((is_far | is_code) * distances))
    likely = "a code for a missing value" if is_code[place] else "a typing error"
    others = np.sum(is_far | is_code) - 1
    cause = f"The outcome {y[place]:g} lies so far from the others that it is likely {likely}"
    cause += f", as are {others:,} more." if others else "."
    remedy = " Correct it, or remove its row. If it is real, pass "
    raise StrayOutcomeError(Advice(cause, remedy, option("keep_extremes", True), ", and it counts in full."), place)


def _limit(distances: np.ndarray, handful: int, least_reach: float) -> float:
    """How far a handful of people may lie from the median, given how heavy the tail of the others is.

    Hill's (1975) estimate of the tail index ξ is the mean log ratio of the largest distances to the next. In a Pareto
    tail, the largest of a handful exceeds the next by a factor of exp(tξ) with a chance of about 4·exp(-t).
    """
    tail = np.sort(distances)[::-1][handful - 1 : handful + TAIL_PEOPLE]
    positive = tail[tail > 0]
    tail_index = np.mean(np.log(positive[:-1]) - np.log(positive[-1])) if len(positive) > 1 else np.inf
    log_ratio = np.clip(TAIL_INDEX_RATE * tail_index, *np.log(LIMIT_RATIOS))
    return float(max(tail[0], least_reach) * np.exp(log_ratio))

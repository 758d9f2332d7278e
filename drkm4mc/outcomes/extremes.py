"""Refusing a numeric outcome that is too far out to be real. Every value that is taken counts in full."""

from typing import NamedTuple

import numpy as np

from drkm4mc.advice import Advice, option
from drkm4mc.outcomes.outcome import StrayOutcomeError
from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.people import People
from drkm4mc.tables.suspects import gap_codes

TAIL_PEOPLE = 20  # from whom the tail's index is estimated: its noise against its bias


class Limit(NamedTuple):
    """A tail of index ξ may reach exp(`rate`·ξ) times as far as a known distance, within the two ratios."""

    rate: float
    least_ratio: float
    most_ratio: float


REFUSED = Limit(15.0, 20.0, 1000.0)  # a Pareto tail passes it in about one table of 1,000
DOUBTED = Limit(8.0, 5.0, 100.0)  # and this in about one of 100


def check_extremes(y: np.ndarray, people: People, least_reach: float = 0.0, adjusted: np.ndarray | None = None) -> None:
    """The distances are those of `y`, or of its values `adjusted` for an exposure.

    `least_reach` is a distance from the median that is known to be ordinary, as in a model's training rows.
    """
    compared = y if adjusted is None else adjusted
    distances = np.abs(compared - np.median(compared))
    is_far = distances > _limit(people.largest(distances), REFUSED, least_reach)
    is_code = np.isin(y, gap_codes(y))
    if not (is_far | is_code).any():
        return
    place = int(np.argmax(np.where(is_far | is_code, distances, -1)))
    likely = "a code for a missing value" if is_code[place] else "a typing error"
    others = np.sum(is_far | is_code) - 1
    cause = f"The outcome {y[place]:g} lies so far from the others that it is likely {likely}"
    cause += f", as are {others:,} more." if others else "."
    remedy = " Correct it, or remove its row. If it is real, pass "
    raise StrayOutcomeError(Advice(cause, remedy, option("keep_extremes", True), ", and it counts in full."), place)


def doubtful_extremes(y: np.ndarray, people: People, least_reach: float = 0.0) -> np.ndarray:
    """A mask of the outcomes that could be real, but lie far out alone, or very far out with up to two dozen others."""
    distances = np.abs(y - np.median(y))
    by_person = people.largest(distances)
    limits = _limit(by_person, DOUBTED, least_reach), _limit(by_person, REFUSED, least_reach, rank=5 * HANDFUL)
    return distances > min(limits)


def _limit(distances: np.ndarray, limit: Limit, least_reach: float, rank: int = HANDFUL) -> float:
    """How far from the median anyone may lie, given the distance of this `rank` and how heavy the tail is below it.

    Hill's estimate of the tail index ξ is the mean log ratio of some distances to the next. In a Pareto tail, the
    largest exceeds the fifth by a factor of exp(tξ) with a chance of about 4·exp(-t).
    """
    falling = np.sort(distances[distances > 0])[::-1]
    rank = min(rank, 1 + len(falling) // 4)  # a sparse outcome has few to spare
    tail = falling[rank - 1 : rank + TAIL_PEOPLE]
    if len(tail) < 2:
        return np.inf
    tail_index = np.mean(np.log(tail[:-1]) - np.log(tail[-1]))
    log_ratio = np.clip(limit.rate * tail_index, np.log(limit.least_ratio), np.log(limit.most_ratio))
    return float(max(tail[0], least_reach) * np.exp(log_ratio))

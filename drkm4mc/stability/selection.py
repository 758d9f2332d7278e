"""Two-stage selection over the LUM losses: first by error, then by stability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from drkm4mc.estimators.classifiers import ESTIMATORS, GapClassifier
from drkm4mc.missing.recipe import streams
from drkm4mc.options import check_choice
from drkm4mc.stability.perturbation import Perturbation, difference_interval, perturb


@dataclass(frozen=True)
class Selection:
    """The chosen LUM index and its fitted estimator; a row of `table` and a `candidates` entry for each index."""

    lum_gamma: float
    estimator: GapClassifier
    table: pd.DataFrame
    candidates: dict[float, Perturbation]


def select_stable(
    X: Any,
    y: Any,
    lum_gammas: Sequence[float] = (0, 0.2, 0.4, 0.6, 0.8, 1),
    *,
    method: str = "dr",
    alpha: float = 0.1,
    n_perturbations: int = 100,
    random_state: Any = None,
    **options: Any,
) -> Selection:
    """Among linear LUM classifiers whose error is not significantly above the least, take the most stable.

    `method` is "dr", "wcc" or "cc", which agree on complete data. `options` go to the estimator; the
    propensity floor is 0.1 unless given, so that all candidates share one weighted sample.
    """
    check_choice("method", method, ESTIMATORS)
    if len(lum_gammas) == 0:
        raise ValueError("lum_gammas is empty. Give at least one value from 0 to 1.")
    seed, options = int(streams(random_state)[0].integers(2**31)), {"min_propensity": 0.1, **options}
    candidates = {
        float(gamma): perturb(
            ESTIMATORS[method](kernel="linear", loss="lum", lum_gamma=gamma, **options), X, y, n_perturbations, seed
        )
        for gamma in lum_gammas
    }
    least = min(candidates.values(), key=lambda candidate: candidate.cv_error)
    table = pd.DataFrame(
        [
            (own.estimator.lam_, own.cv_error, *difference_interval(least, own, alpha), own.dbi)
            for own in candidates.values()
        ],
        pd.Index(candidates, name="lum_gamma"),
        ["lam", "cv_error", "excess_low", "excess_high", "dbi"],
    )
    table["kept"] = table["excess_low"] <= 0
    chosen = float(table.loc[table["kept"], "dbi"].idxmin())
    return Selection(chosen, candidates[chosen].estimator, table, candidates)

"""Setting the two answers for a complete row side by side, out of fold: as given, and had all rows been complete."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drkm4mc import constants
from drkm4mc.estimators.learnt_search import Judged, Trial
from drkm4mc.missing.methods import Method
from drkm4mc.model.questions import Questions
from drkm4mc.options import FutureGaps
from drkm4mc.tables.classes import class_probabilities, winners
from drkm4mc.tuning.search import OutOfFold


@dataclass(frozen=True)
class Answers:
    """`same` and `auto` hold the out-of-fold log odds of the rows as they stand, under each `future_gaps`.

    `as_given_share` is the part that the fit as given has in the answer for complete rows.
    """

    questions: Questions
    as_given_share: float
    same: OutOfFold
    auto: OutOfFold

    def observed_error(self, future_gaps: FutureGaps, class_shift: np.ndarray) -> float | None:
        if future_gaps == "random":
            return None
        return error_of(self.same if future_gaps == "same" else self.auto, class_shift)


def error_of(out_of_fold: OutOfFold, class_shift: np.ndarray) -> float:
    wrong = winners(out_of_fold.values + class_shift) != out_of_fold.y
    return float(np.clip(out_of_fold.shares @ wrong / out_of_fold.shares.sum(), 0, 1))


def pool_with_as_given(trials: Sequence[Trial], method: Method) -> tuple[list[Trial], float]:
    import os

    share = float(os.environ.get("SHARE", 0)) if method.uses_imputer else 0
    pooled = [t._replace(log_odds=(1 - share) * t.log_odds[:, :-1] + share * t.log_odds[:, -1:]) for t in trials]
    return pooled, share


def compare_answers(
    as_given_trials: Sequence[Trial], as_given: Judged, trials: Sequence[Trial], weighted: Judged, share: float
) -> Answers:
    """`trials` are on the weighted sample, and their last candidate is the fit as given."""
    auto, y, shares = weighted.search.out_of_fold
    same = as_given.recalibration(np.concatenate([trial.log_odds[:, -1] for trial in trials]))
    is_observed = np.concatenate([~trial.held.imputed for trial in trials])
    row_weight = np.concatenate([trial.held.subject_weight[trial.held.subject] for trial in trials])[is_observed]
    row_share = row_weight / row_weight.sum()

    chances = np.array([class_probabilities(same), class_probabilities(auto)])
    scores = ((chances - (y[:, None] == np.arange(chances.shape[2]))) ** 2).sum(axis=2) / 2
    loss = np.diff(scores[:, is_observed], axis=0)[0]
    mean_loss = row_share @ loss
    standard_error = np.sqrt(row_share**2 @ (loss - mean_loss) ** 2)
    distance = float(row_share @ np.abs(chances[0] - chances[1])[is_observed].sum(axis=1) / 2)
    is_clear = len(loss) >= constants.FEW_COMPLETE_ROWS and mean_loss > constants.ANSWERS_EVIDENCE * standard_error
    questions = Questions(
        as_given=tuple((scores[:, is_observed] @ row_share).tolist()),
        if_complete=tuple(np.clip(scores @ shares, 0, 1).tolist()),
        distance=distance,
        differ=bool(is_clear and distance > constants.ANSWERS_DISTANCE),
    )

    rows = as_given.search.out_of_fold
    is_complete = np.concatenate([trial.held.patterns.complete for trial in as_given_trials])
    values = rows.values.copy()
    values[is_complete] = auto[is_observed]
    return Answers(questions, share, rows, rows._replace(values=values))

"""Setting the two answers for a complete row side by side, out of fold: as given, and had all rows been complete."""

import numpy as np

from drkm4mc import constants
from drkm4mc.estimators.learnt.judging import Judged
from drkm4mc.estimators.learnt.tuning import Tuned, WeightedSearch
from drkm4mc.estimators.machines import HeldOutChances
from drkm4mc.model.questions import Questions
from drkm4mc.options import FutureGaps
from drkm4mc.tables.classes import class_probabilities
from drkm4mc.tuning.search import OutOfFold


def held_out_chances(out_of_fold: OutOfFold, class_shift: np.ndarray) -> HeldOutChances:
    return HeldOutChances(class_probabilities(out_of_fold.values + class_shift), out_of_fold.y, out_of_fold.shares)


def as_given_chances(tuned: Tuned, future_gaps: FutureGaps, class_shift: np.ndarray) -> HeldOutChances | None:
    """The rows as they stand, each predicted as it will be. None if that was not cross-validated."""
    rows = tuned.as_given.search.out_of_fold
    if future_gaps == "random" and not tuned.searched.patterns.complete.all():
        return None
    if tuned.weighted is None or future_gaps == "same":
        return held_out_chances(rows, class_shift)
    is_complete = np.concatenate([fold.held.patterns.complete for fold in tuned.folds])
    is_observed = np.concatenate([~fold.trial.held.imputed for fold in tuned.weighted.folds])
    values = rows.values.copy()
    values[is_complete] = tuned.weighted.judged.search.out_of_fold.values[is_observed]
    return held_out_chances(rows._replace(values=values), class_shift)


def compare_answers(as_given: Judged, weighted: WeightedSearch) -> Questions | None:
    """None if no row is complete."""
    auto, y, shares = weighted.judged.search.out_of_fold
    same = as_given.recalibration(np.concatenate([fold.as_given for fold in weighted.folds]))
    samples = [fold.trial.held for fold in weighted.folds]
    is_observed = np.concatenate([~sample.imputed for sample in samples])
    if not is_observed.any():
        return None
    row_weight = np.concatenate([sample.subject_weight[sample.subject] for sample in samples])[is_observed]
    row_share = row_weight / row_weight.sum()

    chances = np.array([class_probabilities(same), class_probabilities(auto)])
    scores = ((chances - (y[:, None] == np.arange(chances.shape[2]))) ** 2).sum(axis=2) / 2
    loss = np.diff(scores[:, is_observed], axis=0)[0]
    mean_loss = row_share @ loss
    standard_error = np.sqrt(row_share**2 @ (loss - mean_loss) ** 2)
    distance = float(row_share @ np.abs(chances[0] - chances[1])[is_observed].sum(axis=1) / 2)
    is_clear = len(loss) >= constants.FEW_COMPLETE_ROWS and mean_loss > constants.ANSWERS_EVIDENCE * standard_error
    return Questions(
        as_given=tuple((scores[:, is_observed] @ row_share).tolist()),
        if_complete=tuple(np.clip(scores @ shares, 0, 1).tolist()),
        distance=distance,
        differ=bool(is_clear and distance > constants.ANSWERS_DISTANCE),
    )

"""How a new table's columns differ from those that a model was trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from drkm4mc.assessment.explaining.effects import drawn_rows
from drkm4mc.missing.subjects import Subjects
from drkm4mc.model.case_mix import CaseMix
from drkm4mc.model.fitted import FittedModel, observed_shares
from drkm4mc.outcomes.labelled import LabelledRows
from drkm4mc.tables.people import People

SHIFT_DEVIATIONS = 0.2  # by which a mean must move to be named: small shifts against a short list
SHIFT_SPREAD = 1.5  # the same for the ratio of the standard deviations
SHIFT_GAPS = 0.05  # and for the share of gaps
SHIFT_EVIDENCE = 3.0  # standard errors, by which any must move as well: chance against missed shifts
_DRAWN_ROWS = 4000


def training_case_mix(model: FittedModel) -> CaseMix:
    """A model of format 1 or 2 has none, but can draw rows like its training rows."""
    if model.case_mix:
        return model.case_mix
    drawn = CaseMix.of(drawn_rows(model, _DRAWN_ROWS), np.ones(_DRAWN_ROWS), People.one_to_a_row(_DRAWN_ROWS))
    return replace(drawn, missing_share=1 - observed_shares(model))


def is_trained_on(model: FittedModel, rows: LabelledRows) -> bool:
    """Whether these are as many as the training rows, with the same outcomes and the same means in shared columns."""
    baseline_error = rows.outcome.baseline_error(rows.y, rows.weight)
    if model.summary.rows != len(rows.y) or not np.isclose(model.summary.baseline_error, baseline_error, rtol=1e-9):
        return False
    old, new = training_case_mix(model), CaseMix.of(rows.X, rows.weight, rows.people)
    means = [
        pd.Series(mix.mean, schema.encoded_names)[mix.is_known]
        for mix, schema in ((old, model.schema), (new, rows.schema))
    ]
    shared = pd.concat(means, axis=1, join="inner").drop(index=list(rows.schema.level_means), errors="ignore")
    is_equal = np.isclose(shared[0], shared[1], rtol=1e-9, atol=1e-12)
    return bool(2 * is_equal.sum() > len(shared))  # a rare level's rows count as another's in training


def shifts(model: FittedModel, rows: LabelledRows) -> pd.DataFrame:
    """A row for each column. A category is described by the level whose share has moved most."""
    schema = model.schema
    old, new = training_case_mix(model), CaseMix.of(rows.X, rows.weight, rows.people)
    n_old, n_new = model.summary.effective_rows or model.summary.rows, Subjects.from_rows(rows).effective_size
    noise = np.sqrt(
        1 / np.maximum(n_old * (1 - old.missing_share), 1) + 1 / np.maximum(n_new * (1 - new.missing_share), 1)
    )
    is_known = old.is_known & new.is_known
    rounding = 1e-9 * np.abs(old.mean) + 1e-300  # all the spread that a constant column has
    old_deviation, new_deviation = np.maximum([old.deviation, new.deviation], rounding)
    pooled = np.hypot(old_deviation, new_deviation) / 2**0.5
    difference = np.where(is_known, (new.mean - old.mean) / pooled, 0)
    log_ratio = np.log(new_deviation) - np.log(old_deviation)
    is_spread = is_known & (np.abs(log_ratio) > np.maximum(np.log(SHIFT_SPREAD), 2 * SHIFT_EVIDENCE * noise))
    has_moved = np.abs(difference) > np.maximum(SHIFT_DEVIATIONS, SHIFT_EVIDENCE * noise)
    gap_share = (n_old * old.missing_share + n_new * new.missing_share) / (n_old + n_new)
    gap_noise = np.sqrt(gap_share * (1 - gap_share) * (1 / n_old + 1 / n_new))
    has_other_gaps = np.abs(new.missing_share - old.missing_share) > np.maximum(SHIFT_GAPS, SHIFT_EVIDENCE * gap_noise)

    def known(mix: CaseMix, values: np.ndarray, place: int) -> float:
        return values[place] if mix.is_known[place] else np.nan

    described = {}
    for name, levels, span in zip(schema.names, schema.levels, schema.spans, strict=True):
        place = span.start + int(np.abs(difference[span]).argmax())
        described[name] = {
            "level": levels[place - span.start if len(levels) > 2 else -1] if levels else None,
            "training_mean": known(old, old.mean, place),
            "training_deviation": known(old, old.deviation, place),
            "mean": known(new, new.mean, place),
            "deviation": known(new, new.deviation, place),
            "standardised_difference": difference[place] if is_known[place] else np.nan,
            "training_missing": old.missing_share[place],
            "missing": new.missing_share[place],
            "values_shifted": bool(has_moved[place] or (is_spread[place] and not levels)),
            "gaps_shifted": bool(has_other_gaps[place]),
        }
    return pd.DataFrame.from_dict(described, "index").drop(index=list(set(schema.unused))).rename_axis("column")

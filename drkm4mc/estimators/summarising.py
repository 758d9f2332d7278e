"""Gathering the facts of a fit for its summary and plots."""

import numpy as np

from drkm4mc.assessment.intervals import score_interval
from drkm4mc.assessment.measures import MEASURES, Points
from drkm4mc.estimators.machines import HeldOutChances, Machine
from drkm4mc.estimators.plan import FitPlan
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.model.description import commonest_patterns
from drkm4mc.model.fitted import Propensities
from drkm4mc.model.scores import Scores
from drkm4mc.model.summary import Summary
from drkm4mc.tables.labelled import LabelledRows

_LEADING_COLUMNS = 5


def known_propensities(rows: LabelledRows, sample: WeightedSample, modelled: bool) -> Propensities:
    known = ~np.isnan(sample.propensity) & modelled
    return Propensities.of(sample.propensity[known], np.flatnonzero(rows.kept)[known], rows.y[known], len(rows.classes))


def _range(values: np.ndarray) -> tuple[float, float] | None:
    return (float(values.min()), float(values.max())) if len(values) else None


def _scores(held: HeldOutChances, effective_rows: float) -> Scores:
    positive = 1 if held.chances.shape[1] == 2 else None
    points = Points(held.y, held.chances.argmax(axis=1), held.chances, held.weights, np.arange(len(held.y)), positive)
    error, auc, brier = (MEASURES[name].of(points) for name in ("error", "auc", "brier"))
    assert error is not None and brier is not None
    error_rate = float(np.clip(error.value, 0, 1))
    low, high = score_interval(error_rate, effective_rows, z=1.96)
    return Scores(error_rate, low, high, float(np.clip(auc.value, 0, 1)) if auc else None, max(brier.value, 0.0))


def _leading_columns(relevance: np.ndarray | None, names: list[str]) -> dict[str, float]:
    if relevance is None:
        return {}
    return {names[column]: float(relevance[column]) for column in np.argsort(-relevance)[:_LEADING_COLUMNS]}


def summarise(rows: LabelledRows, subjects: Subjects, plan: FitPlan, machine: Machine) -> Summary:
    schema = rows.schema
    sample = machine.sample
    floor = machine.chosen.floor
    has_floor = plan.recipe.needs_propensity(subjects)
    known = ~np.isnan(sample.propensity) & has_floor
    before_floor = sample.propensity[known]
    after_floor = sample.floored_propensity(floor)[known]
    observed_shares = sample.shares(floor)[~sample.imputed]
    class_rows = zip(rows.classes, np.bincount(rows.y), strict=True)
    judged = subjects if plan.recipe.method.uses_imputer else subjects.take(subjects.patterns.complete)
    effective_rows = judged.effective_size
    searched_share = (machine.search_rows or 0) / len(subjects)
    scores = machine.if_complete and _scores(machine.if_complete, effective_rows * searched_share)
    return Summary(
        method=plan.recipe.method.name,
        rows=len(subjects),
        complete_rows=len(observed_shares),
        columns=len(schema.names),
        class_rows={str(label): int(count) for label, count in class_rows},
        structure=subjects.patterns.kind,
        n_patterns=len(subjects.patterns.masks),
        patterns=commonest_patterns(subjects.patterns, schema.names, [span.start for span in schema.spans]),
        kernel=machine.kernel,
        loss=plan.loss_name,
        lam=machine.chosen.lam,
        sigma=machine.sigma,
        min_propensity=floor if has_floor else None,
        candidates=len(machine.cv_results.get("lam", ())),
        search_rows=machine.search_rows,
        cv_error=scores.error if scores else None,
        propensity_range=_range(before_floor),
        floored_range=_range(after_floor),
        rows_floored=int(np.sum(after_floor > before_floor * (1 + 1e-9))),
        effective_size=float(observed_shares.sum() ** 2 / (observed_shares @ observed_shares or 1)),
        points=len(sample.y),
        route=machine.route,
        support=machine.n_centres,
        unskewed=machine.unskewed,
        future_gaps=getattr(machine.rule, "future_gaps", "random"),
        questions=machine.questions,
        scores=scores,
        observed_scores=machine.as_given and _scores(machine.as_given, effective_rows * searched_share),
        groups=int(subjects.cluster.max()) + 1 if subjects.is_clustered else None,
        effective_rows=subjects.effective_size,
        notes=rows.notes,
        leading_columns=_leading_columns(machine.relevance, schema.names),
    )

"""Gathering the facts of a fit for its summary and plots."""

import numpy as np

from drkm4mc.estimators.machines import Machine
from drkm4mc.estimators.plan import FitPlan
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.model.description import commonest_patterns
from drkm4mc.model.fitted import Propensities
from drkm4mc.model.summary import Summary
from drkm4mc.tables.labelled import LabelledRows


def known_propensities(rows: LabelledRows, sample: WeightedSample, modelled: bool) -> Propensities:
    known = ~np.isnan(sample.propensity) & modelled
    return Propensities(sample.propensity[known], np.flatnonzero(rows.kept)[known], rows.y[known])


def _range(values: np.ndarray) -> tuple[float, float] | None:
    return (float(values.min()), float(values.max())) if len(values) else None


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
        cv_error=machine.cv_error,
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
        observed_cv_error=machine.observed_cv_error,
    )

"""Gathering the facts of a fit for its summary and plots."""

from dataclasses import replace

import numpy as np

from drkm4mc.learners.estimands import EstimandContrast
from drkm4mc.learners.plan import FitPlan
from drkm4mc.learners.result import LearnerFit
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.model.description import commonest_patterns
from drkm4mc.model.fitted import Propensities
from drkm4mc.model.scores import Figures
from drkm4mc.model.summary import Summary, leading_columns, round_outwards
from drkm4mc.options import Estimand
from drkm4mc.outcomes.labelled import LabelledRows


def known_propensities(rows: LabelledRows, sample: WeightedSample, modelled: bool) -> Propensities:
    known = ~np.isnan(sample.propensity) & modelled
    stratum = rows.outcome.strata(rows.y)[known]
    found = Propensities.of(sample.propensity[known], rows.source[known], stratum, rows.outcome.n_strata)
    return found.by_people(stratum, rows.people.among(known)) if rows.people.are_grouped else found


def _range(values: np.ndarray) -> tuple[float, float] | None:
    """Rounded, so that neither end is a row's own."""
    return round_outwards(values.min(), values.max()) if len(values) else None


def _with_comparison(contrast: EstimandContrast | None, figures: dict[Estimand, Figures]) -> EstimandContrast | None:
    if not (contrast and contrast.differ and figures):
        return contrast
    same, random = figures["same"], figures["random"]
    pairs = {
        "if future gaps arise as here": (same.as_given, random.as_given),
        "if future rows are complete": (same.if_complete, random.if_complete),
    }
    parts = [
        f"{case}, {first.loss_as_text} with 'same' and {second.loss_as_text} with 'random'"
        for case, (first, second) in pairs.items()
        if first and second
    ]
    title = same.as_given.loss_title if same.as_given else ""
    return replace(contrast, comparison=f"{title}: {'; '.join(parts)}." if parts else "")


def summarise(
    rows: LabelledRows,
    subjects: Subjects,
    plan: FitPlan,
    fit: LearnerFit,
    figures: dict[Estimand, Figures],
) -> Summary:
    schema = rows.schema
    sample = fit.sample
    floor = fit.chosen.floor
    has_floor = plan.recipe.needs_propensity(subjects)
    known = ~np.isnan(sample.propensity) & has_floor
    before_floor = sample.propensity[known]
    after_floor = sample.floored_propensity(floor)[known]
    observed_shares = sample.shares(floor)[~sample.imputed]
    patterns = commonest_patterns(subjects.patterns, schema.names, [span.start for span in schema.spans], rows.people)
    return Summary(
        method=plan.recipe.method.name,
        rows=len(subjects),
        complete_rows=len(observed_shares),
        columns=len(schema.names),
        class_rows=rows.outcome.rows_by_level(rows.y),
        outcome=rows.outcome.kind,
        coding=rows.coding,
        exposure=rows.outcome.exposure_column,
        about_outcome=rows.outcome.describe(subjects.y, subjects.weight),
        imputed_share=fit.imputed_share,
        structure=subjects.patterns.kind,
        n_patterns=len(subjects.patterns.masks),
        patterns=patterns,
        kernel=fit.kernel,
        tree_share=fit.tree_share,
        line_share=fit.line_share,
        loss=fit.loss,
        lam=fit.chosen.lam,
        sigma=fit.chosen.sigma,
        min_propensity=floor if has_floor else None,
        candidates=len(fit.cv_results.get("lam", ())),
        search_rows=None if fit.searched is None else len(fit.searched),
        propensity_range=_range(before_floor),
        floored_range=_range(after_floor),
        rows_floored=int(np.sum(after_floor > before_floor * (1 + 1e-9))),
        effective_size=float(observed_shares.sum() ** 2 / (observed_shares @ observed_shares or 1)),
        points=len(sample.y),
        route=fit.route,
        support=fit.n_centres,
        unskewed=fit.unskewed,
        baseline_error=rows.outcome.baseline_error(subjects.y, subjects.weight),
        future_gaps=fit.rule.future_gaps,
        questions=_with_comparison(fit.contrast, figures),
        figures=figures,
        weighting=rows.weighting,
        class_weight=rows.outcome.weight_by_level,
        groups=int(subjects.cluster.max()) + 1 if subjects.is_clustered else None,
        effective_rows=subjects.effective_size,
        notes=[*rows.notes, *fit.notes],
        leading_columns=leading_columns(fit.rule.relevance, schema.names),
    )

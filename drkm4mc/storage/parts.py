"""The parts of the present format, and the class that each is built as.

The stored names here are the format. To rename a field in the code, write `stored=renamed`. To add, drop or
reinterpret a stored field, start a new format and migrate this one. The same goes for the few constants whose comments
say that they are part of the format. No other constant has a part in what a saved model predicts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from drkm4mc.learners.default.inputs.filling import Filling
from drkm4mc.learners.default.inputs.flags import Flags
from drkm4mc.learners.default.kernel.basis import Basis, LearntFunction
from drkm4mc.learners.default.kernel.terms import Lines, Steps
from drkm4mc.learners.default.rate_spread import RateSpread
from drkm4mc.learners.default.rule import LearntKernelRule, MixedFunction
from drkm4mc.learners.default.spread import Spread
from drkm4mc.learners.default.trees.forest import Forest
from drkm4mc.learners.estimands import EstimandContrast
from drkm4mc.learners.paper.machine.kernels import Expansion, GaussianKernel, LinearKernel
from drkm4mc.learners.paper.rule import FixedKernelRule
from drkm4mc.missing.imputation.dense_normals import DenseNormals
from drkm4mc.missing.imputation.factors import FactorNormals
from drkm4mc.missing.imputation.levels import LevelScores
from drkm4mc.missing.imputation.mixed import MixedPopulation, Scoring
from drkm4mc.missing.imputation.population import NormalPopulation
from drkm4mc.model.case_mix import CaseMix
from drkm4mc.model.fitted import FittedModel, Propensities
from drkm4mc.model.scores import Figures, NumberScores, Scores, TimeScores
from drkm4mc.model.summary import Summary
from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.numbers import Numbers
from drkm4mc.outcomes.ordinal import Ordinal
from drkm4mc.outcomes.rates import Rates
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.outcomes.times.baseline_hazard import BaselineHazard
from drkm4mc.outcomes.times.causes import Causes
from drkm4mc.outcomes.times.event_coding import EventCoding
from drkm4mc.outcomes.times.survival import TimeToEvent
from drkm4mc.storage.tree import Part
from drkm4mc.tables.level_means import LevelMeans
from drkm4mc.tables.ranges import Ranges
from drkm4mc.tables.scaling import Scaling
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.warping import Warping
from drkm4mc.tables.weights import Weighting


class Layout(NamedTuple):
    """`attributes` gives the class's attribute for each stored field."""

    kind: type
    attributes: dict[str, str]


def _layout(kind: type, *lines: str) -> Layout:
    words = " ".join(lines).split()
    return Layout(kind, {word.split("=")[0]: word.split("=")[-1] for word in words})


PARTS = {
    "model": _layout(
        FittedModel,
        "schema outcome rule population ranges cv_results propensities summary",
        "target_name id_columns group_column weight_column shows_lone_rows case_mix updates",
        "keeps_codes",
    ),
    "classes": _layout(Classes, "labels order weight"),
    "ordinal": _layout(Ordinal, "labels order weight thresholds"),
    "numbers": _layout(Numbers, "is_count is_log centre scale floor ceiling"),
    "rates": _layout(Rates, "is_count is_log centre scale floor ceiling column usual"),
    "time to event": _layout(TimeToEvent, "hazard edges causes"),
    "causes": _layout(Causes, "coding of_state n_learnt"),
    "event coding": _layout(
        EventCoding, "time_column event_column events censored codes", "competing has_entry entry_column start_column"
    ),
    "baseline hazard": _layout(BaselineHazard, "knots cumulative shares"),
    "recalibration": _layout(Recalibration, "slope offset"),
    "case mix": _layout(CaseMix, "missing_share is_known mean deviation"),
    "schema": _layout(Schema, "names levels named ordered pooled unused na level_means"),
    "level means": _layout(LevelMeans, "levels means"),
    "ranges": _layout(Ranges, "low high least most"),
    "summary": _layout(
        Summary,
        "method rows complete_rows columns class_rows structure n_patterns patterns kernel loss lam sigma",
        "min_propensity candidates search_rows propensity_range floored_range rows_floored effective_size points",
        "route support unskewed baseline_error future_gaps questions figures weighting class_weight groups",
        "effective_rows unlabelled_rows notes leading_columns tree_share outcome about_outcome recalibrated",
        "imputed_share coding line_share exposure",
    ),
    "figures": _layout(Figures, "as_given if_complete withheld"),
    "scores": _layout(Scores, "error low high auc brier"),
    "number scores": _layout(NumberScores, "rmse low high mae r2"),
    "time scores": _layout(TimeScores, "concordance low high brier horizon"),
    "questions": _layout(EstimandContrast, "distance differ known_propensities comparison moved"),
    "weighting": _layout(Weighting, "kind rows people"),
    "propensities": _layout(Propensities, "counts values rows"),
    "learnt rule": _layout(
        LearntKernelRule,
        "filling as_given if_complete forest future_gaps relevance_by_estimand completion outcome",
        "n_jobs verbose draws",
    ),
    "mixed function": _layout(MixedFunction, "kernel forest_weight offsets spread"),
    "spread": _layout(Spread, "knots inputs coef shape_knots scores shapes heaps levels"),
    "rate spread": _layout(RateSpread, "linear quadratic zero_rate"),
    "forest": _layout(Forest, "base sizes function source cut children value"),
    "learnt function": _layout(LearntFunction, "basis coef"),
    "basis": _layout(Basis, "scales centres steps lines"),
    "lines": _layout(Lines, "source unwarping"),
    "steps": _layout(Steps, "source position height mean sharpness"),
    "filling": _layout(Filling, "ordered used warping predicted normals flags"),
    "flags": _layout(Flags, "flag_of rate is_heard=is_selected familiar raises_flag counted most_gaps"),
    "warping": _layout(Warping, "knots scores"),
    "fixed rule": _layout(FixedKernelRule, "scaling function completion slopes n_jobs verbose"),
    "expansion": _layout(Expansion, "kernel centres coef intercept"),
    "gaussian kernel": _layout(GaussianKernel, "sigma"),
    "linear kernel": _layout(LinearKernel),
    "scaling": _layout(Scaling, "centre spread power power_centre power_spread"),
    "mixed population": _layout(MixedPopulation, "scoring normals"),
    "scoring": _layout(Scoring, "numeric warping levels curved"),
    "level scores": _layout(LevelScores, "encoded values modelled scores frequency"),
    "normal population": _layout(NormalPopulation, "normals categories two_valued"),
    "normals": _layout(DenseNormals, "scaling prior mean precision"),
    "factor normals": _layout(FactorNormals, "prior mean loadings uniqueness"),
}
_NAME_OF = {layout.kind: name for name, layout in PARTS.items()}


def take_apart(value: Any) -> Any:
    """A model, or anything in one, as a plain tree."""
    if name := _NAME_OF.get(type(value)):
        attributes = PARTS[name].attributes
        return Part(name, {stored: take_apart(getattr(value, own)) for stored, own in attributes.items()})
    return _within(value, take_apart)


def build(tree: Any) -> Any:
    """The inverse."""
    if isinstance(tree, Part):
        kind, attributes = PARTS[tree.name]
        if tree.fields.keys() != attributes.keys():
            raise ValueError(f"The part {tree.name!r} has the fields {list(tree.fields)}.")
        return kind(**{attributes[stored]: build(value) for stored, value in tree.fields.items()})
    return _within(tree, build)


def _within(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: convert(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(convert, value))
    return value

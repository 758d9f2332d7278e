"""Reading the saved models of version 0.1.0."""

from typing import Any

import numpy as np

from drkm4mc.machine.kernels import Expansion, make_kernel
from drkm4mc.missing.completion import NormalPopulation
from drkm4mc.missing.gaussian import ClassNormals
from drkm4mc.missing.scaling import Scaling
from drkm4mc.model.fitted import FittedModel, Propensities
from drkm4mc.model.fixed_kernel import FixedKernelRule
from drkm4mc.model.summary import Summary
from drkm4mc.tables.ranges import Ranges
from drkm4mc.tables.schema import Schema

_PROPENSITY_ENTRIES = ("fit.propensity_", "fit.propensity_rows_", "fit.propensity_classes_")
_SCALING = ("centre", "spread", "power", "power_centre", "power_spread")
_SEARCH_COLUMNS = ("lam", "sigma", "min_propensity", "criterion", "penalty", "error")


def rebuild(header: dict[str, Any], entries: dict[str, np.ndarray]) -> tuple[FittedModel, dict[str, Any]]:
    """The model and its options."""

    def section(name: str, *parts: str) -> dict[str, Any]:
        return {part: entries[f"{name}.{part}"] for part in parts}

    options: dict[str, Any] = {
        name: dict(value["pairs"]) if isinstance(value, dict) else value for name, value in header["options"].items()
    }
    schema = Schema(**header["schema"], named=header["named_columns"])
    kernel = make_kernel(header["function"]["kernel"], header["function"]["sigma"])
    normals = ClassNormals(
        Scaling(**section("normals_scaling", *_SCALING)), **section("normals", "prior", "mean", "precision")
    )
    population = NormalPopulation(normals, schema.categories)
    cv_results = section("cv", *_SEARCH_COLUMNS) if header["summary"]["candidates"] else {}
    rule = FixedKernelRule(
        scaling=Scaling(**section("scaling", *_SCALING)),
        function=Expansion(kernel, **section("function", "centres", "coef", "intercept")),
        completion=population,
        slopes=entries["fit.slopes_"] if cv_results else None,
        n_jobs=options["n_jobs"],
        verbose=options["verbose"],
    )
    propensities, rows, row_classes = (entries[name] for name in _PROPENSITY_ENTRIES)
    if rows.shape != propensities.shape:
        raise ValueError("The propensities and their rows do not fit together.")
    model = FittedModel(
        schema=schema,
        classes=np.array(header["classes"], header["classes_dtype"]),
        rule=rule,
        population=population,
        ranges=_ranges(normals.scaling),
        relevance=None,
        class_weight=np.ones(len(normals.prior)),  # the format does not hold them, and only explanations need them
        cv_results=cv_results,
        propensities=Propensities.of(propensities, rows, row_classes, len(normals.prior)),
        summary=_summary(header["summary"]),
        target_name=header["values"]["target_name_"],
        id_columns=tuple(header["values"]["id_columns_"]),
    )
    return model, options


def _ranges(scaling: Scaling) -> Ranges:
    """The format has no ranges. The normal model gives the usual ones, and no value counts as far out."""
    ones = np.ones(len(scaling.centre))
    low, high = scaling.undo(np.outer([-2.0, 2.0], ones))
    return Ranges(low, high, least=np.finfo(float).min * ones, most=np.finfo(float).max * ones)


def _summary(saved: dict[str, Any]) -> Summary:
    """JSON has turned the summary's tuples into lists."""
    for name in ("propensity_range", "floored_range"):
        saved[name] = saved[name] and tuple(saved[name])
    saved["patterns"] = [tuple(pattern) for pattern in saved["patterns"]]
    return Summary(**saved)

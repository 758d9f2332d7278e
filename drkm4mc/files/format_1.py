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
_SEARCH_COLUMNS = ("lam", "sigma", "min_propensity", "criterion", "penalty", "error")


def rebuild(header: dict[str, Any], entries: dict[str, np.ndarray]) -> tuple[FittedModel, dict[str, Any]]:
    """The model and its options. Each entry that is used is taken out of `entries`."""

    def section(name: str) -> dict[str, Any]:
        return {key.partition(".")[2]: entries.pop(key) for key in list(entries) if key.startswith(f"{name}.")}

    options: dict[str, Any] = {
        name: dict(value["pairs"]) if isinstance(value, dict) else value for name, value in header["options"].items()
    }
    schema = Schema(**header["schema"], named=header["named_columns"])
    kernel = make_kernel(header["function"]["kernel"], header["function"]["sigma"])
    normals = ClassNormals(Scaling(**section("normals_scaling")), **section("normals"))
    population = NormalPopulation(normals, schema.categories)
    cv_results = {name: entries.pop(f"cv.{name}") for name in _SEARCH_COLUMNS} if "cv.lam" in entries else {}
    slopes = entries.pop("fit.slopes_", None)
    rule = FixedKernelRule(
        scaling=Scaling(**section("scaling")),
        function=Expansion(kernel, **section("function")),
        completion=population,
        slopes=slopes if cv_results else None,
        n_jobs=options["n_jobs"],
        verbose=options["verbose"],
    )
    propensities, rows, row_classes = (entries.pop(name) for name in _PROPENSITY_ENTRIES)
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

"""From the saved models of version 0.1.0, whose entries have flat names, to the tree of format 2."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from drkm4mc.storage.tree import Part
from drkm4mc.tables.scaling import Scaling
from drkm4mc.tables.schema import encoded_spans

_PROPENSITY_ENTRIES = ("fit.propensity_", "fit.propensity_rows_", "fit.propensity_classes_")
_PROPENSITY_BINS = 20
_SCALING = ("centre", "spread", "power", "power_centre", "power_spread")
_SEARCH_COLUMNS = ("lam", "sigma", "min_propensity", "criterion", "penalty", "error")


def migrate(header: dict[str, Any], entries: Mapping[str, np.ndarray]) -> tuple[Part, dict[str, Any]]:
    """The model's tree and its options."""

    def section(name: str, *parts: str) -> dict[str, Any]:
        return {part: entries[f"{name}.{part}"] for part in parts}

    options: dict[str, Any] = {
        name: dict(value["pairs"]) if isinstance(value, dict) else value for name, value in header["options"].items()
    }
    unmarked = dict.fromkeys(["ordered", "pooled", "unused", "na"], ())
    schema = Part("schema", header["schema"] | {"named": header["named_columns"]} | unmarked)
    normals_scaling = Part("scaling", section("normals_scaling", *_SCALING))
    normals = Part("normals", {"scaling": normals_scaling} | section("normals", "prior", "mean", "precision"))
    levels = schema.fields["levels"]
    categories = tuple(span for span, own in zip(encoded_spans(levels), levels, strict=True) if own)
    population = Part("normal population", {"normals": normals, "categories": categories})
    cv_results = section("cv", *_SEARCH_COLUMNS) if header["summary"]["candidates"] else {}
    function = {"kernel": _kernel(header["function"])} | section("function", "centres", "coef", "intercept")
    rule = {
        "scaling": Part("scaling", section("scaling", *_SCALING)),
        "function": Part("expansion", function),
        "completion": population,
        "slopes": entries["fit.slopes_"] if cv_results else None,
        "n_jobs": options["n_jobs"],
        "verbose": options["verbose"],
    }
    n_classes = len(header["classes"])
    model = {
        "schema": schema,
        "classes": np.array(header["classes"], header["classes_dtype"]),
        "rule": Part("fixed rule", rule),
        "population": population,
        "ranges": _ranges(normals_scaling),
        "relevance": None,
        "class_weight": np.ones(n_classes),  # the format does not hold them, and only explanations need them
        "cv_results": cv_results,
        "propensities": _propensities(entries, n_classes),
        "summary": _summary(header["summary"]),
        "target_name": header["values"]["target_name_"],
        "id_columns": tuple(header["values"]["id_columns_"]),
        "group_column": None,
    }
    return Part("model", model), options


def _kernel(function: dict[str, Any]) -> Part:
    if function["kernel"] == "linear":
        return Part("linear kernel", {})
    return Part("gaussian kernel", {"sigma": float(function["sigma"])})


def _propensities(entries: Mapping[str, np.ndarray], n_classes: int) -> Part:
    values, rows, classes = (entries[name] for name in _PROPENSITY_ENTRIES)
    if rows.shape != values.shape:
        raise ValueError("The propensities and their rows do not fit together.")
    counts = [np.histogram(values[classes == label], _PROPENSITY_BINS, (0, 1))[0] for label in range(n_classes)]
    return Part("propensities", {"counts": np.array(counts), "values": values, "rows": rows})


def _ranges(scaling: Part) -> Part:
    """The format has no ranges. The normal model gives the usual ones, and no value counts as far out."""
    ones = np.ones(len(scaling.fields["centre"]))
    low, high = Scaling(*(scaling.fields[name] for name in _SCALING)).undo(np.outer([-2.0, 2.0], ones))
    limits = np.finfo(float)
    return Part("ranges", {"low": low, "high": high, "least": limits.min * ones, "most": limits.max * ones})


def _summary(saved: dict[str, Any]) -> Part:
    """JSON has turned the summary's tuples into lists."""
    for name in ("propensity_range", "floored_range"):
        saved[name] = saved[name] and tuple(saved[name])
    saved["patterns"] = [tuple(pattern) for pattern in saved["patterns"]]
    unknown = dict.fromkeys(["questions", "scores", "observed_scores", "groups", "effective_rows"])
    empty = {"future_gaps": "random", "unlabelled_rows": 0, "notes": [], "leading_columns": {}}
    return Part("summary", saved | unknown | empty)

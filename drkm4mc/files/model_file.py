"""The saved-model format: NumPy arrays and a JSON header in one .npz file, with no pickle.

docs/saved-models.md describes it. A change to what is written needs a new FORMAT and a migration here.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from drkm4mc.files.atomic import replacing
from drkm4mc.machine.kernels import Expansion, make_kernel
from drkm4mc.missing.completion import NormalPopulation
from drkm4mc.missing.gaussian import ClassNormals
from drkm4mc.missing.methods import method_named
from drkm4mc.missing.scaling import Scaling
from drkm4mc.model.fitted import FittedModel, Propensities
from drkm4mc.model.fixed_kernel import FixedKernelRule
from drkm4mc.model.summary import Summary
from drkm4mc.tables.classes import count_functions
from drkm4mc.tables.schema import Schema

FORMAT = 1
_NAME = "drkm4mc model"
_PROPENSITY_ENTRIES = ("propensity_", "propensity_rows_", "propensity_classes_")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    NotImplementedError,
)


def _plain(value: Any) -> Any:
    """An option as JSON. An object of the user's, which only training needs, is kept as its description."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {"pairs": _plain(list(value.items()))}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else repr(value)


def _header(model: FittedModel, options: Mapping[str, Any]) -> dict[str, Any]:
    labels = model.classes.tolist()
    if model.classes.dtype.kind in "mM" or not all(isinstance(label, str | int | float) for label in labels):
        raise ValueError("Only text, numbers and booleans can be saved as labels. Convert y, and fit again.")
    summary = model.summary
    return {
        "name": _NAME,
        "format": FORMAT,
        "method": summary.method,
        "options": {name: _plain(value) for name, value in options.items()},
        "values": {
            "lam_": summary.lam,
            "sigma_": summary.sigma,
            "min_propensity_": summary.min_propensity,
            "n_features_in_": summary.columns,
            "target_name_": model.target_name,
            "id_columns_": model.id_columns,
        },
        "classes": labels,
        "classes_dtype": model.classes.dtype.str,
        "named_columns": model.schema.named,
        "schema": {"names": model.schema.names, "levels": model.schema.levels},
        "summary": asdict(summary),
        "function": {"kernel": summary.kernel, "sigma": summary.sigma or 1.0},
    }


def write_model(model: FittedModel, options: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    header = np.frombuffer(json.dumps(_header(model, options)).encode(), np.uint8)
    function = model.rule.function
    calibration = {} if model.slopes is None else {"slopes_": model.slopes}
    sections = {
        "fit": calibration | dict(zip(_PROPENSITY_ENTRIES, model.propensities, strict=True)),
        "function": {"centres": function.centres, "coef": function.coef, "intercept": function.intercept},
        "scaling": vars(model.rule.scaling),
        "normals": {"prior": model.normals.prior, "mean": model.normals.mean, "precision": model.normals.precision},
        "normals_scaling": vars(model.normals.scaling),
        "cv": model.cv_results,
    }
    entries: dict[str, Any] = {
        f"{section}.{name}": array for section, arrays in sections.items() for name, array in arrays.items()
    }
    with replacing(path) as file:
        np.savez_compressed(file, header=header, **entries)


def read_model(path: str | os.PathLike[str]) -> tuple[FittedModel, dict[str, Any]]:
    """The model in a file, and the options that it was fitted with."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                if header["name"] != _NAME:
                    raise KeyError("name")
                if header["format"] <= FORMAT:
                    return _rebuild(header, dict(archive))
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is not a drkm4mc model, or it is truncated or damaged. Give a file written by save() or "
                "'drkm4mc fit', or copy it again."
            ) from error
    raise ValueError(
        f"{path} is a model in format {header['format']}, and this drkm4mc reads formats up to {FORMAT}. "
        "Upgrade drkm4mc."
    )


def _rebuild(header: dict[str, Any], entries: dict[str, np.ndarray]) -> tuple[FittedModel, dict[str, Any]]:
    def section(name: str) -> dict[str, Any]:
        return {key.partition(".")[2]: array for key, array in entries.items() if key.startswith(f"{name}.")}

    options: dict[str, Any] = {
        name: dict(value["pairs"]) if isinstance(value, dict) else value for name, value in header["options"].items()
    }
    schema = Schema(**header["schema"], named=header["named_columns"])
    kernel = make_kernel(header["function"]["kernel"], header["function"]["sigma"])
    normals = ClassNormals(Scaling(**section("normals_scaling")), **section("normals"))
    rule = FixedKernelRule(
        scaling=Scaling(**section("scaling")),
        function=Expansion(kernel, **section("function")),
        completion=NormalPopulation(normals, schema.categories),
        n_jobs=options["n_jobs"],
        verbose=options["verbose"],
    )
    model = FittedModel(
        schema=schema,
        classes=np.array(header["classes"], header["classes_dtype"]),
        rule=rule,
        slopes=entries["fit.slopes_"] if section("cv") else None,
        normals=normals,
        cv_results=section("cv"),
        propensities=Propensities(*(entries[f"fit.{name}"] for name in _PROPENSITY_ENTRIES)),
        summary=_summary(header["summary"]),
        target_name=header["values"]["target_name_"],
        id_columns=tuple(header["values"]["id_columns_"]),
    )
    _check_shapes(model)
    return model, options


def _summary(saved: dict[str, Any]) -> Summary:
    """JSON has turned the summary's tuples into lists."""
    method_named(saved["method"])
    values = {field.name: saved[field.name] for field in fields(Summary)}
    for name in ("propensity_range", "floored_range"):
        values[name] = values[name] and tuple(values[name])
    values["patterns"] = [tuple(pattern) for pattern in values["patterns"]]
    return Summary(**values)


def _check_shapes(model: FittedModel) -> None:
    """Compiled code trusts these shapes, so a file must not get past here with others."""
    n_columns = model.schema.width
    n_classes = len(model.classes)
    function = model.rule.function
    n_terms = n_columns if function.kernel.is_linear else len(function.centres)
    scalings = (model.rule.scaling, model.normals.scaling)
    expected = [
        (function.centres, (len(function.centres), n_columns)),
        (function.coef, (n_terms, count_functions(n_classes))),
        (function.intercept, (count_functions(n_classes),)),
        (model.normals.prior, (n_classes,)),
        (model.normals.mean, (n_classes, n_columns)),
        (model.normals.precision, (n_classes, n_columns, n_columns)),
        *((array, (n_columns,)) for scaling in scalings for array in vars(scaling).values()),
    ]
    if not all(array.shape == shape and array.dtype == float and np.isfinite(array).all() for array, shape in expected):
        raise ValueError("The arrays do not fit together.")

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
from drkm4mc.missing.gaussian import ClassNormals
from drkm4mc.missing.scaling import Scaling
from drkm4mc.model.summary import Summary
from drkm4mc.tables.schema import Schema

FORMAT = 1
_NAME = "drkm4mc model"
_ARRAYS = ("slopes_", "propensity_", "propensity_rows_", "propensity_classes_")
_VALUES = ("lam_", "sigma_", "min_propensity_", "n_features_in_", "target_name_", "id_columns_")


def _plain(value: Any) -> Any:
    """An option as JSON. An object of the user's, which only training needs, is kept as its description."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {"pairs": _plain(list(value.items()))}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else repr(value)


def write_model(model: Any, path: str | os.PathLike[str]) -> None:
    if (
        not all(isinstance(label, str | int | float) for label in model.classes_.tolist())
        or model.classes_.dtype.kind in "mM"
    ):
        raise ValueError("Only text, numbers and booleans can be saved as labels. Convert y, and fit again.")
    function, normals = model.function_, model.normals_
    header = {
        "name": _NAME,
        "format": FORMAT,
        "method": model.method,
        "options": {name: _plain(value) for name, value in model.get_params(deep=False).items()},
        "values": {name: _plain(getattr(model, name)) for name in _VALUES},
        "classes": model.classes_.tolist(),
        "classes_dtype": model.classes_.dtype.str,
        "named_columns": hasattr(model, "feature_names_in_"),
        "schema": asdict(model.schema_),
        "summary": asdict(model.summary_),
        "function": {"kernel": function.kernel.name, "sigma": function.kernel.sigma or 1.0},
    }
    groups = {
        "fit": {name: getattr(model, name) for name in _ARRAYS if hasattr(model, name)},
        "function": {name: getattr(function, name) for name in ("centres", "coef", "intercept")},
        "scaling": vars(model.scaling_),
        "normals": {name: getattr(normals, name) for name in ("prior", "mean", "precision")},
        "normals_scaling": vars(normals.scaling),
        "cv": model.cv_results_,
    }
    arrays: dict[str, Any] = {f"{group}.{name}": array for group, own in groups.items() for name, array in own.items()}
    with replacing(path) as file:
        np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


class _Newer(Exception):
    pass


def read_model(path: str | os.PathLike[str], estimators: Mapping[str, type]) -> Any:
    """The model in a file, as the class that `estimators` gives for its method."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                if header["name"] != _NAME:
                    raise KeyError("name")
                if header["format"] > FORMAT:
                    raise _Newer(header["format"])
                return _rebuild(header, dict(archive), estimators)
        except _Newer as error:
            raise ValueError(
                f"{path} is a model in format {error}, and this drkm4mc reads formats up to {FORMAT}. Upgrade drkm4mc."
            ) from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            NotImplementedError,
        ) as error:
            raise ValueError(
                f"{path} is not a drkm4mc model, or it is truncated or damaged. Give a file written by save() or "
                "'drkm4mc fit', or copy it again."
            ) from error


def _rebuild(header: dict[str, Any], arrays: dict[str, np.ndarray], estimators: Mapping[str, type]) -> Any:
    def group(name: str) -> dict[str, Any]:
        return {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(f"{name}.")}

    options = {
        name: dict(value["pairs"]) if isinstance(value, dict) else value for name, value in header["options"].items()
    }
    model = estimators[header["method"]](**options)
    model.cv_results_ = group("cv")
    for name in _VALUES:
        setattr(model, name, header["values"][name])
    for name in _ARRAYS:
        if name != "slopes_" or model.cv_results_:
            setattr(model, name, arrays[f"fit.{name}"])
    model.classes_, model.schema_ = np.array(header["classes"], header["classes_dtype"]), Schema(**header["schema"])
    if header["named_columns"]:
        model.feature_names_in_ = np.array(model.schema_.names, dtype=object)
    summary = {field.name: header["summary"][field.name] for field in fields(Summary)}
    summary |= {key: summary[key] and tuple(summary[key]) for key in ("propensity_range", "floored_range")}
    summary["patterns"] = [tuple(pattern) for pattern in summary["patterns"]]
    model.summary_ = Summary(**summary)
    model.function_, model.scaling_ = (
        Expansion(make_kernel(header["function"]["kernel"], header["function"]["sigma"]), **group("function")),
        Scaling(**group("scaling")),
    )
    model.normals_ = ClassNormals(Scaling(**group("normals_scaling")), **group("normals"))
    _check_shapes(model)
    return model


def _check_shapes(model: Any) -> None:
    """Compiled code trusts these shapes, so a file must not get past here with others."""
    p, k, function, normals = model.schema_.spans[-1].stop, len(model.classes_), model.function_, model.normals_
    terms, functions = p if function.kernel.is_linear else len(function.centres), k if k > 2 else 1
    expected = [
        (function.centres, (len(function.centres), p)),
        (function.coef, (terms, functions)),
        (function.intercept, (functions,)),
        (normals.prior, (k,)),
        (normals.mean, (k, p)),
        (normals.precision, (k, p, p)),
        *((array, (p,)) for scaling in (model.scaling_, normals.scaling) for array in vars(scaling).values()),
    ]
    if not all(array.shape == shape and array.dtype == float and np.isfinite(array).all() for array, shape in expected):
        raise ValueError("The arrays do not fit together.")

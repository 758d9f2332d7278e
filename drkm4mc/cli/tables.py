"""The options and checks that the commands share for reading a user's file."""

import re
import sys
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.files.atomic import check_folder
from drkm4mc.files.read import TableFile, read_file
from drkm4mc.model.fitted import FittedModel
from drkm4mc.tables.levels import match_levels, spelling
from drkm4mc.tables.schema import Schema

_COUNTER_NAME = re.compile(r"(?i)x(\.\d)?|(.*[ _.])?(id|index|row|no|nr)|#|rownames")


def check_destination(out: Path, *inputs: Path) -> None:
    check_folder(out)
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise ValueError(f"{out} is also an input, and would be overwritten. Choose another name.")


def require_columns(frame: pd.DataFrame, names: Collection[str], path: Path) -> None:
    if absent := [name for name in names if name not in frame.columns]:
        found = ", ".join(map(repr, frame.columns[:40])) + (", ..." if frame.shape[1] > 40 else "")
        raise ValueError(f"{path} has no column {', '.join(map(repr, absent))}. Its columns are {found}.")


def _labelled(frame: pd.DataFrame, target: str) -> tuple[pd.DataFrame, pd.Series]:
    empty = frame.isna().all(axis=1)
    if empty.any():
        print(f"drkm4mc: passing over {empty.sum()} rows in which every cell is empty", file=sys.stderr)
    y = frame.loc[~empty, target]
    if y.dtype == object:  # numbers among words, as in 1, 2, 3+
        words = y.map(type).isin([str])
        if 0 < words.sum() < 0.05 * len(y) and y[words].nunique() == words.sum():
            raise ValueError(
                f"The labels in {target!r} are numbers, but row {words.idxmax()} holds {y[words].iloc[0]!r}. "
                "Correct that cell."
            )
        y = y.map(lambda label: spelling(label) if isinstance(label, float) else label, na_action="ignore")
    elif y.dtype.kind == "f" and (y % 1 == 0).all():
        y = y.astype(int)
    return frame[~empty].drop(columns=target), y


class Labelled(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series | None


def _groups(frame: pd.DataFrame, group: str | None, ids: Collection[str]) -> pd.Series | None:
    """The column named as the group, or else the finest identifier that repeats. A row without one stands alone."""
    distinct = {name: frame[name].nunique() for name in ids if name in frame}
    repeating = [name for name, count in distinct.items() if 1 < count < frame[name].count()]
    name = group or max(repeating, key=distinct.__getitem__, default=None)
    if name is None:
        return None
    if group is None:
        print(f"drkm4mc: {name!r} repeats, so its rows stay together; --group names another column", file=sys.stderr)
    numbers = pd.Series(pd.factorize(frame[name])[0], frame.index, name=name)
    return numbers.where(numbers >= 0, len(frame) + np.arange(len(frame)))


def read_training_file(path: Path, args: Namespace) -> Labelled:
    not_features = list(dict.fromkeys([*args.id, *args.drop, *filter(None, [args.group])]))
    named = [*not_features, *args.categorical]
    if args.target in named:
        raise ValueError(f"{args.target!r} is the target, so it cannot also be in --id, --drop or --categorical.")
    frame = read_file(path, named, args.decimal, args.sheet, [args.target]).frame
    require_columns(frame, [args.target, *named], path)
    X, y = _labelled(frame, args.target)
    groups = _groups(X, args.group, args.id)
    X = X.astype(dict.fromkeys(args.categorical, "category")).drop(columns=not_features)
    for name, column in X.select_dtypes("number").items():
        counts = _COUNTER_NAME.fullmatch(name) and len(X) >= 20 and column.notna().all()
        if counts and (np.diff(np.sort(column.to_numpy(float))) == 1).all():
            raise ValueError(
                f"Column {name!r} numbers the rows, which gives the label away in sorted data. Pass --id {name}, "
                "or rename it if it is a measurement."
            )
    return Labelled(X, y, groups)


def read_new_file(
    path: Path, schema: Schema, args: Namespace, ids: Collection[str] = (), labels: Collection[str] = ()
) -> TableFile:
    """A file that has the model's columns, in any order and among others."""
    if not schema.named:
        raise ValueError(
            "This model was fitted on columns without names, so a file's cannot be matched. Fit it on a DataFrame."
        )
    categories = [name for name, levels in zip(schema.names, schema.levels, strict=True) if levels]
    table = read_file(path, [*categories, *ids], args.decimal, args.sheet, [*schema.names, *labels])
    require_columns(table.frame, [*schema.names, *labels], path)
    for name, levels in zip(schema.names, schema.levels, strict=True):
        values = table.frame[name].dropna()
        if levels and len(unseen := values[match_levels(values, levels) < 0]):
            note = f"{len(unseen)} cells of {name!r} hold a level not seen in training, such as {unseen.iloc[0]!r}"
            print(f"drkm4mc: {note}; they count as missing", file=sys.stderr)
    return table


def read_test_file(path: Path, model: FittedModel, args: Namespace) -> Labelled:
    target = args.target or model.target_name
    if target is None:
        raise ValueError("The model does not record the name of its label column. Pass --target.")
    ids = [name for name in (args.group, model.group_column, *model.id_columns) if name]
    X, y = _labelled(read_new_file(path, model.schema, args, ids, [target]).frame, target)
    require_columns(X, [args.group] if args.group else [], path)
    group = args.group or (model.group_column if model.group_column in X else None)
    return Labelled(X[model.schema.names], y, _groups(X, group, model.id_columns))

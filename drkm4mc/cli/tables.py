"""From a user's file and the command's options to features, labels and groups."""

from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.cli.messages import tell
from drkm4mc.files.read import Reading, TableFile, read_file
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import WeightKind
from drkm4mc.tables.cleaning import listed_columns
from drkm4mc.tables.columns import read_numbers
from drkm4mc.tables.levels import spelling
from drkm4mc.tables.problems import Problem
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.weights import SampleWeight, Weights

_FEW_CODES = 15
_USUAL_GAPS = ("NA", "N/A", "?", "NaN", "NULL")


class Labelled(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series | None
    weights: SampleWeight
    unlabelled_rows: int


def reading_of(args: Namespace, remembered_na: Collection[str] = ()) -> Reading:
    return Reading(
        decimal=args.decimal,
        sheet=args.sheet,
        sep="\t" if args.sep in ("tab", "\\t") else args.sep,
        encoding=args.encoding,
        header=not args.no_header,
        na=tuple(dict.fromkeys([*remembered_na, *args.na])),
    )


def require_columns(frame: pd.DataFrame, names: Collection[str], path: Path) -> None:
    if absent := [name for name in names if name not in frame.columns]:
        found = listed_columns(frame.columns, most=40)
        raise ValueError(f"{path} has no column {', '.join(map(repr, absent))}. Its columns are {found}.")


def not_features(args: Namespace) -> list[str]:
    return list(dict.fromkeys([*args.id, *args.drop, *filter(None, [args.group, args.weight])]))


def read_training_file(path: Path, args: Namespace) -> Labelled:
    others = not_features(args)
    weight = [args.weight] if args.weight else []
    if args.target in [*others, *args.categorical, *weight]:
        raise ValueError(
            f"{args.target!r} is the target, so it cannot also be in --id, --drop, --group, --weight or --categorical."
        )
    others = [name for name in others if name not in weight]
    as_text = [args.target, *args.categorical]
    frame = read_file(path, reading_of(args), as_text=as_text, verbatim=others, expected=weight).frame
    require_columns(frame, [*as_text, *others, *weight], path)
    labelled = _with_labels(frame, args.target)
    groups = _groups(labelled.X, args.group, args.id)
    weights = _weights(labelled.X, args.weight, args.weight_kind)
    X = labelled.X.drop(columns=[*others, *weight])
    codes = [name for name, column in X.items() if name in args.categorical or _is_stored_as_codes(column)]
    if args.na:
        _tell_of_usual_gaps(X)
    return labelled._replace(X=X.astype(dict.fromkeys(codes, "category")), groups=groups, weights=weights)


def read_new_file(
    path: Path,
    schema: Schema,
    args: Namespace,
    ids: Collection[str] = (),
    labels: Collection[str] = (),
    weights: Collection[str] = (),
) -> TableFile:
    """A file that has the model's columns, in any order and among others."""
    if not schema.named:
        raise ValueError(
            "This model was fitted on columns without names, so a file's cannot be matched. Fit it on a DataFrame."
        )
    ids = [name for name in ids if name not in schema.names]
    table = read_file(
        path,
        reading_of(args, schema.na),
        as_text=[*schema.category_names, *labels],
        verbatim=[*ids, *schema.unused],
        expected=[*schema.names, *weights],
        only_expected=True,
    )
    require_columns(table.frame, [*schema.names, *labels], path)
    return table


def read_test_file(path: Path, model: FittedModel, args: Namespace) -> Labelled:
    target = args.target or model.target_name
    if target is None:
        raise ValueError("The model does not record the name of its label column. Pass --target.")
    ids = [name for name in (args.group, model.group_column, *model.id_columns) if name]
    weight = args.weight or model.weight_column
    table = read_new_file(path, model.schema, args, ids, [target], [weight] if weight else [])
    labelled = _with_labels(table.frame, target)
    X = labelled.X
    require_columns(X, [name for name in (args.group, args.weight) if name], path)
    weight = weight if weight in X else None
    weighting = model.summary.weighting if weight and weight == model.weight_column else None
    weights = _weights(X, weight, args.weight_kind or (weighting.kind if weighting else None))
    group = args.group or (model.group_column if model.group_column in X else None)
    return labelled._replace(X=X[model.schema.names], groups=_groups(X, group, model.id_columns), weights=weights)


def _with_labels(frame: pd.DataFrame, target: str) -> Labelled:
    unlabelled = frame[target].isna()
    if unlabelled.all():
        raise ValueError(f"Column {target!r} holds no label. Name another with --target.")
    if unlabelled.any():
        tell(
            f"passing over {unlabelled.sum():,} rows without a label, the first in row {unlabelled.idxmax()}. "
            "If a word such as NA is a class, pass --na ''"
        )
    frame = frame[~unlabelled]
    return Labelled(frame.drop(columns=target), _as_labels(frame[target]), None, None, int(unlabelled.sum()))


def _weights(frame: pd.DataFrame, name: str | None, kind: WeightKind | None) -> SampleWeight:
    if name is None:
        if kind:
            raise ValueError("--weight-kind describes a column of weights. Name that with --weight.")
        return None
    values = read_numbers(frame[name])
    if isinstance(values, Problem):
        raise ValueError(f"The weights must be numbers. {values.cause.partition('. ')[0]}. Correct such cells.")
    column = pd.Series(values, frame.index)
    return Weights(column, kind) if kind else column


def _as_labels(column: pd.Series) -> pd.Series:
    """Whole numbers, if that changes no label's spelling. Otherwise text stays text. An order is kept."""
    if getattr(column.dtype, "ordered", False):
        labels = _as_labels(column.astype(object))
        in_order = labels.iloc[np.argsort(column.cat.codes)].unique()
        return labels.astype(pd.CategoricalDtype(in_order, ordered=True))
    if column.dtype.kind == "b":
        return column.astype(bool)
    words = column.astype(object).map(spelling).str.normalize("NFC")
    counts = words.value_counts()
    is_whole = counts.index.str.fullmatch(r"0|-?[1-9]\d{0,17}")
    if is_whole.all():
        return words.astype(np.int64)
    if column.dtype.kind == "f":
        return column.astype(float)

    is_number = pd.to_numeric(counts.index.str.replace(",", "."), errors="coerce").notna()
    strays = counts[~is_number]
    if is_number.sum() > 1 and 0 < strays.sum() < 0.05 * len(words) and (strays == 1).all():
        row = words.index[words.isin(strays.index)][0]
        raise ValueError(
            f"The labels in {column.name!r} are numbers, but row {row} holds {words[row]!r}. Correct that cell."
        )
    if is_number.all() and len(counts) > max(10, len(words) / 3):
        raise ValueError(f"Column {column.name!r} is continuous. A classifier needs classes: cut it into groups.")
    return words


def _is_stored_as_codes(column: pd.Series) -> bool:
    """Text in a typed file stays text, even if it looks like numbers."""
    if not isinstance(column.dtype, pd.StringDtype) or column.nunique() > _FEW_CODES:
        return False
    return bool(
        column.notna().any() and pd.to_numeric(column.dropna().drop_duplicates(), errors="coerce").notna().all()
    )


def _tell_of_usual_gaps(X: pd.DataFrame) -> None:
    for name, column in X.select_dtypes(exclude="number").items():
        if (is_usual := column.isin(_USUAL_GAPS)).any():
            tell(f"{column[is_usual].iloc[0]!r} is a level of {name!r}. If it is a gap, add it to --na")


def _groups(frame: pd.DataFrame, group: str | None, ids: Collection[str]) -> pd.Series | None:
    """The column named as the group, or else the finest identifier that repeats. A row without one stands alone."""
    distinct = {name: frame[name].nunique() for name in ids if name in frame}
    repeating = [name for name, count in distinct.items() if 1 < count < frame[name].count()]
    name = group or max(repeating, key=distinct.__getitem__, default=None)
    if name is None:
        return None
    if group is None:
        tell(f"{name!r} repeats, so its rows stay together; --group names another column")
    numbers = pd.Series(pd.factorize(frame[name])[0], frame.index, name=name)
    return numbers.where(numbers >= 0, len(frame) + np.arange(len(frame)))

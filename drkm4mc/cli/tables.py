"""From a user's file and the command's options to features, labels and groups."""

from argparse import Namespace
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.cli.messages import tell
from drkm4mc.cli.outcomes import OutcomeColumns, as_numbers, holds_measurements
from drkm4mc.files.read import Reading, TableFile, read_file
from drkm4mc.files.text.header import is_number
from drkm4mc.model.fitted import FittedModel
from drkm4mc.options import WeightKind
from drkm4mc.tables.cleaning import listed_columns
from drkm4mc.tables.columns import POOLED
from drkm4mc.tables.levels import spelling
from drkm4mc.tables.relabelling import relabelled
from drkm4mc.tables.weights import SampleWeight, Weights

_FEW_CODES = 15
_USUAL_GAPS = ("NA", "N/A", "?", "NaN", "NULL")


class Labelled(NamedTuple):
    X: pd.DataFrame
    y: Any
    groups: pd.Series | None
    weights: SampleWeight
    unlabelled_rows: int
    outcome: OutcomeColumns
    frame: pd.DataFrame  # with the columns that are not features too


def reading_of(args: Namespace, model: FittedModel | None = None) -> Reading:
    """With what a `model` remembers of how its own file was read."""
    return Reading(
        decimal=args.decimal,
        sheet=args.sheet,
        sep=args.sep,
        encoding=args.encoding,
        header=not args.no_header,
        na=tuple(dict.fromkeys([*(model.schema.na if model else ()), *args.na])),
        header_rows=args.header_rows,
        keep_codes=args.keep_codes or bool(model and model.keeps_codes),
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
    outcome = OutcomeColumns.of(args)
    if clashing := [name for name in outcome.names if name in (*others, *args.categorical)]:
        raise ValueError(
            f"{clashing[0]!r} is the target, so it cannot also be in --id, --drop, --group, --weight or --categorical."
        )
    others = [name for name in others if name not in weight]

    def read(outcome: OutcomeColumns) -> pd.DataFrame:
        as_text = [*outcome.as_text, *args.categorical]
        numbers = [*weight, *outcome.names, *filter(None, [outcome.start, args.exposure])]
        expected = [name for name in numbers if name not in as_text]
        frame = read_file(path, reading_of(args), as_text=as_text, verbatim=others, expected=expected).frame
        require_columns(frame, [*numbers, *args.categorical, *others, *_extra_columns(args)], path)
        return frame

    frame = read(outcome)
    if outcome.kind == "auto" and not outcome.event and holds_measurements(frame[outcome.target]):
        if not path.is_file():
            raise ValueError(f"{path} can be read only once, and its outcome is a number. Pass --outcome continuous.")
        outcome = outcome._replace(kind="continuous")
        frame = read(outcome)
    frame, y, unlabelled = outcome.split(frame)
    groups = _groups(frame, args.group or outcome.patient, args.id)
    weights = _weights(frame, args.weight, args.weight_kind)
    X = as_features(frame.drop(columns=[*others, *weight]), args)
    return Labelled(X, y, groups, weights, unlabelled, outcome, frame)


def as_features(X: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    codes = [name for name, column in X.items() if name in args.categorical or _is_stored_as_codes(column)]
    if args.na:
        _tell_of_usual_gaps(X)
    return X.astype(dict.fromkeys(codes, "category"))


def _extra_columns(args: Namespace) -> list[str]:
    """Those that only some commands' options name."""
    return [name for option in ("by", "versus") if (name := getattr(args, option, None))]


def read_new_file(
    path: Path,
    model: FittedModel,
    args: Namespace,
    ids: Collection[str] = (),
    labels: Collection[str] = (),
    numbers: Collection[str] = (),
) -> TableFile:
    """A file that has the model's columns, in any order and among others."""
    schema = model.schema
    if not schema.named:
        raise ValueError(
            "This model was fitted on columns without names, so a file's cannot be matched. Fit it on a DataFrame."
        )
    ids = [name for name in ids if name not in schema.names]
    table = read_file(
        path,
        reading_of(args, model),
        as_text=[*schema.category_names, *labels],
        verbatim=[*ids, *(name for name in schema.unused if name in model.predictors)],
        expected=[*(name for name in schema.names if _are_numbers(schema.levels_by_name.get(name, []))), *numbers],
        only_expected=True,
    )
    require_columns(table.frame, [*schema.names, *labels], path)
    return table


def _are_numbers(levels: Sequence[object]) -> bool:
    """Whether a column with these levels, or with none, holds numbers. Among those, NA and a dot are always gaps."""
    return all(is_number(spelling(level)) for level in levels if level != POOLED)


def read_test_file(path: Path, model: FittedModel, args: Namespace) -> Labelled:
    outcome = OutcomeColumns.of(args, model)
    ids = [name for name in (args.group, model.group_column, *model.id_columns, getattr(args, "by", None)) if name]
    weight = args.weight or model.weight_column
    numbers = [
        name for name in (weight, getattr(args, "versus", None), *outcome.names) if name and name not in outcome.as_text
    ]
    levels = model.outcome.levels
    if levels and _are_numbers(levels):
        numbers.append(outcome.target)
    frame = read_new_file(path, model, args, ids, outcome.as_text, numbers).frame
    require_columns(
        frame,
        [
            name
            for name in (*outcome.names, *outcome.also_needed, args.group, args.weight, *_extra_columns(args))
            if name
        ],
        path,
    )
    if levels:
        frame = relabelled(frame, model.schema.levels_by_name | {outcome.target: list(map(spelling, levels))})
    X, y, unlabelled = outcome.split(frame)
    X = X.assign(**{name: frame[name] for name in model.schema.names if name not in X})  # the entry may be one
    weight = weight if weight in X else None
    weighting = model.summary.weighting if weight and weight == model.weight_column else None
    weights = _weights(X, weight, args.weight_kind or (weighting.kind if weighting else None))
    group = args.group or (model.group_column if model.group_column in X else outcome.patient)
    return Labelled(X[model.schema.names], y, _groups(X, group, model.id_columns), weights, unlabelled, outcome, X)


def _weights(frame: pd.DataFrame, name: str | None, kind: WeightKind | None) -> SampleWeight:
    if name is None:
        if kind:
            raise ValueError("--weight-kind describes a column of weights. Name that with --weight.")
        return None
    column = as_numbers(frame[name], "weights")
    return Weights(column, kind) if kind else column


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

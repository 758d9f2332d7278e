"""`drkm4mc predict` and `drkm4mc evaluate`: apply a saved model to a file."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from drkm4mc.cli.tables import (
    add_columns_option,
    add_format_options,
    check_destination,
    read_new_file,
    read_test_file,
    require_columns,
)
from drkm4mc.estimators.functions import load
from drkm4mc.files.write import check_output, write_table


def register(commands: Any) -> None:
    parser = commands.add_parser("predict", help="write a prediction for each row of a file")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("new", type=Path, metavar="NEW", help="columns are matched by name, and others are ignored")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="CSV, TSV, xlsx or Parquet")
    add_columns_option(parser, "--id", "columns to copy to the output (default: those given to fit)")
    add_format_options(parser)
    parser.set_defaults(run=predict)

    parser = commands.add_parser("evaluate", help="estimate a model's error on a labelled file")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("test", type=Path, metavar="FILE", help="rows that the model was not trained on")
    parser.add_argument("--target", metavar="COL", help="the column of labels (default: the one given to fit)")
    add_format_options(parser)
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(run=evaluate)


def predict(args: Namespace) -> None:
    check_destination(args.out, args.model, args.new)
    check_output(args.out)
    model = load(args.model)
    table = read_new_file(args.new, model, args, args.id or model.id_columns_)
    require_columns(table.frame, args.id, args.new)
    X = table.frame[model.schema_.names]
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(X)
        results = pd.DataFrame(chances, X.index, [f"probability_{label}" for label in model.classes_])
        results.insert(0, "prediction", model.classes_[chances.argmax(axis=1)])
    else:
        results = pd.DataFrame({"prediction": model.predict(X)}, X.index)
    ids = table.frame[args.id or [name for name in model.id_columns_ if name in table.frame]]
    if ids.empty and table.row_names is not None:
        ids = table.row_names.to_frame("row_name")
    ids = ids.rename(columns=lambda name: f"{name}_id" if name in results else name)
    write_table(ids.join(results), args.out)
    print(f"Wrote {len(results):,} predictions to {args.out}")


def evaluate(args: Namespace) -> None:
    model = load(args.model)
    print(model.evaluate(*read_test_file(args.test, model, args), random_state=args.seed))

"""`drkm4mc impute`: write several completed copies of a file, one below the other."""

from argparse import Namespace

import pandas as pd

from drkm4mc.cli.outputs import IMPUTATIONS, announce, check_destination
from drkm4mc.cli.tables import as_features, not_features, read_training_file, reading_of, require_columns
from drkm4mc.files.read import read_file
from drkm4mc.files.write import write_table
from drkm4mc.inference.imputing import impute


def run(args: Namespace) -> None:
    check_destination(args.out, IMPUTATIONS, args.file)
    others = not_features(args)
    frame = read_file(args.file, reading_of(args), as_text=args.categorical, verbatim=others).frame
    require_columns(frame, [*others, *args.categorical], args.file)
    if "imputation" in frame:
        raise ValueError(f"{args.file} already has a column 'imputation', which the output needs. Rename it.")
    options = {"m": args.m, "random_state": args.seed}
    if args.target or args.time:
        table = read_training_file(args.file, args)
        if table.unlabelled_rows:
            raise ValueError("Some rows have no outcome. Leave out --target, and it is imputed as any column is.")
        frame = frame.loc[table.X.index]
        completed = impute(
            table.X, table.y, outcome=args.outcome, groups=table.groups, sample_weight=table.weights, **options
        )
    else:
        if args.weight:
            raise ValueError("--weight needs --target or --time here. Or leave it out: its column is then a predictor.")
        X = as_features(frame.drop(columns=others), args)
        completed = impute(X, groups=frame[args.group] if args.group else None, **options)
    copies = {number: frame.assign(**dict(own.items())) for number, own in enumerate(completed, 1)}
    write_table(pd.concat(copies, names=["imputation"]).reset_index("imputation").convert_dtypes(), args.out)
    announce(f"Wrote {args.m} completed copies of {len(frame):,} rows to {args.out}", args.out)

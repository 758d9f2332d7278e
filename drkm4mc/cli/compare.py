"""`drkm4mc compare`: which way of handling a file's gaps is best."""

from argparse import Namespace

import pandas as pd

from drkm4mc.cli.fit import outcome_options
from drkm4mc.cli.outputs import COMPARISON, PICTURE, announce, check_destination, write_picture
from drkm4mc.cli.tables import read_training_file
from drkm4mc.files.write import write_table
from drkm4mc.validation.comparison import compare


def run(args: Namespace) -> None:
    check_destination(args.out, COMPARISON, args.file)
    check_destination(args.plot, PICTURE, args.file)
    X, y, groups, weights, *_ = read_training_file(args.file, args)
    result = compare(
        X,
        y,
        strategies=args.strategies,
        **outcome_options(args),
        metric=args.metric,
        horizon=args.horizon,
        groups=groups,
        sample_weight=weights,
        cv=args.folds,
        n_jobs=args.jobs,
        random_state=args.seed,
        verbose=not args.quiet,
    )
    announce(result, args.out, args.plot)
    if args.out:
        skipped = pd.DataFrame(result.skipped.items(), columns=["strategy", "not_run_because"])
        write_table(pd.concat([result.table.reset_index(), skipped]), args.out)
    if args.plot:
        write_picture(result.plot, args.plot)

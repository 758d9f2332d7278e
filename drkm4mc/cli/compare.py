"""`drkm4mc compare`: which way of handling a file's gaps is best."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from drkm4mc.cli.tables import add_training_options, check_destination, read_training_file
from drkm4mc.files.atomic import replacing
from drkm4mc.files.write import check_output, write_table
from drkm4mc.reporting.page import png
from drkm4mc.validation.comparison import STRATEGIES, compare


def register(commands: Any) -> None:
    parser = commands.add_parser("compare", help="cross-validate every strategy for missing values on a file")
    parser.add_argument("file", type=Path, metavar="FILE")
    add_training_options(parser)
    parser.add_argument(
        "--strategies",
        nargs="+",
        choices=list(STRATEGIES),
        default=list(STRATEGIES),
        metavar="NAME",
        help=f"of {', '.join(STRATEGIES)} (default: all)",
    )
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the table as CSV, TSV, xlsx or Parquet")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="also draw the differences and their intervals")
    parser.add_argument("--quiet", action="store_true", help="no progress bar")
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    for path in filter(None, (args.out, args.plot)):
        check_destination(path, args.file)
    if args.out:
        check_output(args.out)
    if args.plot and args.plot.suffix.lower() != ".png":
        raise ValueError(f"The plot is a PNG image. Give --plot a name that ends in .png, not {args.plot}.")
    X, y = read_training_file(args.file, args)
    result = compare(
        X,
        y,
        strategies=args.strategies,
        cv=args.folds,
        n_jobs=args.jobs,
        random_state=args.seed,
        verbose=not args.quiet,
    )
    print(result)
    if args.out:
        skipped = pd.DataFrame(result.skipped.items(), columns=["strategy", "not_run_because"])
        write_table(pd.concat([result.table.reset_index(), skipped]), args.out)
    if args.plot:
        with replacing(args.plot) as file:
            file.write(png(result.plot))

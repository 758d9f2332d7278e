"""`drkm4mc recalibrate`: update a saved model for a new site."""

from argparse import Namespace

from drkm4mc.cli.outputs import MODEL, announce, check_destination
from drkm4mc.cli.tables import read_test_file
from drkm4mc.estimators.functions import load


def run(args: Namespace) -> None:
    check_destination(args.out, MODEL, args.model, args.test)
    fit = load(args.model)
    table = read_test_file(args.test, fit.model_, args)
    updated = fit.recalibrate(
        table.X,
        table.y,
        groups=table.groups,
        sample_weight=table.weights,
        keep_extremes=args.keep_extremes,
        same_unit=args.same_unit,
    )
    updated.save(args.out, args.keep_rows)
    announce(f"{updated.summary()}\nSaved to {args.out}", args.out)

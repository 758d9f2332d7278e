"""`drkm4mc validate`: cross-validate a model on a file, and report it."""

from argparse import Namespace
from dataclasses import replace

from drkm4mc.cli.fit import make_estimator
from drkm4mc.cli.outputs import MEASURES, PAGE, announce, check_destination
from drkm4mc.cli.tables import read_training_file
from drkm4mc.files.write import write_table
from drkm4mc.validation.nested import validate


def run(args: Namespace) -> None:
    check_destination(args.out, MEASURES, args.file)
    check_destination(args.html, PAGE, args.file)
    estimator = make_estimator(args).set_params(verbose=False, random_state=None)  # validate seeds each fold
    X, y, groups, weights, unlabelled = read_training_file(args.file, args)
    result = validate(
        X,
        y,
        estimator,
        groups,
        cv=args.folds,
        threshold=args.threshold,
        positive=args.positive,
        sample_weight=weights,
        random_state=args.seed,
        verbose=not args.quiet,
    )
    result = replace(result, unlabelled_rows=unlabelled)
    announce(result, args.out, args.html)
    if args.out:
        write_table(result.metrics.rename_axis("measure").reset_index(), args.out)
    if args.html:
        result.report(args.html)
        announce(f"Wrote the report to {args.html}", args.out, args.html)

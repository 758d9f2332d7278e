"""`drkm4mc validate`: cross-validate a model on a file, and report it."""

from argparse import Namespace
from dataclasses import replace

from drkm4mc.cli.fit import estimator_options, outcome_options
from drkm4mc.cli.results import check_destinations, give_results
from drkm4mc.cli.tables import read_training_file
from drkm4mc.estimators.choosing import choose_estimator
from drkm4mc.validation.nested import validate


def run(args: Namespace) -> None:
    check_destinations(args, args.file)
    options = estimator_options(args) | {"verbose": False, "random_state": None}  # validate seeds each fold
    table = read_training_file(args.file, args)
    result = validate(
        table.X,
        table.y,
        choose_estimator(args.method, table.y, **outcome_options(args), **options),
        table.groups,
        cv=args.folds,
        sample_weight=table.weights,
        random_state=args.seed,
        verbose=not args.quiet,
        **{
            name: getattr(args, name)
            for name in ("repeats", "threshold", "sensitivity", "cost_ratio", "positive", "horizon")
        },
    )
    give_results(replace(result, unlabelled_rows=table.unlabelled_rows), table, args)

"""`drkm4mc evaluate`: judge a saved model on a labelled file."""

from argparse import Namespace
from dataclasses import replace

from drkm4mc.cli.results import check_destinations, give_results
from drkm4mc.cli.tables import read_test_file
from drkm4mc.estimators.functions import load


def run(args: Namespace) -> None:
    check_destinations(args, args.model, args.test)
    fit = load(args.model)
    table = read_test_file(args.test, fit.model_, args)
    result = fit.evaluate(
        table.X,
        table.y,
        groups=table.groups,
        sample_weight=table.weights,
        random_state=args.seed,
        **{name: getattr(args, name) for name in ("future_gaps", "threshold", "positive", "horizon", "keep_extremes")},
    )
    give_results(replace(result, unlabelled_rows=table.unlabelled_rows), table, args)

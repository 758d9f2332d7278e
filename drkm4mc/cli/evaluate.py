"""`drkm4mc evaluate`: judge a saved model on a labelled file."""

from argparse import Namespace
from dataclasses import replace

from drkm4mc.cli.tables import read_test_file
from drkm4mc.estimators.functions import load


def run(args: Namespace) -> None:
    fit = load(args.model)
    X, y, groups, weights, unlabelled = read_test_file(args.test, fit.model_, args)
    result = fit.evaluate(
        X,
        y,
        groups=groups,
        sample_weight=weights,
        future_gaps=args.future_gaps,
        threshold=args.threshold,
        positive=args.positive,
        random_state=args.seed,
    )
    print(replace(result, unlabelled_rows=unlabelled))

"""`drkm4mc fit`: train on a file and save the model."""

from argparse import Namespace
from dataclasses import replace

from drkm4mc.cli.outputs import MODEL, announce, check_destination
from drkm4mc.cli.tables import Labelled, read_training_file
from drkm4mc.estimators.classifiers import ESTIMATORS, DoublyRobustClassifier, GapClassifier
from drkm4mc.model.fitted import FittedModel
from drkm4mc.storage.model_file import NEEDS_ROWS, write_model


def run(args: Namespace) -> None:
    check_destination(args.out, MODEL, args.train)
    estimator = make_estimator(args)
    if estimator.plan().holds_rows and not args.keep_rows:
        raise ValueError(NEEDS_ROWS)
    model = fit_table(estimator, read_training_file(args.train, args), args)
    write_model(model, estimator.get_params(deep=False), args.out, args.keep_rows)
    if not args.quiet:
        announce(f"{model.summary}\nSaved to {args.out}", args.out)


def fit_table(estimator: GapClassifier, table: Labelled, args: Namespace) -> FittedModel:
    """A model that remembers how its file was read."""
    X, y, groups, weights, unlabelled = table
    model = estimator.fit(X, y, weights, groups=groups).model_
    return replace(
        model,
        schema=replace(model.schema, na=tuple(args.na)),
        summary=replace(model.summary, unlabelled_rows=unlabelled),
        id_columns=tuple(args.id),
        group_column=args.group,
        weight_column=args.weight,
    )


def make_estimator(args: Namespace) -> GapClassifier:
    """The estimator of `--method`, with the options that were given. DR has every option that there is."""
    estimator = ESTIMATORS[args.method](random_state=args.seed, verbose=not args.quiet)
    every_option = DoublyRobustClassifier().get_params()
    given = {name: value for name, value in vars(args).items() if name in every_option and value is not None}
    for name in given:
        if name not in estimator.get_params():
            flag = name.replace("_", "-")
            raise ValueError(f"--method {args.method} does not use --{flag}. Leave it out, or use --method dr.")
    return estimator.set_params(**given)

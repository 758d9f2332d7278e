"""`drkm4mc fit`: train on a file and save the model."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from drkm4mc.cli.outputs import check_destination
from drkm4mc.cli.tables import read_training_file
from drkm4mc.estimators.classifiers import ESTIMATORS, DoublyRobustClassifier, GapClassifier
from drkm4mc.files.model_file import write_model
from drkm4mc.files.read import is_table
from drkm4mc.model.fitted import FittedModel


def run(args: Namespace) -> None:
    check_destination(args.out, args.train)
    if is_table(args.out):
        raise ValueError(
            f"--out is the model's file, and {args.out} is named like a table. Use a name such as model.npz."
        )
    estimator = make_estimator(args)
    model = fit_file(estimator, args.train, args)
    write_model(model, estimator.get_params(deep=False), args.out)
    if not args.quiet:
        print(f"{model.summary}\nSaved to {args.out}")


def fit_file(estimator: GapClassifier, path: Path, args: Namespace) -> FittedModel:
    """A model that remembers how its file was read."""
    X, y, groups, unlabelled = read_training_file(path, args)
    model = estimator.fit(X, y, groups=groups).model_
    return replace(
        model,
        schema=replace(model.schema, na=tuple(args.na)),
        summary=replace(model.summary, unlabelled_rows=unlabelled),
        id_columns=tuple(args.id),
        group_column=args.group,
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

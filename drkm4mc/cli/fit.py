"""`drkm4mc fit`: train on a file and save the model."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from drkm4mc.cli.outputs import MODEL, announce, check_destination
from drkm4mc.cli.tables import Labelled, read_training_file
from drkm4mc.estimators.choosing import choose_estimator
from drkm4mc.estimators.classifiers import ESTIMATORS, DoublyRobustClassifier
from drkm4mc.estimators.gap_estimator import GapEstimator
from drkm4mc.model.fitted import FittedModel
from drkm4mc.storage.model_file import NEEDS_ROWS, write_model


def run(args: Namespace) -> None:
    check_destination(args.out, MODEL, args.train)
    if ESTIMATORS[args.method](**estimator_options(args)).plan().holds_rows and not args.keep_rows:
        raise ValueError(NEEDS_ROWS)
    table = read_training_file(args.train, args)
    estimator = choose_estimator(args.method, table.y, **outcome_options(args), **estimator_options(args))
    model = fit_table(estimator, table, args)
    write_model(model, estimator.get_params(deep=False), args.out, args.keep_rows)
    if not args.quiet:
        announce(f"{model.summary}\nSaved to {args.out}", args.out)


def fit_table(estimator: GapEstimator, table: Labelled, args: Namespace) -> FittedModel:
    """A model that remembers how its file was read."""
    model = estimator.fit(table.X, table.y, table.weights, groups=table.groups).model_
    return replace(
        model,
        schema=replace(model.schema, na=tuple(args.na)),
        summary=replace(model.summary, unlabelled_rows=table.unlabelled_rows),
        keeps_codes=args.keep_codes,
        id_columns=tuple(args.id),
        group_column=args.group,
        weight_column=args.weight,
    )


def outcome_options(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("outcome", "exposure", "keep_extremes")}


def estimator_options(args: Namespace) -> dict[str, Any]:
    """Those that were given, but for the outcome. DR's classifier has every option that there is."""
    estimator = ESTIMATORS[args.method]()
    every_option = DoublyRobustClassifier().get_params().keys() - {"outcome"}
    given = {name: value for name, value in vars(args).items() if name in every_option and value is not None}
    for name in given:
        if name not in estimator.get_params():
            flag = name.replace("_", "-")
            raise ValueError(f"--method {args.method} does not use --{flag}. Leave it out, or use --method dr.")
    return given | {"random_state": args.seed, "verbose": not args.quiet}

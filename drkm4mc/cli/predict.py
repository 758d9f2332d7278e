"""`drkm4mc predict`: apply a saved model to a file."""

from argparse import Namespace

import pandas as pd

from drkm4mc.assessment.decisions import Decision
from drkm4mc.assessment.explanation import explain_gaps
from drkm4mc.cli.messages import tell
from drkm4mc.cli.outputs import PREDICTIONS, announce, check_destination
from drkm4mc.cli.tables import read_new_file, require_columns
from drkm4mc.files.read import TableFile
from drkm4mc.files.write import write_table
from drkm4mc.model.fitted import FittedModel
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.storage.model_file import read_model

_EXPLAINED_LEVEL = 0.9


def run(args: Namespace) -> None:
    check_destination(args.out, PREDICTIONS, args.model, args.new)
    model = read_model(args.model)[0].for_estimand(args.future_gaps)
    for note in model.summary.choice_notes():
        tell(note)
    table = read_new_file(args.new, model.schema, args, args.id or model.id_columns)
    require_columns(table.frame, args.id, args.new)
    results = _predictions(model, table.frame[model.schema.names], args)
    ids = _identifiers(table, args.id or [name for name in model.id_columns if name in table.frame])
    ids = ids.rename(columns=lambda name: f"{name}_id" if name in results else name)
    write_table(ids.join(results), args.out)
    announce(f"Wrote {len(results):,} predictions to {args.out}", args.out)


def _predictions(model: FittedModel, X: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    classes = classes_of(model)
    decision = Decision.checked(classes, args.threshold, args.positive)
    encoded = model.read(X)
    values = model.values(encoded)
    results = pd.DataFrame({"prediction": classes.predict(values)}, X.index)
    if model.rule.has_probabilities or args.threshold is not None:
        probabilities = model.probabilities(values)
        results["prediction"] = classes.labels[decision(probabilities)]
        results[[f"probability_{label}" for label in classes.labels[classes.order]]] = probabilities[:, classes.order]
    if args.explain:
        explained = explain_gaps(model, encoded, _EXPLAINED_LEVEL, decision.positive)
        results = results.join(explained.drop(columns="probability").set_axis(X.index))
    return results


def _identifiers(table: TableFile, names: list[str]) -> pd.DataFrame:
    if not names and table.row_names is not None:
        return table.row_names.to_frame("row_name")
    return table.frame[names]

"""`drkm4mc predict`: apply a saved model to a file."""

from argparse import Namespace
from functools import singledispatch

import numpy as np
import pandas as pd

from drkm4mc.assessment.explaining.contributions import MOST_EXPLAINED_COLUMNS, contributions, leading_reasons
from drkm4mc.assessment.explaining.explanation import explain_gaps
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.assessment.tasks.class_task import ClassTask
from drkm4mc.assessment.tasks.number_task import NumberTask
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.assessment.tasks.time_task import TimeTask
from drkm4mc.cli.messages import tell
from drkm4mc.cli.outputs import PREDICTIONS, announce, check_destination
from drkm4mc.cli.tables import read_new_file, require_columns
from drkm4mc.files.read import TableFile
from drkm4mc.files.write import write_table
from drkm4mc.model.fitted import FittedModel
from drkm4mc.storage.model_file import read_model

MOST_EXPLAINED_CELLS = 500_000
_EXPLAINED_LEVEL = 0.9
_REASONS = 3


def run(args: Namespace) -> None:
    check_destination(args.out, PREDICTIONS, args.model, args.new)
    model = read_model(args.model)[0].for_estimand(args.future_gaps)
    for note in model.summary.choice_notes():
        tell(note)
    table = read_new_file(args.new, model, args, args.id or model.id_columns)
    require_columns(table.frame, args.id, args.new)
    results = _predictions(model, model.schema.align(table.frame[model.schema.names]), args)
    ids = _identifiers(table, args.id or [name for name in model.id_columns if name in table.frame])
    ids = ids.rename(columns=lambda name: f"{name}_id" if name in results else name)
    write_table(ids.join(results), args.out)
    announce(f"Wrote {len(results):,} predictions to {args.out}", args.out)


def _predictions(model: FittedModel, X: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    horizon = args.horizon[0] if args.horizon else None
    task = make_task(model.outcome, args.threshold, args.positive, horizon, args.level)
    encoded = model.read(X)
    outputs = model.values(encoded)
    results = pd.DataFrame({"prediction": model.outcome.predict(outputs)}, X.index)
    results = results.assign(**_further_columns(task, model, outputs, args))
    if not args.explain:
        return results
    return results.join(_explanations(model, task, X, encoded).rename(columns=lambda name: _apart(name, results, task)))


def _apart(name: str, results: pd.DataFrame, task: Task) -> str:
    """The range over a row's gaps is told from a prediction interval, where there is one, as `mean_low`."""
    return f"{task.word}_{name}" if name in results else name


@singledispatch
def _further_columns(task: Task, model: FittedModel, outputs: np.ndarray, args: Namespace) -> dict[str, np.ndarray]:
    raise NotImplementedError


@_further_columns.register
def _interval(task: NumberTask, model: FittedModel, outputs: np.ndarray, args: Namespace) -> dict[str, np.ndarray]:
    low, high = model.spread.interval(task.numbers, outputs, task.level).T
    return {"low": low, "high": high}


@_further_columns.register
def _risks(task: TimeTask, model: FittedModel, outputs: np.ndarray, args: Namespace) -> dict[str, np.ndarray]:
    return {f"risk_by_{horizon:g}": 1 - task.outcome.survival(outputs, [horizon])[:, 0] for horizon in args.horizon}


@_further_columns.register
def _probabilities(task: ClassTask, model: FittedModel, outputs: np.ndarray, args: Namespace) -> dict[str, np.ndarray]:
    """Also the prediction again, under any threshold."""
    if not model.rule.has_probabilities and args.threshold is None:
        return {}
    labels, probabilities = task.classes.labels, model.probabilities(outputs)
    by_class = {f"probability_{labels[place]}": probabilities[:, place] for place in task.classes.order}
    return {"prediction": labels[task.decide(probabilities)], **by_class}


def _explanations(model: FittedModel, task: Task, X: pd.DataFrame, encoded: np.ndarray) -> pd.DataFrame:
    explained = explain_gaps(model, encoded, _EXPLAINED_LEVEL, task).iloc[:, 1:].set_axis(X.index)
    if X.size > MOST_EXPLAINED_CELLS or X.shape[1] > MOST_EXPLAINED_COLUMNS:
        limits = f"{MOST_EXPLAINED_CELLS:,} cells and {MOST_EXPLAINED_COLUMNS} columns"
        tell(f"the reasons are left out, since they take long beyond {limits}. Explain fewer rows at a time")
        return explained
    return explained.join(leading_reasons(contributions(model, task, encoded), X, _REASONS))


def _identifiers(table: TableFile, names: list[str]) -> pd.DataFrame:
    if not names and table.row_names is not None:
        return table.row_names.to_frame("row_name")
    return table.frame[names]

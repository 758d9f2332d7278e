"""`drkm4mc predict`: apply a saved model to a file."""

from argparse import Namespace
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drkm4mc.assessment.explaining.contributions import MOST_EXPLAINED_COLUMNS, contributions, leading_reasons
from drkm4mc.assessment.explaining.explanation import explain_gaps
from drkm4mc.assessment.explaining.uncertainty import uncertainty
from drkm4mc.assessment.tasks.choosing import make_task
from drkm4mc.assessment.tasks.class_task import ClassTask
from drkm4mc.assessment.tasks.number_task import NumberTask
from drkm4mc.assessment.tasks.task import Task
from drkm4mc.assessment.tasks.time_task import TimeTask
from drkm4mc.cli.messages import tell
from drkm4mc.cli.outcomes import as_numbers
from drkm4mc.cli.outputs import PREDICTIONS, announce, check_destination
from drkm4mc.cli.tables import read_new_file, require_columns
from drkm4mc.files.read import TableFile
from drkm4mc.files.text.header import is_number
from drkm4mc.files.write import write_table
from drkm4mc.model.fitted import FittedModel
from drkm4mc.outcomes.times.prognosis import Prognosis
from drkm4mc.storage.model_file import read_model

MOST_EXPLAINED_CELLS = 500_000
_EXPLAINED_LEVEL = 0.9
_CONFIDENCE = 0.95
_REASONS = 3


def run(args: Namespace) -> None:
    check_destination(args.out, PREDICTIONS, args.model, args.new)
    model = read_model(args.model)[0].for_estimand(args.future_gaps)
    for note in model.summary.choice_notes():
        tell(note)
    given_column = [args.given] if args.given and not is_number(args.given) else []
    table = read_new_file(args.new, model, args, args.id or model.id_columns, numbers=given_column)
    require_columns(table.frame, [*args.id, *given_column], args.new)
    given = as_numbers(table.frame[args.given], "given times") if given_column else args.given and float(args.given)
    results = _predictions(
        model, model.schema.align(table.frame[model.schema.names]), _Asked(args, table.frame.index, given)
    )
    ids = _identifiers(table, args.id or [name for name in model.id_columns if name in table.frame])
    ids = ids.rename(columns=lambda name: f"{name}_id" if name in results else name)
    write_table(ids.join(results), args.out)
    announce(f"Wrote {len(results):,} predictions to {args.out}", args.out)


class _Asked(NamedTuple):
    """The options, the rows' names, and the time or the column that --given names."""

    args: Namespace
    rows: pd.Index
    given: pd.Series | float | None


def _predictions(model: FittedModel, X: pd.DataFrame, asked: _Asked) -> pd.DataFrame:
    args = asked.args
    task = make_task(model.outcome, args.threshold, args.positive, args.horizon and args.horizon[0], args.level)
    if (args.given or args.within or args.durations) and "horizon" not in task.options:
        raise ValueError("--given, --within and --durations are for a time to an event alone. Leave them out.")
    if (args.explain or args.uncertainty) and (args.given or args.within):
        raise ValueError(
            "--explain and --uncertainty are for the risk by --horizon, without --given or --within. Ask apart."
        )
    encoded = model.read(X)
    outputs = model.at_exposure(model.values(encoded), model.exposure_in(X))
    results = pd.DataFrame({"prediction": model.outcome.predict(outputs)}, X.index)
    results = results.assign(**_further_columns(task, model, outputs, asked))
    if args.uncertainty:
        interval = uncertainty(model, task, encoded, _CONFIDENCE, model.exposure_in(X))
        interval = interval.set_axis(X.index)
        subject = (
            "probability_" + interval["class"].astype(str)
            if "class" in interval
            else task.headline_names[0].replace(" ", "_")
        )
        results = results.assign(
            confidence_in=subject, confidence_low=interval["low"], confidence_high=interval["high"]
        )
    return results.join(_explanations(model, task, X, encoded)) if args.explain else results


@singledispatch
def _further_columns(task: Task, model: FittedModel, outputs: np.ndarray, asked: _Asked) -> dict[str, np.ndarray]:
    raise NotImplementedError


@_further_columns.register
def _interval(task: NumberTask, model: FittedModel, outputs: np.ndarray, asked: _Asked) -> dict[str, np.ndarray]:
    low, high = model.spread.interval(task.numbers, outputs, task.level).T
    return {"outcome_low": low, "outcome_high": high}


@_further_columns.register
def _risks(task: TimeTask, model: FittedModel, outputs: np.ndarray, asked: _Asked) -> dict[str, np.ndarray]:
    args = asked.args
    if task.outcome.coding.has_entry and args.within and asked.given is None:
        raise ValueError("--within counts from the time that each row has reached. Name that column with --given.")
    prognosis = Prognosis.of(task.outcome, outputs, asked.rows, asked.given)
    horizons: dict[str, Any] = {f"by_{horizon:g}": horizon for horizon in args.horizon or ()}
    horizons |= {f"within_{length:g}": prognosis.given + length for length in args.within}
    titles = ["risk", *(f"risk_of_{name}" for name in task.outcome.causes.names[1:])]
    columns: dict[str, np.ndarray] = {}
    for when, horizon in horizons.items():
        columns |= {f"{title}_{when}": risk for title, risk in zip(titles, prognosis.risks(horizon).T, strict=True)}
        if task.threshold:
            columns[f"positive_{when}"] = columns[f"risk_{when}"] >= task.threshold
        if args.durations:
            columns[f"restricted_mean_{when}"] = prognosis.restricted_mean(horizon)
    return columns | ({"median_time": prognosis.median()} if args.durations else {})


@_further_columns.register
def _probabilities(task: ClassTask, model: FittedModel, outputs: np.ndarray, asked: _Asked) -> dict[str, np.ndarray]:
    """Also the prediction again, under any threshold."""
    if not model.rule.has_probabilities and task.threshold is None:
        return {}
    labels, probabilities = task.classes.labels, model.probabilities(outputs)
    by_class = {f"probability_{labels[place]}": probabilities[:, place] for place in task.classes.order}
    return {"prediction": labels[task.decide(probabilities)], **by_class}


def _explanations(model: FittedModel, task: Task, X: pd.DataFrame, encoded: np.ndarray) -> pd.DataFrame:
    explained = explain_gaps(model, encoded, _EXPLAINED_LEVEL, task, model.exposure_in(X)).iloc[:, 1:].set_axis(X.index)
    if X.size > MOST_EXPLAINED_CELLS or X.shape[1] > MOST_EXPLAINED_COLUMNS:
        limits = f"{MOST_EXPLAINED_CELLS:,} cells and {MOST_EXPLAINED_COLUMNS} columns"
        tell(f"the reasons are left out, since they take long beyond {limits}. Explain fewer rows at a time")
        return explained
    return explained.join(leading_reasons(contributions(model, task, encoded, model.exposure_in(X)), X, _REASONS))


def _identifiers(table: TableFile, names: list[str]) -> pd.DataFrame:
    if not names and table.row_names is not None:
        return table.row_names.to_frame("row_name")
    return table.frame[names]

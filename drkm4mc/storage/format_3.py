"""From the tree of version 0.3.0's saved models to that of format 4."""

import re
import warnings
from typing import Any

import numpy as np

from drkm4mc.advice import TableWarning
from drkm4mc.storage.tree import Part

_COUNTED_ROWS = (
    "An earlier version fitted this model on groups, and counted rows where it should have counted people. Its file "
    "may show one person's values or outcome. Fit it again before you share it."
)
_NAMES_OF_CENSORING = re.compile(r"(?i:(.*[ _.])?cnsr|(is[ _.]?)?censored)")
_MAY_BE_REVERSED = (
    "An earlier version fitted this model with {!r} as the event, and took 1 there for the event. If 1 marks a "
    "censored row, every prediction is wrong. Fit it again."
)


def migrate(tree: Part) -> Part:
    """Changes the tree in place."""
    model = tree.fields
    if model["outcome"].name == "numbers":
        _separate_the_bounds(model["outcome"].fields, model["rule"].fields["outcome"].fields)
    summary = model["summary"].fields
    if _NAMES_OF_CENSORING.fullmatch(model["event_column"] or "") and not model["event_values"]:
        note = _MAY_BE_REVERSED.format(model["event_column"])
        warnings.warn(note, TableWarning, stacklevel=2)
        summary["notes"] = [*summary["notes"], note]
    _gather_the_coding(model)
    summary |= {"line_share": 0.0, "exposure": None}
    if model["rule"].name == "learnt rule":
        _add_no_lines(model["rule"].fields)
        model["rule"].fields["draws"] = None
    if summary["groups"]:
        summary["notes"] = [*summary["notes"], _COUNTED_ROWS]
    return tree


def _add_no_lines(rule: dict[str, Any]) -> None:
    """Format 3 had no lines in the columns' own units."""
    unwarping = Part("warping", {"knots": np.empty((0, 3)), "scores": np.empty((0, 3))})
    for name in ("as_given", "if_complete"):
        basis = rule[name].fields["kernel"].fields["basis"]
        basis.fields["lines"] = Part("lines", {"source": np.empty(0, int), "unwarping": unwarping})


def _gather_the_coding(model: dict[str, Any]) -> None:
    """Only the command recorded the event's column, and only those of its values that the user had named."""
    target, event, events = model["target_name"], model.pop("event_column"), model.pop("event_values")
    in_words = "" if target is None else repr(target)
    if model["outcome"].name == "time to event":
        coding = {"time_column": target, "event_column": event, "events": events, "censored": None, "codes": {}}
        coding |= {"competing": (), "has_entry": False, "entry_column": None, "start_column": None}
        for outcome in (model["outcome"], model["rule"].fields["outcome"]):
            _add_one_cause(outcome.fields, Part("event coding", coding))
        if events:
            in_words += f" until {event!r} is {' or '.join(map(repr, events))}"
        elif event:
            in_words += f" and {event!r}, whose coding this model's file does not record"
    model["summary"].fields["coding"] = in_words


def _add_one_cause(outcome: dict[str, Any], coding: Part) -> None:
    outcome["causes"] = Part("causes", {"coding": coding, "of_state": np.arange(2), "n_learnt": 1})
    hazard = outcome["hazard"].fields
    hazard["shares"] = np.ones((len(hazard["knots"]), 1))


def _separate_the_bounds(of_model: dict[str, Any], of_rule: dict[str, Any]) -> None:
    """Format 3 had two pairs of bounds. The rule kept its means within one, and the model its outcomes in the other."""
    del of_model["least"], of_model["most"]
    of_rule["floor"], of_rule["ceiling"] = of_rule.pop("least"), of_rule.pop("most")

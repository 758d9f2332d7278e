"""Printing and writing the result of `validate` or `evaluate`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from drkm4mc.assessment.results.result import Assessment
from drkm4mc.assessment.results.subgroups import by_subgroup
from drkm4mc.cli.outputs import MEASURE_TABLE, PAGE, announce, check_destination
from drkm4mc.cli.tables import Labelled
from drkm4mc.files.write import write_table
from drkm4mc.reporting.external import Evaluation
from drkm4mc.tables.levels import spelling
from drkm4mc.validation.nested import Validation

WHOLE_TABLE = "(all)"


def check_destinations(args: Namespace, *inputs: Path) -> None:
    check_destination(args.out, MEASURE_TABLE, *inputs)
    check_destination(args.html, PAGE, *inputs)


def give_results(result: Evaluation | Validation, table: Labelled, args: Namespace) -> None:
    def say(text: object) -> None:
        announce(text, args.out, args.html)

    versus = getattr(args, "versus", None)
    if versus and len(result.horizons) > 1:
        raise ValueError("The column of --versus holds risks by one horizon. Give that one alone to --horizon.")
    say(result)
    if isinstance(result, Evaluation):
        say("\n".join(result.shift_notes()))
    by = table.frame[args.by] if args.by else None
    written = {}
    for horizon in result.horizons:
        written[horizon or 0, WHOLE_TABLE] = result.at(horizon).metrics
        at_horizon = f", at the horizon {horizon:g}" if len(result.horizons) > 1 else ""
        for group, n_rows, metrics, text in () if by is None else _subgroups(result.at(horizon), by):
            say(f"\n{args.by} = {group}: {n_rows:,} rows{at_horizon}\n{text}")
            written[horizon or 0, spelling(group)] = metrics
    if versus:
        written[result.horizon or 0, f"(less {versus})"] = differences = result.versus(
            table.frame[versus], as_risk=args.as_risk
        )
        say(f"\nThis model less {versus!r}:\n{result.table(differences).to_string()}")
    if args.out:
        measures = pd.concat(written, names=["horizon", "group", "measure"]).reset_index()
        write_table(
            measures.drop(columns=[name for name in ("horizon", "group") if measures[name].nunique() < 2]), args.out
        )
    if args.html:
        result.report(args.html, by=by)
        say(f"Wrote the report to {args.html}")


def _subgroups(result: Assessment, by: pd.Series) -> Iterator[tuple[Any, int, pd.DataFrame, str]]:
    """Each one's name, number of rows, measures, and those as text with their notes."""
    subgroups = by_subgroup(result.runs, result.given, by)
    for group in subgroups.index.unique("group"):
        metrics = subgroups.xs(group, level="group")
        given = metrics.dropna(how="all")
        lines = [result.table(given).to_string()] if len(given) else []
        lines += subgroups.attrs["notes"].get(group, [])
        yield group, subgroups.attrs["rows"][group], metrics, "\n".join(lines)

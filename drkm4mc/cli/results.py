"""Printing and writing the result of `validate` or `evaluate`."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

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

    say(result)
    if isinstance(result, Evaluation):
        say("\n".join(result.shift_notes()))
    by = table.frame[args.by] if args.by else None
    written = {WHOLE_TABLE: result.metrics}
    if by is not None:
        subgroups = by_subgroup(result.runs, result.given, by)
        for group in subgroups.index.unique("group"):
            say(f"\n{args.by} = {group}: {subgroups.attrs['rows'][group]:,} rows")
            own = subgroups.xs(group, level="group").dropna(how="all")
            say(
                "\n".join(
                    [*([result.table(own).to_string()] if len(own) else []), *subgroups.attrs["notes"].get(group, [])]
                )
            )
            written[spelling(group)] = subgroups.xs(group, level="group")
    if versus := getattr(args, "versus", None):
        written[f"(less {versus})"] = differences = result.versus(table.frame[versus], as_risk=args.as_risk)
        say(f"\nThis model less {versus!r}:\n{result.table(differences).to_string()}")
    if args.out:
        measures = pd.concat(written, names=["group", "measure"]).reset_index()
        write_table(measures if len(written) > 1 else measures.drop(columns="group"), args.out)
    if args.html:
        result.report(args.html, by=by)
        say(f"Wrote the report to {args.html}")

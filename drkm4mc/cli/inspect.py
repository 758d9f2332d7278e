"""`drkm4mc inspect`: the patterns of gaps in a file, and the diagnostics of a fit."""

import warnings
from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd

from drkm4mc.advice import TableWarning, on_command_line
from drkm4mc.cli.fit import fit_table, outcome_options
from drkm4mc.cli.outputs import PAGE, announce, check_destination
from drkm4mc.cli.tables import as_features, not_features, read_training_file, reading_of, require_columns
from drkm4mc.estimators.choosing import choose_estimator
from drkm4mc.files.read import is_table, read_file
from drkm4mc.learners.rare_values import without_rare_levels, without_rare_values
from drkm4mc.model.description import Lines, as_text, describe_gaps, under_one_label
from drkm4mc.outcomes.labelled import read_labelled
from drkm4mc.reporting.page import Page, Section, page_of, write_page
from drkm4mc.reporting.plots import plot_patterns
from drkm4mc.storage.model_file import is_model, read_model
from drkm4mc.tables.problems import TableError


def run(args: Namespace) -> None:
    check_destination(args.html, PAGE, args.file)
    has_outcome = args.target or args.time
    if args.show_rows and not has_outcome:
        raise ValueError("--show-rows draws a table's rows on the plots of its fit. Give a table and --target.")
    if is_model(args.file) or (not is_table(args.file) and not has_outcome):
        page = page_of(read_model(args.file)[0])
    elif not has_outcome:
        page = _page_of_gaps(args)
    else:
        table = read_training_file(args.file, args)
        options = outcome_options(args) | {"random_state": args.seed}
        model = fit_table(choose_estimator("dr", table.y, verbose=True, **options), table, args)
        page = page_of(model, table.X, table.y) if args.show_rows else page_of(model)
    announce(as_text(page.title, [line for section in page.sections for line in section.lines]), args.html)
    if args.html:
        write_page(page, args.html)


def _page_of_gaps(args: Namespace) -> Page:
    others = not_features(args)
    frame = read_file(args.file, reading_of(args), as_text=args.categorical, verbatim=others).frame
    require_columns(frame, [*others, *args.categorical], args.file)
    frame = as_features(frame.drop(columns=others), args)
    lines = [*describe_gaps(frame), *_what_fit_would_say(frame)]
    return Page(
        f"Gaps in {args.file.name}", [Section("Gaps", lines, plots={"Patterns of gaps": partial(plot_patterns, frame)})]
    )


def _what_fit_would_say(frame: pd.DataFrame) -> Lines:
    """Of the columns, whatever the outcome."""
    lines: Lines = []
    with warnings.catch_warnings(action="ignore", category=TableWarning):  # the notes have them too
        try:
            notes = _notes(frame)
        except TableError as error:
            refusals = [problem for problem in error.problems if not problem.is_doubt]
            lines = under_one_label("Refused by fit", [on_command_line(problem.cause) for problem in refusals])
            others = frame.drop(columns=[problem.column for problem in refusals])
            notes = _notes(others) if others.notna().any(axis=None) else []
    return [*lines, *under_one_label("Notes", list(map(on_command_line, notes)))]


def _notes(frame: pd.DataFrame) -> list[str]:
    if len(frame) < 2:
        return []
    rows = read_labelled(frame, np.arange(len(frame)) % 2)
    counted = np.ones(len(frame), bool)
    return without_rare_values(without_rare_levels(rows, counted), counted, keeps_ranks=True).notes

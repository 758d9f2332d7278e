"""`drkm4mc inspect`: the patterns of gaps in a file, and the diagnostics of a fit."""

from argparse import Namespace
from functools import partial

from drkm4mc.cli.fit import fit_table
from drkm4mc.cli.outputs import PAGE, announce, check_destination
from drkm4mc.cli.tables import not_features, read_training_file, reading_of, require_columns
from drkm4mc.estimators.choosing import choose_estimator
from drkm4mc.files.read import is_table, read_file
from drkm4mc.model.description import as_text, describe_gaps
from drkm4mc.reporting.page import Page, Section, page_of, write_page
from drkm4mc.reporting.plots import plot_patterns
from drkm4mc.storage.model_file import is_model, read_model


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
        model = fit_table(
            choose_estimator("dr", table.y, outcome=args.outcome, random_state=args.seed, verbose=True), table, args
        )
        page = page_of(model, table.X, table.y) if args.show_rows else page_of(model)
    announce(as_text(page.title, [line for section in page.sections for line in section.lines]), args.html)
    if args.html:
        write_page(page, args.html)


def _page_of_gaps(args: Namespace) -> Page:
    others = not_features(args)
    frame = read_file(args.file, reading_of(args), verbatim=others).frame
    require_columns(frame, others, args.file)
    frame = frame.drop(columns=others)
    return Page(
        f"Gaps in {args.file.name}",
        [Section("Gaps", describe_gaps(frame), plots={"Patterns of gaps": partial(plot_patterns, frame)})],
    )

"""`drkm4mc regress`: doubly robust coefficients from a file."""

from argparse import Namespace

from drkm4mc.cli.fit import outcome_options
from drkm4mc.cli.outputs import COEFFICIENTS, PICTURE, announce, check_destination, write_picture
from drkm4mc.cli.tables import read_training_file
from drkm4mc.files.write import write_table
from drkm4mc.inference.regression import regress


def run(args: Namespace) -> None:
    check_destination(args.out, COEFFICIENTS, args.file)
    check_destination(args.plot, PICTURE, args.file)
    table = read_training_file(args.file, args)
    result = regress(
        table.X,
        table.y,
        args.terms,
        groups=table.groups,
        sample_weight=table.weights,
        level=args.level,
        random_state=args.seed,
        **outcome_options(args),
    )
    announce(result, args.out, args.plot)
    if args.out:
        ratios = [result.ratios.drop(columns="p").add_prefix("ratio_")] if result.ratio else []
        figures = result.table.join([*ratios, result.complete_cases.add_prefix("complete_cases_")])
        write_table(figures.reset_index(), args.out)
    if args.plot:
        write_picture(result.plot, args.plot, inches=(6.4, 1.4 + 0.35 * len(result.table)))

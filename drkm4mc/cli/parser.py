"""The commands and their options. It imports nothing heavy, so that `--help` answers at once."""

from argparse import ArgumentParser
from pathlib import Path
from typing import NoReturn, get_args

from drkm4mc import __version__
from drkm4mc.options import (
    CriterionName,
    DatasetName,
    FutureGaps,
    ImputerName,
    KernelOption,
    LinkName,
    LossName,
    MethodName,
    MetricName,
    OutcomeOption,
    ProtocolName,
    StrategyName,
    WeightKind,
)

STUDY_FILTERS = {
    "model": "table2",
    "n": "table2",
    "dataset": "table4",
    "p": "stewart1",
    "bayes": "stewart1",
    "missing": "stewart1",
    "boundary": "stewart2",
    "mechanism": "both of Stewart's",
    "beta": "both of Stewart's",
    "method": "any study",
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"drkm4mc: error: {message} (see '{self.prog} --help')\n")


def build_parser() -> ArgumentParser:
    """`command` in the result names the module of `drkm4mc.cli` whose `run` does the work."""
    parser = _Parser(prog="drkm4mc", description="Train prediction models on tables with missing values.")
    parser.add_argument("--version", action="version", version=f"drkm4mc {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command", required=True)
    for name, add_options, purpose in (
        ("demo", _demo, "compare CC, WCC and DR on a data set with the paper's gaps"),
        ("fit", _fit, "train on a file and save the model"),
        ("predict", _predict, "write a prediction for each row of a file"),
        ("evaluate", _evaluate, "measure a saved model on a labelled file"),
        ("recalibrate", _recalibrate, "update a saved model's level and slope for a new site"),
        ("validate", _validate, "cross-validate a model on a file, and write a report of it"),
        ("inspect", _inspect, "show the gaps in a file, or the diagnostics of a model; --target fits the file first"),
        ("regress", _regress, "give odds, rate or hazard ratios with their intervals, allowing for missing values"),
        ("impute", _impute, "write several completed copies of a file, for any other analysis"),
        ("compare", _compare, "cross-validate every strategy for missing values on a file"),
        ("reproduce", _reproduce, "rerun a published study; repeat a command to resume it"),
    ):
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        add_options(command)
        command.add_argument("--traceback", action="store_true", help="on an error, show where it arose")
    return parser


def _add_format_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="decimal mark, if the file leaves it in doubt"
    )
    parser.add_argument("--sheet", metavar="NAME", help="sheet or data set, if the file holds several")
    parser.add_argument("--sep", metavar="MARK", help="what separates the cells, such as ';' or tab")
    parser.add_argument("--encoding", metavar="NAME", help="such as cp1250 (default: UTF-8, or else Windows-1252)")
    parser.add_argument("--no-header", action="store_true", help="the first row is data; the columns are V1, V2, ...")
    parser.add_argument(
        "--header-rows", type=int, metavar="N", help="rows of the header, if the file leaves it in doubt"
    )
    text = "take codes that are labelled as no answer as values, not gaps; a model remembers it"
    parser.add_argument("--keep-codes", action="store_true", help=text)
    text = "codes for a gap, such as -999; words replace the usual NA, ? and so on; a model remembers them"
    parser.add_argument("--na", nargs="+", action="extend", default=[], metavar="CODE", help=text)


def _add_columns_option(parser: ArgumentParser, name: str, text: str) -> None:
    parser.add_argument(name, nargs="+", action="extend", default=[], metavar="COL", help=text)


def _add_group_option(parser: ArgumentParser) -> None:
    text = "rows with one value here, such as a patient, stay together (default: an --id that repeats)"
    parser.add_argument("--group", metavar="COL", help=text)


def _add_weight_options(parser: ArgumentParser, default: str = "") -> None:
    parser.add_argument("--weight", metavar="COL", help=f"each row's count of people, or its survey weight{default}")
    parser.add_argument("--weight-kind", choices=get_args(WeightKind), help="which, if the file leaves it in doubt")


def _add_future_gaps_option(parser: ArgumentParser) -> None:
    text = "how these rows got their gaps: as in training, or by accident (default: as the model was saved)"
    parser.add_argument("--future-gaps", choices=get_args(FutureGaps), help=text)


def _add_decision_options(parser: ArgumentParser) -> None:
    parser.add_argument("--threshold", type=float, metavar="P", help="predict the positive class from this probability")
    parser.add_argument("--positive", metavar="LABEL", help="the class that is sought (default: the last in order)")


def _add_horizons_option(parser: ArgumentParser, text: str) -> None:
    parser.add_argument("--horizon", type=float, nargs="+", action="extend", metavar="TIME", help=text)


def _add_outcome_options(parser: ArgumentParser, is_required: bool, default: str = "") -> None:
    outcome = parser.add_mutually_exclusive_group(required=is_required)
    outcome.add_argument("--target", metavar="COL", help=f"the column of outcomes{default}")
    outcome.add_argument("--time", metavar="COL", help="or that of the times to an event or to the end of follow-up")
    parser.add_argument("--event", metavar="COL", help="with --time: whether the event happened")
    for name, text in {
        "--event-value": "the values of --event that mark the event of interest, if that is not plain",
        "--censored": "those that mark a censored row (default: 0, or a plain word); the others are competing events",
    }.items():
        parser.add_argument(name, nargs="+", action="extend", default=[], metavar="VALUE", help=text)
    beginning = parser.add_mutually_exclusive_group()
    beginning.add_argument("--entry", metavar="COL", help="with --time: when each row came under observation")
    text = "with --time and --id: the rows are start–stop intervals, and a prediction runs from each one's start"
    beginning.add_argument("--start", metavar="COL", help=text)
    text = "take a numeric outcome that lies so far out that it would be refused as a typing error"
    parser.add_argument("--keep-extremes", action="store_true", help=text)


def _add_report_options(parser: ArgumentParser) -> None:
    parser.add_argument("--html", type=Path, metavar="PAGE", help="also write a self-contained report")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the measures as CSV, TSV, xlsx or Parquet")
    parser.add_argument("--by", metavar="COL", help="also give the measures for each subgroup or centre in this column")
    _add_horizons_option(parser, "for a time to an event: when risks are judged; several may be given")


def _add_training_options(parser: ArgumentParser, target_required: bool = True) -> None:
    _add_outcome_options(parser, target_required)
    text = "what --target holds, if it does not show that itself"
    parser.add_argument("--outcome", choices=get_args(OutcomeOption), default="auto", help=text)
    parser.add_argument("--exposure", metavar="COL", help="for a count or an amount: its mean is proportional to this")
    _add_columns_option(parser, "--id", "columns that identify rows; predict copies them to its output")
    _add_group_option(parser)
    _add_weight_options(parser)
    _add_columns_option(parser, "--drop", "other columns that are not features")
    _add_columns_option(parser, "--categorical", "columns whose numbers are codes")
    _add_format_options(parser)
    parser.add_argument("--seed", type=int, default=0)


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument("--dataset", choices=get_args(DatasetName), default="vertebral")
    parser.add_argument("--splits", type=int, default=10, help="random splits to average over (default: 10)")
    parser.add_argument("--seed", type=int, default=0)


def _fit(parser: ArgumentParser) -> None:
    parser.add_argument("train", type=Path, metavar="TRAIN", help="CSV, Excel, Parquet, R, SPSS, Stata, SAS or ARFF")
    parser.add_argument("--out", required=True, type=Path, metavar="MODEL")
    text = "allow a model that holds its training rows, as one with the RBF kernel does"
    parser.add_argument("--keep-rows", action="store_true", help=text)
    _add_training_options(parser)
    _add_estimator_options(parser)


def _validate(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    _add_report_options(parser)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=1, help="sets of folds to average over (default: 1)")
    _add_training_options(parser)
    _add_decision_options(parser)
    parser.add_argument(
        "--sensitivity", type=float, metavar="P", help="choose the threshold in the folds, to reach this"
    )
    parser.add_argument("--cost-ratio", type=float, metavar="R", help="or so that a missed case costs R false alarms")
    _add_estimator_options(parser)


def _add_estimator_options(parser: ArgumentParser) -> None:
    parser.add_argument("--method", choices=get_args(MethodName), default="dr", help="default: dr")
    parser.add_argument("--quiet", action="store_true", help="no progress bars and no summary")
    options = parser.add_argument_group("options of the estimator")
    for name, kind in {
        "kernel": KernelOption,
        "loss": LossName,
        "imputer": ImputerName,
        "propensity": LinkName,
    }.items():
        options.add_argument(f"--{name}", choices=get_args(kind))
    for name in ("lam", "sigma", "min-propensity"):
        options.add_argument(f"--{name}", type=float, nargs="+", metavar="X", help="one value, or several to search")
    options.add_argument("--future-gaps", choices=get_args(FutureGaps), help="how new rows will get their gaps")
    options.add_argument("--criterion", choices=get_args(CriterionName))
    options.add_argument("--class-weight", choices=["balanced"])
    options.add_argument("--n-imputations", type=int, metavar="M")
    options.add_argument("--max-memory", metavar="SIZE", help="such as 8GB (default: 3GB)")
    options.add_argument("--jobs", type=int, dest="n_jobs", metavar="N")


def _predict(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("new", type=Path, metavar="NEW", help="columns are matched by name, and others are ignored")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="CSV, TSV, xlsx or Parquet")
    _add_columns_option(parser, "--id", "columns to copy to the output (default: those given to fit)")
    _add_decision_options(parser)
    _add_future_gaps_option(parser)
    parser.add_argument("--level", type=float, metavar="P", help="for a number: of its interval (default: 0.9)")
    _add_horizons_option(parser, "for a time to an event: add the risk of each cause by each of these times")
    text = "the time that the rows have reached free of any event, or the column of each one's own, such as their age"
    parser.add_argument("--given", metavar="TIME_OR_COL", help=text)
    text = "add the risks within each of these lengths of time after that"
    parser.add_argument("--within", type=float, nargs="+", action="extend", default=[], metavar="LENGTH", help=text)
    text = "add the median time free of any event, and the restricted mean up to each horizon"
    parser.add_argument("--durations", action="store_true", help=text)
    text = "add the 95%% interval for each row's true risk or mean, at the first horizon"
    parser.add_argument("--uncertainty", action="store_true", help=text)
    text = "add each row's leading reasons, its 90%% range over what its gaps might hold, and what to measure next"
    parser.add_argument("--explain", action="store_true", help=text)
    _add_format_options(parser)


def _evaluate(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("test", type=Path, metavar="FILE", help="rows that the model was not trained on")
    _add_report_options(parser)
    _add_outcome_options(parser, False, " (default: the one given to fit)")
    parser.add_argument("--versus", metavar="COL", help="also compare with another model's predictions in this column")
    text = "for a time to an event: that column holds risks by the horizon, although it looks like a risk score"
    parser.add_argument("--as-risk", action="store_true", help=text)
    _add_group_option(parser)
    _add_weight_options(parser, " (default: the column given to fit, if the file has it)")
    _add_decision_options(parser)
    _add_future_gaps_option(parser)
    _add_format_options(parser)
    parser.add_argument("--seed", type=int, default=0)


def _recalibrate(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("test", type=Path, metavar="FILE", help="labelled rows of the new site")
    parser.add_argument("--out", required=True, type=Path, metavar="MODEL")
    parser.add_argument("--keep-rows", action="store_true", help="allow a model that holds its training rows")
    text = "take the times to be in the unit of the training times, although they look as if they were not"
    parser.add_argument("--same-unit", action="store_true", help=text)
    _add_outcome_options(parser, False, " (default: the one given to fit)")
    _add_group_option(parser)
    _add_weight_options(parser, " (default: the column given to fit, if the file has it)")
    _add_format_options(parser)


def _inspect(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="MODEL_OR_TABLE")
    parser.add_argument("--html", "--out", type=Path, metavar="PAGE", help="also write one HTML page with the plots")
    parser.add_argument("--show-rows", action="store_true", help="draw the individual rows on the page")
    _add_training_options(parser, target_required=False)


def _regress(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument(
        "--terms", metavar="TERMS", help="as in R, such as 'age * sex + log(bili)' (default: each column)"
    )
    _add_training_options(parser)
    parser.add_argument("--level", type=float, default=0.95, metavar="P", help="of the intervals (default: 0.95)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the table as CSV, TSV, xlsx or Parquet")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="also draw a forest plot")


def _impute(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="CSV, TSV, xlsx or Parquet")
    parser.add_argument("-m", "--m", type=int, default=20, help="the number of copies (default: 20)")
    _add_training_options(parser, target_required=False)


def _compare(parser: ArgumentParser) -> None:
    names = get_args(StrategyName)
    parser.add_argument("file", type=Path, metavar="FILE")
    _add_training_options(parser)
    parser.add_argument(
        "--strategies",
        nargs="+",
        choices=names,
        default=names,
        metavar="NAME",
        help=f"of {', '.join(names)} (default: all)",
    )
    parser.add_argument(
        "--metric", choices=get_args(MetricName), metavar="NAME", help="what ranks them, such as auc or rmse"
    )
    parser.add_argument("--horizon", type=float, metavar="TIME", help="for a time to an event: when risks are judged")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the table as CSV, TSV, xlsx or Parquet")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="also draw the differences and their intervals")
    parser.add_argument("--quiet", action="store_true", help="no progress bar")


def _reproduce(parser: ArgumentParser) -> None:
    parser.add_argument("study", choices=["table2", "table4", "stewart1", "stewart2"])
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="folder for results, tables and figures")
    parser.add_argument("--protocol", choices=get_args(ProtocolName), help="for table2 and table4 (default: authors)")
    parser.add_argument("--reps", type=int, default=100, help="replications (default: 100)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    parser.add_argument("--quiet", action="store_true", help="no progress bar")
    filters = parser.add_argument_group("filters")
    for name, studies in STUDY_FILTERS.items():
        filters.add_argument(f"--{name}", nargs="+", action="extend", help=f"values to keep, in {studies}")

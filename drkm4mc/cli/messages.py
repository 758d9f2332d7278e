"""Errors and warnings as one line each, with Python's options spelled as the command's flags."""

import re
import shlex
import sys
from collections.abc import Sequence

_FLAGS = [
    "sheet",
    "decimal",
    "sep",
    "encoding",
    "na",
    "future_gaps",
    "kernel",
    "imputer",
    "loss",
    "lam",
    "sigma",
    "min_propensity",
    "max_memory",
    "class_weight",
]
_OPTION = re.compile(rf"\b({'|'.join(_FLAGS)})=(\[[^]]*\]|'[^']*'|[\d.]*\d)")
_PHRASES = {
    "header=False": "--no-header",
    "keep_rows=True": "--keep-rows",
    "Raise max_memory": "Raise --max-memory",
    "groups=": "--group ",
    "km.counts(weights)": "--weight-kind counts",
    "km.survey_weights(weights)": "--weight-kind survey",
    ", dr(),": ", --method dr,",
    "dr()": "--method dr",
    "wcc()": "--method wcc",
}


def _as_flag(option: re.Match[str]) -> str:
    values = [quoted or bare for quoted, bare in re.findall(r"'([^']*)'|([^][, ']+)", option[2])]
    return shlex.join([f"--{option[1].replace('_', '-')}", *values])


def for_command(problem: BaseException | str, words: Sequence[str] = ()) -> str:
    """`words` are those of the command that was typed."""
    text = problem.for_command(words) if hasattr(problem, "for_command") else str(problem)
    if isinstance(problem, MemoryError) and not text:
        text = "The computer ran out of memory. Use a smaller table."
    text, suggestion, command = text.partition(" This would work: ")
    for phrase, flag in _PHRASES.items():
        text = text.replace(phrase, flag)
    return " ".join(_OPTION.sub(_as_flag, text).split()) + suggestion + command.replace("\n", " ")


def tell(text: BaseException | str) -> None:
    print(f"drkm4mc: {for_command(text)}", file=sys.stderr)

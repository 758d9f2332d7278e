"""Errors and warnings as one line each, with Python's options spelled as the command's flags."""

import sys
from collections.abc import Sequence

from drkm4mc.advice import Advice


def for_command(problem: BaseException | str, words: Sequence[str] = ()) -> str:
    """`words` are those of the command that was typed."""
    if hasattr(problem, "with_command"):
        return problem.with_command(words).replace("\n", " ")
    if isinstance(problem, MemoryError) and not problem.args:
        return "The computer ran out of memory. Use a smaller table."
    message = problem.args[0] if isinstance(problem, BaseException) and len(problem.args) == 1 else problem
    return " ".join((message.for_command if isinstance(message, Advice) else str(problem)).split())


def tell(text: BaseException | str) -> None:
    print(f"drkm4mc: {for_command(text)}", file=sys.stderr)

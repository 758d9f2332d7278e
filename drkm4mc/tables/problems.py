"""All of a table's problems in one message, with the call or the command that would get past them."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from drkm4mc.advice import Advice

_LISTED_PROBLEMS = 20

Fix = Literal["drop", "id", "categorical", "na"]


@dataclass(frozen=True)
class Problem:
    """`cause` says what is wrong and how to mend it. `fix` is the way round it, and `values` are the gaps for "na"."""

    column: Any
    cause: str
    fix: Fix
    values: tuple[Any, ...] = ()
    is_doubt: bool = False  # which alone would give a warning


class TableError(ValueError):
    """`at_fit` is false for a new table, whose columns can no longer be dropped or retyped."""

    def __init__(self, problems: Sequence[Problem], at_fit: bool = True) -> None:
        super().__init__(problems, at_fit)
        self.problems = problems
        self.causes = [problem.cause for problem in problems]
        self.has_a_way_round = at_fit or all(problem.fix == "na" for problem in problems)

    def _columns(self, *fixes: Fix) -> list[Any]:
        return list(dict.fromkeys(problem.column for problem in self.problems if problem.fix in fixes))

    @property
    def unusable_columns(self) -> list[Any]:
        """Those that can be no predictor, such as identifiers and dates."""
        return self._columns("drop", "id")

    def _listed(self) -> Advice:
        if len(self.causes) == 1:
            return Advice(self.causes[0])
        numbered = [Advice(f" ({number}) ", cause) for number, cause in enumerate(self.causes[:_LISTED_PROBLEMS], 1)]
        return Advice(f"The table has {len(self.causes):,} problems.", *numbered)

    def __str__(self) -> str:
        if not self.has_a_way_round:
            return self._listed()
        steps = []
        if dropped := self.unusable_columns:
            steps.append(f".drop(columns={dropped})")
        if coded := self._columns("categorical"):
            steps.append(f".astype({dict.fromkeys(coded, 'category')})")
        for problem in self.problems:
            if problem.fix == "na":
                values = ", ".join(
                    repr(value) if isinstance(value, str) else f"float('{value}')" for value in problem.values
                )
                steps.append(f".replace({{{problem.column!r}: [{values}]}}, float('nan'))")
        return f"{self._listed()} With X as a DataFrame, this would work: X = X{''.join(steps)}"

    def with_command(self, words: Sequence[str]) -> str:
        """The message for the command line, on which `words` were typed."""
        if not self.has_a_way_round:
            return self._listed().for_command
        flags = []
        for fix in ("id", "drop", "categorical"):
            if columns := self._columns(fix):
                flags += [f"--{fix}", *map(str, columns)]
        gaps = list(dict.fromkeys(str(value) for problem in self.problems for value in problem.values))
        # Words replace the usual ones, of which NA is what R writes.
        has_words = any(isinstance(value, str) for problem in self.problems for value in problem.values)
        flags += [f"--na={gap}" for gap in (*gaps, *(["NA"] if has_words else []))]
        return f"{self._listed().for_command} This would work: {shlex.join(['drkm4mc', *words, *flags])}"

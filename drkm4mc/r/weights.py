"""Each family's weights and imputed copies, from the user's two functions, with or without R's defects."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from drkm4mc.r.layout import BASE, NESTED, Table, as_in_r


class Copies(NamedTuple):
    """B copies of each of some rows. Both arrays run over all rows: the pattern redrawn, and the total weight."""

    rows: np.ndarray
    pattern: np.ndarray
    weight: np.ndarray


class Weights(NamedTuple):
    """The observed points' weights, the sets of copies, and the complete rows' chance in each model fitted."""

    observed: np.ndarray
    copies: list[Copies]
    chances: list[np.ndarray]


def check_function(name: str, value: Any, example: str, signature: str) -> None:
    if not callable(value):
        given = "a path, and Python cannot run a saved R closure" if isinstance(value, str | PathLike) else repr(value)
        raise TypeError(f"{name} is {given}. Pass a Python function of {signature}, such as drkm4mc.r.{example}.")


@dataclass(frozen=True)
class Closures:
    """The user's functions, fitted on `train` and applied to any table."""

    train: Table
    PSFun: Any
    IMPFun: Any
    B: int
    defects: bool

    def _chance(self, table: Table, pattern: int, passing: list[int], stopping: list[int]) -> np.ndarray:
        """P(a `passing` pattern rather than a `stopping` one | the columns that `pattern` observes, y).

        It is 1 for the rows of `table` that are not passing, whose weights do not use it.
        """
        train, seen = self.train, ~table.masks[pattern]
        chance, wanted = np.ones(len(table.Y)), np.isin(table.pattern, passing)
        if wanted.any() and np.isin(train.pattern, stopping).any():
            rows = np.isin(train.pattern, passing + stopping)
            outcome = np.isin(train.pattern[rows], passing).astype(float)
            model = self.PSFun(outcome, as_in_r(train.Z[rows][:, seen]), train.Y[rows])
            values = np.ravel(model(as_in_r(table.Z[wanted][:, seen]), table.Y[wanted])).astype(float)
            if len(values) != wanted.sum() or not ((values >= 0) & (values <= 1)).all():
                raise ValueError("The function that PSFunPath returns must give one probability for each row.")
            chance[wanted] = np.maximum(values, 1e-100)
        return chance

    def weights(self, table: Table, method: str) -> Weights:
        complete, pattern = table.complete, table.pattern
        last, everyone = len(table.family.codes) - 1, np.ones(len(pattern), bool)
        if method == "CC":
            return Weights(complete * 1.0, [], [])
        if table.family == BASE or (self.defects and method == "WCC"):
            chance = self._chance(table, last, [0], list(range(1, last + 1)))
            return Weights(
                complete / chance, [Copies(everyone, np.full_like(pattern, last), 1 - complete / chance)], [chance]
            )
        own = np.maximum(pattern, 1)  # a complete row's first set of copies takes the first pattern
        if table.family == NESTED:
            second = self._chance(table, 1, [0], [1])
            if self.defects:  # D5: the first stage is left out
                return Weights(complete / second, [Copies(everyone, own, 1 - complete / second)], [second])
            first = self._chance(table, 2, [0, 1], [2])
            copies = [
                Copies(everyone, own, (1 - complete / second) / first),
                Copies(pattern < 2, np.full_like(own, 2), 1 - 1 / first),
            ]
            return Weights(complete / (first * second), copies, [first, second])
        chances = [self._chance(table, r, [0], [r]) for r in ((1, 2) if self.defects else (1, 2, 3))]
        odds = 1 / np.array(chances) - 1
        observed = complete * (1 + odds.sum(axis=0))
        if self.defects:  # D6: two patterns are averaged, and the observed rows lose weight
            odds, points = odds / 2, len(pattern) * (self.B + 1)
            observed = complete * (1 + odds.sum(axis=0)) * points / (points + complete.sum() * self.B)
        copies = [Copies(everyone, own, np.where(complete, -odds[0], 1))]
        copies += [Copies(complete, np.full_like(own, r), -odd) for r, odd in enumerate(odds[1:], 2)]
        return Weights(observed, copies, chances)

    def _imputer(self, seen: np.ndarray, drawn: np.ndarray, rows: np.ndarray) -> Callable[..., np.ndarray]:
        Z = self.train.Z[rows]
        model = self.IMPFun(as_in_r(Z[:, seen]), self.train.Y[rows], as_in_r(Z[:, drawn]))
        width = drawn.sum()

        def draw(B: int, z: np.ndarray, y: float) -> np.ndarray:
            x = z[seen]
            values = np.asarray(model(B, x[0] if len(x) == 1 else x, y), float)
            if values.size != B * (width + 1) or not np.isfinite(values).all():
                raise ValueError(f"The function that IMPFunPath returns must give B rows of {width} numbers and y.")
            out = np.tile(z, (B, 1))
            out[:, drawn] = values.reshape(B, -1)[:, :-1]
            return out

        return draw

    def _imputers(self) -> dict[int, Callable[..., np.ndarray]]:
        train, masks = self.train, self.train.masks
        if train.family != NESTED or self.defects:
            return {r: self._imputer(~masks[r], masks[r], train.complete) for r in range(1, len(masks))}
        # Completeness may depend on V1, so V1 is learnt from every row that has it, and V2 is drawn after it.
        first = self._imputer(~masks[2], masks[2] & ~masks[1], train.pattern < 2)
        second = self._imputer(~masks[1], masks[1], train.complete)
        return {1: second, 2: lambda B, z, y: np.vstack([second(1, row, y) for row in first(B, z, y)])}

    def draw(self, table: Table, copies: list[Copies]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The copies set after set, each one's row, and its weight. They are drawn row after row, as in R."""
        imputers, observed = self._imputers(), table.observed
        drawn: list[list[np.ndarray]] = [[] for _ in copies]
        for i, (z, y) in enumerate(zip(observed, table.Y, strict=True)):
            for group, points in zip(copies, drawn, strict=True):
                if group.rows[i]:
                    points.append(imputers[group.pattern[i]](self.B, z, y))
        Z = np.vstack([block for points in drawn for block in points])
        if self.defects and table.family == NESTED:  # D4
            Z[:, table.px :][Z[:, table.px :] < 0] = 0.5
        rows = np.concatenate([np.flatnonzero(group.rows) for group in copies])
        weight = np.concatenate([group.weight[group.rows] for group in copies])
        return Z, np.repeat(rows, self.B), np.repeat(weight / self.B, self.B)

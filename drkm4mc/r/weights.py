"""Each family's weights and imputed copies, from the user's two functions, with or without R's defects."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from drkm4mc.r.layout import BASE, NESTED, RTable, as_in_r

# The user's two functions. Each fits a model, and returns it as a function.
PropensityFunction = Callable[..., Callable[..., ArrayLike]]
ImputationFunction = Callable[..., Callable[..., ArrayLike]]
# From B, a row of Z and its label, to B filled copies of the row, shape (B, n_columns).
_Imputer = Callable[[int, np.ndarray, float], np.ndarray]

_COMPLETE = 0  # the first pattern of every family
_LACKS_V2, _LACKS_BOTH = 1, 2  # the nested family's other patterns


class CopyGroup(NamedTuple):
    """B imputed copies of each of some rows.

    Attributes
    ----------
    rows : ndarray of bool, shape (n_rows,)
        The rows that are copied.
    pattern : ndarray of shape (n_rows,)
        The pattern whose gaps are drawn for each row.
    weight : ndarray of shape (n_rows,)
        The total weight of each row's copies.
    """

    rows: np.ndarray
    pattern: np.ndarray
    weight: np.ndarray


class RowWeights(NamedTuple):
    """What a method makes of a table.

    Attributes
    ----------
    observed : ndarray of shape (n_rows,)
        The weight of each row as observed. It is 0 for an incomplete row.
    copies : list of CopyGroup
    probabilities : list of ndarray of shape (n_rows,)
        The complete rows' chance in each propensity model fitted.
    """

    observed: np.ndarray
    copies: list[CopyGroup]
    probabilities: list[np.ndarray]


def check_function(name: str, value: object, example: str, signature: str) -> None:
    """Refuse anything but a function, with a word for those who pass a path as they would in R."""
    if not callable(value):
        given = "a path, and Python cannot run a saved R closure" if isinstance(value, str | PathLike) else repr(value)
        raise TypeError(f"{name} is {given}. Pass a Python function of {signature}, such as drkm4mc.r.{example}.")


def _copies_of_every_row(table: RTable, weight: np.ndarray) -> CopyGroup:
    """An incomplete row has its own gaps drawn, and a complete row those of the first incomplete pattern."""
    return CopyGroup(np.ones(len(table.Y), bool), np.maximum(table.pattern, 1), weight)


def _copies_with_pattern(rows: np.ndarray, pattern: int, weight: np.ndarray) -> CopyGroup:
    return CopyGroup(rows, np.full(len(rows), pattern), weight)


@dataclass(frozen=True)
class Closures:
    """The user's functions, fitted on `train` and applied to any table.

    A function may be None if the method does not use it. `B` is the number of copies in each set, and
    `defects` says whether to reproduce R's.
    """

    train: RTable
    PSFun: PropensityFunction | None
    IMPFun: ImputationFunction | None
    B: int
    defects: bool

    def weights(self, table: RTable, method: str) -> RowWeights:
        """The weights of a table's rows, and of their copies, under "CC", "WCC" or "DR"."""
        if method == "CC":
            return RowWeights(table.complete.astype(float), copies=[], probabilities=[])
        if table.family == BASE or (self.defects and method == "WCC"):
            return self._single_stage_weights(table)
        if table.family == NESTED:
            return self._nested_weights(table)
        return self._crossing_weights(table)

    def draw(self, table: RTable, copies: list[CopyGroup]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Impute the copies. They are drawn row after row, as in R, and returned set after set.

        Returns
        -------
        Z : ndarray of shape (n_copies, n_columns)
        rows : ndarray of shape (n_copies,)
            The row of `table` that each one copies.
        weight : ndarray of shape (n_copies,)
        """
        imputers = self._imputers()
        drawn_by_set: list[list[np.ndarray]] = [[] for _ in copies]
        for i, (z, y) in enumerate(zip(table.observed, table.Y, strict=True)):
            for group, drawn in zip(copies, drawn_by_set, strict=True):
                if group.rows[i]:
                    impute = imputers[group.pattern[i]]
                    drawn.append(impute(self.B, z, y))
        Z = np.vstack([block for drawn in drawn_by_set for block in drawn])
        if self.defects and table.family == NESTED:  # D4: negative values are replaced
            V = Z[:, table.px :]
            V[V < 0] = 0.5
        rows = np.concatenate([np.flatnonzero(group.rows) for group in copies])
        weight = np.concatenate([group.weight[group.rows] for group in copies])
        return Z, np.repeat(rows, self.B), np.repeat(weight / self.B, self.B)

    def _single_stage_weights(self, table: RTable) -> RowWeights:
        """One model, of a complete row against any other, given X."""
        lacks_all = len(table.family.codes) - 1
        incomplete = list(range(1, lacks_all + 1))
        probability = self._propensity(table, lacks_all, passing=[_COMPLETE], stopping=incomplete)
        observed = table.complete / probability
        every_row = np.ones(len(table.Y), bool)
        return RowWeights(observed, [_copies_with_pattern(every_row, lacks_all, 1 - observed)], [probability])

    def _nested_weights(self, table: RTable) -> RowWeights:
        """Two stages: whether V1 is observed, and then whether V2 is."""
        complete = table.complete
        v2_propensity = self._propensity(table, _LACKS_V2, passing=[_COMPLETE], stopping=[_LACKS_V2])
        if self.defects:  # D5: the first stage is left out
            observed = complete / v2_propensity
            return RowWeights(observed, [_copies_of_every_row(table, 1 - observed)], [v2_propensity])
        v1_propensity = self._propensity(table, _LACKS_BOTH, passing=[_COMPLETE, _LACKS_V2], stopping=[_LACKS_BOTH])
        has_v1 = table.pattern != _LACKS_BOTH
        copies = [
            _copies_of_every_row(table, (1 - complete / v2_propensity) / v1_propensity),
            _copies_with_pattern(has_v1, _LACKS_BOTH, 1 - 1 / v1_propensity),
        ]
        return RowWeights(complete / (v1_propensity * v2_propensity), copies, [v1_propensity, v2_propensity])

    def _crossing_weights(self, table: RTable) -> RowWeights:
        """A model for each incomplete pattern, of its odds against a complete row."""
        complete = table.complete
        patterns = (1, 2) if self.defects else (1, 2, 3)
        probabilities = [
            self._propensity(table, pattern, passing=[_COMPLETE], stopping=[pattern]) for pattern in patterns
        ]
        odds = 1 / np.array(probabilities) - 1
        if self.defects:  # D6: two patterns are averaged
            odds = odds / 2
        observed = complete * (1 + odds.sum(axis=0))
        if self.defects:  # D6: the observed rows lose weight
            n_points = len(table.Y) * (self.B + 1)
            observed = observed * n_points / (n_points + complete.sum() * self.B)

        copies = [_copies_of_every_row(table, np.where(complete, -odds[0], 1))]
        for pattern, pattern_odds in zip(patterns[1:], odds[1:], strict=True):
            copies.append(_copies_with_pattern(complete, pattern, -pattern_odds))
        return RowWeights(observed, copies, probabilities)

    def _propensity(self, table: RTable, pattern: int, passing: list[int], stopping: list[int]) -> np.ndarray:
        """P(a `passing` pattern rather than a `stopping` one | the columns that `pattern` observes, y).

        It has shape (n_rows,), and is 1 for the rows of `table` that are not passing, whose weights do not use it.
        """
        train = self.train
        probability = np.ones(len(table.Y))
        wanted = np.isin(table.pattern, passing)
        if not wanted.any() or not np.isin(train.pattern, stopping).any():
            return probability

        assert self.PSFun is not None
        seen = ~table.masks[pattern]
        at_risk = np.isin(train.pattern, passing + stopping)
        outcome = np.isin(train.pattern[at_risk], passing).astype(float)
        model = self.PSFun(outcome, as_in_r(train.Z[at_risk][:, seen]), train.Y[at_risk])
        values = np.ravel(model(as_in_r(table.Z[wanted][:, seen]), table.Y[wanted])).astype(float)
        if len(values) != wanted.sum() or not ((values >= 0) & (values <= 1)).all():
            raise ValueError("The function that PSFunPath returns must give one probability for each row.")
        probability[wanted] = np.maximum(values, 1e-100)
        return probability

    def _imputers(self) -> dict[int, _Imputer]:
        """An imputer for each incomplete pattern."""
        train = self.train
        masks = train.masks
        if train.family != NESTED or self.defects:
            return {
                pattern: self._fit_imputer(seen=~masks[pattern], drawn=masks[pattern], rows=train.complete)
                for pattern in range(1, len(masks))
            }
        # Completeness may depend on V1, so V1 is learnt from every row that has it, and V2 is drawn after it.
        is_x = ~masks[_LACKS_BOTH]
        is_v2 = masks[_LACKS_V2]
        is_v1 = ~is_x & ~is_v2
        impute_v1 = self._fit_imputer(seen=is_x, drawn=is_v1, rows=train.pattern != _LACKS_BOTH)
        impute_v2 = self._fit_imputer(seen=~is_v2, drawn=is_v2, rows=train.complete)

        def impute_both(B: int, z: np.ndarray, y: float) -> np.ndarray:
            return np.vstack([impute_v2(1, row, y) for row in impute_v1(B, z, y)])

        return {_LACKS_V2: impute_v2, _LACKS_BOTH: impute_both}

    def _fit_imputer(self, seen: np.ndarray, drawn: np.ndarray, rows: np.ndarray) -> _Imputer:
        """Learn the `drawn` columns from the `seen` ones, on some training rows. All three are masks."""
        assert self.IMPFun is not None
        Z = self.train.Z[rows]
        model = self.IMPFun(as_in_r(Z[:, seen]), self.train.Y[rows], as_in_r(Z[:, drawn]))
        n_drawn = drawn.sum()

        def impute(B: int, z: np.ndarray, y: float) -> np.ndarray:
            x = z[seen]
            values = np.asarray(model(B, x[0] if len(x) == 1 else x, y), float)
            if values.size != B * (n_drawn + 1) or not np.isfinite(values).all():
                raise ValueError(f"The function that IMPFunPath returns must give B rows of {n_drawn} numbers and y.")
            filled = np.tile(z, (B, 1))
            filled[:, drawn] = values.reshape(B, -1)[:, :-1]
            return filled

        return impute

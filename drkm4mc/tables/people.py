"""Counting people rather than rows, where one person has several. A handful of people may have many rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from drkm4mc.tables.handful import least_rows


@dataclass(frozen=True)
class People:
    """`person`, shape (n_rows,), numbers the rows so that those of one person share a number.

    Attributes
    ----------
    are_grouped : bool
        Whether people are counted, and not rows. Under 20 groups, such as sites, are too few to hide one among.
    """

    person: np.ndarray
    are_grouped: bool

    @classmethod
    def of(cls, cluster: np.ndarray) -> Self:
        n_clusters = int(np.count_nonzero(np.bincount(cluster)))
        return cls(cluster, n_clusters < len(cluster) and least_rows(n_clusters) > 1)

    @classmethod
    def one_to_a_row(cls, n_rows: int) -> Self:
        return cls(np.arange(n_rows), are_grouped=False)

    def among(self, rows: np.ndarray | slice) -> Self:
        return replace(self, person=self.person[rows])

    @cached_property
    def n_people(self) -> int:
        return int(np.count_nonzero(np.bincount(self.person))) if self.are_grouped else len(self.person)

    @property
    def least(self) -> int:
        """The fewest people that are more than a handful."""
        return least_rows(self.n_people)

    @property
    def described(self) -> str:
        return f"{self.n_people:,} {self.noun}"

    @property
    def noun(self) -> str:
        return "groups" if self.are_grouped else "rows"

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.person, kind="stable")

    def _by_person(self, reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        """From shape (n_rows, ...) to (n_people, ...)."""
        first_rows = np.flatnonzero(np.diff(self.person[self._order], prepend=-1))
        return reduce.reduceat(values[self._order], first_rows)

    def count(self, is_marked: np.ndarray) -> np.ndarray:
        """The people who have a marked row. A mask of shape (n_rows, n_columns) gives a count for each column."""
        return (self._by_person(np.logical_or, is_marked) if self.are_grouped else is_marked).sum(axis=0)

    def count_by_code(self, codes: np.ndarray, n_codes: int) -> np.ndarray:
        """The people who have a row with each code, shape (n_codes,). A negative code is none."""
        has_code = codes >= 0
        codes = codes[has_code]
        if self.are_grouped:
            codes = np.unique(self.person[has_code] * n_codes + codes) % max(n_codes, 1)
        return np.bincount(codes, minlength=n_codes)

    def are_few(self, is_marked: np.ndarray) -> np.ndarray:
        """Whether the marked rows are only a handful, or those of a handful of people. Shapes are as in `count`."""
        n_rows = is_marked.sum(axis=0)
        return self._are_few(n_rows, self.count(is_marked) if self.are_grouped else n_rows)

    def are_few_by_code(self, codes: np.ndarray, n_codes: int) -> np.ndarray:
        """The same for the rows with each code, shape (n_codes,)."""
        return self._are_few(np.bincount(codes[codes >= 0], minlength=n_codes), self.count_by_code(codes, n_codes))

    def _are_few(self, n_rows: np.ndarray, n_people: np.ndarray) -> np.ndarray:
        return (n_rows < least_rows(len(self.person))) | (n_people < self.least)

    def largest(self, values: np.ndarray) -> np.ndarray:
        """Each person's largest value, or NaN without any. Shapes are as in `count`, with a row for each person."""
        return self._by_person(np.fmax, values) if self.are_grouped else values

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum over its person's rows. The shape is that of `values`."""
        if not self.are_grouped:
            return values
        return self._by_person(np.add, values)[np.unique(self.person, return_inverse=True)[1]]

    def for_quantiles(self, X: np.ndarray) -> np.ndarray:
        """X with gaps in place of the repeats through which a quantile, or a trimmed extreme, would be one person's.

        A value that only a handful of people have stays once for each. The most extreme people keep one value each
        beyond all the others'.
        """
        if not self.are_grouped:
            return X
        thinned = X.copy()
        for column in thinned.T:
            column[self._repeats_of_rare_values(column)] = np.nan
            column[self._repeats_of_the_highest(column)] = np.nan
            column[self._repeats_of_the_highest(-column)] = np.nan
        return thinned

    def _repeats_of_rare_values(self, values: np.ndarray) -> np.ndarray:
        """The rows that repeat, within a person, a value that only a handful of people have."""
        order = self._order[np.argsort(values[self._order], kind="stable")]
        is_new_value = np.diff(values[order], prepend=np.nan) != 0
        is_new_holder = is_new_value | (np.diff(self.person[order], prepend=-1) != 0)
        value_number = np.cumsum(is_new_value) - 1
        n_holders = np.bincount(value_number, is_new_holder)
        return order[~is_new_holder & (n_holders[value_number] < self.least)]

    def _repeats_of_the_highest(self, values: np.ndarray) -> np.ndarray:
        """The rows that lie above all but a handful of people's values, except for each such person's highest."""
        highest_first = -np.sort(-self.largest(values))
        rows = np.flatnonzero(values > highest_first[max(self.least - 1, 0)])
        rows = rows[np.argsort(-values[rows], kind="stable")]
        return np.delete(rows, np.unique(self.person[rows], return_index=True)[1])

"""Numbers as people write them, and the choice between a decimal point and a decimal comma.

A column's own cells settle its mark where they can: 1.5 proves a point, and 1,5 a comma. A column with nothing but
the likes of 1.234 follows the file's convention. Other columns can confirm that or cast doubt, never overturn it.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

OTHER_MARK = {".": ",", ",": "."}
SIGN = "[+\u2212-]?"
_GROUPING = " '\u2019\u00a0\u202f"


@dataclass(frozen=True)
class Convention:
    """The mark that a kind of file implies. It is firm where commas split the cells."""

    mark: str = "."
    firm: bool = False


@dataclass(frozen=True)
class Evidence:
    """By mark, how many of a column's cells prove it, and how many hold it as either kind of separator."""

    proofs: dict[str, int]
    doubts: dict[str, int]


def pattern(mark: str) -> str:
    """A regular expression for a number written with this decimal mark."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{OTHER_MARK[mark]}{_GROUPING}]\d{{3}})+(?:[{mark}]\d*)?"
    ungrouped = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    return f"{SIGN}(?:{grouped}|{ungrouped}|(?i:inf|infinity))"


def matches(words: pa.Array, expression: str) -> np.ndarray:
    found = pc.match_substring_regex(words, f"^(?:{expression})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def in_doubt(words: pa.Array, mark: str) -> np.ndarray:
    """Which words are like 1.234, which may be about one or about a thousand."""
    return matches(words, rf"{SIGN}[1-9]\d{{0,2}}[{mark}]\d{{3}}")


def plain(words: pa.Array, mark: str) -> pa.Array:
    """Numbers written with `mark`, as a program would write them."""
    words = pc.replace_substring(words, "\u2212", "-")
    words = pc.replace_substring_regex(words, f"^[+]|[{OTHER_MARK[mark]}{_GROUPING}]", "")
    return pc.replace_substring(words, ",", ".")


def column_mark(own: Evidence, witnesses: Collection[Evidence], convention: Convention) -> str | None:
    """The decimal mark of one column among the file's columns of numbers, or None if it is in doubt."""
    usual = convention.mark
    unusual = OTHER_MARK[usual]

    if own.proofs[unusual] > own.proofs[usual]:
        is_confirmed = any(other.proofs[usual] for other in witnesses)
        if own.doubts[usual] + is_confirmed * own.doubts[unusual] >= own.proofs[unusual]:
            return None  # one slip, such as 1,2, must not change its neighbours by a factor of a thousand
        usual_elsewhere = any(other.proofs[usual] or other.doubts[usual] for other in witnesses if other is not own)
        if convention.firm and usual_elsewhere:
            return usual  # beside decimal points, "1,2" is as likely a list, so it stays a word
        return unusual
    if own.proofs[usual] or not any(own.doubts.values()):
        return usual

    contradicted = any(other.proofs[unusual] for other in witnesses)
    if not own.doubts[unusual]:
        return usual if convention.firm or not contradicted else None
    confirmed = any(other.proofs[usual] for other in witnesses)
    return usual if confirmed and not contradicted else None

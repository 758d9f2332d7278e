"""From R-style terms to a design matrix, by formulaic. It is made after imputing, so any term may have gaps."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.transforms import TRANSFORMS

from drkm4mc.advice import Advice, option
from drkm4mc.tables.cleaning import listed_columns

_TRANSFORMS: dict[str, Any] = TRANSFORMS
_ALIAS = re.compile(r"column_(\d+)_")
_AS_FACTOR = re.compile(r"\b(?:C|factor|relevel)\(\s*column_(\d+)_\s*[,)]")
_DOT = re.compile(r"(?<![\w.])\.(?![\w.])")
_QUOTED = r"""\"[^"]*"|'[^']*'"""


def _relevel(values: Any, ref: Any) -> Any:
    """As in R, the level 10 may be named as "10"."""
    base = {str(level): level for level in pd.Categorical(values).categories}.get(str(ref), ref)
    return _TRANSFORMS["C"](values, _TRANSFORMS["contr"].treatment(base=base))


_FUNCTIONS = {"factor": _TRANSFORMS["C"], "relevel": _relevel, "sqrt": np.sqrt, "log1p": np.log1p, "abs": np.abs}


class Design(NamedTuple):
    """`values` has the shape (n_points, n_slopes). Each slope has its name, and the columns that it is made of."""

    values: np.ndarray
    names: list[str]
    columns: list[set[str]]
    references: dict[str, Any]


@dataclass(frozen=True)
class ModelTerms:
    """`formula` has an alias for each of the table's `names`, since those may be any text, or that of a function."""

    formula: str
    names: list[str]

    @classmethod
    def of(cls, terms: str | list[str] | None, names: list[str], predictors: list[str]) -> Self:
        """By default each of the `predictors` is a term, as with a dot."""
        if terms is not None and not isinstance(terms, str):
            terms = " + ".join(f"`{term}`" if str(term) in names else term for term in terms)
        place = {name: number for number, name in enumerate(names)}
        bare = "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True) if not name[:1].isdigit())
        words = re.compile(rf"`([^`]*)`|{_QUOTED}|(?<![\w.])({bare or '(?!)'})(?![\w.]|\(|\s*=(?!=))")

        def alias(found: re.Match[str]) -> str:
            name = found[1] or found[2]
            return f"column_{place[name]}_" if name in place else found[0]

        left, _, formula = words.sub(alias, terms or ".").replace("^", "**").rpartition("~")
        if left.strip():
            raise ValueError(
                "The terms are what follows the ~ alone. Give the outcome apart, transformed as you want it."
            )
        if re.search(r"\boffset\(", formula):
            raise ValueError(
                Advice(
                    "The terms have an offset. Name its column, not its log, as by ", option("exposure", "years"), "."
                )
            )
        formula = re.sub(r"\bas\.factor\(", "factor(", formula)
        formula = re.sub(r"\brelevel\(\s*factor\((\w+)\)", r"relevel(\1", formula)
        formula = re.sub(r"\bns\(([^(),]*(?:\([^()]*\))?[^(),]*),", r"cr(\1, constraints='center',", formula)
        formula = re.sub(r"(constraints='center',)\s*(\d)", r"\1 df=\2", formula)
        return cls(_DOT.sub(f"({' + '.join(f'column_{place[name]}_' for name in predictors)})", formula), names)

    @property
    def columns(self) -> list[str]:
        """Those that the terms use."""
        return self._named_in(_ALIAS, self.formula)

    @property
    def factors(self) -> list[str]:
        """Those that the terms take as categories, whatever they hold."""
        return self._named_in(_AS_FACTOR, self.formula)

    def _named_in(self, pattern: re.Pattern[str], text: str) -> list[str]:
        return [self.names[number] for number in sorted(set(map(int, pattern.findall(text))))]

    def _in_users_words(self, text: str) -> str:
        text = re.sub(r"\bcr\((.*?), constraints='center',", r"ns(\1,", text)
        return _ALIAS.sub(lambda found: self.names[int(found[1])], text)

    def design(self, table: dict[str, Any], one_each: np.ndarray) -> Design:
        """`table` has the points' columns. Knots and scales are those of the points `one_each`, one for each row."""
        frame = pd.DataFrame({f"column_{self.names.index(name)}_": values for name, values in table.items()})
        options: dict[str, Any] = {"context": _FUNCTIONS, "output": "numpy", "na_action": "ignore"}
        try:
            with np.errstate(all="ignore"):  # the values are checked
                matrix = Formula(self.formula).get_model_matrix(frame, **options)
                if matrix.model_spec.transform_state and len(one_each) < len(frame):
                    spec = Formula(self.formula).get_model_matrix(frame.iloc[one_each], **options).model_spec
                    matrix = spec.get_model_matrix(frame, context=_FUNCTIONS)
        except (FormulaicError, SyntaxError, ValueError, TypeError) as error:
            cause = self._in_users_words(str(error).partition("\n")[0])
            raise ValueError(
                f"The terms cannot be read. {cause} The columns are {listed_columns(self.names)}. The functions are "
                "log, exp, sqrt, abs, I, center, scale, poly, ns, bs, factor and relevel: for any other, make a column."
            ) from error

        first, *aliased = matrix.model_spec.column_names
        if first != "Intercept" or not aliased:
            raise ValueError("The terms must have a column, and keep the intercept. Leave out any '- 1' or '+ 0'.")
        values, names = np.asarray(matrix, float)[:, 1:], list(map(self._in_users_words, aliased))
        if not (is_finite := np.isfinite(values).all(axis=0)).all():
            raise ValueError(
                f"The term {names[is_finite.argmin()]} is not a finite number in every row, as a log of 0 is not. "
                "Shift its column, or take another function of it."
            )
        columns = [set(self._named_in(_ALIAS, name)) for name in aliased]
        return Design(values, names, columns, _references(table, names, columns))


def _references(table: dict[str, Any], names: list[str], columns: list[set[str]]) -> dict[str, Any]:
    """For each category, the one level that has no slope of its own."""
    references: dict[str, Any] = {}
    for column, values in table.items():
        own = [name for name, made_of in zip(names, columns, strict=True) if made_of == {column}]
        left = [level for level in getattr(values, "categories", ()) if not any(f"[T.{level}]" in name for name in own)]
        references |= {column: left[0]} if len(left) == 1 else {}
    return references

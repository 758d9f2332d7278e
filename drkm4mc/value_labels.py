"""A statistics file's labels for its codes. They travel in a table's `attrs`, from the file to a model's schema."""

from typing import Any, NamedTuple, Self

VALUE_LABELS = "value_labels"  # their key there


class Labels(NamedTuple):
    """One column's. `non_answers` are the codes that are gaps if the column is numbers."""

    by_code: dict[Any, str]
    non_answers: list[Any]


class ValueLabels(dict[str, Labels]):
    """By column. pandas copies a table's `attrs` at every step, which these are spared, since they never change."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

"""The two questions that a table with gaps can answer, and whether their answers differ.

One is about future rows that are complete. The other is about future rows with gaps like the training rows',
where even having no gap can say something of the label.
"""

from dataclasses import dataclass

from drkm4mc.options import FutureGaps

ANSWERED: dict[FutureGaps, str] = {
    "auto": "a complete row as if all rows were complete; a row with gaps as in training, its gaps being evidence",
    "same": "every row as in training: which cells are missing is evidence",
    "random": "every row as if all rows were complete: gaps say nothing",
}


class GapsMatterWarning(UserWarning):
    """Gaps depend on the label, so the right prediction depends on how future rows will get theirs."""


@dataclass(frozen=True)
class Questions:
    """Cross-validated Brier scores of both answers for a complete row. Each pair is ("same", "random").

    Attributes
    ----------
    as_given : tuple of float
        On the rows that were complete.
    if_complete : tuple of float
        On all rows, had they been complete.
    distance : float
        The mean difference between the two answers' probabilities.
    differ : bool
        Whether that is large, and beyond chance.
    """

    as_given: tuple[float, float]
    if_complete: tuple[float, float]
    distance: float
    differ: bool

    def scores(self) -> list[str]:
        return [
            "Brier score of complete rows, if future gaps arise as here: {:.3f} with 'same', {:.3f} with 'auto'".format(
                *self.as_given
            ),
            "and if future rows are all complete: {:.3f} with 'same', {:.3f} with 'auto'".format(*self.if_complete),
        ]

    def warning(self) -> str:
        return (
            f"In this table, being complete says something of the label: it moves a complete row's probability by "
            f"{self.distance:.2f} on average. The fit predicts a complete row as if all future rows were complete. "
            "Pass future_gaps='same' if they will have gaps as these rows do, or future_gaps='random' if not. "
            f"{'; '.join(self.scores())}."
        )

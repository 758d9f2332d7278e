"""What a fit saw and chose."""

from dataclasses import dataclass

from drkm4mc.constants import FEW_COMPLETE_ROWS
from drkm4mc.missing.methods import METHODS
from drkm4mc.model.description import Lines, ListedPattern, as_text, pattern_lines, under_one_label
from drkm4mc.model.questions import ANSWERED, Questions
from drkm4mc.options import FutureGaps

_ROUTES = {
    "dense": "exact, kernel matrix stored",
    "cached": "exact, kernel rows computed on demand and cached",
    "nystroem": "low rank",
    "linear": "exact, on the columns themselves",
    "centres": "drawn centres, lines and steps",
    "quadprog": "exact, by the reference solver",
}


@dataclass(frozen=True, repr=False)
class Summary:
    """Print it for a report, or read its fields. Those that do not apply to a fit are None."""

    method: str
    rows: int
    complete_rows: int
    columns: int
    class_rows: dict[str, int]
    structure: str
    n_patterns: int
    patterns: list[ListedPattern]
    kernel: str
    loss: str
    lam: float
    sigma: float | None
    min_propensity: float | None
    candidates: int
    search_rows: int | None
    cv_error: float | None
    propensity_range: tuple[float, float] | None
    floored_range: tuple[float, float] | None
    rows_floored: int
    effective_size: float
    points: int
    route: str
    support: int
    unskewed: list[str]
    future_gaps: FutureGaps = "random"
    questions: Questions | None = None
    observed_cv_error: float | None = None

    @property
    def title(self) -> str:
        return f"{METHODS[self.method].title} kernel machine"

    @property
    def assumption(self) -> str:
        if self.structure == "none":
            return "none: there are no gaps"
        uncorrected = self.min_propensity in (None, 1)
        if uncorrected and not METHODS[self.method].uses_imputer:
            return "the complete rows represent all rows"
        if uncorrected:
            too_few = self.complete_rows < FEW_COMPLETE_ROWS
            reason = "too few rows are complete to support a correction" if too_few else "the floor is 1"
            return f"missing at random and a right imputer: {reason}, so this is stacked multiple imputation"
        if self.structure == "crossing":
            return "given a pattern's observed columns and the class, its gaps are distributed as in complete rows"
        return "missing at random, given the observed columns and the class"

    def lines(self) -> Lines:
        return [*self._table_lines(), *self._machine_lines(), *self._sample_lines()]

    def _table_lines(self) -> Lines:
        return [
            ("Rows", f"{self.rows:,}, of which {self.complete_rows:,} complete; {self.columns} columns"),
            ("Classes", ", ".join(f"{label}: {rows:,}" for label, rows in self.class_rows.items())),
            *pattern_lines(self.structure, self.n_patterns, self.patterns),
            ("Assumption", self.assumption),
            *self._question_lines(),
        ]

    def _question_lines(self) -> Lines:
        if self.structure == "none":
            return []
        lines = [("Predicts", f"{ANSWERED[self.future_gaps]} (future_gaps={self.future_gaps!r})")]
        if self.questions and self.questions.differ:
            lines += under_one_label("Gaps tell of the label", self.questions.scores())
        return lines

    def _machine_lines(self) -> Lines:
        chosen = {"lam": self.lam, "sigma": self.sigma, "min_propensity": self.min_propensity}
        lines = [
            ("Machine", f"{self.kernel} kernel, {self.loss} loss"),
            ("Settings", ", ".join(f"{name} = {value:.3g}" for name, value in chosen.items() if value is not None)),
        ]
        if self.unskewed:
            lines.append(("Power-transformed", ", ".join(self.unskewed)))
        if self.cv_error is not None:
            among = f", chosen among {self.candidates} candidates" if self.candidates > 1 else ""
            sample = f", on a sample of {self.search_rows:,} rows" if self.search_rows != self.rows else ""
            lines.append(("Cross-validated error", f"{self.cv_error:.1%}{among}{sample}"))
        return lines

    def _sample_lines(self) -> Lines:
        lines = []
        if self.propensity_range and self.floored_range:
            before = "{:.3g} to {:.3g}".format(*self.propensity_range)
            after = "{:.3g} to {:.3g}".format(*self.floored_range)
            lines.append(("Propensities", f"{before} before the floor, {after} after"))
            lines.append(("Rows floored", f"{self.rows_floored:,}"))
        rank = f", {self.support} Nystroem features" if self.route == "nystroem" else ""
        lines.append(("Effective sample size", f"{self.effective_size:,.1f} of {self.complete_rows:,} complete rows"))
        lines.append(("Route", f"{self.route} ({_ROUTES[self.route]}{rank}) on {self.points:,} weighted points"))
        return lines

    def __repr__(self) -> str:
        return as_text(self.title, self.lines())

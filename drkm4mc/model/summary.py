"""What a fit saw and chose."""

from dataclasses import dataclass, field

from drkm4mc.constants import FEW_COMPLETE_ROWS, LEAST_EFFECTIVE_ROWS
from drkm4mc.missing.methods import METHODS
from drkm4mc.model.description import Lines, ListedPattern, as_text, pattern_lines, under_one_label
from drkm4mc.model.questions import ANSWERED, Questions
from drkm4mc.model.scores import Scores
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
    """Print it for a report, or read its fields. Those that do not apply to a fit are None.

    `scores` and `cv_error` are cross-validated for rows without gaps, and `observed_scores` for the rows as they
    stand. They are the winner's among the candidates, so they are slightly optimistic; `validate` is not.
    `effective_rows` is what uneven weights or groups make the rows worth, and `effective_size` is the same for the
    complete rows under their propensity weights.
    """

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
    scores: Scores | None = None
    observed_scores: Scores | None = None
    groups: int | None = None
    effective_rows: float | None = None
    unlabelled_rows: int = 0
    notes: list[str] = field(default_factory=list)
    leading_columns: dict[str, float] = field(default_factory=dict)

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
            reason = "too few rows are complete to support a correction" if too_few else "no correction is applied"
            return f"missing at random and a right imputer: {reason}, so this is stacked multiple imputation"
        if self.structure == "crossing":
            return "given a pattern's observed columns and the class, its gaps are distributed as in complete rows"
        return "missing at random, given the observed columns and the class"

    @property
    def has_too_few_effective_rows(self) -> bool:
        """Whether uneven weights leave too little for any figure to mean something."""
        return self.effective_rows is not None and self.effective_rows < min(LEAST_EFFECTIVE_ROWS, self._units / 4)

    @property
    def weights_note(self) -> str:
        return (
            f"The sample weights are so uneven that the {self.rows:,} rows count as about {self.effective_rows:.0f}, "
            "which is too few to learn from or to judge a model by."
        )

    @property
    def _units(self) -> int:
        return self.groups or self.rows

    def lines(self) -> Lines:
        """What a user needs first."""
        return [*self._table_lines(), *self._score_lines(), *self.gap_lines(), *under_one_label("Notes", self.notes)]

    def details(self) -> Lines:
        """How the fit was made."""
        return [
            *pattern_lines(self.structure, self.n_patterns, self.patterns),
            *self.machine_lines(),
            *self._sample_lines(),
        ]

    def _table_lines(self) -> Lines:
        groups = f" in {self.groups:,} groups" if self.groups else ""
        lines = [
            ("Rows", f"{self.rows:,}{groups}, of which {self.complete_rows:,} complete; {self.columns} columns"),
            ("Classes", ", ".join(f"{label}: {rows:,}" for label, rows in self.class_rows.items())),
        ]
        if self.unlabelled_rows:
            lines.append(("Passed over", f"{self.unlabelled_rows:,} more rows, which have no label"))
        if self.leading_columns:
            shares = (f"{name} {share:.0%}" for name, share in self.leading_columns.items())
            lines.append(("Leading columns", ", ".join(shares)))
        return lines

    def _score_lines(self) -> Lines:
        if self.cv_error is None:
            return []
        if self.has_too_few_effective_rows:
            return [("Cross-validated", f"not given. {self.weights_note}")]
        if_complete = str(self.scores or f"error {self.cv_error:.1%}")
        if self.structure == "none":
            figures = [if_complete]
        else:
            as_given = [f"rows as given: {self.observed_scores}"] if self.observed_scores else []
            figures = [*as_given, f"had they been complete: {if_complete}"]
        baseline = 1 - max(self.class_rows.values()) / self.rows
        return under_one_label("Cross-validated", [*figures, f"always naming the commoner class: error {baseline:.1%}"])

    def gap_lines(self) -> Lines:
        if self.structure == "none":
            return []
        lines = [
            ("Predicts", f"{ANSWERED[self.future_gaps]} (future_gaps={self.future_gaps!r})"),
            ("Assumes", self.assumption),
        ]
        if self.questions and self.questions.differ:
            lines += under_one_label("Gaps tell of the label", self.questions.scores())
        return lines

    def machine_lines(self) -> Lines:
        chosen = {"lam": self.lam, "sigma": self.sigma, "min_propensity": self.min_propensity}
        settings = ", ".join(f"{name} = {value:.3g}" for name, value in chosen.items() if value is not None)
        among = f", chosen among {self.candidates} candidates" if self.candidates > 1 else ""
        sample = f", on a sample of {self.search_rows:,} rows" if self.search_rows not in (None, self.rows) else ""
        lines = [("Machine", f"{self.kernel} kernel, {self.loss} loss"), ("Settings", settings + among + sample)]
        if self.unskewed:
            lines.append(("Power-transformed", ", ".join(self.unskewed)))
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
        return f"{as_text(self.title, self.lines())}\n{as_text('Details', self.details())}"

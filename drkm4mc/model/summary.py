"""What a fit saw and chose."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from drkm4mc.learners.estimands import MEANING, EstimandContrast
from drkm4mc.missing.weighting.methods import METHODS
from drkm4mc.missing.weighting.recipe import FEW_COMPLETE_ROWS
from drkm4mc.model.description import Lines, ListedPattern, as_text, pattern_lines, three_digits, under_one_label
from drkm4mc.model.scores import AnyScores, Figures
from drkm4mc.options import Estimand
from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.weights import Weighting

LEAST_EFFECTIVE_ROWS = 20  # if uneven weights leave fewer, the summary gives no cross-validated figure
_LEADING_COLUMNS = 5
_ROUTES = {
    "dense": "exact, kernel matrix stored",
    "cached": "exact, kernel rows computed on demand and cached",
    "nystroem": "low rank",
    "linear": "exact, on the columns themselves",
    "centres": "drawn centres, lines and steps",
    "quadprog": "exact, by the reference solver",
}
_NULL_MODELS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(["classes", "ordinal"], "always naming the commoner class: error {:.1%}".format),
    **dict.fromkeys(["continuous", "count"], lambda error: f"always naming the mean: RMSE {three_digits(error)}"),
}


@dataclass(frozen=True, repr=False)
class Summary:
    """Print it for a report, or read its fields. Those that do not apply to a fit are None.

    `scores` and `cv_error` are cross-validated for rows without gaps, and are None where `withheld` gives a reason.
    `observed_scores` are for the rows as they stand, and `figures` has all these for each choice of `future_gaps`.
    They are the winner's among the candidates, so they are slightly optimistic; `validate` is not.
    `effective_rows` is what uneven weights or groups make the rows worth, and `effective_size` is the same for the
    complete rows under their propensity weights. `outcome` is the outcome's kind, and `class_rows` is empty unless
    that is "classes" or "ordinal". `coding` names its columns, and the value that was taken as the event.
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
    propensity_range: tuple[float, float] | None
    floored_range: tuple[float, float] | None
    rows_floored: int
    effective_size: float
    points: int
    route: str
    support: int
    unskewed: list[str]
    baseline_error: float
    outcome: str = "classes"
    coding: str = ""
    exposure: str | None = None
    about_outcome: str = ""
    recalibrated: str | None = None
    imputed_share: float = 1.0
    tree_share: float = 0.0
    line_share: float = 0.0
    future_gaps: Estimand = "random"
    questions: EstimandContrast | None = None
    figures: dict[Estimand, Figures] = field(default_factory=dict)
    weighting: Weighting | None = None
    class_weight: dict[str, float] | None = None
    groups: int | None = None
    effective_rows: float | None = None
    unlabelled_rows: int = 0
    notes: list[str] = field(default_factory=list)
    leading_columns: dict[str, float] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{METHODS[self.method].title} kernel machine"

    @property
    def _figures(self) -> Figures:
        return self.figures.get(self.future_gaps, Figures(None, None))

    @property
    def scores(self) -> AnyScores | None:
        return self._figures.if_complete

    @property
    def observed_scores(self) -> AnyScores | None:
        return self._figures.as_given

    @property
    def withheld(self) -> str | None:
        return self._figures.withheld

    @property
    def cv_error(self) -> float | None:
        return self.scores.error if self.scores else None

    def choice_notes(self) -> list[str]:
        """Which estimand is taken and what the other would score, if it matters."""
        return [self.questions.note(self.future_gaps)] if self.questions and self.questions.differ else []

    @property
    def assumption(self) -> str:
        if self.structure == "none":
            return "none: there are no gaps"
        uncorrected = self.min_propensity in (None, 1)
        if uncorrected and not METHODS[self.method].uses_imputer:
            return "the complete rows represent all rows"
        if uncorrected:
            too_few = self.complete_rows < (HANDFUL if self.kernel == "learnt" else FEW_COMPLETE_ROWS)
            reason = "too few rows are complete to support a correction" if too_few else "no correction is applied"
            return f"missing at random and a right imputer: {reason}, so this is stacked multiple imputation"
        outcome = "the class" if self.class_rows else "the outcome"
        damped = ""
        if self.imputed_share < 1:
            damped = f", and a right propensity model: the imputer's copies are poor and count {self.imputed_share:.0%}"
        if self.structure == "crossing":
            given = f"given a pattern's observed columns and {outcome}"
            return f"{given}, its gaps are distributed as in complete rows{damped}"
        return f"missing at random, given the observed columns and {outcome}{damped}"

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
        updated = [("Recalibrated", self.recalibrated)] if self.recalibrated else []
        return [
            *self._table_lines(),
            *self._score_lines(),
            *updated,
            *self.gap_lines(),
            *under_one_label("Notes", self.notes),
        ]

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
            *self._outcome_lines(),
            *([("Weights", str(self.weighting))] if self.weighting else []),
            *self.class_weight_lines(),
        ]
        if self.unlabelled_rows:
            lines.append(("Passed over", f"{self.unlabelled_rows:,} more rows, which have no label"))
        if self.leading_columns:
            shares = (f"{name} {share:.0%}" for name, share in self.leading_columns.items())
            lines.append(("Leading columns", ", ".join(shares)))
        return lines

    def _outcome_lines(self) -> Lines:
        named = [self.coding] if self.coding else []
        if not self.class_rows:
            return under_one_label("Outcome", [*named, self.about_outcome])
        classes = ", ".join(f"{label}: {rows:,}" for label, rows in self.class_rows.items())
        label = "Ordered levels" if self.outcome == "ordinal" else "Classes"
        positive = " (the positive class)" if len(self.class_rows) == 2 else ""
        return [*under_one_label("Outcome", named), (label, classes + positive)]

    def _baselines(self) -> list[str]:
        if self.exposure:
            return [f"one rate for all the rows: RMSE {three_digits(self.baseline_error)}"]
        null_model = _NULL_MODELS.get(self.outcome)
        return [null_model(self.baseline_error)] if null_model else []

    def class_weight_lines(self) -> Lines:
        if not self.class_weight:
            return []
        weights = ", ".join(f"{label}: {weight:.3g}" for label, weight in self.class_weight.items())
        return [("Class weights", f"{weights} (class_weight). The probabilities are reweighted so, and are not risks")]

    def _score_lines(self) -> Lines:
        if not self.figures:
            return []
        if self.has_too_few_effective_rows:
            return [("Cross-validated", f"not given. {self.weights_note}")]
        if self.structure == "none":
            figures = [str(self.scores or f"not given: {self.withheld}")]
        else:
            as_given = self.observed_scores or "not tried with this future_gaps; validate gives them"
            if_complete = self.scores or f"not given: {self.withheld}"
            figures = [f"rows as given: {as_given}", f"had they been complete: {if_complete}"]
        return under_one_label("Cross-validated", [*figures, *self._baselines()])

    def gap_lines(self) -> Lines:
        if self.structure == "none":
            return []
        lines = [("Predicts", f"{MEANING[self.future_gaps]} (future_gaps={self.future_gaps!r})")]
        if self.questions and self.questions.differ:
            moved = f"being complete moves a row's {self.questions.moved_in_words}, so future_gaps matters"
            lines += under_one_label("Gaps tell of the label", [moved, self.questions.comparison])
        return [*lines, ("Assumes", self.assumption)]

    def machine_lines(self) -> Lines:
        chosen = {"lam": self.lam, "sigma": self.sigma, "min_propensity": self.min_propensity}
        settings = ", ".join(f"{name} = {value:.3g}" for name, value in chosen.items() if value is not None)
        among = f", chosen among {self.candidates} candidates" if self.candidates > 1 else ""
        sample = f", on a sample of {self.search_rows:,} rows" if self.search_rows not in (None, self.rows) else ""
        others = {"boosted trees": self.tree_share, "linear model": self.line_share}
        mixture = "".join(f", {name} {share:.0%}" for name, share in others.items() if share)
        mixture = mixture and f" {max(0.0, 1 - sum(others.values())):.0%}{mixture}"
        lines = [
            ("Machine", f"{self.kernel} kernel{mixture}, {self.loss} loss"),
            ("Settings", settings + among + sample),
        ]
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


def leading_columns(relevance: np.ndarray | None, names: list[str]) -> dict[str, float]:
    if relevance is None:
        return {}
    leading = np.argsort(-relevance)[:_LEADING_COLUMNS]
    return {names[column]: float(relevance[column]) for column in leading if relevance[column] > 0}


def round_outwards(low: float, high: float) -> tuple[float, float]:
    """A range of propensities to two significant digits."""
    down, up = (Context(prec=2, rounding=way) for way in (ROUND_FLOOR, ROUND_CEILING))
    return float(down.create_decimal(f"{low:.12g}")), float(up.create_decimal(f"{high:.12g}"))

"""What a fit saw and chose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from drkm4mc.missing.patterns import Patterns, Subjects
from drkm4mc.missing.recipe import FEW_COMPLETE_ROWS
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.tuning.search import Search

LISTED_PATTERNS = 30
_PRINTED_PATTERNS = 8
_METHODS = {"cc": "Complete-case", "wcc": "Weighted-complete-case", "dr": "Doubly robust"}
_ROUTES = {
    "dense": "exact, kernel matrix stored",
    "cached": "exact, kernel rows computed on demand and cached",
    "nystroem": "low rank",
    "linear": "exact, on the columns themselves",
    "quadprog": "exact, by the reference solver",
}


Lines = list[tuple[str, str]]


def commonest_patterns(patterns: Patterns, names: list[str], places: Sequence[int]) -> list[tuple[list[str], int]]:
    """The missing columns' names and the number of rows, for the commonest patterns. `places` locates each name."""
    counts = patterns.counts[:-1]
    return [
        ([name for name, j in zip(names, places, strict=True) if patterns.masks[r, j]], int(counts[r]))
        for r in np.argsort(-counts, kind="stable")[:LISTED_PATTERNS]
    ]


def _pattern_lines(structure: str, total: int, listed: list[tuple[list[str], int]]) -> Lines:
    lines = [("Patterns", structure if total < 2 else f"{total:,}, {structure}")]
    lines += [("", f"{rows:,} without {', '.join(names)}") for names, rows in listed[:_PRINTED_PATTERNS]]
    return lines + [("", f"and {total - _PRINTED_PATTERNS:,} rarer")] * (total > _PRINTED_PATTERNS)


def describe_gaps(frame: pd.DataFrame) -> Lines:
    gaps, names = frame.isna(), [str(name) for name in frame]
    patterns = Patterns.find(gaps.to_numpy())
    columns = [f"{name}: {count:,} ({count / len(frame):.0%})" for name, count in gaps.sum().items() if count]
    return [
        ("Rows", f"{len(frame):,}, of which {patterns.counts[-1]:,} complete; {len(names)} columns"),
        *(("" if i else "Missing", text) for i, text in enumerate(columns)),
        *_pattern_lines(patterns.kind, len(patterns.masks), commonest_patterns(patterns, names, range(len(names)))),
    ]


def as_text(title: str, lines: Lines) -> str:
    return "\n".join([title, *(f"  {name:<23}{text}" for name, text in lines)])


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
    patterns: list[tuple[list[str], int]]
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

    @property
    def assumption(self) -> str:
        if self.structure == "none":
            return "none: there are no gaps"
        if self.method == "cc" or (self.method, self.min_propensity) == ("wcc", 1):
            return "the complete rows represent all rows"
        if self.method == "dr" and self.min_propensity == 1:
            few = (
                "too few rows are complete to support a correction"
                if self.complete_rows < FEW_COMPLETE_ROWS
                else "the floor is 1"
            )
            return f"missing at random and a right imputer: {few}, so this is stacked multiple imputation"
        if self.structure == "crossing":
            return "given a pattern's observed columns and the class, its gaps are distributed as in complete rows"
        return "missing at random, given the observed columns and the class"

    def lines(self) -> Lines:
        classes = ", ".join(f"{label}: {rows:,}" for label, rows in self.class_rows.items())
        lines = [
            ("Rows", f"{self.rows:,}, of which {self.complete_rows:,} complete; {self.columns} columns"),
            ("Classes", classes),
            *_pattern_lines(self.structure, self.n_patterns, self.patterns),
        ]
        chosen = {"lam": self.lam, "sigma": self.sigma, "min_propensity": self.min_propensity}
        lines += [
            ("Assumption", self.assumption),
            ("Machine", f"{self.kernel} kernel, {self.loss} loss"),
            ("Settings", ", ".join(f"{name} = {value:.3g}" for name, value in chosen.items() if value is not None)),
        ]
        if self.unskewed:
            lines.append(("Power-transformed", ", ".join(self.unskewed)))
        if self.cv_error is not None:
            among = f", chosen among {self.candidates} candidates" if self.candidates > 1 else ""
            sample = f", on a sample of {self.search_rows:,} rows" if self.search_rows != self.rows else ""
            lines.append(("Cross-validated error", f"{self.cv_error:.1%}{among}{sample}"))
        if self.propensity_range and self.floored_range:
            before, after = ("{:.3g} to {:.3g}".format(*pair) for pair in (self.propensity_range, self.floored_range))
            lines.append(("Propensities", f"{before} before the floor, {after} after"))
            lines.append(("Rows floored", f"{self.rows_floored:,}"))
        rank = f", {self.support} Nystroem features" if self.route == "nystroem" else ""
        return lines + [
            ("Effective sample size", f"{self.effective_size:,.1f} of {self.complete_rows:,} complete rows"),
            ("Route", f"{self.route} ({_ROUTES[self.route]}{rank}) on {self.points:,} weighted points"),
        ]

    @property
    def title(self) -> str:
        return f"{_METHODS[self.method]} kernel machine"

    def __repr__(self) -> str:
        return as_text(self.title, self.lines())


def summarise(
    model: Any, subjects: Subjects, sample: WeightedSample, known: np.ndarray, found: Search | None, route: str
) -> Summary:
    """Describe a model that has just been fitted. `known` marks the subjects that have a propensity."""
    floor, patterns, names = model.min_propensity_, subjects.patterns, model.schema_.encoded_names
    before, after = sample.propensity[known], sample.floored_propensity(floor or 0)[known]
    observed = sample.shares(floor or 0)[~sample.imputed]
    return Summary(
        method=model.method,
        rows=len(subjects),
        complete_rows=len(observed),
        columns=len(model.schema_.names),
        class_rows={str(c): int(n) for c, n in zip(model.classes_, np.bincount(subjects.y), strict=True)},
        structure=patterns.kind,
        n_patterns=len(patterns.masks),
        patterns=commonest_patterns(patterns, model.schema_.names, [span.start for span in model.schema_.spans]),
        kernel=model.kernel,
        loss=model.loss,
        lam=model.lam_,
        sigma=model.sigma_,
        min_propensity=floor,
        candidates=len(model.cv_results_.get("lam", [])),
        search_rows=None if found is None else found.rows,
        cv_error=None if found is None else float(found.results["error"][found.best]),
        propensity_range=(float(before.min()), float(before.max())) if known.any() else None,
        floored_range=(float(after.min()), float(after.max())) if known.any() else None,
        rows_floored=int(np.sum(after > before * (1 + 1e-9))),
        effective_size=float(observed.sum() ** 2 / (observed @ observed or 1)),
        points=len(sample.y),
        route=route,
        support=len(model.function_.centres),
        unskewed=[names[j] for j in np.flatnonzero(model.scaling_.power != 1)],
    )

"""A table's gaps in words, as labelled lines."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from drkm4mc.missing.patterns import Patterns
from drkm4mc.tables.people import People

LISTED_PATTERNS = 30
_PRINTED_PATTERNS = 8

Lines = list[tuple[str, str]]  # a label, empty where the line continues the one above, and its text
ListedPattern = tuple[list[str], int]  # the missing columns' names, and the number of rows


def commonest_patterns(
    patterns: Patterns, names: list[str], places: Sequence[int], people: People | None = None
) -> list[ListedPattern]:
    """`places` locates each name among the patterns' columns. Given the `people`, those of a handful are left out."""
    counts = patterns.counts[:-1]
    if people:
        counts = counts * ~people.are_few_by_code(patterns.index, len(counts) + 1)[:-1]
    listed = []
    for pattern in np.argsort(-counts, kind="stable")[: min(LISTED_PATTERNS, np.count_nonzero(counts))]:
        missing = [name for name, place in zip(names, places, strict=True) if patterns.masks[pattern, place]]
        listed.append((missing, int(counts[pattern])))
    return listed


def pattern_lines(structure: str, total: int, listed: list[ListedPattern]) -> Lines:
    lines = [("Patterns", structure if total < 2 else f"{total:,}, {structure}")]
    lines += [("", f"{rows:,} without {', '.join(names)}") for names, rows in listed[:_PRINTED_PATTERNS]]
    n_unlisted = total - len(listed[:_PRINTED_PATTERNS])
    if n_unlisted:
        lines.append(("", f"and {n_unlisted:,} rarer" if listed else "each of only a handful of rows"))
    return lines


def under_one_label(label: str, texts: Sequence[str]) -> Lines:
    return [("" if place else label, text) for place, text in enumerate(texts)]


def describe_gaps(frame: pd.DataFrame) -> Lines:
    gaps = frame.isna()
    names = [str(name) for name in frame]
    patterns = Patterns.find(gaps.to_numpy())
    by_column = [f"{name}: {count:,} ({count / len(frame):.0%})" for name, count in gaps.sum().items() if count]
    return [
        ("Rows", f"{len(frame):,}, of which {patterns.counts[-1]:,} complete; {len(names)} columns"),
        *under_one_label("Missing", by_column),
        *pattern_lines(patterns.kind, len(patterns.masks), commonest_patterns(patterns, names, range(len(names)))),
    ]


def as_text(title: str, lines: Lines) -> str:
    return "\n".join([title, *(f"  {label:<23}{text}" for label, text in lines)])


def three_digits(value: float) -> str:
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.3g}"

"""Every measure within each subgroup of a cohort."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from drkm4mc.assessment.estimation.aipw import withheld_note
from drkm4mc.assessment.estimation.cohort import Run
from drkm4mc.assessment.estimation.given_table import GivenTable
from drkm4mc.assessment.estimation.metrics import COLUMNS, estimate_all, estimate_names, undefined_notes
from drkm4mc.assessment.tasks.follow_up import ShortFollowUpError
from drkm4mc.options import check_choice
from drkm4mc.tables.alignment import check_same_order
from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.people import People

MOST_SUBGROUPS = 200
LEAST_SUBGROUP_ROWS = 10  # for any figure: a subgroup's privacy, and noise, against detail
NO_SUBGROUP = "(missing)"


def by_subgroup(runs: Sequence[Run], table: GivenTable, column: Any) -> pd.DataFrame:
    """Indexed by group and measure. `attrs["notes"]` says why any figure is NaN.

    `attrs["handfuls"]` lists the subgroups that a page for others must not name.
    """
    cohort = runs[0].cohort
    labels = _labels(table, column).iloc[cohort.subjects.row]
    number, groups = pd.factorize(labels, sort=True)
    if len(groups) > MOST_SUBGROUPS:
        raise ValueError(
            f"The column has {len(groups):,} values, and the limit is {MOST_SUBGROUPS} subgroups. Cut a number into "
            "ranges, as pandas.qcut does."
        )
    names = list(estimate_names(runs))
    tables, notes, sizes = {}, {}, {}
    for place, group in [*enumerate(groups.tolist()), *([(-1, NO_SUBGROUP)] if (number < 0).any() else [])]:
        found, notes[group] = _measure(runs, number == place)
        tables[group], sizes[group] = found.reindex(names), int(np.sum(number == place))
    result = pd.concat(tables, names=["group", "measure"])
    is_handful = _are_handfuls(number % (len(groups) + 1), cohort.subjects.people)
    result.attrs = {
        "rows": sizes,
        "notes": {group: own for group, own in notes.items() if own},
        "handfuls": list(compress(sizes, is_handful)),
    }
    return result


def _are_handfuls(subgroup: np.ndarray, people: People) -> np.ndarray:
    """Shape (n_subgroups,). Subgroups that are the groups themselves, as sites are, count their rows."""
    n_people = people.count_by_code(subgroup, subgroup.max() + 1)
    are_the_groups = len(n_people) == people.n_people == n_people.sum()
    return (np.bincount(subgroup) < HANDFUL) | ((n_people < people.least) & (not are_the_groups))


def subgroup_notes(table: pd.DataFrame) -> list[str]:
    return [f"{group}: {note}" for group, notes in table.attrs["notes"].items() for note in notes]


def _labels(table: GivenTable, column: Any) -> pd.Series:
    """One for each of the table's rows."""
    if np.ndim(column) == 0:
        names = table.rows.schema.names
        check_choice("column", str(column), names, "each row's subgroup, if that is not among the predictors")
        return table.frame.iloc[:, names.index(str(column))]
    if np.shape(column) != (table.rows.n_given,):
        raise ValueError(
            f"The subgroups have the shape {np.shape(column)}. Give one for each of the {table.rows.n_given} rows."
        )
    given = pd.Series(column).iloc[table.rows.source]
    if isinstance(column, pd.Series) and not table.is_array:
        check_same_order(X=table.frame, column=given)
    return given


def _measure(runs: Sequence[Run], is_member: np.ndarray) -> tuple[pd.DataFrame, list[str]]:
    nothing = pd.DataFrame(columns=COLUMNS, dtype=float)
    if is_member.sum() < LEAST_SUBGROUP_ROWS:
        return nothing, [f"It has under {LEAST_SUBGROUP_ROWS} rows, which is too few for any figure."]
    try:
        subgroup = runs[0].cohort.subgroup(is_member, np.random.default_rng(0))
    except ShortFollowUpError as error:
        return nothing, [str(error)]
    own_runs = [run.within(is_member, subgroup) for run in runs]
    estimates = estimate_all(own_runs)
    undefined = estimates.undefined | dict.fromkeys(_too_noisy(own_runs[0]), f"{HANDFUL} rows with each outcome")
    notes = undefined_notes(
        {name: undefined[name] for name in estimate_names(runs) if name in undefined}, subgroup.task
    )
    notes += [withheld_note(estimates.withheld)] if estimates.withheld else []
    return estimates.table().drop(index=list(undefined), errors="ignore"), notes


def _too_noisy(run: Run) -> list[str]:
    """The measures that set rows with the outcome against those without, if either are only a handful."""
    if not run.predictions.as_given.lacks_rows_of_an_outcome:
        return []
    measures = run.cohort.task.measures
    return [
        name for name, own in measures.items() if own.kind in ("area", "coefficient") or name == "average_precision"
    ]

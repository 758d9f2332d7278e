"""A fitted model's evaluation on another cohort, and its report."""

import os
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drkm4mc import __version__
from drkm4mc.assessment.new_site.shift import shifts
from drkm4mc.assessment.results.result import Assessment
from drkm4mc.model.description import three_digits
from drkm4mc.model.fitted import FittedModel
from drkm4mc.reporting.characteristics import LISTED_COLUMNS
from drkm4mc.reporting.page import Page, Section, write_page
from drkm4mc.reporting.sections import NOT_AT_RANDOM, data, performance, subgroups
from drkm4mc.reporting.tripod import authors_section, development_of, methods_section
from drkm4mc.tables.cleaning import listed_columns


@dataclass(frozen=True, repr=False)
class Evaluation(Assessment):
    """An `Assessment` of a fitted model on new rows, which can set them beside its training rows and write a report."""

    model: FittedModel = field(compare=False)

    def case_mix(self) -> pd.DataFrame:
        """Each column's values and gaps, here and in training.

        Returns
        -------
        DataFrame
            The means and standard deviations, or for a category the share of the `level` that has moved most; the
            shares `missing`; and `values_shifted` and `gaps_shifted`. These mark a clear move of a fifth of a standard
            deviation, of the spread by half, or of the gaps by five points.
        """
        return shifts(self.model, self.given.rows)

    def shift_notes(self) -> list[str]:
        mix = self.case_mix()
        kinds = {"values": mix.index[mix["values_shifted"]], "rate of gaps": mix.index[mix["gaps_shifted"]]}
        notes = [
            f"Shifted since training in their {kind}: {listed_columns(list(names), 30)}."
            for kind, names in kinds.items()
            if len(names)
        ]
        return notes or ["No column's values or rate of gaps have clearly shifted since training."]

    def report(self, path: str | os.PathLike[str], title: str | None = None, by: str | ArrayLike | None = None) -> None:
        """Write one self-contained HTML page: the measures, the plots, and the case mix beside that of training.

        Parameters
        ----------
        path, title, by
            As in `Validation.report`.
        """
        validation = (
            f"It had been developed on {self.model.summary.rows:,} rows, and was applied "
            "to these data without refitting. "
            "The 95% intervals are from influence functions."
        )
        sections = [
            *performance(
                self, "The figures hold if the model has not seen these rows, in training or in recalibration."
            ),
            *subgroups(self, by),
            data(self),
            self._case_mix_section(),
            Section(
                "The model",
                [*self.model.summary.lines(), ("Software", f"drkm4mc {__version__}")],
                notes=[NOT_AT_RANDOM] if self.complete_rows < self.rows else [],
            ),
            methods_section(self, development_of(self.model), validation),
            authors_section(),
        ]
        name = self.model.target_name or self.given.rows.target_name or "the outcome"
        write_page(Page(title or f"External validation of a model for {name}", sections), path)

    def _case_mix_section(self) -> Section:
        mix = self.case_mix()
        shifted_first = mix.iloc[np.argsort(~(mix["values_shifted"] | mix["gaps_shifted"]), kind="stable")]
        table = pd.DataFrame({name: _as_text(row) for name, row in shifted_first[:LISTED_COLUMNS].iterrows()}).T
        notes = self.shift_notes()
        if not self.model.case_mix:
            notes.append("This model's file is of an earlier version, so its training figures are approximate.")
        tables = {"Mean (standard deviation), or the share of the level that has moved most": table}
        return Section("Case mix", tables=tables, notes=notes)


def _as_text(row: pd.Series) -> dict[str, str]:
    def values(mean: float, deviation: float) -> str:
        if np.isnan(mean):
            return "too few rows"
        return (
            f"{three_digits(mean)} ({three_digits(deviation)})"
            if pd.isna(row["level"])
            else f"{row['level']}: {mean:.0%}"
        )

    return {
        "Training": values(row["training_mean"], row["training_deviation"]),
        "Here": values(row["mean"], row["deviation"]),
        "Missing in training": f"{row['training_missing']:.0%}",
        "Missing here": f"{row['missing']:.0%}",
        "Shifted": " and ".join(kind for kind in ("values", "gaps") if row[f"{kind}_shifted"]),
    }

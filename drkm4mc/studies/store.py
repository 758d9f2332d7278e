"""A run's settings and results in SQLite, where a replication is recorded whole or not at all."""

import json
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple, Self

from drkm4mc import __version__
from drkm4mc.files.atomic import check_writable

FORMAT = 1
FILE = "results.sqlite"


class Fit(NamedTuple):
    """A method's score in one replication, or None and the reason that it failed."""

    cell: tuple[Any, ...]
    rep: int
    method: str
    score: float | None
    failure: str


class Store:
    """The results in a folder. Entering it starts a run, or checks that the one there has the same settings."""

    def __init__(self, folder: Path, settings: dict[str, Any], revision: int) -> None:
        self.folder = folder
        self.settings = json.loads(
            json.dumps(settings | {"revision": revision})
        )  # as they will read back, with lists for tuples

    def __enter__(self) -> Self:
        path = self.folder / FILE
        if not path.exists() and any(self.folder.glob("*.csv")):
            raise ValueError(f"{self.folder} holds CSV files that are not from a run. Choose an empty folder.")
        self.folder.mkdir(parents=True, exist_ok=True)
        check_writable(self.folder / "table.md")
        try:
            self.db = sqlite3.connect(path, timeout=60)
        except sqlite3.DatabaseError as error:
            raise ValueError(f"Cannot use {path}: {error}. Choose another folder.") from error
        try:
            self._create_tables()
            self._check_run()
        except sqlite3.DatabaseError as error:
            self.db.close()
            raise ValueError(f"Cannot use {path}: {error}. Choose another folder.") from error
        except ValueError:
            self.db.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def _create_tables(self) -> None:
        with self.db:
            self.db.execute("CREATE TABLE IF NOT EXISTS run (id PRIMARY KEY, format, version, settings)")
            self.db.execute(
                "CREATE TABLE IF NOT EXISTS fits (cell, rep, method, score, failure, PRIMARY KEY (cell, rep, method))"
            )
            self.db.execute(
                "INSERT OR IGNORE INTO run VALUES (1, ?, ?, ?)", (FORMAT, __version__, json.dumps(self.settings))
            )

    def _check_run(self) -> None:
        file_format, self.version, settings = self.db.execute("SELECT format, version, settings FROM run").fetchone()
        if file_format > FORMAT:
            raise ValueError(
                f"{self.folder} holds results in format {file_format}, from a newer drkm4mc. Upgrade to open it."
            )
        stored = json.loads(settings)
        self.revision = stored.pop("revision", 1)
        for key, value in stored.items():
            if value != self.settings[key]:
                shown = f"{len(value)} other cells" if key == "cells" else f"{key} = {value}"
                raise ValueError(
                    f"{self.folder} holds a run with other settings ({shown}). Repeat its command to resume it, "
                    "or choose another folder."
                )

    def check_can_continue(self) -> None:
        """Results of two versions must not be mixed, though any later version reports a finished run."""
        if (self.version, self.revision) != (__version__, self.settings["revision"]):
            raise ValueError(
                f"{self.folder} holds an unfinished run of drkm4mc {self.version}. Finish it with that version, "
                "or choose another folder."
            )

    def add(self, fits: list[Fit]) -> None:
        rows = [(json.dumps(fit.cell), fit.rep, fit.method, fit.score, fit.failure) for fit in fits]
        try:
            with self.db:
                self.db.executemany("INSERT OR IGNORE INTO fits VALUES (?, ?, ?, ?, ?)", rows)
        except sqlite3.DatabaseError as error:
            raise OSError(
                f"Cannot write to {self.folder / FILE}: {error}. Mend that, and repeat the command."
            ) from error

    def fits(self) -> list[Fit]:
        rows = self.db.execute("SELECT cell, rep, method, score, failure FROM fits")
        return [Fit(tuple(json.loads(cell)), rep, method, score, failure) for cell, rep, method, score, failure in rows]

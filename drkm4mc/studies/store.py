"""A run's settings and results in SQLite, where a replication is recorded whole or not at all."""

import json
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple, Self

from drkm4mc import __version__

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
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.folder, self.settings = folder, json.loads(json.dumps(settings))

    def __enter__(self) -> Self:
        path = self.folder / FILE
        if not path.exists() and any(self.folder.glob("*.csv")):
            raise ValueError(f"{self.folder} holds CSV files that are not from a run. Choose an empty folder.")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(path, timeout=60)
        try:
            self._open()
        except sqlite3.DatabaseError as error:
            self.db.close()
            raise ValueError(f"Cannot use {path}: {error}. Choose another folder.") from error
        except ValueError:
            self.db.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def _open(self) -> None:
        with self.db:
            self.db.execute("CREATE TABLE IF NOT EXISTS run (id PRIMARY KEY, format, version, settings)")
            self.db.execute(
                "CREATE TABLE IF NOT EXISTS fits (cell, rep, method, score, failure, PRIMARY KEY (cell, rep, method))"
            )
            self.db.execute(
                "INSERT OR IGNORE INTO run VALUES (1, ?, ?, ?)", (FORMAT, __version__, json.dumps(self.settings))
            )
        found, self.version, text = self.db.execute("SELECT format, version, settings FROM run").fetchone()
        if found > FORMAT:
            raise ValueError(
                f"{self.folder} holds results in format {found}, from a newer drkm4mc. Upgrade to open it."
            )
        for key, value in json.loads(text).items():
            if value != self.settings[key]:
                shown = f"{len(value)} other cells" if key == "cells" else f"{key} = {value}"
                raise ValueError(
                    f"{self.folder} holds a run with other settings ({shown}). Repeat its command to resume it, "
                    "or choose another folder."
                )

    def check_version(self) -> None:
        """Results of two versions must not be mixed, though any later version reports a finished run."""
        if self.version != __version__:
            raise ValueError(
                f"{self.folder} holds an unfinished run of drkm4mc {self.version}. Finish it with that version, "
                "or choose another folder."
            )

    def add(self, fits: list[Fit]) -> None:
        with self.db:
            self.db.executemany(
                "INSERT OR IGNORE INTO fits VALUES (?, ?, ?, ?, ?)", [(json.dumps(f.cell), *f[1:]) for f in fits]
            )

    def fits(self) -> list[Fit]:
        return [Fit(tuple(json.loads(cell)), *rest) for cell, *rest in self.db.execute("SELECT * FROM fits")]

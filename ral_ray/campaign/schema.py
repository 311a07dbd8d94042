"""The tables of a campaign's record, and how those of an earlier version become them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ral_ray.errors import UserError

APPLICATION_ID = 0x52414C43

# Step n turns version n into version n + 1. A new record takes every step, so a step is never edited.
# A `label_version` is the number of rows that `labels` had then. Version 1 has none, and goes by the time.
STEPS = [
    """
    CREATE TABLE campaign (id TEXT NOT NULL, settings TEXT NOT NULL);
    CREATE TABLE labels (key TEXT NOT NULL, description TEXT NOT NULL, time REAL NOT NULL);
    CREATE TABLE texts (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, hash BLOB NOT NULL UNIQUE, text TEXT NOT NULL);
    CREATE TABLE batches (number INTEGER PRIMARY KEY, time REAL NOT NULL);
    CREATE TABLE asked (
        batch INTEGER NOT NULL REFERENCES batches, text INTEGER NOT NULL REFERENCES texts,
        suggestions TEXT NOT NULL);
    CREATE TABLE releases (batch INTEGER NOT NULL REFERENCES batches, time REAL NOT NULL);
    CREATE TABLE submissions (number INTEGER PRIMARY KEY, source TEXT NOT NULL, time REAL NOT NULL);
    CREATE TABLE answers (
        submission INTEGER NOT NULL REFERENCES submissions, text INTEGER NOT NULL REFERENCES texts,
        labels TEXT);
    CREATE TABLE estimates (labelled INTEGER NOT NULL, metrics TEXT NOT NULL, time REAL NOT NULL)
    """,
    """
    ALTER TABLE campaign ADD last_estimate INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE labels ADD becomes TEXT;
    ALTER TABLE batches ADD author TEXT NOT NULL DEFAULT '';
    ALTER TABLE batches ADD is_review INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE batches ADD last_submission INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE batches ADD label_version INTEGER;
    ALTER TABLE submissions ADD author TEXT NOT NULL DEFAULT '';
    ALTER TABLE submissions ADD role TEXT NOT NULL DEFAULT 'answer';
    ALTER TABLE submissions ADD label_version INTEGER;
    ALTER TABLE answers ADD unknown TEXT NOT NULL DEFAULT '[]';
    CREATE TABLE details (
        text INTEGER PRIMARY KEY REFERENCES texts, title INTEGER NOT NULL, cells TEXT NOT NULL);
    CREATE TABLE audit (text INTEGER NOT NULL UNIQUE REFERENCES texts, last_submission INTEGER NOT NULL);
    CREATE TABLE aims (key TEXT NOT NULL, measure TEXT, value REAL, time REAL NOT NULL);
    CREATE TABLE shown (author TEXT NOT NULL, text INTEGER NOT NULL REFERENCES texts, time REAL NOT NULL);
    CREATE INDEX shown_by_time ON shown (time);
    CREATE INDEX answers_by_text ON answers (text)
    """,
]
FORMAT = len(STEPS)


@contextmanager
def connected(file: Path, write: bool, create: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction: all that the block adds is on disk when it ends, or none of it is.

    Other commands and the page wait for it, so nothing slow belongs inside.
    """
    address = f"{file.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        with closing(sqlite3.connect(address, timeout=60, isolation_level=None, uri=True)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA synchronous = EXTRA")
            if create:
                database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                raise UserError(f"{file} was not written by ral-ray")
            if _version(database) > FORMAT:
                raise UserError(f"{file} was written by a newer ral-ray")
            if _version(database) < FORMAT:
                _migrate(database)
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
            database.execute("COMMIT")
    except sqlite3.Error as error:
        raise UserError(f"{file}: {error}") from error


def _version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def _migrate(database: sqlite3.Connection) -> None:
    database.execute("BEGIN IMMEDIATE")
    for step in STEPS[_version(database) :]:  # read again: another process may have been quicker
        for statement in step.split(";"):
            database.execute(statement)
    for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        for verb in ("UPDATE", "DELETE"):
            database.execute(
                f"CREATE TRIGGER IF NOT EXISTS no_{verb}_{table} BEFORE {verb} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'the record is only appended to'); END"
            )
    database.execute(f"PRAGMA user_version = {FORMAT}")
    database.execute("COMMIT")

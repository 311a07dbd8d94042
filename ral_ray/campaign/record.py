"""The record of a campaign: one SQLite file, to which rows are only ever added."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ral_ray.campaign.settings import CampaignSettings
from ral_ray.errors import UserError

FORMAT = 1
APPLICATION_ID = 0x52414C43
TABLES = {
    "campaign": "id TEXT NOT NULL, settings TEXT NOT NULL",
    "labels": "key TEXT NOT NULL, description TEXT NOT NULL, time REAL NOT NULL",
    "texts": "number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, hash BLOB NOT NULL UNIQUE, "
    "text TEXT NOT NULL",
    "batches": "number INTEGER PRIMARY KEY, time REAL NOT NULL",
    "asked": "batch INTEGER NOT NULL REFERENCES batches, text INTEGER NOT NULL REFERENCES texts, "
    "suggestions TEXT NOT NULL",
    "releases": "batch INTEGER NOT NULL REFERENCES batches, time REAL NOT NULL",
    "submissions": "number INTEGER PRIMARY KEY, source TEXT NOT NULL, time REAL NOT NULL",
    "answers": "submission INTEGER NOT NULL REFERENCES submissions, text INTEGER NOT NULL REFERENCES texts, "
    "labels TEXT",
    "estimates": "labelled INTEGER NOT NULL, metrics TEXT NOT NULL, time REAL NOT NULL",
}

Answer = list[str] | None  # the labels that apply, or None for a text that was skipped
History = dict[int, list[Answer]]  # by text, the latest last


class Text(NamedTuple):
    number: int
    id: str
    text: str


class Progress(NamedTuple):
    labelled: int
    metrics: dict[str, float]
    time: float


@contextmanager
def transaction(file: Path, create: bool = False) -> Iterator["Record"]:
    """All that the block adds is kept, or none of it, wherever the process is stopped."""
    try:
        with closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("BEGIN")
            if create:
                _create_tables(database)
            if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                raise UserError(f"{file} was not written by ral-ray")
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise UserError(f"{file} was written by a newer ral-ray")
            yield Record(database)
            database.execute("COMMIT")
    except sqlite3.Error as error:
        raise UserError(f"{file}: {error}") from error


def _create_tables(database: sqlite3.Connection) -> None:
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT}")
    for table, columns in TABLES.items():
        database.execute(f"CREATE TABLE {table} ({columns})")
        for verb in ("UPDATE", "DELETE"):
            database.execute(
                f"CREATE TRIGGER no_{verb}_{table} BEFORE {verb} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'the record is only appended to'); END"
            )


class Record:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._run, self._run_many = database.execute, database.executemany

    def begin(self, campaign_id: str, settings: CampaignSettings) -> None:
        self._run("INSERT INTO campaign VALUES (?, ?)", (campaign_id, settings.model_dump_json()))

    def campaign_id(self) -> str:
        return self._run("SELECT id FROM campaign").fetchone()[0]

    def settings(self) -> CampaignSettings:
        return CampaignSettings.model_validate_json(self._run("SELECT settings FROM campaign").fetchone()[0])

    def labels(self) -> dict[str, str]:
        """The latest description of each key, in the order in which the keys were added."""
        return dict(self._run("SELECT key, description FROM labels ORDER BY rowid"))

    def label_words(self) -> set[str]:
        """Every key and description that there has been."""
        return {word for label in self._run("SELECT key, description FROM labels") for word in label}

    def add_labels(self, labels: Mapping[str, str]) -> None:
        self._run_many(
            "INSERT INTO labels VALUES (?, ?, ?)", ((*label, time.time()) for label in labels.items())
        )

    def text_count(self) -> int:
        return self._run("SELECT coalesce(max(number), 0) FROM texts").fetchone()[0]

    def ids(self) -> list[str]:
        return [text_id for (text_id,) in self._run("SELECT id FROM texts")]

    def shuffled(self, count: int) -> list[int]:
        """The first numbers in order of hash: a fair shuffle, in which texts added later take their turn."""
        return [number for (number,) in self._run("SELECT number FROM texts ORDER BY hash LIMIT ?", (count,))]

    def texts(self, numbers: Iterable[int]) -> list[Text]:
        query = "SELECT number, id, text FROM texts WHERE number = ?"
        return [Text(*self._run(query, (number,)).fetchone()) for number in numbers]

    def number_of_id(self, text_id: str) -> int | None:
        return next(self._run("SELECT number FROM texts WHERE id = ?", (text_id,)), [None])[0]

    def number_of_hash(self, text_hash: bytes) -> int | None:
        return next(self._run("SELECT number FROM texts WHERE hash = ?", (text_hash,)), [None])[0]

    def add_text(self, text_id: str, text_hash: bytes, text: str) -> int:
        query = "INSERT INTO texts (id, hash, text) VALUES (?, ?, ?)"
        return self._run(query, (text_id, text_hash, text)).lastrowid or 0

    def answers(self) -> dict[int, Answer]:
        """The latest answer for each text, in the order in which the texts were first answered."""
        return {text: answers[-1] for text, answers in self.history().items()}

    def history(self) -> History:
        found: History = {}
        for text, labels in self._run("SELECT text, labels FROM answers ORDER BY rowid"):
            found.setdefault(text, []).append(labels and json.loads(labels))
        return found

    def add_submission(self, source: str, answers: Mapping[int, Answer]) -> None:
        query = "INSERT INTO submissions (source, time) VALUES (?, ?)"
        number = self._run(query, (source.encode(errors="replace").decode(), time.time())).lastrowid
        self._run_many(
            "INSERT INTO answers VALUES (?, ?, ?)",
            (
                (number, text, None if labels is None else json.dumps(labels))
                for text, labels in answers.items()
            ),
        )

    def add_batch(self, suggestions: Mapping[int, list[str]]) -> int:
        number = self._run("INSERT INTO batches (time) VALUES (?)", (time.time(),)).lastrowid or 0
        rows = ((number, text, json.dumps(labels)) for text, labels in suggestions.items())
        self._run_many("INSERT INTO asked VALUES (?, ?, ?)", rows)
        return number

    def suggestions(self) -> dict[int, list[list[str]]]:
        """What was suggested for a text, each time that it went out."""
        found: dict[int, list[list[str]]] = {}
        for text, labels in self._run("SELECT text, suggestions FROM asked"):
            found.setdefault(text, []).append(json.loads(labels))
        return found

    def release(self, batch: int) -> None:
        self._run("INSERT INTO releases VALUES (?, ?)", (batch, time.time()))

    def batches_out(self) -> dict[int, dict[int, list[str]]]:
        """For each batch that waits for answers, its unanswered texts and their suggestions."""
        batches: dict[int, dict[int, list[str]]] = {}
        for batch, text, suggestions in self._run(
            "SELECT batch, text, suggestions FROM asked WHERE text NOT IN (SELECT text FROM answers) "
            "AND batch NOT IN (SELECT batch FROM releases) ORDER BY rowid"
        ):
            batches.setdefault(batch, {})[text] = json.loads(suggestions)
        return batches

    def progress(self) -> list[Progress]:
        rows = self._run("SELECT labelled, metrics, time FROM estimates ORDER BY rowid")
        return [Progress(labelled, json.loads(metrics), moment) for labelled, metrics, moment in rows]

    def add_progress(self, labelled: int, metrics: dict[str, float]) -> None:
        if [point[:2] for point in self.progress()[-1:]] != [(labelled, metrics)]:
            self._run("INSERT INTO estimates VALUES (?, ?, ?)", (labelled, json.dumps(metrics), time.time()))

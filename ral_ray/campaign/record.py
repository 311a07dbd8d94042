"""The record of a campaign: one SQLite file, to which rows are only ever added."""

import json
import sqlite3
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from ral_ray.campaign.label_history import LabelChange, LabelHistory
from ral_ray.campaign.schema import connected
from ral_ray.campaign.settings import CampaignSettings

HOLD_SECONDS = 15 * 60  # for this long, a text on somebody's screen goes to nobody else

Answer = list[str] | None  # the labels that apply, or None for a text that was skipped
# An answer came with the data, was given unaided, or was decided on with the earlier ones in view.
Role = Literal["start", "answer", "decision"]


class Text(NamedTuple):
    number: int
    id: str
    text: str


class Details(NamedTuple):
    title: int  # how many of the text's first characters are its title
    cells: dict[str, str]  # the data's other columns


class Entry(NamedTuple):
    """One answer, in today's labels."""

    labels: Answer
    unknown: list[str]  # labels that its author could not know of
    author: str  # empty in a record of version 1
    role: Role
    source: str
    submission: int


History = dict[int, list[Entry]]  # by text, in the order of their first answers; the latest entry last


class Sent(NamedTuple):
    batch: int
    author: str
    label_version: int
    suggestions: list[str]


class Aim(NamedTuple):
    measure: Literal["precision", "recall"]
    value: float


class Progress(NamedTuple):
    labelled: int
    metrics: dict[str, float]
    time: float


@contextmanager
def transaction(file: Path, write: bool = False, create: bool = False) -> Iterator["Record"]:
    with connected(file, write, create) as database:
        yield Record(database)


def _label_version(table: str) -> str:
    return f"coalesce(label_version, (SELECT count(*) FROM labels WHERE labels.time <= {table}.time))"


class Record:
    """Texts go by their number, which counts from 1."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run, self._run_many = database.execute, database.executemany

    def begin(self, settings: CampaignSettings) -> None:
        """Starts a learning curve, with an id of its own for MLflow."""
        row = uuid.uuid4().hex, settings.model_dump_json(), self._last("estimates")
        self._run("INSERT INTO campaign VALUES (?, ?, ?)", row)

    def campaign_id(self) -> str:
        return self._run("SELECT id FROM campaign ORDER BY rowid DESC").fetchone()[0]

    def settings(self) -> CampaignSettings:
        [stored] = self._run("SELECT settings FROM campaign ORDER BY rowid DESC").fetchone()
        return CampaignSettings.stored(stored)

    def change_settings(self, settings: CampaignSettings) -> None:
        if settings != self.settings():
            query = (
                "INSERT INTO campaign SELECT id, ?, last_estimate FROM campaign ORDER BY rowid DESC LIMIT 1"
            )
            self._run(query, (settings.model_dump_json(),))

    def revision(self) -> tuple[int, ...]:
        """Changes with anything that bears on the model or on what to ask."""
        tables = ("campaign", "labels", "texts", "batches", "releases", "submissions", "audit", "aims")
        return tuple(map(self._last, tables))

    # Labels

    @cached_property
    def label_history(self) -> LabelHistory:
        rows = self._run("SELECT key, description, becomes FROM labels ORDER BY rowid")
        return LabelHistory(LabelChange(*row) for row in rows)

    def labels(self) -> dict[str, str]:
        return self.label_history.labels

    def change_labels(self, changes: Iterable[LabelChange]) -> None:
        query = "INSERT INTO labels (key, description, becomes, time) VALUES (?, ?, ?, ?)"
        self._run_many(query, [(*change, time.time()) for change in changes])
        self.__dict__.pop("label_history", None)

    def aims(self) -> dict[str, Aim]:
        rows = self._run("SELECT key, measure, value FROM aims ORDER BY rowid")
        return {key: aim for key, aim in {key: Aim(*aim) for key, *aim in rows}.items() if aim.measure}

    def set_aim(self, key: str, aim: Aim | None) -> None:
        if aim != self.aims().get(key):
            self._run("INSERT INTO aims VALUES (?, ?, ?, ?)", (key, *(aim or (None, None)), time.time()))

    # Texts

    def text_count(self) -> int:
        return self._last("texts")

    def ids(self) -> list[str]:
        return [text_id for (text_id,) in self._run("SELECT id FROM texts")]

    def shuffled(self, count: int) -> list[int]:
        """The first numbers in order of hash: a fair shuffle, in which texts added later take their turn."""
        return [number for (number,) in self._run("SELECT number FROM texts ORDER BY hash LIMIT ?", (count,))]

    def texts(self, numbers: Iterable[int]) -> list[Text]:
        query = "SELECT number, id, text FROM texts WHERE number = ?"
        return [Text(*self._run(query, (number,)).fetchone()) for number in numbers]

    def details(self, number: int) -> Details:
        found = self._run("SELECT title, cells FROM details WHERE text = ?", (number,)).fetchone()
        return Details(found[0], json.loads(found[1])) if found else Details(0, {})

    def number_of_id(self, text_id: str) -> int | None:
        return next(self._run("SELECT number FROM texts WHERE id = ?", (text_id,)), [None])[0]

    def number_of_hash(self, text_hash: bytes) -> int | None:
        return next(self._run("SELECT number FROM texts WHERE hash = ?", (text_hash,)), [None])[0]

    def add_text(self, text_id: str, text_hash: bytes, text: str) -> int:
        query = "INSERT INTO texts (id, hash, text) VALUES (?, ?, ?)"
        return self._run(query, (text_id, text_hash, text)).lastrowid or 0

    def add_details(self, details: Mapping[int, Details]) -> None:
        """A text keeps those that it has."""
        rows = (
            (text, title, json.dumps(cells)) for text, (title, cells) in details.items() if title or cells
        )
        self._run_many("INSERT OR IGNORE INTO details VALUES (?, ?, ?)", rows)

    # Answers

    def history(self, text: int | None = None) -> History:
        """Of all texts, or of one."""

        @cache
        def today(labels: str, unknown: str, version: int) -> tuple[list[str], list[str]]:
            return self.label_history.today(json.loads(labels), json.loads(unknown), version)

        found: History = {}
        for number, labels, unknown, version, *origin in self._run(
            f"SELECT text, labels, unknown, {_label_version('submissions')}, author, role, source, number "
            f"FROM answers JOIN submissions ON number = submission {'WHERE text = ?' if text else ''} "
            "ORDER BY answers.rowid",
            (text,) if text else (),
        ):
            said = (None, []) if labels is None else today(labels, unknown, version)
            found.setdefault(number, []).append(Entry(*said, *origin))
        return found

    def add_submission(
        self,
        source: str,
        author: str,
        role: Role,
        answers: Mapping[int, Answer],
        unknown: Mapping[int, Collection[str]] | None = None,
    ) -> None:
        number = self._run(
            "INSERT INTO submissions (source, time, author, role, label_version) VALUES (?, ?, ?, ?, ?)",
            (source.encode(errors="replace").decode(), time.time(), author, role, self.label_history.version),
        ).lastrowid
        self._run_many(
            "INSERT INTO answers VALUES (?, ?, ?, ?)",
            (
                (number, text, None if labels is None else json.dumps(labels), json.dumps(sorted(open_)))
                for text, labels in answers.items()
                for open_ in [(unknown or {}).get(text, ())]
            ),
        )

    def authors(self) -> list[str]:
        query = (
            "SELECT author FROM submissions UNION SELECT author FROM batches UNION SELECT author FROM shown"
        )
        return [author for (author,) in self._run(query) if author]

    def answered(self) -> set[int]:
        return {text for (text,) in self._run("SELECT DISTINCT text FROM answers")}

    def answered_by(self, author: str) -> list[int]:
        """In the order of their first answers."""
        query = (
            "SELECT text FROM answers JOIN submissions ON number = submission "
            "WHERE author = ? AND role != 'start' ORDER BY answers.rowid"
        )
        return list(dict.fromkeys(text for (text,) in self._run(query, (author,))))

    def answered_by_one_other(self, author: str) -> list[int]:
        """Texts that one other person has labelled, unaided, and nobody else has touched."""
        query = (
            "SELECT text FROM answers JOIN submissions ON number = submission GROUP BY text "
            "HAVING count(DISTINCT author) = 1 AND min(author) NOT IN (?, '') AND min(role = 'answer') "
            "AND min(labels IS NOT NULL) ORDER BY min(number)"
        )
        return [text for (text,) in self._run(query, (author,))]

    # Texts that are with people

    def add_batch(
        self, suggestions: Mapping[int, list[str]], author: str = "", is_review: bool = False
    ) -> int:
        number = self._run(
            "INSERT INTO batches (time, author, is_review, last_submission, label_version) "
            "VALUES (?, ?, ?, ?, ?)",
            (time.time(), author, is_review, self._last("submissions"), self.label_history.version),
        ).lastrowid
        rows = ((number, text, json.dumps(labels)) for text, labels in suggestions.items())
        self._run_many("INSERT INTO asked VALUES (?, ?, ?)", rows)
        return number or 0

    def sent(self) -> dict[int, list[Sent]]:
        """Each time that a text went out in a file."""
        found: dict[int, list[Sent]] = {}
        for text, batch, author, version, labels in self._run(
            f"SELECT text, batch, author, {_label_version('batches')}, suggestions "
            "FROM asked JOIN batches ON number = batch ORDER BY asked.rowid"
        ):
            found.setdefault(text, []).append(Sent(batch, author, version, json.loads(labels)))
        return found

    def release(self, batch: int) -> None:
        self._run("INSERT INTO releases VALUES (?, ?)", (batch, time.time()))

    def batches_out(self) -> dict[int, dict[int, list[str]]]:
        """For each batch that waits for answers, its unanswered texts and their suggestions."""
        batches: dict[int, dict[int, list[str]]] = {}
        for batch, text, suggestions in self._run(
            "SELECT batch, text, suggestions FROM asked JOIN batches ON number = batch "
            "WHERE NOT is_review AND batch NOT IN (SELECT batch FROM releases) AND NOT EXISTS "
            "(SELECT 1 FROM answers WHERE answers.text = asked.text AND submission > last_submission) "
            "ORDER BY asked.rowid"
        ):
            batches.setdefault(batch, {})[text] = json.loads(suggestions)
        return batches

    def show(self, author: str, text: int) -> None:
        self._run("INSERT INTO shown VALUES (?, ?, ?)", (author, text, time.time()))

    def on_screen(self) -> dict[str, int]:
        """The text that each person was given last, if that was not long ago."""
        query = "SELECT author, text FROM shown WHERE time > ? ORDER BY time"
        return dict(self._run(query, (time.time() - HOLD_SECONDS,)))

    # Measurements

    def audit(self) -> dict[int, int]:
        """The audit sample in the order drawn, each text with the last submission before that."""
        return dict(self._run("SELECT text, last_submission FROM audit ORDER BY rowid"))

    def add_to_audit(self, texts: Iterable[int]) -> None:
        last = self._last("submissions")
        self._run_many("INSERT INTO audit VALUES (?, ?)", ((text, last) for text in texts))

    def progress(self) -> list[Progress]:
        rows = self._run(
            "SELECT labelled, metrics, time FROM estimates "
            "WHERE rowid > (SELECT max(last_estimate) FROM campaign) ORDER BY rowid"
        )
        return [Progress(labelled, json.loads(metrics), moment) for labelled, metrics, moment in rows]

    def add_progress(self, labelled: int, metrics: dict[str, float]) -> None:
        if [point[:2] for point in self.progress()[-1:]] != [(labelled, metrics)]:
            self._run("INSERT INTO estimates VALUES (?, ?, ?)", (labelled, json.dumps(metrics), time.time()))

    def _last(self, table: str) -> int:
        return self._run(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()[0]

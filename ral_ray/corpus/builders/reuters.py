"""Reuters-21578's ModApte split. The files are SGML with control characters, which XML parsers refuse."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.builders.steps import Built, collapsed, given_splits, required, shuffled
from ral_ray.corpus.files import open_text
from ral_ray.corpus.reader import Record
from ral_ray.corpus.tables.cells import joined
from ral_ray.errors import UserError

FILES = [f"reut2-{number:03}.sgm" for number in range(22)]
NAMES_FILE = "cat-descriptions_120396.txt"
ENCODING = "latin-1"  # The collection has a byte that is not UTF-8.
STORY = re.compile(
    r'<REUTERS TOPICS="(\w+)" LEWISSPLIT="([\w-]+)"[^>]* NEWID="(\d+)"[^>]*>(.*?)</REUTERS>', re.DOTALL
)
SIGN_OFF = re.compile(r"\breuter$", re.IGNORECASE)
NAME_AND_CODE = re.compile(r"^(\w.*?) +\(([A-Z-]+)\) *$", re.MULTILINE)


def build(source: Path) -> Built:
    stories = [story for file in required(source, *FILES) for story in _stories(file)]
    train = shuffled(record for split, record in stories if split == "TRAIN")
    test = [record for split, record in stories if split == "TEST"]
    tenth = len(train) // 10
    return Built(given_splits(train[tenth:], train[:tenth], test), _names(source / NAMES_FILE))


def _stories(file: Path) -> Iterator[tuple[str, Record]]:
    with open_text(file, ENCODING) as text:
        document = text.read()
    stories = STORY.findall(document)
    if not stories or len(stories) != document.count("<REUTERS "):
        raise UserError(f"{file}: not a whole file of Reuters-21578's <REUTERS> stories")
    for has_topics, split, key, story in stories:
        topics = re.findall(r"<D>(.*?)</D>", _element(story, "TOPICS"))
        # ModApte goes by the attribute, which can disagree with the list either way.
        if has_topics == "YES" and topics:
            # Stories that the publisher could not parse have neither title nor body.
            body = _element(story, "TEXT" if '<TEXT TYPE="UNPROC">' in story else "BODY")
            parts = _plain(_element(story, "TITLE")), SIGN_OFF.sub("", _plain(body))
            yield split, Record(key, joined(parts), topics)


def _element(story: str, tag: str) -> str:
    found = re.search(rf"<{tag}\b[^>]*>(.*?)</{tag}>", story, re.DOTALL)
    return found[1] if found else ""


def _plain(text: str) -> str:
    """unescape() also drops the references to control characters, such as `&#3;`."""
    return collapsed(html.unescape(text))


def _names(file: Path) -> dict[str, str]:
    """From lines such as `Shipping (SHIP)`. Not required, since copies of the stories often lack it."""
    if not file.is_file():
        return {}
    with open_text(file, ENCODING) as text:
        topics = text.read().partition("@heading")[0]  # Organisations and people follow, in the same form.
    return {code.lower(): name for name, code in NAME_AND_CODE.findall(topics)}

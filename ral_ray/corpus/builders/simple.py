"""The corpora whose publishers' files are plain lines or tables."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ral_ray.corpus.builders.steps import Built, collapsed, given_splits, random_splits, required, shuffled
from ral_ray.corpus.files import open_text, reading
from ral_ray.corpus.reader import Record
from ral_ray.corpus.readers.fasttext import FastTextReader
from ral_ray.corpus.readers.table import TableReader
from ral_ray.corpus.settings import Columns, DatasetConfig
from ral_ray.corpus.wording import counted
from ral_ray.errors import UserError

HALLMARKS = {
    "Activating invasion and metastasis": "invasion",
    "Avoiding immune destruction": "immune",
    "Cellular energetics": "energetics",
    "Enabling replicative immortality": "immortality",
    "Evading growth suppressors": "suppressors",
    "Genomic instability and mutation": "genomic",
    "Inducing angiogenesis": "angiogenesis",
    "Resisting cell death": "death",
    "Sustaining proliferative signaling": "proliferation",
    "Tumor promoting inflammation": "inflammation",
}


def cooking(source: Path) -> Built:
    """Question titles and tags from Cooking Stack Exchange, as fastText's tutorial packs them."""
    text_file, id_file = required(source, "cooking.stackexchange.txt", "cooking.stackexchange.id")
    questions = list(FastTextReader(text_file, DatasetConfig(path=str(text_file))).read(text_file))
    if not all(question.labels for question in questions):
        raise UserError(f"{text_file}: expected `__label__tag` words and a title on every line")
    with open_text(id_file, "utf-8") as text:
        ids = text.read().split()
    if len(ids) != len(questions):
        raise UserError(f"{id_file}: {counted(len(ids), 'id')} for {counted(len(questions), 'question')}")
    records = [question._replace(id=key) for key, question in zip(ids, questions, strict=True)]
    names = {tag: tag.replace("-", " ") for record in records for tag in record.labels or ()}
    return Built(random_splits(records), names)


def goemotions(source: Path) -> Built:
    """GoEmotions' official splits: a comment, its emotions' numbers and an id in each row, with no header."""
    names_file, *files = required(source, "emotions.txt", "train.tsv", "dev.tsv", "test.tsv")
    with open_text(names_file, "utf-8") as text:
        emotions = {str(number): name for number, name in enumerate(text.read().split())}

    def comments(file: Path) -> Iterator[Record]:
        for place, (comment, listed, key) in _rows(
            file, "a comment, its emotions and an id", 3, delimiter="\t"
        ):
            if not emotions.keys() >= set(numbers := listed.split(",")):
                raise UserError(f"{place}: expected numbers of lines in emotions.txt after the comment")
            yield Record(key, collapsed(comment), [emotions[number] for number in numbers])

    return Built(given_splits(*map(comments, files)), {})


def hallmarks(source: Path) -> Built:
    """A file of sentences for each abstract, and one with a path in the taxonomy for each finding."""
    abstracts = []
    for file in sorted(source.glob("text/*.txt")):
        with open_text(file, "utf-8") as text, open_text(source / "labels" / file.name, "utf-8") as labels:
            abstract, findings = collapsed(text.read()), labels.read()
        abstracts.append(
            Record(file.stem, abstract, [key for name, key in HALLMARKS.items() if name in findings])
        )
    if not abstracts:
        raise UserError(f"{source}: no text/*.txt is here; give the folder that holds `text` and `labels`")
    order = shuffled(abstracts)
    splits = given_splits(order[:1150], order[1150:1350], order[1350:], cut=False)
    return Built(splits, {key: name for name, key in HALLMARKS.items()})


def eurlex10(source: Path) -> Built:
    """A law in each row, with a 0/1 column for each of ten EuroVoc concepts."""
    dev, test = (_table(file, "comment_text") for file in required(source, "dev.csv", "test.csv"))
    test = shuffled(test)
    return Built(_numbered_splits(test[1300:] + dev, test[1000:1300], test[:1000]), {})


def gnad(source: Path) -> Built:
    """The test file of 10kGNAD: a section and an article in each row, with no header."""
    [file] = required(source, "test.csv")
    rows = _rows(file, "a section and an article", 2, delimiter=";", quotechar="'")
    order = shuffled(Record("", article.strip(), [section]) for _, (section, article) in rows)
    return Built(_numbered_splits(order[400:], order[300:400], order[:300]), {})


def banking77(source: Path) -> Built:
    """A customer's question and its intent in each row."""
    train, test = (_table(file, "text", "category") for file in required(source, "train.csv", "test.csv"))
    train = shuffled(train)
    names = {key: key.replace("_", " ") for record in train + test for key in record.labels or ()}
    return Built(_numbered_splits(train[1000:], train[:1000], test), names)


def _numbered_splits(*splits: Iterable[Record]) -> dict[str, list[Record]]:
    """For sources that have no ids. The texts stay whole."""
    train, validation, test = (
        [record._replace(id=f"{name}-{number}") for number, record in enumerate(records)]
        for name, records in zip(("train", "validation", "test"), splits, strict=True)
    )
    return given_splits(train, validation, test, cut=False)


def _table(file: Path, text: str, labels: str | None = None) -> list[Record]:
    dataset = DatasetConfig(path=str(file), columns=Columns(text=text, labels=labels), label_separator="|")
    records = list(TableReader(file, dataset).read(file))
    if any(record.labels is None for record in records):
        raise UserError(f"{file}: expected a text and its labels in every row")
    return records


def _rows(file: Path, expected: str, width: int, **dialect: Any) -> Iterator[tuple[str, list[str]]]:
    """Each row's place, for messages, and its cells."""
    with reading(file, csv.Error), open_text(file, "utf-8") as text:
        rows = csv.reader(text, **dialect)
        for cells in filter(None, rows):
            place = f"{file}, line {rows.line_num}"
            if len(cells) != width:
                raise UserError(f"{place}: expected {expected}, with {dialect['delimiter']!r} between them")
            yield place, cells

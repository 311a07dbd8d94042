"""The steps that the builders share."""

import random
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ral_ray.corpus.reader import Record
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError

MAX_CHARACTERS = 3000
SEED = 0  # for Python's generator and not a named stream, because that is what made the study's splits


class Built(NamedTuple):
    splits: dict[str, list[Record]]  # train, validation and test
    label_names: dict[str, str]  # only those that the source gives


def required(source: Path, *names: str) -> list[Path]:
    if missing := [name for name in names if not (source / name).is_file()]:
        raise UserError(f"{source}: missing {examples(missing)}; see docs/corpora.md for the files to get")
    return [source / name for name in names]


def collapsed(text: str) -> str:
    return " ".join(text.split())


def distinct(records: Iterable[Record], seen: set[str], cut: bool = True) -> list[Record]:
    """Cuts the texts and keeps those not in `seen`, adding them to it."""
    kept = []
    for record in records:
        text = record.text
        if cut and len(text) > MAX_CHARACTERS:
            text = text[:MAX_CHARACTERS].rsplit(" ", 1)[0]
        if text and text not in seen:
            seen.add(text)
            kept.append(record._replace(text=text))
    return kept


def shuffled(records: Iterable[Record]) -> list[Record]:
    order = list(records)
    random.Random(SEED).shuffle(order)
    return order


def given_splits(
    train: Iterable[Record], validation: Iterable[Record], test: Iterable[Record], *, cut: bool = True
) -> dict[str, list[Record]]:
    # Test comes first, so that its copy of a shared text is the one that stays.
    seen: set[str] = set()
    test, validation, train = (distinct(records, seen, cut) for records in (test, validation, train))
    return {"train": train, "validation": validation, "test": test}


def random_splits(records: Iterable[Record]) -> dict[str, list[Record]]:
    """80/10/10."""
    order = shuffled(sorted(distinct(records, set()), key=lambda record: record.id))
    tenth = len(order) // 10
    return {"train": order[2 * tenth :], "validation": order[:tenth], "test": order[tenth : 2 * tenth]}

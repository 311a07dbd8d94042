"""GoEmotions' official splits: a comment, its emotions' numbers and an id in each row, with no header."""

import csv
from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.builders.steps import Built, collapsed, given_splits, required
from ral_ray.corpus.files import open_text, reading
from ral_ray.corpus.reader import Record
from ral_ray.errors import UserError


def build(source: Path) -> Built:
    names_file, *files = required(source, "emotions.txt", "train.tsv", "dev.tsv", "test.tsv")
    with open_text(names_file, "utf-8") as text:
        emotions = {str(number): name for number, name in enumerate(text.read().split())}
    return Built(given_splits(*(_comments(file, emotions) for file in files)), {})


def _comments(file: Path, emotions: dict[str, str]) -> Iterator[Record]:
    with reading(file, csv.Error), open_text(file, "utf-8") as text:
        rows = csv.reader(text, delimiter="\t")
        for cells in filter(None, rows):
            if len(cells) != 3 or not emotions.keys() >= set(numbers := cells[1].split(",")):
                raise UserError(
                    f"{file}, line {rows.line_num}: expected a comment, numbers of lines in emotions.txt "
                    "and an id, with tabs between them"
                )
            yield Record(cells[2], collapsed(cells[0]), [emotions[number] for number in numbers])

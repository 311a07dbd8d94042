"""arXiv's metadata snapshot: JSON Lines, with the categories in one string."""

import re
from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.reader import Reader, Record, leaves
from ral_ray.corpus.tables.cells import LabelLists, as_text, joined, normalised
from ral_ray.corpus.tables.table import Row, Table

SIGNS = (r'"id":\s*"(\d{4}\.\d{4,5}|[a-zA-Z.-]+/\d{7})"', r'"abstract":', r'"categories":\s*"[\w. -]+"')


class ArxivReader(Reader):
    fields = "arXiv: id from 'id', text from 'title' and 'abstract', labels from 'categories'"

    def recognises(self) -> bool:
        head = self.head()
        return all(re.search(sign, head) for sign in SIGNS)

    def read(self, file: Path) -> Iterator[Record]:
        table = Table(file, self.dataset)
        key, title, abstract, categories = map(table.require, ("id", "title", "abstract", "categories"))
        lists = LabelLists(" ")

        def record(row: Row) -> Record:
            # The source wraps its lines at a fixed width.
            text = joined(normalised(as_text(row.get(part))) for part in (title, abstract))
            labels = lists.parse(row.get(categories))
            return Record(as_text(row.get(key)), text, labels and leaves(labels, _is_above))

        return table.map(record)


def _is_above(archive: str, category: str) -> bool:
    return category.startswith(f"{archive}.")

"""A text per line: in fastText's format, with a `__label__` word for each label, or plain."""

import re
from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.files import lines_of, open_text
from ral_ray.corpus.reader import Reader, Record
from ral_ray.corpus.settings import split_suffix
from ral_ray.corpus.tables.cells import as_label
from ral_ray.corpus.tables.grids import DELIMITERS, HEADER_SEARCH_ROWS
from ral_ray.corpus.tables.names import USUAL_NAMES, plain
from ral_ray.corpus.wording import counted

LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


class FastTextReader(Reader):
    fields = "fastText: labels from the __label__ words, text from the rest of the line"

    def recognises(self) -> bool:
        lines = [line for line in self.head().split("\n") if line.strip()]
        return bool(lines) and 2 * sum(LABEL.search(line) is not None for line in lines) >= len(lines)

    def read(self, file: Path) -> Iterator[Record]:
        meaning, bare = self.dataset.blank_labels, 0
        with open_text(file, self.dataset.encoding) as text:
            for line in filter(str.strip, lines_of(text, file)):
                labels = list(map(as_label, LABEL.findall(line)))
                bare += not labels
                is_labelled = labels or meaning != "unlabelled"
                yield Record("", LABEL.sub("", line).strip(), labels if is_labelled else None)
        if bare and meaning is None:
            self.problems.append(
                f"Read {counted(bare, 'line')} of {file.name} without a __label__ as no label applying; "
                "`blank_labels` sets this."
            )


class LinesReader(Reader):
    """A text per line, and no labels."""

    fields = "plain lines: each is a text, and there are no labels"

    def recognises(self) -> bool:
        """A .txt file, unless it has a header or the same delimiters in every line."""
        if split_suffix(self.first_file())[1] != ".txt" or self.dataset.columns.names():
            return False
        lines = list(filter(str.strip, self.head().split("\n")))[:HEADER_SEARCH_ROWS]
        cells = (plain(cell.strip('"')) for line in lines for cell in re.split(f"[{DELIMITERS}]", line))
        is_table = any(all(mark in line for line in lines) for mark in DELIMITERS)
        return not is_table and USUAL_NAMES.isdisjoint(cells)

    def read(self, file: Path) -> Iterator[Record]:
        with open_text(file, self.dataset.encoding) as text:
            yield from (Record("", line, None) for line in lines_of(text, file) if line.strip())

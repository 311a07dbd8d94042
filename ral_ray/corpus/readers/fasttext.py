"""fastText's format: a text per line, with a `__label__` word for each label."""

import re
from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.files import lines_of, open_text
from ral_ray.corpus.reader import Reader, Record
from ral_ray.corpus.tables.cells import as_label

LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


class FastTextReader(Reader):
    fields = "fastText: labels from the __label__ words, text from the rest of the line"

    def recognises(self) -> bool:
        lines = [line for line in self.head().split("\n") if line.strip()]
        return bool(lines) and 2 * sum(LABEL.search(line) is not None for line in lines) >= len(lines)

    def read(self, file: Path) -> Iterator[Record]:
        with open_text(file, self.dataset.encoding) as text:
            for line in filter(str.strip, lines_of(text, file)):
                yield Record("", LABEL.sub("", line).strip(), list(map(as_label, LABEL.findall(line))))

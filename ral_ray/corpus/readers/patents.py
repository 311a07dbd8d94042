"""PatentsView's tables of titles, abstracts and CPC classes, joined on `patent_id`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.layout import companion
from ral_ray.corpus.reader import Reader, Record
from ral_ray.corpus.settings import Columns, split_suffix
from ral_ray.corpus.tables.cells import as_text, joined
from ral_ray.corpus.tables.table import Table
from ral_ray.errors import UserError

TITLES, ABSTRACTS, CLASSES = "g_patent", "g_patent_abstract", "g_cpc_current"
# CPC's groups number in the hundreds of thousands. Its subclasses are about as many as the paper's labels.
DEFAULT_LEVEL = "cpc_subclass"


class PatentsReader(Reader):
    fields = "PatentsView: id from 'patent_id', text from title and abstract, labels from CPC"
    obeys_columns = True

    def recognises(self) -> bool:
        titles = self._titles()
        return titles is not None and split_suffix(titles)[0] == TITLES

    def files(self) -> dict[SplitName, list[Path]]:
        titles = self._titles()
        if titles is None:
            raise UserError(f"{self.path}: found no {TITLES}.tsv in this folder")
        return {"pool": [titles]}

    def read(self, file: Path) -> Iterator[Record]:
        classes = self._classes()
        titles = dict(self._column(file, "patent_title"))
        # Abstracts are the bulk of the data, so they are streamed past the two smaller tables.
        if abstracts := companion(self.path, ABSTRACTS):
            for key, abstract in self._column(abstracts, "patent_abstract"):
                if key in titles:
                    yield Record(key, joined([titles.pop(key), abstract]), classes.get(key))
        else:
            self.problems.append(f"The texts are titles only, because {ABSTRACTS}.tsv is missing.")
        for key, title in titles.items():
            yield Record(key, title, classes.get(key))

    def _titles(self) -> Path | None:
        return companion(self.path, TITLES) if self.path.is_dir() else self.path

    def _classes(self) -> dict[str, tuple[str, ...]]:
        file = companion(self.path, CLASSES)
        if file is None:
            self.problems.append(f"The labels are in {CLASSES}.tsv, which is missing.")
            return {}
        classes: dict[str, tuple[str, ...]] = {}
        for key, code in self._column(file, self.dataset.columns.label_column(DEFAULT_LEVEL)):
            if code and code not in classes.get(key, ()):
                classes[key] = (*classes.get(key, ()), sys.intern(code))
        return classes

    def _column(self, file: Path, name: str) -> Iterator[tuple[str, str]]:
        # Named as settings, since that is how the header and the delimiter are found.
        table = Table(file, self.dataset.model_copy(update={"columns": Columns(id="patent_id", text=name)}))
        key, column = map(table.require, ("patent_id", name))
        return table.map(lambda row: (as_text(row.get(key)), as_text(row.get(column))))

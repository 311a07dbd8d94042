"""EURLEX57K, as JSON Lines or as folders with a JSON file per law."""

from collections.abc import Iterator
from pathlib import Path

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.layout import SPLIT_WORDS, companion, data_files
from ral_ray.corpus.reader import Reader, Record, read_label_names
from ral_ray.corpus.tables.cells import LabelLists, as_text, joined
from ral_ray.corpus.tables.table import Row, Table


class EurlexReader(Reader):
    fields = "EURLEX57K: id from 'celex_id', text from title to main body, labels from the concepts"

    def recognises(self) -> bool:
        head = self.head()
        return '"celex_id"' in head and '"main_body"' in head

    def files(self) -> dict[SplitName, list[Path]]:
        # The archive may have been unpacked with or without its `dataset` folder.
        folders = [root / word for root in (self.path, self.path / "dataset") for word in SPLIT_WORDS]
        found = {SPLIT_WORDS[folder.name]: data_files(folder) for folder in folders if folder.is_dir()}
        return {split: files for split, files in found.items() if files} or super().files()

    def read(self, file: Path) -> Iterator[Record]:
        table = Table(file, self.dataset)
        key, main_body = map(table.require, ("celex_id", "main_body"))
        opening = table.find(["title", "header", "recitals"])
        concepts = table.require("concepts" if table.find(["concepts"]) else "eurovoc_concepts")
        lists = LabelLists(self.dataset.label_separator)

        def record(row: Row) -> Record:
            articles = row.get(main_body)
            text = joined([*map(row.get, opening), *(articles if isinstance(articles, list) else [articles])])
            return Record(as_text(row.get(key)), text, lists.parse(row.get(concepts)))

        return table.map(record)

    def label_names(self) -> dict[str, str]:
        file = companion(self.path, "eurlex57k", "eurovoc_en", "eurovoc_concepts")
        if file is None or file == self.path:
            return super().label_names()
        if file.suffix == ".json":
            return read_label_names(file, self.dataset.encoding)
        table = Table(file, self.dataset)
        key, title = map(table.require, ("id", "title"))
        return dict(table.map(lambda row: (as_text(row.get(key)), as_text(row.get(title)))))

"""Datasets of the Hugging Face library: by their name on the hub, or as `save_to_disk` left them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.layout import SPLIT_WORDS
from ral_ray.corpus.readers.table import TableReader
from ral_ray.corpus.settings import HUB_PREFIX, DatasetConfig
from ral_ray.corpus.tables.grids import NumberedRows
from ral_ray.corpus.tables.table import SAMPLE_ROWS, Table
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError


class HuggingFaceReader(TableReader):
    """Each split stands for a file, under the path `dataset/split`."""

    def recognises(self) -> bool:
        marks = (["dataset_dict.json"], ["state.json", "dataset_info.json"])
        return self.dataset.is_on_hub or any(all((self.path / name).is_file() for name in m) for m in marks)

    def files(self) -> dict[SplitName, list[Path]]:
        if unused := [name for name in self._splits if self.path / name not in self._used]:
            self.problems.append(f"Did not read {counted(len(unused), 'split')} ({examples(unused)}).")
        return self.split_files

    @cached_property
    def split_files(self) -> dict[SplitName, list[Path]]:
        names = list(self._splits)
        if len(names) == 1:
            return {"pool": [self.path / names[0]]}
        if not (found := {SPLIT_WORDS[name]: [self.path / name] for name in names if name in SPLIT_WORDS}):
            raise UserError(f"{self.path}: none of the splits {examples(names)} is train, validation or test")
        return found

    def table(self, file: Path) -> Table:
        return _SplitTable(file, self.dataset, self._splits[file.name])

    @property
    def _used(self) -> set[Path]:
        return {file for files in self.split_files.values() for file in files}

    @cached_property
    def _splits(self) -> dict[str, Any]:
        import datasets  # Slow to import, and seldom needed.

        # A load would otherwise report itself to a counter of downloads.
        datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
        with _loading(self.path):
            if self.dataset.is_on_hub:
                loaded = datasets.load_dataset(
                    self.dataset.path.removeprefix(HUB_PREFIX), self.dataset.subset
                )
            else:
                loaded = datasets.load_from_disk(str(self.path))
        return dict(loaded) if isinstance(loaded, dict) else {"train": loaded}


class _SplitTable(Table):
    def __init__(self, file: Path, dataset: DatasetConfig, split: Any) -> None:
        super().__init__(file, dataset)
        self._split = split

    def numbered_rows(self) -> NumberedRows:
        features = self._split.features
        # Through Arrow, so that a column of pictures or sounds is never decoded.
        batches = self._split.with_format("arrow").iter(SAMPLE_ROWS)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            yield number, {column: _with_names(cell, features[column]) for column, cell in row.items()}


def _with_names(cell: Any, feature: Any) -> Any:
    """Classes are stored as numbers, of which -1 means that nobody has labelled the row."""
    classes = getattr(feature, "feature", feature)  # that of the items, in a column of lists
    if cell is None or not hasattr(classes, "int2str"):
        return cell
    numbers = cell if isinstance(cell, list) else [cell]
    return None if -1 in numbers else classes.int2str(numbers)


@contextmanager
def _loading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the library, the hub client and Arrow each have failures of their own
        cause = " ".join(str(error).split())[:300]
        hint = "; set `subset`" if "Config name is missing" in cause else ""
        raise UserError(f"{path}: cannot be loaded: {cause}{hint}") from error

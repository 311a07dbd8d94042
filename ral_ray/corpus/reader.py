"""What a format implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.files import open_text, read_json
from ral_ray.corpus.layout import LABEL_NAMES_FILE, split_files
from ral_ray.corpus.settings import BINARY_SUFFIXES, DatasetConfig, split_suffix
from ral_ray.errors import UserError

HEAD_CHARACTERS = 200_000
TITLE = "(title)"  # the key in `Record.extra` of the title with which the text starts


class Record(NamedTuple):
    id: str  # empty where the source has none
    text: str
    labels: Sequence[str] | None  # None: nobody labelled it. Empty: no label applies.
    split: SplitName | None = None  # None: the split of its file
    extra: Mapping[str, str] | None = None  # the row's other cells, for a caller that asked for them


class Reader(ABC):
    """Streams the records of one dataset. Only `read` is required."""

    obeys_columns = False  # whether the `columns` setting means anything to this format
    fields = ""  # the format's name, and where its ids, texts and labels stand
    # For a text that recurs with other labels. `find` lets the rows decide, and `ask` stops.
    repeats: Literal["first", "join", "find", "ask"] = "first"

    def __init__(self, path: Path, dataset: DatasetConfig) -> None:
        self.path = path
        self.dataset = dataset
        self.problems: list[str] = []

    @property
    def source(self) -> str:
        """One line on where the ids, texts and labels came from. Asked after all files are read."""
        return f"Read as {self.fields}." if self.fields else f"Read by {type(self).__name__}."

    @property
    def notes(self) -> list[str]:
        return [self.source, *self.problems]

    @abstractmethod
    def read(self, file: Path) -> Iterator[Record]: ...

    def recognises(self) -> bool:
        """Whether the data is plainly in this format. Asked only when the config names none."""
        return False

    def files(self) -> dict[SplitName, list[Path]]:
        return split_files(self.path)

    def label_names(self) -> dict[str, str]:
        """Descriptions by label key. Asked after all files are read."""
        file = self.path / LABEL_NAMES_FILE
        return read_label_names(file, self.dataset.encoding) if file.is_file() else {}

    def first_file(self) -> Path:
        files = self.files()
        return (files.get("pool") or next(iter(files.values())))[0]

    def head(self) -> str:
        """The start of the dataset's first file, to recognise it by. Empty for a binary format."""
        file = self.first_file()
        if split_suffix(file)[1] in BINARY_SUFFIXES:
            return ""
        with open_text(file, self.dataset.encoding) as text:
            return text.read(HEAD_CHARACTERS)


def read_label_names(file: Path, encoding: str) -> dict[str, str]:
    """From `{key: name}`, `{key: {"label": name}}`, or a list of names for the labels 0, 1, ..."""
    entries = read_json(file, encoding)
    if isinstance(entries, list):
        entries = dict(enumerate(entries))
    if isinstance(entries, dict):
        names = {
            str(key): name.get("label") if isinstance(name, dict) else name for key, name in entries.items()
        }
        if all(name is None or isinstance(name, str) for name in names.values()):
            return {key.strip(): (name or "").strip() for key, name in names.items()}
    raise UserError(f'{file}: expected a name for each label, as in {{"acq": "Acquisitions"}}')


def leaves(labels: Iterable[str], is_above: Callable[[str, str], bool]) -> list[str]:
    """Flattens a hierarchy to a text's most specific labels: those above none of its others."""
    distinct = sorted(set(labels))
    return [
        label for label in distinct if not any(is_above(label, other) for other in distinct if other != label)
    ]

"""A folder for each label and a text file for each text, as scikit-learn and Keras lay them out."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.files import lines_of, open_text, reading
from ral_ray.corpus.layout import SPLIT_WORDS, data_files
from ral_ray.corpus.reader import Reader, Record
from ral_ray.corpus.settings import split_suffix
from ral_ray.corpus.tables.cells import as_label
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError

UNLABELLED = ("unsup", "unlabelled", "unlabeled")


class FoldersReader(Reader):
    fields = "a folder per label: id from the path, text from the file, labels from its folder's name"
    repeats = "join"  # A text with two labels lies in two folders.

    def recognises(self) -> bool:
        return self.path.is_dir() and not data_files(self.path) and bool(self._texts)

    def files(self) -> dict[SplitName, list[Path]]:
        if not self._texts:
            raise UserError(f"{self.path}: found no folders of .txt files")
        used = {file for files in self._texts.values() for file in files}
        if unused := [
            file.name for file in _visible(self.path, "**/*") if file.is_file() and file not in used
        ]:
            self.problems.append(f"Did not read {counted(len(unused), 'file')} ({examples(unused)}).")
        return self._texts

    def read(self, file: Path) -> Iterator[Record]:
        label = as_label(file.parent.name)
        with open_text(file, self.dataset.encoding) as text:
            key = file.relative_to(self.path).as_posix()
            yield Record(key, "".join(lines_of(text, file)), None if label.lower() in UNLABELLED else [label])

    @cached_property
    def _texts(self) -> dict[SplitName, list[Path]]:
        splits = {
            SPLIT_WORDS[f.name.lower()]: f for f in _visible(self.path, "*/") if f.name.lower() in SPLIT_WORDS
        }
        # A folder such as `training` that holds the texts itself is a label.
        has_splits = any(_visible(folder, "*/") for folder in splits.values())
        roots: dict[SplitName, Path] = splits if has_splits else {"pool": self.path}
        found = {split: list(filter(_is_text, _visible(root, "*/*"))) for split, root in roots.items()}
        return {split: files for split, files in found.items() if files}


def _is_text(file: Path) -> bool:
    stem, suffix = split_suffix(file)
    return file.is_file() and (suffix == ".txt" or file.suffix in (".md", ".eml") or "." not in stem + suffix)


def _visible(folder: Path, pattern: str) -> list[Path]:
    with reading(folder):
        found = sorted(folder.glob(pattern))
    return [
        path for path in found if not any(p.startswith((".", "__")) for p in path.relative_to(folder).parts)
    ]

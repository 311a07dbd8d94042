"""Finds the files of a dataset and the split that each one holds."""

import re
from pathlib import Path

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.files import reading
from ral_ray.corpus.settings import split_suffix
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError

LABEL_NAMES_FILE = "labels.json"
SPLIT_WORDS: dict[str, SplitName] = {
    "train": "pool",
    "training": "pool",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "dev": "validation",
    "test": "test",
}
ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".7z", ".bz2", ".xz")
NOT_DATA = (".", "~$", "readme", "license", "licence")  # "~$" starts Excel's lock files


def data_files(folder: Path) -> list[Path]:
    with reading(folder):
        return [
            file
            for file in sorted(folder.iterdir())
            if file.is_file()
            and (split_suffix(file)[1] or _stem(file).rpartition(".")[2] in SPLIT_WORDS)
            and file.name != LABEL_NAMES_FILE
            and not file.name.lower().startswith(NOT_DATA)
        ]


def companion(path: Path, *stem_endings: str) -> Path | None:
    """The data file with such a name in the dataset's folder, or beside the dataset's file."""
    files = data_files(path if path.is_dir() else path.parent)
    return next((file for file in files if _stem(file).endswith(stem_endings)), None)


def split_files(path: Path) -> dict[SplitName, list[Path]]:
    """A dataset in a single file is all pool, whatever the file's name."""
    if not path.is_dir():
        if path.name.lower().endswith(ARCHIVE_ENDINGS):
            raise UserError(f"{path}: this is an archive; unpack it and give the file or folder inside")
        return {"pool": [path]}
    files = data_files(path)
    if len(files) == 1:
        return {"pool": files}
    found: dict[SplitName, list[Path]] = {}
    for file in files:
        splits = {SPLIT_WORDS[word] for word in re.findall(r"[a-z]+", _stem(file)) if word in SPLIT_WORDS}
        if len(splits) == 1:
            found.setdefault(splits.pop(), []).append(file)
    if not files:
        raise UserError(
            f"{path}: found no data file here; a dataset's folder holds tables such as train.csv, "
            "or a folder of .txt files for each label"
        )
    if not found:
        raise UserError(
            f"{path}: no file here is named train, validation or test; give one file, "
            "name them so, or put text files in a folder for each label"
        )
    # Otherwise a held-out split would be read in place of the training data.
    if "pool" not in found and (unnamed := [f for f in files if not any(f in own for own in found.values())]):
        raise UserError(
            f"{path}: no file here is named train; give that name to one of "
            f"{examples([file.name for file in unnamed])}, or give a single file"
        )
    return {split: _one_file_or_shards(candidates) for split, candidates in found.items()}


def _stem(file: Path) -> str:
    return split_suffix(file)[0].lower()


def _one_file_or_shards(files: list[Path]) -> list[Path]:
    """`train.csv` wins over `train_old.csv`. Names that differ only in numbers are parts of one split."""
    files = [file for file in files if _stem(file) in SPLIT_WORDS] or files
    if len({re.sub(r"\d+", "", file.name) for file in files}) > 1:
        names = examples([file.name for file in files])
        raise UserError(f"{files[0].parent}: {names} could each be the same split; keep one")
    return files

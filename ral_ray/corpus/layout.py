"""Finds the files of a dataset and the split that each one holds."""

import re
from pathlib import Path

from ral_ray.corpus.corpus import SplitName
from ral_ray.corpus.settings import split_suffix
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


def split_files(path: Path) -> dict[SplitName, list[Path]]:
    """A dataset in a single file is all pool, whatever the file's name."""
    if not path.is_dir():
        return {"pool": [path]}
    files = [
        file for file in sorted(path.iterdir()) if split_suffix(file)[1] and file.name != LABEL_NAMES_FILE
    ]
    if len(files) == 1:
        return {"pool": files}
    found: dict[SplitName, list[Path]] = {}
    for file in files:
        if split := SPLIT_WORDS.get(re.split(r"[\W_]", file.name.lower())[0]):
            found.setdefault(split, []).append(file)
    if not found:
        raise UserError(f"{path}: found no train, validation or test file in this folder")
    return found

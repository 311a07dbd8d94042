"""Runs a builder and writes its dataset folder."""

import gzip
import json
from pathlib import Path
from pkgutil import resolve_name

from ral_ray.corpus.builders import BUILDERS
from ral_ray.corpus.builders.steps import Built
from ral_ray.corpus.layout import LABEL_NAMES_FILE
from ral_ray.corpus.wording import counted
from ral_ray.errors import UserError
from ral_ray.util.files import write_atomically
from ral_ray.util.plugins import suggest


def build_folder(name: str, source: Path, folder: Path) -> str:
    """Returns a line that says what was written."""
    if name not in BUILDERS:
        raise UserError(f"cannot build '{name}'; {suggest(name, BUILDERS)}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists and is not an empty folder; choose another name")
    if not source.is_dir():
        raise UserError(f"{source}: not a folder; unpack the download and give the folder with its files")

    built: Built = resolve_name(BUILDERS[name])(source)
    if empty := [split for split, records in built.splits.items() if not records]:
        raise UserError(f"{source}: no text is left for the {empty[0]} split; are these the whole files?")

    keys = sorted({key for records in built.splits.values() for row in records for key in row.labels or ()})
    names = {key: built.label_names.get(key, key) for key in keys}
    write_atomically(folder / LABEL_NAMES_FILE, json.dumps(names, indent=1, ensure_ascii=False).encode())
    # Train comes last, so that an interrupted build cannot pass for a dataset without held-out files.
    for split in ("test", "validation", "train"):
        rows = (
            {"id": record.id, "text": record.text, "labels": sorted(set(record.labels or ()))}
            for record in built.splits[split]
        )
        lines = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)
        # With no time stamp, the same source gives the same bytes.
        write_atomically(folder / f"{split}.jsonl.gz", gzip.compress(lines.encode(), mtime=0))

    sizes = ", ".join(f"{len(records):,} {split}" for split, records in built.splits.items())
    named = len(names.keys() & built.label_names.keys())
    return f"{folder}: {sizes}; {counted(len(keys), 'label')}, {named:,} with a name"

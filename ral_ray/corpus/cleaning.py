"""Removes the rows that would corrupt a result, and says what it removed."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ral_ray.corpus.rows import SPLITS, RecordTable
from ral_ray.corpus.wording import EXAMPLES_SHOWN, counted, examples

Drop = Callable[[NDArray[np.intp], str], None]


def dropping(rows: RecordTable, problems: list[str]) -> tuple[NDArray[np.bool_], Drop]:
    """Marks the rows that have a text, and gives a function that unmarks more of them and says why."""
    usable = np.ones(len(rows.ids), bool)

    def drop(numbers: NDArray[np.intp], reason: str) -> None:
        numbers = numbers[usable[numbers]]
        if len(numbers):
            usable[numbers] = False
            ids = rows.ids.take(np.sort(numbers)[: EXAMPLES_SHOWN + 1]).to_pylist()
            problems.append(f"Dropped {counted(len(numbers), 'row')} {reason} ({examples(ids)}).")

    drop(np.flatnonzero(pc.binary_length(rows.texts).to_numpy() == 0), "with no text")
    return usable, drop


def usable_rows(rows: RecordTable, problems: list[str]) -> NDArray[np.bool_]:
    """Marks the rows that have a text and labels, keeping one copy of each text."""
    usable, drop = dropping(rows, problems)
    # With no labels anywhere, the texts are all that there is to look at.
    if rows.is_labelled.any():
        drop(np.flatnonzero(~rows.is_labelled), "that nobody has labelled")

    # Test comes first, so that its copy of a shared text is the one that stays.
    held_out = np.empty(0, np.uint64)
    for split in (split for split in reversed(SPLITS) if split in rows.by_split):
        numbers = rows.by_split[split][usable[rows.by_split[split]]]
        hashes = rows.text_hashes[numbers]
        distinct, firsts = np.unique(hashes, return_index=True)
        drop(numbers[np.isin(hashes, held_out)], f"from {split} whose text is in a held-out split too")
        place = f" in {split}" if len(rows.by_split) > 1 else ""
        drop(np.delete(numbers, firsts), f"repeating an earlier text{place}")
        held_out = np.concatenate([held_out, distinct])
    return usable


def unique_ids(
    ids: pa.LargeStringArray, usable: NDArray[np.bool_], problems: list[str]
) -> pa.LargeStringArray:
    """Among the usable rows, an id's first holder keeps it and the others get `#2`, `#3`, ..."""
    if pc.count_distinct(ids.filter(usable)).as_py() == usable.sum():
        return ids
    names: list[str] = ids.to_pylist()
    taken = set(names)
    copies: dict[str, int] = {}
    renamed = []
    for number in np.flatnonzero(usable):
        name = names[number]
        if name in copies:
            while names[number] in taken:
                copies[name] += 1
                names[number] = f"{name}#{copies[name]}"
            taken.add(names[number])
            renamed.append(names[number])
        copies.setdefault(name, 1)
    problems.append(f"Renamed {counted(len(renamed), 'repeated id')} ({examples(renamed)}).")
    return pa.array(names, pa.large_string())

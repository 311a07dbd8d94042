"""Joins the spellings of one label, such as `Pump`, `pump` and `pump.`, or `3` and `3.0`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from ral_ray.corpus.rows import RecordTable
from ral_ray.corpus.wording import counted, examples

_WHOLE_NUMBER = re.compile(r"-?\d+(\.0)?")


def with_one_spelling(rows: RecordTable, declared: Collection[str], problems: list[str]) -> RecordTable:
    """Each label under its `declared` spelling, or else its commonest. Two declared ones stay apart."""
    # pandas writes whole numbers as 3.0 if their column has a gap. Beside 3.1, that is a code of its own.
    are_numbers = all(map(_WHOLE_NUMBER.fullmatch, rows.label_keys))

    def whole(key: str) -> str:
        return key.removesuffix(".0") if are_numbers else key

    def folded(key: str) -> str:
        return unicodedata.normalize("NFKC", whole(key)).casefold().rstrip(".")

    meant, commonest = defaultdict(list), dict[str, str]()
    for key in declared:
        meant[folded(key)].append(key)
    for column in np.argsort(-rows.labels.sum(axis=0), kind="stable"):
        commonest.setdefault(folded(key := rows.label_keys[column]), whole(key))
    choices = [meant[folded(key)] or [commonest[folded(key)]] for key in rows.label_keys]
    spelled = [key if among[1:] else among[0] for key, among in zip(rows.label_keys, choices, strict=True)]
    if not (changed := [pair for pair in zip(rows.label_keys, spelled, strict=True) if pair[0] != pair[1]]):
        return rows
    before, after = zip(*changed, strict=True)
    problems.append(
        f"Read {counted(len(changed), 'label')} ({examples(before)}) as {examples(after)}; "
        "`similar_labels=keep` takes them as written."
    )
    column_of = {key: column for column, key in enumerate(dict.fromkeys(spelled))}
    places = (np.arange(len(spelled)), [column_of[key] for key in spelled])
    joining = csr_array((np.ones(len(spelled), bool), places))
    return replace(rows, labels=rows.labels @ joining, label_keys=list(column_of))

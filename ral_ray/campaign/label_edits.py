"""Adds, renames, merges and removes labels, and gives them aims. The answers stay as they were given."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ral_ray.campaign.label_history import REMOVED, LabelChange
from ral_ray.campaign.labels import checked_labels, nearest
from ral_ray.campaign.record import Aim, Record
from ral_ray.corpus.tables.cells import as_label
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError

SOURCE = Path("labels")


def add_labels(record: Record, labels: Mapping[str, str]) -> None:
    """A label that is there already gets the new description."""
    earlier = record.labels()
    merged = checked_labels([*earlier.items(), *labels.items()], SOURCE)
    record.change_labels(LabelChange(key, text) for key, text in merged.items() if earlier.get(key) != text)


def rename(record: Record, label: str, name: str) -> None:
    key, [new] = _existing(record, label), checked_labels([(name, "")], SOURCE)
    if new in record.labels():
        raise UserError(f"there is a label {examples([new])} already; `merge` joins two labels")
    record.set_aim(new, record.aims().get(key))
    _retire(record, key, new)


def merge(record: Record, labels: Sequence[str], into: str) -> None:
    """`into` is one of the labels, another that exists, or a new name."""
    keys = list(dict.fromkeys(_existing(record, label) for label in labels))
    [target] = checked_labels([(into, "")], SOURCE)
    if len({*keys, *({target} & record.labels().keys())}) < 2:
        raise UserError("a merge takes two labels or more")
    descriptions = [record.labels().get(key) for key in dict.fromkeys([target, *keys])]
    for key in keys:
        if key != target:
            _retire(record, key, target)
    add_labels(record, {target: "; ".join(filter(None, descriptions))})


def remove(record: Record, label: str) -> None:
    key = _existing(record, label)
    if len(record.labels()) == 1:
        raise UserError("the last label cannot be removed")
    _retire(record, key, REMOVED)


def aim(record: Record, label: str, precision: float | None, recall: float | None) -> None:
    """With neither, the label goes back to its best F1."""
    if precision is not None and recall is not None:
        raise UserError("a label has one threshold, so it can aim for a precision or a recall, not both")
    chosen = Aim("precision", precision) if precision is not None else None
    chosen = Aim("recall", recall) if recall is not None else chosen
    if chosen and not 0 < chosen.value < 1:
        raise UserError(f"the {chosen.measure} to aim for lies between 0 and 1, as in 0.9")
    if chosen and record.settings().classifier.single_label:
        raise UserError("with classifier.single_label, the likeliest label wins, so none can have an aim")
    record.set_aim(_existing(record, label), chosen)


def _retire(record: Record, key: str, becomes: str) -> None:
    record.set_aim(key, None)
    record.change_labels([LabelChange(key, becomes=becomes)])


def _existing(record: Record, label: str) -> str:
    if (key := as_label(label)) not in record.labels():
        raise UserError(f"unknown label {examples([key])}; the nearest is {nearest(key, record.labels())!r}")
    return key

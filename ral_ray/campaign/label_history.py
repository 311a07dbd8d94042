"""The labels of a campaign over time, and what an old answer means today."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

REMOVED = ""


class LabelChange(NamedTuple):
    """Without `becomes`, it adds or describes a label. With it, it renames, merges or removes one."""

    key: str
    description: str = ""
    becomes: str | None = None


class LabelHistory:
    """A version is a number of changes. `labels` has today's descriptions by key, the oldest label first."""

    def __init__(self, changes: Iterable[LabelChange]) -> None:
        self.changes = list(changes)
        self.labels: dict[str, str] = {}
        self.former: dict[str, str] = {}  # today's key for each that was renamed or merged
        self._steps: list[tuple[int, str, str | None]] = []  # the changes that bear on an answer
        for version, (key, description, becomes) in enumerate(self.changes):
            if becomes is not None or key not in self.labels:
                self._steps.append((version, key, becomes))
            if becomes is None:
                self.labels[key] = description
                continue
            if becomes == REMOVED or becomes in self.labels:
                del self.labels[key]
            else:
                self.labels = {becomes if old == key else old: text for old, text in self.labels.items()}
            self.former = {old: becomes if new == key else new for old, new in self.former.items()}
            self.former[key] = becomes
        self.former = {old: new for old, new in self.former.items() if new and old not in self.labels}

    @property
    def version(self) -> int:
        return len(self.changes)

    def today(
        self, labels: Iterable[str], unknown: Iterable[str], version: int
    ) -> tuple[list[str], list[str]]:
        """Of an answer given at that version: the labels that apply, and those on which it says nothing."""
        applying, open_ = set(labels), set(unknown)
        for _, key, becomes in self._steps[bisect_left(self._steps, (version,)) :]:
            if becomes is None:
                open_.add(key)
                continue
            for keys in (applying, open_):
                if key in keys:
                    keys.remove(key)
                    keys.add(becomes)
        return sorted(applying - {REMOVED}), sorted(open_ - applying - {REMOVED})

    def added_since(self, version: int) -> list[str]:
        return self.today((), (), version)[1]

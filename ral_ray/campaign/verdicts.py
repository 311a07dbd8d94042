"""What several people's answers come to, and how well they agree."""

import getpass
from collections import Counter
from dataclasses import dataclass

from ral_ray.campaign.record import Answer, Entry, History, Record
from ral_ray.corpus.tables.cells import NONE, SKIP, normalised
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError

LONGEST_NAME = 60
NOBODY = "(unknown)"  # stands for the author of an answer from version 1


@dataclass(frozen=True)
class Verdict:
    """`labels` is None for a text that everybody skipped, and for one that is disputed."""

    labels: Answer
    unknown: list[str]
    standing: list[Entry]  # the answers that count, one for each author
    disputed: bool = False

    @property
    def decided(self) -> bool:
        return not self.disputed and any(entry.role == "decision" for entry in self.standing)

    def authors(self) -> str:
        return "; ".join(entry.author or NOBODY for entry in self.standing)

    def who_said_what(self) -> str:
        said = (
            f"{entry.author or NOBODY}: {SKIP if entry.labels is None else ', '.join(entry.labels) or NONE}"
            for entry in self.standing
        )
        return "; ".join(said)


@dataclass(frozen=True)
class Agreement:
    texts: int  # that two people labelled unaided
    identical: int
    alpha: float | None  # Krippendorff's, over all labels: 1 is full agreement, and 0 that of chance
    differences: dict[str, int]  # texts by label, the most first

    def __str__(self) -> str:
        alpha = "" if self.alpha is None else f" (Krippendorff's alpha {self.alpha:.2f})"
        most = f" They differ most on {examples(list(self.differences)[:3])}." if self.differences else ""
        same = f"{self.identical:,} of {counted(self.texts, 'text')}"
        return f"Two people gave the same labels to {same}{alpha}.{most}"


def verdict(entries: list[Entry]) -> Verdict:
    latest: dict[str, Entry] = {}
    for entry in entries:
        if entry.role == "decision":
            latest.clear()
        latest.pop("", None)  # nobody can be asked about an answer with no author, so the next replaces it
        latest[entry.author] = entry
    labelled = [entry for entry in latest.values() if entry.labels is not None]
    if not labelled:
        return Verdict(None, [], list(latest.values()))
    labels = {key for entry in labelled for key in entry.labels or ()}
    if any(labels.difference(entry.labels or (), entry.unknown) for entry in labelled):
        return Verdict(None, [], labelled, disputed=True)
    unknown = set(labelled[0].unknown).intersection(*(entry.unknown for entry in labelled))
    return Verdict(sorted(labels), sorted(unknown), labelled)


def verdicts(history: History) -> dict[int, Verdict]:
    return {text: verdict(entries) for text, entries in history.items()}


def agreement(history: History) -> Agreement | None:
    """Between the first two people to label a text, as their answers were when the second came in."""
    pairs = [pair for entries in history.values() if (pair := _first_two(entries))]
    if not pairs:
        return None
    differences, given, unknown = Counter[str](), Counter[str](), Counter[str]()
    identical = 0
    for first, second in pairs:
        open_ = {*first.unknown, *second.unknown}
        one, other = set(first.labels or ()) - open_, set(second.labels or ()) - open_
        differences.update(one ^ other)
        given.update([*one, *other])
        unknown.update(open_)
        identical += one == other
    by_chance = 0.0
    for key, count in given.items():
        judgements = 2 * (len(pairs) - unknown[key])
        by_chance += count * (judgements - count) / (judgements - 1)
    alpha = 1 - differences.total() / by_chance if by_chance else None
    return Agreement(len(pairs), identical, alpha, dict(differences.most_common()))


def _first_two(entries: list[Entry]) -> tuple[Entry, Entry] | None:
    first = None
    for entry in entries:
        if entry.role == "decision":
            break
        if entry.labels is not None and entry.author:
            if first and first.author != entry.author:
                return first, entry
            first = entry
    return None


def author_named(name: str, record: Record) -> str:
    """`ann` is the Ann who has answered before."""
    name = normalised(name.encode(errors="replace").decode())
    if not 0 < len(name) <= LONGEST_NAME or any(character < " " for character in name):
        raise UserError(f"a name has 1 to {LONGEST_NAME} characters")
    return next((known for known in record.authors() if known.casefold() == name.casefold()), name)


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unnamed"

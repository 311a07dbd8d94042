"""Enters a returned file's answers in the record, without undoing a correction or another person's answer."""

from dataclasses import dataclass
from pathlib import PurePath

from ral_ray.campaign.record import Answer, Entry, History, Record, Role, Sent
from ral_ray.campaign.returned import Returned
from ral_ray.campaign.verdicts import Verdict, author_named, login_name, verdict
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError


@dataclass(frozen=True)
class Receipt:
    labelled: int  # first answers, "no label applies" included
    skipped: int
    corrected: list[str]  # ids
    outdated: list[str]  # ids for which the file has an answer that was corrected since, or skips labels
    unchanged: int
    unanswered: int
    unread: list[str]  # notes and other cells that are no part of a batch
    author: str
    confirmed: int  # answers that were there, and now have a second person or a decision behind them
    disputed: list[str]  # ids for which another person gave other labels


def submit(
    record: Record, returned: Returned, source: str, again: bool, author: str | None, checked: bool
) -> Receipt:
    """`checked` says that every row was checked against all of today's labels."""
    history, sent = record.history(), record.sent()
    named = author_named(author, record) if author is not None else _addressee(returned, sent, source)
    name = named or author_named(login_name(), record)
    confirms = checked or returned.kind == "review"
    role: Role = "decision" if confirms or returned.kind == "answers" else "answer"

    taken: dict[int, Answer] = {}
    unknown: dict[int, set[str]] = {}
    outdated = []
    for text, answer in returned.answers.items():
        entries = history.get(text, [])
        now = verdict(entries) if entries else None
        unknown[text] = set() if checked else _unknown(record, sent.get(text), now, role) - set(answer or ())
        if confirms:
            if now and now.decided and (now.labels, {*now.unknown}) == (answer, unknown[text]):
                continue
            own = _overruled(entries, now, answer)
        elif role == "answer" and named:
            own = [entry for entry in entries if entry.author in (name, "")]
            if own and own[-1].labels == answer:
                continue
        elif now and now.disputed and role == "decision":
            own = entries  # the file may be older than the disagreement
        else:  # with no name on it, it may be anybody's answer that comes by again
            own = entries
            if now and answer in [entry.labels for entry in now.standing]:
                continue
            if now and not now.disputed and answer == now.labels:
                continue
        # A skip often means "not for me", so it replaces no labels.
        if not again and own and (answer is None or answer in [entry.labels for entry in own]):
            outdated.append(text)
        else:
            taken[text] = answer

    if returned.kind == "batch" and not (named or again or checked):
        _refuse_a_second_copy(taken, history, source)
    if taken:
        record.add_submission(source, name, role, taken, unknown)
    return _receipt(record, returned, history, taken, outdated, name)


def unrecorded(returned: Returned, history: History) -> bool:
    """Whether the file has an answer that is not some person's latest in the record."""
    for text, answer in returned.answers.items():
        entries: list[Entry] = history.get(text, [])
        if returned.kind == "review":
            entries = [entry for entry in entries if entry.role == "decision"]
        elif returned.kind == "answers" and entries:
            now = verdict(entries)
            entries = [] if now.disputed else [entries[-1]._replace(labels=now.labels)]
        if answer not in {entry.author: entry.labels for entry in entries}.values():
            return True
    return False


def _overruled(entries: list[Entry], now: Verdict | None, answer: Answer) -> list[Entry]:
    """The answers that a decision must not bring back. It may well side with one person's."""
    if answer is None:
        return entries
    return [] if now and answer == now.labels else [entry for entry in entries if entry.role == "decision"]


def _addressee(returned: Returned, sent: dict[int, list[Sent]], source: str) -> str | None:
    """The person who was sent all of these texts, if the batches name one."""
    if returned.kind != "batch" or not returned.answers:
        return None
    holders = [{batch.author for batch in sent.get(text, [])} for text in returned.answers]
    # Somebody who got these texts and more is as likely as somebody who got just these.
    if len(names := sorted(set.intersection(*holders))) > 1:
        raise UserError(f"{source}: these texts went to more than one person; give --author")
    if not names and any(filter(None, set.union(*holders))):
        raise UserError(f"{source}: these texts went to different people; give --author, and a file each")
    return names[0] or None if names else None


def _unknown(record: Record, sent: list[Sent] | None, now: Verdict | None, role: Role) -> set[str]:
    """A file shows the labels as they were when it went out."""
    so_far = set(now.unknown) if now else set()
    if not sent:
        return so_far
    added = set(record.label_history.added_since(sent[-1].label_version))
    return added & so_far if role == "decision" and now and now.labels is not None else added


def _refuse_a_second_copy(taken: dict[int, Answer], history: History, source: str) -> None:
    earlier = (history[text][-1] for text in taken if text in history)
    sources = [entry.source for entry in earlier if entry.role == "answer" and entry.labels is not None]
    if others := [other for other in sources if PurePath(other).name != PurePath(source).name]:
        raise UserError(
            f"{source} answers {counted(len(others), 'text')} otherwise than {examples(others[:1])} did. "
            "If it is another person's, give --author NAME; if it corrects that file, give --again"
        )


def _receipt(
    record: Record,
    returned: Returned,
    before: History,
    taken: dict[int, Answer],
    outdated: list[int],
    name: str,
) -> Receipt:
    first = [answer for text, answer in taken.items() if text not in before]
    corrected, disputed, confirmed = [], [], 0
    for text in record.texts(text for text in taken if text in before):
        earlier, now = verdict(before[text.number]), verdict(record.history(text.number)[text.number])
        if taken[text.number] is None and (now.disputed or now.labels is not None):
            first.append(None)  # a second person's skip
        elif now.disputed:
            disputed.append(text.id)
        elif earlier.disputed or earlier.labels != now.labels:
            corrected.append(text.id)
        else:
            confirmed += 1
    return Receipt(
        labelled=len(first) - first.count(None),
        skipped=first.count(None),
        corrected=corrected,
        outdated=[text.id for text in record.texts(outdated)],
        unchanged=len(returned.answers) - len(taken) - len(outdated),
        unanswered=returned.unanswered,
        unread=returned.unread,
        author=name,
        confirmed=confirmed,
        disputed=disputed,
    )

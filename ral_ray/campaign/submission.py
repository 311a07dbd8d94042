"""Enters a returned file's answers in the record, without letting an old file undo a correction."""

from dataclasses import dataclass

from ral_ray.campaign.record import Answer, History, Record
from ral_ray.campaign.returned import Returned


@dataclass(frozen=True)
class Receipt:
    labelled: int  # first answers, "no label applies" included
    skipped: int
    corrected: list[str]  # ids
    outdated: list[str]  # ids for which the file has an answer that was corrected since, or skips labels
    unchanged: int
    unanswered: int
    unread: list[str]  # notes and other cells that are no part of a batch


def submit(record: Record, returned: Returned, source: str, again: bool) -> Receipt:
    earlier = record.history()
    differing = unrecorded(returned, earlier)
    changed = differing if again else _news(differing, earlier)
    if changed:
        record.add_submission(source, changed)
    first = [answer for text, answer in changed.items() if text not in earlier]
    return Receipt(
        labelled=len(first) - first.count(None),
        skipped=first.count(None),
        corrected=[text.id for text in record.texts(changed) if text.number in earlier],
        outdated=[text.id for text in record.texts(differing) if text.number not in changed],
        unchanged=len(returned.answers) - len(differing),
        unanswered=returned.unanswered,
        unread=returned.unread,
    )


def unrecorded(returned: Returned, history: History) -> dict[int, Answer]:
    """The file's answers that are not the record's current ones."""
    return {
        text: answer
        for text, answer in returned.answers.items()
        if text not in history or history[text][-1] != answer
    }


def _news(answers: dict[int, Answer], history: History) -> dict[int, Answer]:
    """An answer that its text has had before comes from an old file, or from an export that has grown."""
    return {
        text: answer
        for text, answer in answers.items()
        # A skip is news only for a text with no answer: it often means "not for me".
        if text not in history or (answer is not None and answer not in history[text])
    }

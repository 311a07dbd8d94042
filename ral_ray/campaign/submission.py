"""Enters a returned file's answers in the record, without letting an old file undo a correction."""

from dataclasses import dataclass

from ral_ray.campaign.record import Answer, Record
from ral_ray.campaign.returned import Returned


@dataclass(frozen=True)
class Receipt:
    labelled: int  # first answers, "no label applies" included
    skipped: int
    corrected: list[str]  # ids
    outdated: list[str]  # ids whose answer in the file has been corrected since it was first submitted
    unchanged: int
    unanswered: int


def submit(record: Record, returned: Returned, source: str, again: bool) -> Receipt:
    earlier = record.answers()
    differing = _differing(returned, earlier)
    changed = differing if again else news(returned, record)
    if changed or (returned.answers and not record.has_submission(returned.digest)):
        record.add_submission(source, returned.digest, changed)
    first = [answer for text, answer in changed.items() if text not in earlier]
    return Receipt(
        labelled=len(first) - first.count(None),
        skipped=first.count(None),
        corrected=[text.id for text in record.texts(changed) if text.number in earlier],
        outdated=[text.id for text in record.texts(differing) if text.number not in changed],
        unchanged=len(returned.answers) - len(differing),
        unanswered=returned.unanswered,
    )


def news(returned: Returned, record: Record) -> dict[int, Answer]:
    """A file that repeats all of an earlier submission is a grown copy of it, like a second export."""
    if record.has_submission(returned.digest):
        return {}
    repeated = {
        text
        for answers in record.submissions()
        if answers.items() <= returned.answers.items()
        for text in answers
    }
    differing = _differing(returned, record.answers())
    return {text: answer for text, answer in differing.items() if text not in repeated}


def _differing(returned: Returned, earlier: dict[int, Answer]) -> dict[int, Answer]:
    return {text: answer for text, answer in returned.answers.items() if earlier.get(text, ()) != answer}

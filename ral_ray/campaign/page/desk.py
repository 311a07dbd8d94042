"""What the page can ask for and do. It keeps nothing: the record has it all, so a restart loses nothing."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from ral_ray.campaign.assignment import due, with_others
from ral_ray.campaign.folder import CampaignFolder
from ral_ray.campaign.page.model_process import ModelView
from ral_ray.campaign.record import Answer, Record, Text
from ral_ray.campaign.review import open_questions
from ral_ray.campaign.verdicts import author_named, verdict, verdicts
from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError

KEYED = 9  # labels that get a digit each
MOST_FOUND, EXCERPT, SEARCHED_AT_ONCE = 50, 240, 500
SOURCE = "the page"

Json = dict[str, Any]


class Desk:
    def __init__(self, folder: CampaignFolder, view: Callable[[], ModelView]) -> None:
        self._folder, self._view = folder, view

    def overview(self) -> Json:
        with self._folder.reading() as record:
            return {
                "name": self._folder.path.resolve().name,
                "authors": record.authors(),
                "labels": list(record.labels().items()),
                "label_version": record.label_history.version,
            }

    def next(self, author: str) -> Json:
        with self._folder.writing() as record:
            return self._next(record, author_named(author, record))

    def answer(
        self, author: str, text: int, labels: Answer, label_version: int, decides: bool, then_next: bool
    ) -> Json:
        """Returns once the answer is on disk. Sending it again, as after a lost reply, changes nothing."""
        with self._folder.writing() as record:
            author, history = author_named(author, record), record.label_history
            _check_text(record, text)
            if label_version > history.version:
                raise UserError("this page has other labels than the campaign; load it again")
            applying, unknown = history.today(labels or (), (), label_version)
            if foreign := [key for key in applying if key not in history.labels]:
                raise UserError(f"unknown label {examples(foreign)}")
            said = (None, []) if labels is None else (applying, unknown)
            entries = record.history(text).get(text, [])
            own = [entry for entry in (entries[-1:] if decides else entries) if entry.author == author]
            if not own or own[-1][:2] != said or (decides and own[-1].role != "decision"):
                role: Any = "decision" if decides else "answer"
                record.add_submission(SOURCE, author, role, {text: said[0]}, {text: said[1]})
            return self._next(record, author) if then_next else self._reply(record, author, None)

    def earlier(self, author: str, steps: int) -> Json:
        """The text that this person answered so many texts ago."""
        with self._folder.reading() as record:
            author = author_named(author, record)
            answered = record.answered_by(author)
            if steps > len(answered):
                raise UserError("there is no earlier answer of yours")
            return self._opened(record, author, answered[-steps], blind=True)

    def text(self, author: str, text: int, decides: bool) -> Json:
        with self._folder.reading() as record:
            _check_text(record, text)
            return self._opened(record, author_named(author, record), text, blind=False, decides=decides)

    def search(self, words: str, label: str) -> Json:
        """Texts with all of these words: the open ones first, led by those likeliest to have this label."""
        with self._folder.reading() as record:
            count, answered, audit = record.text_count(), record.answered(), record.audit()
        ranked = [text for text in self._view().by_label.get(label, []) if text not in answered]
        wanted = _folded(words if ranked or words.strip() else label).split()
        others = sorted(range(1, count + 1), key=answered.__contains__) if wanted else []
        numbers = list(dict.fromkeys([*ranked, *others]))
        # Picking among the audit's texts would make the part of it that is answered no random sample.
        hits = (hit for hit in self._holding(numbers, wanted) if hit.number not in audit)
        found = list(islice(hits, MOST_FOUND + 1))
        listed = [
            _listed(text, wanted) | {"answered": text.number in answered} for text in found[:MOST_FOUND]
        ]
        return {"texts": listed, "more": len(found) > MOST_FOUND, "ranked": bool(ranked)}

    def review(self) -> Json:
        with self._folder.reading() as record:
            now = verdicts(record.history())
            # The model's list may be older than the latest decisions.
            doubts = [
                doubt
                for doubt in self._view().doubts
                if (found := now[doubt.text]).labels is not None
                and (found.unknown if doubt.kind == "new label" else not found.decided)
            ]
            doubts = [*open_questions(now, record.audit()), *doubts]
            return {
                "count": len(doubts),
                "texts": [
                    _listed(record.texts([doubt.text])[0], [])
                    | {"kind": doubt.kind, "reason": doubt.reason, "said": now[doubt.text].who_said_what()}
                    for doubt in doubts[: 2 * MOST_FOUND]
                ],
            }

    def progress(self) -> Json:
        with self._folder.reading() as record:
            curve: list[Json] = []
            for labelled, metrics, _ in record.progress():  # an audit or a dispute takes texts out again
                curve = [*(it for it in curve if it["labelled"] < labelled), {"labelled": labelled} | metrics]
            return {
                "status": self._view().status,
                "curve": curve,
                "people": {
                    name: count for name in record.authors() if (count := len(record.answered_by(name)))
                },
                "double_share": record.settings().double_share,
                "model": self._model(),
            }

    def _next(self, record: Record, author: str) -> Json:
        answered, taken = record.answered(), with_others(record, author)
        first, shown = due(record, author), record.on_screen().get(author)

        def at_random() -> Iterator[int]:
            yield from record.shuffled(len(answered) + len(taken) + 1)

        free = (
            text
            for text in chain(self._view().queue, at_random())
            if text not in answered and text not in taken
        )
        if shown and shown not in taken and (shown in first or shown not in answered):
            text: int | None = shown  # as after a reload
        else:
            text = next(chain(first, free), None)
        if text is None:
            return self._reply(record, author, None) | {"with_others": len(taken - answered)}
        record.show(author, text)
        return self._reply(record, author, self._card(record, text))

    def _opened(self, record: Record, author: str, text: int, blind: bool, decides: bool = False) -> Json:
        """With this person's own answer. Whoever sees other people's answers makes a decision."""
        card, entries = self._card(record, text), record.history(text).get(text, [])
        if entries:
            now = verdict(entries)
            own = [entry for entry in entries if entry.author == author]
            decides = decides or now.decided or (not blind and len(own) < len(entries))
            counted = now.standing if decides else own[-1:]
            agreed = set.intersection(*(set(entry.labels or ()) for entry in counted))
            said = [{"author": entry.author, "labels": entry.labels} for entry in counted]
            named = dict.fromkeys(key for entry in counted for key in entry.labels or ())
            card |= {"decides": decides, "said": said, "ticked": sorted(agreed)}
            card["choices"] = self._choices(record, record.texts([text])[0], [*named, *now.unknown])
        return self._reply(record, author, card)

    def _card(self, record: Record, number: int) -> Json:
        [text], (title, cells) = record.texts([number]), record.details(number)
        return {
            "number": number,
            "id": text.id,
            "title": text.text[:title],
            "text": text.text[title:].strip(),
            "cells": list(cells.items()),
            "choices": self._choices(record, text, []),
            "decides": False,
            "said": [],
            "ticked": [],
        }

    def _choices(self, record: Record, text: Text, first: list[str]) -> list[Json]:
        """Where all labels fit, each keeps its digit. The model has no say on audit texts."""
        view, labels, likely = self._view(), record.labels(), {}
        if text.number not in record.audit():
            likely = next(filter(None, (it.of(text.number) for it in (view.near, view.far) if it)), {})
        keys = list(labels)
        if len(keys) > KEYED:
            guessed = chain(first, likely or _named_in(text.text, labels), view.most_used, labels)
            keys = [key for key in dict.fromkeys(guessed) if key in labels][:KEYED]
        return [{"key": key, "likely": likely.get(key, False)} for key in keys]

    def _reply(self, record: Record, author: str, card: Json | None) -> Json:
        return {
            "card": card,
            "author": author,
            "answered": len(record.answered_by(author)),
            "label_version": record.label_history.version,
            "model": self._model(),
        }

    def _model(self) -> Json:
        return {"prepared": self._view().prepared, "problem": self._view().problem}

    def _holding(self, numbers: list[int], words: list[str]) -> Iterator[Text]:
        for start in range(0, len(numbers), SEARCHED_AT_ONCE):  # in short reads, which hold up no answer
            with self._folder.reading() as record:
                texts = record.texts(numbers[start : start + SEARCHED_AT_ONCE])
            for text in texts:
                folded = _folded(f"{text.id} {text.text}")
                if all(word in folded for word in words):
                    yield text


def _check_text(record: Record, number: int) -> None:
    if not 1 <= number <= record.text_count():
        raise UserError("there is no such text")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _listed(text: Text, words: list[str]) -> Json:
    start = max(_folded(text.text).find(words[0]) - EXCERPT // 3, 0) if words else 0
    start = min(start, max(len(text.text) - EXCERPT, 0))
    excerpt = (
        "…" * bool(start) + text.text[start : start + EXCERPT] + "…" * (len(text.text) > start + EXCERPT)
    )
    return {"number": text.number, "id": text.id, "excerpt": re.sub(r"\s*\n\s*", " · ", excerpt)}


def _named_in(text: str, labels: dict[str, str]) -> list[str]:
    """Until there is a model: the labels that share words with the text, the most first."""

    def words(of: str) -> set[str]:
        return {word[:6] for word in re.findall(r"\w{4,}", of.casefold())}

    own = words(text)
    shares = {
        key: len(own & (named := words(f"{key} {it}"))) / (len(named) + 1) for key, it in labels.items()
    }
    return sorted(filter(shares.__getitem__, shares), key=shares.__getitem__, reverse=True)

"""The usual names of columns, each list in order of preference."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

ID_NAMES = ("id", "doc_id", "document_id", "text_id", "uid", "uuid", "guid", "identifier", "pmid")
TITLE_NAMES = ("title", "headline")
TEXT_NAMES = (
    *("text", "texts", "full_text", "comment_text", "review_text", "body", "content", "abstract"),
    *("description", "document", "sentence", "review", "question", "message", "tweet", "comment"),
)
LABEL_NAMES = (
    *("labels", "label", "tags", "tag", "categories", "category", "classes", "class"),
    *("topics", "topic", "codes", "targets", "target", "cats"),
)
SPLIT_NAMES = ("split",)

# These have other meanings too, so they count only where a table has none of the names above.
OTHER_TITLE_NAMES = ("article_title", "document_title", "short_description", "subject", "summary")
OTHER_TEXT_NAMES = (
    *("abstract_note", "summary", "narrative", "details", "synopsis", "overview", "plot", "selftext"),
    *("utterance", "complaint", "transcript"),
)
OTHER_LABEL_NAMES = ("genres", "genre", "intents", "intent", "subjects", "themes", "theme", "manual_tags")

VERDICT_NAMES = (
    *("answer", "verdict", "decision", "judgement", "judgment", "accept", "accepted", "approved", "agree"),
    *("correct", "is_correct", "label_correct", "valid", "is_valid", "confirmed", "applies", "relevant"),
    *("present", "value"),
)
ANNOTATOR_NAMES = ("annotator", "annotator_id", "rater", "rater_id", "coder", "labeler", "worker_id")
# A 0/1 column with such a name is about the labelling, and is seldom a label.
PROGRESS_NAMES = (
    *("reviewed", "checked", "verified", "approved", "accepted", "done", "annotated", "labelled", "labeled"),
    *("correct", "is_correct", "is_valid", "is_test"),
)
_RANKS = {
    *("primary", "secondary", "tertiary", "main", "first", "second", "third", "other"),
    *("additional", "extra"),
}


@lru_cache(100_000)
def plain(name: str) -> str:
    """A column's name without case, spacing or punctuation: `Doc ID` and `doc_id` are the same."""
    return re.sub(r"[\s_.:()-]", "", unicodedata.normalize("NFKC", name)).casefold()


def words_of(name: str) -> list[str]:
    """`ticketDescription 2` has the words `ticket` and `description`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def stem(name: str) -> str:
    """What the columns of a series share: `Tags`, `tag_2` and `Secondary tag` are all `tag`."""
    word = "".join(word for word in words_of(original(name)) if word not in _RANKS)
    return re.sub(r"(?<=ss)es$|(?<!s)s$", "", re.sub("ies$", "y", word))


def unique(header: list[str]) -> list[str]:
    """A name for every column of a grid, where a header cell can be blank or repeat another."""
    names, seen = [], Counter[str]()
    for at, name in enumerate(header):
        copy = seen[name] = seen[name] + 1
        names.append(f"(column {at + 1})" if not name else name if copy == 1 else f"{name} (copy {copy})")
    return names


def original(name: str) -> str:
    """The header cell that `unique` made this name from. pandas calls a blank one `Unnamed: 0`."""
    return re.sub(r"^(\(column \d+\)|Unnamed: \d+)$| \(copy \d+\)$", "", name)


USUAL_NAMES = frozenset(
    map(plain, (*ID_NAMES, *TITLE_NAMES, *TEXT_NAMES, *LABEL_NAMES, *OTHER_TEXT_NAMES, *OTHER_LABEL_NAMES))
)

"""The usual names of columns, each list in order of preference."""

import re
import unicodedata

ID_NAMES = ("id", "doc_id", "document_id", "text_id", "uid", "uuid", "guid", "identifier", "pmid")
TITLE_NAMES = ("title", "headline")
TEXT_NAMES = (
    *("text", "texts", "full_text", "comment_text", "review_text", "body", "content", "abstract"),
    *("description", "document", "sentence", "review", "question", "message", "tweet", "comment"),
)
LABEL_NAMES = (
    *("labels", "label", "tags", "tag", "categories", "category", "classes", "class"),
    *("topics", "topic", "codes", "targets", "target"),
)
SPLIT_NAMES = ("split",)


def plain(name: str) -> str:
    """A column's name without case, spacing or punctuation: `Doc ID` and `doc_id` are the same."""
    return re.sub(r"[\s_.:()-]", "", unicodedata.normalize("NFKC", name)).casefold()


USUAL_NAMES = frozenset(map(plain, (*ID_NAMES, *TITLE_NAMES, *TEXT_NAMES, *LABEL_NAMES)))

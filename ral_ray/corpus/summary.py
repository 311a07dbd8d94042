"""What a run keeps about a corpus: its statistics, and a fingerprint of its content."""

from pydantic import BaseModel


class CorpusSummary(BaseModel):
    name: str
    fingerprint: str  # changes with any id, text, label, label name or row order
    texts: dict[str, int]  # by split: pool, validation, test
    label_counts: dict[str, int]  # pool texts by label key, most frequent first; every label is listed
    labels_per_text: float  # mean over the pool
    median_words: float  # over the pool
    labels_without_test_example: int
    problems: list[str]

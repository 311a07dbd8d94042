"""Precision, recall and F1 on labelled texts that a model has not seen, each with a 95% interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaincinv

from ral_ray.corpus.load import dataset_at, open_reader
from ral_ray.corpus.readers.table import TableReader
from ral_ray.corpus.rows import gather
from ral_ray.corpus.settings import DataConfig
from ral_ray.corpus.spellings import with_one_spelling
from ral_ray.corpus.tables.symptoms import KEEP, separator_advice
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError
from ral_ray.features.shards import SHARD_SIZE
from ral_ray.util.arrays import Labels
from ral_ray.util.streams import stream

if TYPE_CHECKING:
    from ral_ray.exported.model import Model

TAIL = 0.025
DRAWS = 2000
HEADINGS = ("Label", "Texts", "Precision", "Recall", "F1")


@dataclass(frozen=True)
class Interval:
    value: float | None  # None where there is nothing to count
    low: float
    high: float

    def __str__(self) -> str:
        return "-" if self.value is None else f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


@dataclass(frozen=True)
class LabelScores:
    examples: int
    predicted: int
    precision: Interval
    recall: Interval
    f1: Interval


@dataclass(frozen=True)
class Evaluation:
    texts: int
    labels: dict[str, LabelScores]
    micro: LabelScores  # of all labels' counts together
    macro_f1: (
        Interval  # the value leaves out labels that neither occur nor are predicted; the interval does not
    )

    def summary(self) -> str:
        return f"macro-F1 {self.macro_f1}, micro-F1 {self.micro.f1}"

    def __str__(self) -> str:
        rows = [HEADINGS]
        for key, found in [*self.labels.items(), ("All labels", self.micro)]:
            rows.append((key, f"{found.examples:,}", str(found.precision), str(found.recall), str(found.f1)))
        return f"{aligned(rows)}\nOn {counted(self.texts, 'text')}: {self.summary()}. Intervals are 95%."


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def evaluate(keys: Sequence[str], gold: Labels, predicted: Labels) -> Evaluation:
    """Both arrays are texts x labels. The intervals take the texts to be a random sample."""
    hits, positives, given = (gold & predicted).sum(0), gold.sum(0), predicted.sum(0)
    labels = {key: _scores(*counts) for key, *counts in zip(keys, hits, positives, given, strict=True)}
    values = [found.f1.value for found in labels.values() if found.f1.value is not None]
    # A bootstrap would take a label with one example for well known. These draws are from the
    # distributions behind each label's own interval.
    errors, rng = positives + given - 2 * hits, stream(0, "intervals")
    lower, upper = (
        _f1(rng.beta(hits + more + 1e-9, errors + 1 - more + 1e-9, (DRAWS, len(keys)))).mean(1)
        for more in (0, 1)
    )
    low, high = float(np.quantile(lower, TAIL)), float(np.quantile(upper, 1 - TAIL))
    macro = Interval(float(np.mean(values)) if values else None, low, high)
    return Evaluation(len(gold), labels, _scores(hits.sum(), positives.sum(), given.sum()), macro)


def evaluate_file(
    model: "Model",
    file: str | Path,
    report: Callable[[int, int], None] = lambda done, total: None,
    **settings: Any,
) -> tuple[Evaluation, list[str]]:
    """Scores the labelled rows of a file, or of a dataset's test split. Also returns notes on the file."""
    reader = open_reader(dataset_at(file, settings), DataConfig())
    if isinstance(reader, TableReader) and reader.label_lists:
        reader.label_lists.known = set(model.labels)
    rows = gather(reader)
    notes, split = list(reader.notes), rows.by_split.get("test", np.arange(len(rows.ids)))
    if reader.dataset.similar_labels == "join":
        rows = with_one_spelling(rows, model.labels, notes)
    for key in set(rows.label_keys).difference(model.labels) if not reader.dataset.label_separator else ():
        if advice := separator_advice(key, model.labels):
            raise UserError(f"{file}: {examples([key])} is none of the model's labels{advice}; {KEEP}")
    if "test" in rows.by_split:
        notes.append("Scored the test split alone.")
    chosen = split[rows.is_labelled[split]]
    chosen = chosen[[bool(text) for text in rows.texts.take(chosen).to_pylist()]]
    if len(chosen) < len(split):
        notes.append(f"Left out {counted(len(split) - len(chosen), 'row')} with no answer or no text.")
    if not len(chosen) or set(rows.label_keys).isdisjoint(model.labels):
        raise UserError(
            f"{file}: no row has any of the model's labels, {examples(model.labels)}; "
            "`columns.labels` says where they are"
        )
    if foreign := [key for key in rows.label_keys if key not in set(model.labels)]:
        notes.append(
            f"Did not score {counted(len(foreign), 'label')} that the model lacks ({examples(foreign)})."
        )

    gold, column_of = (
        np.zeros((len(chosen), len(model.labels)), bool),
        {k: at for at, k in enumerate(model.labels)},
    )
    shared = [at for at, key in enumerate(rows.label_keys) if key in column_of]
    gold[:, [column_of[rows.label_keys[at]] for at in shared]] = rows.labels[chosen][:, shared].toarray()
    predicted = np.zeros_like(gold)
    for start in range(0, len(chosen), SHARD_SIZE):
        report(start, len(chosen))
        texts = rows.texts.take(chosen[start : start + SHARD_SIZE]).to_pylist()
        for row, found in enumerate(model.predict(texts), start):
            predicted[row, [column_of[key] for key in found.labels]] = True
    return evaluate(model.labels, gold, predicted), notes


def _scores(hits: int, positives: int, given: int) -> LabelScores:
    overlap = _proportion(hits, positives + given - hits)
    f1 = Interval(overlap.value and _f1(overlap.value), _f1(overlap.low), _f1(overlap.high))
    return LabelScores(int(positives), int(given), _proportion(hits, given), _proportion(hits, positives), f1)


def _proportion(hits: int, trials: int) -> Interval:
    """Clopper and Pearson's interval, which holds for few trials too."""
    low = betaincinv(hits, trials - hits + 1, TAIL) if hits else 0
    high = betaincinv(hits + 1, trials - hits, 1 - TAIL) if hits < trials else 1
    return Interval(float(hits / trials) if trials else None, float(low), float(high))


def _f1(jaccard: Any) -> Any:
    """F1 is no proportion, but rises with one: the hits among the texts that have or get the label."""
    return 2 * jaccard / (1 + jaccard)

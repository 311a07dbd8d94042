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
from ral_ray.util.arrays import Floats, Labels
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
    labels = {key: _scores(gold[:, [at]], predicted[:, [at]]) for at, key in enumerate(keys)}
    return Evaluation(len(gold), labels, _scores(gold, predicted), _macro_f1(gold, predicted))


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


def _scores(gold: Labels, predicted: Labels) -> LabelScores:
    hits = gold & predicted
    overlap = _proportion(hits, gold | predicted)
    f1 = Interval(overlap.value and _f1(overlap.value), _f1(overlap.low), _f1(overlap.high))
    precision, recall = _proportion(hits, predicted), _proportion(hits, gold)
    return LabelScores(int(gold.sum()), int(predicted.sum()), precision, recall, f1)


def _proportion(hits: Labels, trials: Labels) -> Interval:
    """Clopper and Pearson's interval, which holds for few trials too, on their effective number."""
    if not trials.any():
        return Interval(None, 0, 1)
    share = hits.sum() / trials.sum()
    right, wrong = np.array([hits.sum(), (trials & ~hits).sum()]) / _design_effect(hits - share * trials)
    low = betaincinv(right, wrong + 1, TAIL) if right else 0
    high = betaincinv(right + 1, wrong, 1 - TAIL) if wrong else 1
    return Interval(float(share), float(low), float(high))


def _macro_f1(gold: Labels, predicted: Labels) -> Interval:
    """A bootstrap would take a label with one example for well known. These draws are from the
    distributions behind each label's own interval."""
    hits, trials = gold & predicted, gold | predicted
    counts = trials.sum(0).clip(1)
    jaccard = hits.sum(0) / counts
    effect = _design_effect((hits - jaccard * trials) / (counts * (1 + jaccard) ** 2))  # by the delta method
    right, wrong, rng = hits.sum(0) / effect, (trials & ~hits).sum(0) / effect, stream(0, "intervals")
    lower, upper = (
        _f1(rng.beta(right + more + 1e-9, wrong + 1 - more + 1e-9, (DRAWS, len(right)))).mean(1)
        for more in (0, 1)
    )
    value = float(_f1(jaccard)[trials.any(0)].mean()) if trials.any() else None
    return Interval(value, float(np.quantile(lower, TAIL)), float(np.quantile(upper, 1 - TAIL)))


def _design_effect(residuals: Floats) -> float:
    """How many times the variance exceeds that of independent trials. The residuals are texts x labels.

    One text's errors come together: a label taken for another is both a miss and a false alarm.
    """
    return max(float(np.square(residuals.sum(1)).sum() / (np.square(residuals).sum() or 1)), 1)


def _f1(jaccard: Any) -> Any:
    """F1 is no proportion, but rises with one: the hits among the texts that have or get the label."""
    return 2 * jaccard / (1 + jaccard)

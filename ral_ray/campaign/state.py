"""Lays the record out as the pool and the labelled set that the loop works on."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from ral_ray.campaign.features import Reporter, TextStore
from ral_ray.campaign.record import Record
from ral_ray.classifiers.trainer import TrainedModel, Trainer
from ral_ray.features.encoders import Embeddings
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import SHARD_SIZE, WORKING_SET, TextSets
from ral_ray.features.terms import TermCounts
from ral_ray.features.texts import Feature, Texts
from ral_ray.util.arrays import Labels, Rows
from ral_ray.util.streams import stream

LEAST_OPEN = WORKING_SET // 4  # more texts come into play when fewer than this are left to choose from


class CampaignState:
    """Its rows are a fair sample of the texts, followed by the labelled texts outside that sample."""

    def __init__(self, record: Record, folder: Path, report: Reporter) -> None:
        self.settings, self.label_names = record.settings(), record.labels()
        answers = record.answers()
        closed = answers.keys() | {text for batch in record.batches_out().values() for text in batch}
        labelled = {number: labels for number, labels in answers.items() if labels is not None}
        numbers = list(dict.fromkeys([*_in_play(record, closed), *labelled]))
        row_of = {number: row for row, number in enumerate(numbers)}
        self.numbers: Rows = np.array(numbers, np.int64)
        self.texts = record.texts(numbers)
        self.closed: Rows = np.flatnonzero(np.isin(self.numbers, list(closed)))
        self.labelled: Rows = np.array([row_of[number] for number in labelled], np.int64)
        self.labels: Labels = np.zeros((len(labelled), len(self.label_names)), bool)
        column_of = {key: column for column, key in enumerate(self.label_names)}
        for position, keys in enumerate(labelled.values()):
            self.labels[position, [column_of[key] for key in keys]] = True
        texts: TextSets = {
            "pool": pa.array([text.text for text in self.texts], pa.large_string()),
            "label_names": pa.array([description or key for key, description in self.label_names.items()]),
        }
        self.pool = TextPool(texts, list(self.label_names), partial(TextStore, folder, report))

    def prepare(self) -> None:
        """Computes now what later rounds will need, so that none of them keeps an expert waiting."""
        texts, settings = Texts(self.pool), self.settings.classifier
        features: list[Feature] = [*Embeddings.of(settings), TermCounts()]
        for feature in features:
            texts.prepare(feature, "label_names", texts.rows("label_names"))
            texts.prepare(feature, "pool", texts.rows("pool"))

    def trained(self, count: int | None = None) -> TrainedModel:
        """The classifier alone, fitted to the first `count` labelled texts or to all."""
        trainer = Trainer(self.pool, self.settings.method(), self.settings.seed)
        trainer.fit(self.labelled[:count], self.labels[:count], stream(self.settings.seed, "training"))
        return trainer.model()


def _in_play(record: Record, closed: set[int]) -> list[int]:
    numbers = record.shuffled(WORKING_SET + len(closed) + SHARD_SIZE)
    open_so_far = np.cumsum([number not in closed for number in numbers])
    needed = int(np.searchsorted(open_so_far, LEAST_OPEN)) + 1
    return numbers[: max(WORKING_SET, -(-needed // SHARD_SIZE) * SHARD_SIZE)]

"""Lays the record out as the pool and the labelled set that the learner works on."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from ral_ray.campaign.assignment import with_others
from ral_ray.campaign.features import Reporter, TextStore
from ral_ray.campaign.record import Record
from ral_ray.campaign.verdicts import agreement, verdicts
from ral_ray.classifiers.trainer import TrainedModel, Trainer
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.corpus.summary import has_one_label_each
from ral_ray.features.encoders import Embeddings
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import SHARD_SIZE, WORKING_SET, TextSets
from ral_ray.features.terms import TermCounts
from ral_ray.features.texts import Feature, Texts
from ral_ray.util.arrays import Floats, Labels, Rows
from ral_ray.util.streams import stream

OPEN_SHARE = 0.25  # more texts come into play when less than this is left to choose from
LEAST_FOR_ONE_LABEL = 50  # fewer labelled texts may have one label each by chance
PIECE_SIZE = 128  # texts that are prepared at once: a few seconds' work, even if they are long


class CampaignState:
    """The record at one moment. Its rows are a fair sample of the texts, then the labelled ones outside it.

    in_play    the size of that sample, if not the usual one
    previous   an earlier state, whose pool is kept if the rows, labels and encoder are the same
    """

    def __init__(
        self,
        record: Record,
        folder: Path,
        report: Reporter,
        in_play: int | None = None,
        previous: "CampaignState | None" = None,
    ) -> None:
        self.revision, self.settings, self.label_names = record.revision(), record.settings(), record.labels()
        self.text_count, self.aims, self.waiting = record.text_count(), record.aims(), record.batches_out()
        history, self.audit = record.history(), record.audit()
        self.verdicts, self.agreement = verdicts(history), agreement(history)
        self.first_answered = {text: entries[0].submission for text, entries in history.items()}
        self.audit_texts = record.texts(text for text in self.audit if text in history)
        self._store = partial(TextStore, folder, report)

        closed = history.keys() | self.audit.keys() | with_others(record)
        labelled = [text for text, found in self.verdicts.items() if found.labels is not None]
        labelled = [text for text in labelled if text not in self.audit]
        numbers = list(dict.fromkeys([*_in_play(record, closed, in_play or WORKING_SET), *labelled]))
        row_of = {number: row for row, number in enumerate(numbers)}
        self.numbers: Rows = np.array(numbers, np.int64)
        self.closed: Rows = np.flatnonzero(np.isin(self.numbers, list(closed)))
        self.labelled: Rows = np.array([row_of[number] for number in labelled], np.int64)
        self.labels, self.known = self.matrices(labelled)
        if self.settings.classifier.single_label is None:
            # Decided anew with each answer, since the first ones may be chosen examples of one label each.
            single = len(labelled) >= LEAST_FOR_ONE_LABEL and has_one_label_each(self.labels)
            self.settings = self.settings.changed({"classifier": {"single_label": single and not self.aims}})

        self._layout = numbers, list(self.label_names.items()), self.settings.method(), self.settings.seed
        if previous and previous._layout == self._layout:
            self.pool: TextPool = previous.pool
            self._trainers: dict[str, Trainer] = previous._trainers
        else:
            texts: TextSets = {
                "pool": pa.array([text.text for text in record.texts(numbers)], pa.large_string()),
                "label_names": pa.array(
                    [description or key for key, description in self.label_names.items()]
                ),
            }
            self.pool = TextPool(texts, list(self.label_names), self._store)
            self._trainers = {}

    def matrices(self, texts: list[int]) -> tuple[Labels, Labels]:
        """For labelled texts: which labels apply, and which their answers speak of. Texts x labels."""
        column_of = {key: column for column, key in enumerate(self.label_names)}
        labels, known = (
            np.zeros((len(texts), len(column_of)), bool),
            np.ones((len(texts), len(column_of)), bool),
        )
        for position, found in enumerate(map(self.verdicts.__getitem__, texts)):
            labels[position, [column_of[key] for key in found.labels or ()]] = True
            known[position, [column_of[key] for key in found.unknown]] = False
        return labels, known

    def preparing(self) -> Iterator[int]:
        """Computes the rows' features ahead of need. Yields how many rows are done, after each piece."""
        texts, store = Texts(self.pool), self._store({})
        features: list[Feature] = [*Embeddings.of(self.settings.classifier), TermCounts()]
        for feature in features:
            texts.prepare(feature, "label_names", texts.rows("label_names"))
        for start in range(0, len(self.numbers), PIECE_SIZE):
            piece = texts.read("pool", texts.rows("pool")[start : start + PIECE_SIZE])
            for feature in features:
                store.fill(feature, piece)
            yield start + len(piece)

    def trained(self, count: int | None = None, classifier: ClassifierConfig | None = None) -> TrainedModel:
        """The classifier alone, fitted to the first `count` labelled texts or to all."""
        classifier, seed = classifier or self.settings.classifier, self.settings.seed
        if classifier.kind not in self._trainers:  # making one takes longer than a fit
            method = self.settings.method().model_copy(update={"classifier": classifier})
            self._trainers[classifier.kind] = Trainer(self.pool, method, seed)
        trainer = self._trainers[classifier.kind]
        trainer.fit(
            self.labelled[:count], self.labels[:count], stream(seed, "training"), known=self.known[:count]
        )
        return trainer.model()

    def probabilities(self, model: TrainedModel, texts: list[str]) -> Floats:
        """Of any texts. Their features are kept, like those of the rows."""
        held = Texts(TextPool({"test": pa.array(texts, pa.large_string())}, [], self._store))
        return model.probabilities(held, "test", held.rows("test"))


def _in_play(record: Record, closed: set[int], size: int) -> list[int]:
    numbers = record.shuffled(size + len(closed) + SHARD_SIZE)
    open_so_far = np.cumsum([number not in closed for number in numbers])
    needed = int(np.searchsorted(open_so_far, size * OPEN_SHARE)) + 1
    return numbers[: max(size, -(-needed // SHARD_SIZE) * SHARD_SIZE)]

"""A trial: the learner, with a corpus's gold labels as its oracle and a test score after every round."""

import math
import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from ral_ray.classifiers.metrics import Scores, f1_scores
from ral_ray.corpus.corpus import Corpus, SplitName
from ral_ray.experiment.rounds import Round
from ral_ray.experiment.trials import Trial
from ral_ray.features.pool import TextPool
from ral_ray.learner import ActiveLearner
from ral_ray.util.arrays import Labels, Rows
from ral_ray.util.executor import Executor


class Oracle:
    """Holds the gold labels. A simulation asks it, and hands the learner only those of queried texts."""

    def __init__(self, corpus: Corpus) -> None:
        self._splits = corpus.splits

    def annotate(self, rows: Rows) -> tuple[list[str], Labels]:
        """The ids and gold labels of pool texts."""
        pool = self._splits["pool"]
        return pool.ids.take(rows).to_pylist(), pool.labels[rows].toarray()

    def held_out_labels(self, split: SplitName) -> Labels:
        assert split != "pool"
        return self._splits[split].labels.toarray()

    def score(self, predicted: Labels) -> Scores:
        return f1_scores(self.held_out_labels("test"), predicted)


@dataclass(frozen=True)
class Dataset:
    """What the trials on one corpus share."""

    pool: TextPool
    oracle: Oracle

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        return cls(TextPool.of(corpus), Oracle(corpus))


class Simulation:
    def __init__(self, trial: Trial, dataset: Dataset, executor: Executor) -> None:
        self._trial, self._oracle, method = trial, dataset.oracle, trial.pinned_method
        if trial.is_ceiling:
            method = method.model_copy(update={"initial_size": dataset.pool.outline().sizes["pool"]})
        self._single_label = method.classifier.single_label
        validation = dataset.oracle.held_out_labels("validation")
        self.learner = ActiveLearner(dataset.pool, method, trial.seed, validation, executor)
        self._has_test = dataset.pool.outline().sizes["test"] > 0  # a search gets none
        self.predicted: Labels = validation[:0]  # for the test texts, in the last round

    def step(self) -> Round:
        learner, started = self.learner, time.perf_counter()
        selection = learner.query(self._trial.update_size if learner.round else None)
        new = ~np.isin(selection.rows, learner.annotated)
        ids, labels = self._oracle.annotate(selection.rows)
        selected = time.perf_counter()
        fit, diagnostics = learner.update(selection.rows, labels)
        trained = time.perf_counter()
        scores = Scores(math.nan, math.nan, math.nan)
        if self._has_test:
            self.predicted = learner.trainer.predict("test")
            scores = self._oracle.score(self.predicted)
        return Round(
            episode=learner.episode,
            round=learner.round - 1,
            finished_at=time.time(),
            ids=ids,
            new=new.tolist(),
            labels=len(learner.labelled),
            seen=selection.seen,
            classes_covered=int(learner.labels.any(0).sum()),
            macro_f1=scores.macro_f1,
            micro_f1=scores.micro_f1,
            accuracy=scores.accuracy if self._single_label else None,
            validation_macro_f1=fit.validation_f1,
            validation_loss=fit.validation_loss,
            threshold=fit.threshold,
            optimiser_steps=fit.optimiser_steps,
            select_seconds=selected - started,
            train_seconds=trained - selected,
            evaluate_seconds=time.perf_counter() - trained,
            rankers=learner.rankers.take_times(),
            agent=diagnostics,
            device=learner.trainer.device(),
        )

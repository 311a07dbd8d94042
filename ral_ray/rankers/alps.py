"""ALPS (Yuan et al. 2020): cluster the texts by where they surprise a pretrained language model."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import normalize
from sklearn.utils import murmurhash3_32
from threadpoolctl import threadpool_limits

from ral_ray.classifiers.trainer import ModelOutputs
from ral_ray.config.classifier import ClassifierConfig, PretrainedConfig
from ral_ray.features.columns import padded
from ral_ray.features.encoders import Surprisal
from ral_ray.features.texts import Context, Feature
from ral_ray.rankers.base import Question, Ranker
from ral_ray.util.arrays import Floats, Rows
from ral_ray.util.streams import draw_seed, stream

MAX_CLUSTERED = 20_000  # centres come from this many random candidates; every candidate can be selected


class Alps(Ranker):
    class Settings(PretrainedConfig, Ranker.Settings):
        model: str = Field("google/bert_uncased_L-2_H-128_A-2", description="A masked language model")
        pick_probability: float = Field(
            0.15, gt=0, le=1, description="Chance that a token's surprisal counts"
        )

    costly = True

    @classmethod
    def pool_features(cls, settings: Settings, classifier: ClassifierConfig) -> list[Feature]:
        return [Surprisal(settings.source, classifier.max_length, classifier.precision)]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        classifier, alps = context.settings.classifier, self.settings
        [feature] = self.pool_features(alps, classifier)
        table = context.texts.features(feature, "pool", context.texts.rows("pool"))
        surprisal, _ = padded(table["surprisal"])
        draws = token_draws(
            table["checksum"].to_numpy(), surprisal.shape[1], stream(context.seed, "alps tokens")
        )
        self._vectors = surprisal_vectors(surprisal, draws < alps.pick_probability)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        vectors = self._vectors[question.candidates]
        return -pairwise_distances_argmin_min(vectors, centres(vectors, question.count, rng))[1]

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        vectors = self._vectors[question.candidates]
        return question.candidates[nearest_distinct(vectors, centres(vectors, question.count, rng))]


def token_draws(checksums: NDArray[Any], width: int, rng: np.random.Generator) -> Floats:
    """Uniform numbers, texts x positions. A text gets the same ones wherever it stands in the pool."""
    keys = checksums.view(np.int32).copy()
    draws = np.empty((len(keys), width), np.float32)
    for position in range(width):
        draws[:, position] = murmurhash3_32(keys, seed=draw_seed(rng), positive=True) / 2**32
    return draws


def surprisal_vectors(surprisal: Floats, picked: NDArray[np.bool_]) -> Floats:
    return normalize(surprisal * picked, copy=False)


def centres(vectors: Floats, count: int, rng: np.random.Generator) -> Floats:
    sample = vectors[: max(MAX_CLUSTERED, count)]
    # With several threads k-means adds its partial sums in no fixed order.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # short texts share the all-zero vector
        return KMeans(min(count, len(sample)), random_state=draw_seed(rng)).fit(sample).cluster_centers_


def nearest_distinct(vectors: Floats, centres: Floats) -> Rows:
    """For each centre in turn, the nearest vector that no earlier centre took."""
    squared_norms = np.einsum("ij,ij->i", vectors, vectors)
    taken = []
    for centre in centres:
        taken.append(np.argmin(squared_norms - 2 * (vectors @ centre)))
        squared_norms[taken[-1]] = np.inf
    return np.array(taken)

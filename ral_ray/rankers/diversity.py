"""The baselines that spread a batch over the classifier's representations: coreset, BADGE and TypiClust."""

from itertools import cycle

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms
from threadpoolctl import threadpool_limits

from ral_ray.classifiers.trainer import ModelOutputs, in_chunks
from ral_ray.config.section import Section
from ral_ray.rankers.base import Question, Ranker
from ral_ray.util.arrays import Floats, Rows
from ral_ray.util.streams import draw_seed


class Coreset(Ranker):
    """Greedy k-centre (Sener and Savarese 2018): each pick is the text farthest from all that are taken."""

    needs = ("representations",)

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        """The distance to the nearest labelled text."""
        vectors, labelled = model.representations, model.representations[question.labelled]
        chunks = in_chunks(question.candidates)
        return np.concatenate([pairwise_distances_argmin_min(vectors[rows], labelled)[1] for rows in chunks])

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        vectors, rows = model.representations, question.candidates
        norms, nearest = row_norms(vectors, squared=True), np.square(self.score(question, model, rng))
        picks = []
        for _ in range(question.count):
            position = nearest.argmax()
            picks.append(pick := rows[position])
            nearest = np.minimum(nearest, (norms + norms[pick] - 2 * (vectors @ vectors[pick]))[rows])
            nearest[position] = -np.inf
        return np.array(picks)


class Badge(Ranker):
    """BADGE (Ash et al. 2020): k-means++ seeding on the last layer's gradients under the predicted labels.

    A gradient is the outer product of a text's residuals and its representation. It is never formed, since
    the inner product of two is the product of their factors' inner products.
    """

    needs = ("probabilities", "representations")

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        """The gradient's length."""
        lengths = row_norms(residuals(question, model, self.single_label))
        return lengths * row_norms(model.representations)[question.candidates]

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        errors, vectors, rows = (
            residuals(question, model, self.single_label),
            model.representations,
            question.candidates,
        )
        norms = row_norms(errors, squared=True) * row_norms(vectors, squared=True)[rows]
        nearest, taken = np.full(len(rows), np.inf), [int(norms.argmax())]
        while len(taken) < question.count:
            last = taken[-1]
            products = (errors @ errors[last]) * (vectors @ vectors[rows[last]])[rows]
            # The floor lets copies of a pick be drawn once nothing else is left.
            nearest = np.minimum(nearest, np.maximum(norms + norms[last] - 2 * products, 1e-30))
            nearest[last] = 0
            taken.append(rng.choice(len(rows), p=nearest / nearest.sum()))
        return rows[taken]


def residuals(question: Question, model: ModelOutputs, single_label: bool) -> Floats:
    """Candidates x labels: the probabilities less the predicted labels."""
    probabilities = model.probabilities[question.candidates]
    if single_label:
        probabilities /= np.maximum(probabilities.sum(1, keepdims=True), 1e-30)
        probabilities[np.arange(len(probabilities)), probabilities.argmax(1)] -= 1
    else:
        probabilities -= probabilities >= model.thresholds
    return probabilities


class TypiClust(Ranker):
    """TypiClust (Hacohen et al. 2022): the most typical text of each large cluster that lacks labels."""

    needs = ("representations",)

    class Settings(Section):
        neighbours: PositiveInt = Field(20, description="Nearest texts whose distance measures typicality")
        max_clusters: PositiveInt = Field(500, description="Else one per labelled text and per text wanted")
        min_cluster_size: PositiveInt = Field(
            6, description="Smaller clusters are used only if the others cannot fill the batch"
        )
        max_candidates: PositiveInt = Field(20_000, description="Random candidates that are clustered")

    def score(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Floats:
        """Typicality, divided by one more than the cluster's labelled texts. Zero if not clustered."""
        scores = np.zeros(len(question.candidates))
        for members, labelled in self._clusters(question, model, rng):
            scores[members] = self._typicality(question.candidates[members], model) / (1 + labelled)
        return scores

    def select(self, question: Question, model: ModelOutputs, rng: np.random.Generator) -> Rows:
        clusters = self._clusters(question, model, rng)
        large = [pair for pair in clusters if len(pair[0]) + pair[1] >= self.settings.min_cluster_size]
        if sum(len(members) for members, _ in large) >= question.count:
            clusters = large
        turns = cycle([question.candidates[members].tolist() for members, _ in clusters])
        picks: list[int] = []
        while len(picks) < question.count:
            if rows := next(turns):
                picks.append(rows.pop(self._typicality(np.array(rows), model).argmax()))
        return np.array(picks)

    def _clusters(
        self, question: Question, model: ModelOutputs, rng: np.random.Generator
    ) -> list[tuple[Rows, int]]:
        """Each one's positions among the candidates and its number of labelled texts.

        Those with the fewest labelled texts come first, and among them the largest.
        """
        sample = question.candidates[: max(self.settings.max_candidates, question.count)]
        count = min(len(question.labelled) + question.count, self.settings.max_clusters)
        assigned = k_means(model.representations[np.concatenate([sample, question.labelled])], count, rng)
        labelled = np.bincount(assigned[len(sample) :], minlength=count)
        order = np.lexsort((-np.bincount(assigned, minlength=count), labelled))
        clusters = ((np.flatnonzero(assigned[: len(sample)] == name), labelled[name]) for name in order)
        return [cluster for cluster in clusters if len(cluster[0])]

    def _typicality(self, rows: Rows, model: ModelOutputs) -> Floats:
        """The inverse of the mean distance to the nearest of these rows, of which at most half count."""
        if len(rows) == 1:
            return np.zeros(1)
        index = NearestNeighbors(n_neighbors=min(self.settings.neighbours, len(rows) // 2), algorithm="brute")
        return 1 / (index.fit(model.representations[rows]).kneighbors()[0].mean(1) + 1e-9)


def k_means(vectors: Floats, count: int, rng: np.random.Generator) -> Rows:
    """Each vector's cluster."""
    # With several threads k-means adds its partial sums in no fixed order.
    with threadpool_limits(1):
        return MiniBatchKMeans(count, batch_size=5000, random_state=draw_seed(rng)).fit(vectors).labels_

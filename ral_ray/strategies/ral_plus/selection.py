"""Chooses a batch by the variance that each text would remove from the predictions that matter."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit, softmax

from ral_ray.rankers.base import Question
from ral_ray.rankers.shortlist import Shortlist
from ral_ray.rankers.variance import VarianceSettings
from ral_ray.strategies.ral_plus.policy import Weights
from ral_ray.util.arrays import Floats, Rows

REVALUED = 24  # candidates whose gain is computed anew for each pick
EARLY = 300  # labelled texts at which the early weights have faded
TINY = 1e-20

MakeShortlist = Callable[[Rows, Rows], Shortlist]  # of some candidates and some targets


def select_batch(
    weights: Weights,
    question: Question,
    probabilities: Floats,
    thresholds: Floats,
    opinions: dict[str, Floats],
    lots: Floats,
    shortlist_of: MakeShortlist,
    sizes: VarianceSettings,
) -> tuple[Rows, dict[str, float]]:
    """The rows, and for each part of the policy its share in how much the candidates' log values vary.

    probabilities   candidates x labels
    opinions        under each ranker's input, the normal scores of the candidates' ranks
    lots            2 x candidates, uniform in (0, 1]
    """
    early = max(1 - len(question.labelled) / EARLY, 0)
    weights = {name: each + early * weights.get(f"early_{name}", 0) for name, each in weights.items()}
    chances = np.clip(probabilities, 1e-6, 1 - 1e-6)
    present, absent, total = np.log(chances), np.log1p(-chances), chances.sum(1)
    surprise = _exp(weights["presence"] * present + weights["absence"] * absent)
    importance = _importance(weights, question, present, absent, thresholds)
    whole_text = {"total": _standardised(np.log(total)), "top_share": _standardised(chances.max(1) / total)}
    bonuses = {name: weights[name] * values for name, values in (whole_text | opinions).items()}

    targets, counts_for = priority_sample(importance.sum(1), sizes.targets, lots[0])
    promise = np.log(np.vecdot(surprise, importance) + TINY) + sum(bonuses.values())
    listed, _ = priority_sample(
        _exp(weights["focus"] * promise), sizes.shortlist_size(question.count), lots[1]
    )
    shortlist = shortlist_of(question.candidates[listed], question.candidates[targets])

    kernel_scores = np.log(np.maximum(shortlist.mean(question.labels), 0) + 0.02)
    surprise = surprise[listed] * _exp(weights["kernel_score"] * kernel_scores)
    stakes = surprise @ (importance[targets] * counts_for[:, None]).T
    squares = np.square(shortlist.with_targets)
    gains = np.log(np.vecdot(squares, stakes) + TINY)
    bonuses = {name: values[listed] for name, values in bonuses.items()} | {
        "variance": weights["variance"] * np.log(shortlist.variance),
        "typicality": weights["typicality"] * np.log(squares.sum(1) + TINY),
    }
    bonus = sum(bonuses.values()) + weights["first_gain"] * gains
    rows = take_greedily(shortlist, stakes, bonus, question.count, float(np.exp(weights["noise"])))
    spreads = {name: float(part.std()) for name, part in bonuses.items()}
    spreads["gain"] = abs(1 + weights["first_gain"]) * float(gains.std())
    return rows, {name: spread / max(sum(spreads.values()), TINY) for name, spread in spreads.items()}


def select_cover(question: Question, shortlist_of: MakeShortlist, sizes: VarianceSettings) -> Rows:
    """With no model yet, every text and label counts alike. The picks are then typical, and far apart."""
    rows = question.candidates[: sizes.shortlist_size(question.count)]
    shortlist = shortlist_of(rows, question.candidates[-sizes.targets :])
    return take_greedily(shortlist, np.ones_like(shortlist.with_targets), np.zeros(len(rows)), question.count)


def take_greedily(shortlist: Shortlist, stakes: Floats, bonus: Floats, count: int, noise: float = 1) -> Rows:
    """Lazily: gains nearly always fall as texts are taken, so only the best few need computing again."""
    gains, picks = np.vecdot(np.square(shortlist.with_targets), stakes), []

    def values(among: Rows) -> Floats:
        return np.log(gains[among] / (shortlist.variance[among] + shortlist.ridge) + TINY) + bonus[among]

    for _ in range(count):
        free = np.flatnonzero(~shortlist.taken)
        best = free[np.argsort(-values(free), kind="stable")[:REVALUED]]
        gains[best] = np.vecdot(np.square(shortlist.with_targets[best]), stakes[best])
        picks.append(int(best[values(best).argmax()]))
        shortlist.take(picks[-1], noise)
    return shortlist.rows[picks]


def priority_sample(sizes: Floats, count: int, lots: Floats) -> tuple[Rows, Floats]:
    """Positions, and the factors that make a sum over them unbiased (Duffield, Lund and Thorup 2007)."""
    sizes = sizes + TINY
    order = np.argsort(-(priorities := sizes / lots), kind="stable")
    cut = priorities[order[count]] if count < len(order) else 0
    return order[:count], np.maximum(cut / sizes[order[:count]], 1).astype(np.float32)


def _importance(
    weights: Weights, question: Question, present: Floats, absent: Floats, thresholds: Floats
) -> Floats:
    """Candidates x labels, summing to one: each label's share of it, divided among the texts."""
    chances, examples = np.exp(present), question.labels.sum(0, dtype=np.float32)
    size, thresholds = chances.sum(0) + examples + 2, np.clip(thresholds, 1e-6, 1 - 1e-6)
    of_labels = (
        weights["label_size"] * np.log(size)
        + weights["label_seen"] * np.log((examples + 1) / size)
        + weights["label_threshold"] * np.log(thresholds)
    )
    of_texts = (
        weights["target_presence"] * present
        + weights["target_absence"] * absent
        + weights["target_margin"] * np.minimum(np.abs(present - absent - logit(thresholds)), 6)
        + weights["target_total"] * np.log(chances.sum(1, keepdims=True))
    )
    return (softmax(of_texts, axis=0) * softmax(of_labels)).astype(np.float32, copy=False)


def _exp(logs: Floats) -> Floats:
    """Up to a common factor, which changes no choice."""
    return np.exp(logs - logs.max())


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() + 1e-6)

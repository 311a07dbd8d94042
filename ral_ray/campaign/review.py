"""The answers that deserve a second look, the most urgent first."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from ral_ray.campaign.verdicts import Verdict
from ral_ray.util.arrays import Floats, Labels, Rows

if TYPE_CHECKING:
    from ral_ray.campaign.state import CampaignState
    from ral_ray.classifiers.trainer import TrainedModel

FEW_EXAMPLES, OFFERED_BLIND = 3, 10  # a label with so few examples has its likeliest texts offered anyway


class Doubt(NamedTuple):
    text: int
    kind: Literal["disagreement", "new label", "likely mistake"]
    reason: str


def open_questions(verdicts: Mapping[int, Verdict], audit: Collection[int]) -> list[Doubt]:
    """What needs no model. The model has no say in which audit texts get a second look: it is their judge."""
    found = [Doubt(text, "disagreement", "People disagree") for text, now in verdicts.items() if now.disputed]
    return found + [
        Doubt(text, "new label", f"Audit text, answered before {_listed(now.unknown)} came")
        for text, now in verdicts.items()
        if now.unknown and text in audit
    ]


def doubts(state: "CampaignState", model: "TrainedModel", count: int) -> list[Doubt]:
    """Texts that may have a label added since, then at most `count` likely mistakes."""
    chances, keys = model.left_out, np.array(list(state.label_names))
    assert chances is not None
    texts = state.numbers[state.labelled].tolist()

    open_chances = np.where(state.known, -1, chances)
    nth_best = np.sort(open_chances, 0)[-min(OFFERED_BLIND, len(texts))].clip(0)
    is_scarce = state.labels.sum(0) < FEW_EXAMPLES
    likely = open_chances >= np.where(is_scarce, np.minimum(nth_best, model.thresholds), model.thresholds)
    found = [
        Doubt(texts[row], "new label", f"May have {_listed(keys[likely[row]].tolist())}, added since")
        for row in np.argsort(-open_chances.max(1))
        if likely[row].any()
    ]

    odds = _odds_against(chances, state.labels) * state.known
    ranked = np.argsort(-_suspicion(odds, chances * state.known, state.labels), kind="stable")
    ranked = ranked[[not (likely[row].any() or state.verdicts[texts[row]].decided) for row in ranked]]
    for row in ranked[:count]:
        column = odds[row].argmax()
        verb = "may not apply" if state.labels[row, column] else "may be missing"
        found.append(Doubt(texts[row], "likely mistake", f"{_listed([keys[column]])} {verb}"))
    return found


def _odds_against(chances: Floats, labels: Labels) -> Floats:
    """How much likelier the opposite of each tick, or of its absence, is to a model that has not seen it."""
    agreeing = np.where(labels, chances, 1 - chances).clip(1e-6)
    return (1 - agreeing) / agreeing


def _suspicion(odds: Floats, chances: Floats, labels: Labels) -> Floats:
    """The odds that an answer is a slip: a label too many, one too few, or one for another.

    A rare label surprises the model even where it is right, and is seldom ticked by mistake. So a label too
    many counts by how common it is.
    """
    shares, sizes = (labels.sum(0) + 0.5) / (labels.sum() + 0.5 * labels.shape[1]), labels.sum(1)
    extra, missing = (odds * labels) @ shares, (odds * ~labels).sum(1)
    liking = _size_ratios(chances, sizes)
    resized = extra * liking[np.maximum(sizes - 1, 0)] + missing * liking[sizes + 1] / (sizes + 1)
    return resized / liking[sizes] + extra * missing / np.maximum(sizes, 1)


def _size_ratios(chances: Floats, sizes: Rows) -> Floats:
    """For each number of labels, how much more often people give it than independent labels would.

    The model takes the labels one by one, and does not know that, say, every text has exactly one.
    """
    expected = np.zeros((len(chances), sizes.max() + 2))
    expected[:, 0] = 1
    for chance in chances.T[:, :, None]:  # Poisson's binomial distribution
        expected = expected * (1 - chance) + np.pad(expected[:, :-1], ((0, 0), (1, 0))) * chance
    return (np.bincount(sizes, minlength=expected.shape[1]) + 0.5) / (expected.sum(0) + 0.5)


def _listed(keys: list[str]) -> str:
    return ", ".join(
        f"\N{LEFT DOUBLE QUOTATION MARK}{key}\N{RIGHT DOUBLE QUOTATION MARK}" for key in keys[:5]
    )

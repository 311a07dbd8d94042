"""Where a campaign stands, in figures and in words."""

from dataclasses import dataclass

from ral_ray.campaign.estimate import Estimate, doubling_gain, estimate_f1, label_f1
from ral_ray.campaign.record import Record
from ral_ray.campaign.state import CampaignState
from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.corpus.wording import counted, examples

LEAST_FOR_AN_ESTIMATE = 50  # its error has not been measured with fewer labelled texts
WORTH_DOUBLING = 0.02  # macro-F1
WEAK_F1, FEW_EXAMPLES = 0.3, 3
LABELS_SHOWN = 12


@dataclass(frozen=True)
class Status:
    texts: int
    labelled: int
    skipped: int
    waiting: dict[int, int]  # unanswered texts by batch
    examples: dict[str, int]  # by label
    label_f1: dict[str, float]  # rough: only their mean has a measured error
    unseen: list[str]
    weak: list[str]  # the weakest first
    estimate: Estimate | None
    doubling_gain: float | None  # macro-F1 expected from twice as many labelled texts
    still_pays: bool

    def __str__(self) -> str:
        lines = [f"{counted(self.texts, 'text')}: {self.labelled:,} labelled, {self.skipped:,} skipped."]
        lines += [
            f"Batch {batch} waits for {counted(size, 'answer')}." for batch, size in self.waiting.items()
        ]
        if found := self.estimate:
            lines.append(
                f"Estimated macro-F1: {found.macro_f1:.2f} (likely {found.low:.2f} to {found.high:.2f})."
            )
        else:
            lines.append(
                f"F1 is estimated once {LEAST_FOR_AN_ESTIMATE} texts are labelled, one with a label."
            )
        for title, keys in (("Labels with no example yet", self.unseen), ("Weak labels", self.weak)):
            lines.append(
                f"{title} ({len(keys)}): {examples(keys, LABELS_SHOWN)}" if keys else f"{title}: none."
            )
        return "\n".join([*lines, self._advice()])

    def _advice(self) -> str:
        if self.labelled + self.skipped == self.texts:
            return "Every text has been answered."
        if self.doubling_gain is None:
            return "More labelling still pays: it is early."
        verdict = "More labelling still pays" if self.still_pays else "More labelling pays little"
        return (
            f"{verdict}: another {self.labelled:,} texts should add about {self.doubling_gain:.2f} macro-F1."
        )


def take_stock(record: Record, state: CampaignState) -> Status:
    keys, labelled, answered = list(state.label_names), len(state.labelled), len(record.answers())
    counts = dict(zip(keys, state.labels.sum(0).tolist(), strict=True))
    estimate, gain, scores = None, None, {}
    if _can_estimate(state):
        model = state.trained()
        note_progress(record, state, model)
        estimate = estimate_f1(model, state.labels)
        scores = dict(zip(keys, label_f1(model, state.labels).tolist(), strict=True))
        gain = doubling_gain(model, state.trained(labelled // 2), state.labelled)
    weak = [
        key for key in keys if counts[key] and (counts[key] < FEW_EXAMPLES or scores.get(key, 1) < WEAK_F1)
    ]
    return Status(
        texts=record.text_count(),
        labelled=labelled,
        skipped=answered - labelled,
        waiting={batch: len(texts) for batch, texts in record.batches_out().items()},
        examples=counts,
        label_f1=scores,
        unseen=[key for key in keys if not counts[key]],
        weak=sorted(weak, key=lambda key: scores.get(key, counts[key])),
        estimate=estimate,
        doubling_gain=gain,
        still_pays=answered < record.text_count() and (gain is None or gain >= WORTH_DOUBLING),
    )


def note_progress(record: Record, state: CampaignState, model: TrainedModel) -> None:
    metrics = {"classes_covered": float(state.labels.any(0).sum())}
    if _can_estimate(state):
        found = estimate_f1(model, state.labels)
        metrics |= {
            "estimated_macro_f1": found.macro_f1,
            "estimate_low": found.low,
            "estimate_high": found.high,
        }
    record.add_progress(len(state.labelled), {name: round(value, 4) for name, value in metrics.items()})


def _can_estimate(state: CampaignState) -> bool:
    return len(state.labelled) >= LEAST_FOR_AN_ESTIMATE and bool(state.labels.any())

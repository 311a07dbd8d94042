"""Where a campaign stands, in figures and in words."""

from dataclasses import dataclass

import numpy as np

from ral_ray.campaign.estimate import Estimate, aimed, doubling_gain, estimate_f1, label_f1, label_rates
from ral_ray.campaign.record import Aim, Record
from ral_ray.campaign.state import CampaignState
from ral_ray.campaign.verdicts import Agreement
from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.corpus.wording import counted, examples
from ral_ray.exported.evaluation import HEADINGS, Evaluation, aligned, evaluate

LEAST_FOR_AN_ESTIMATE = 50  # its error has not been measured with fewer labelled texts
LEAST_TO_STOP = 100
WORTH_DOUBLING = 0.02  # macro-F1
ENOUGH_EXAMPLES = 10  # with fewer, the model cannot know what it is missing of a label
WIDEST_TO_STOP = 0.23  # of the estimate's interval
WEAK_RATE, FEW_EXAMPLES, FEW_AUDITED = 0.5, 3, 5
LABELS_SHOWN = 12


@dataclass(frozen=True)
class Status:
    texts: int
    labelled: int  # that the model learns from: no audit text, and no disputed one
    skipped: int
    disputed: int
    waiting: dict[int, int]  # unanswered texts by batch
    examples: dict[str, int]  # by label
    unknown: dict[str, int]  # answers that came before a label did
    label_f1: dict[str, float]  # rough, like the next two: only the mean F1 has a measured error
    label_precision: dict[str, float]
    label_recall: dict[str, float]
    aims: dict[str, Aim]
    single_label: bool  # the model gives each text exactly one label
    unseen: list[str]
    weak: list[str]  # the weakest first
    estimate: Estimate | None
    doubling_gain: float | None  # macro-F1 expected from twice as many labelled texts
    still_pays: bool
    advice: str
    agreement: Agreement | None
    audit_size: int
    audit_waiting: int
    audit: Evaluation | None

    def __str__(self) -> str:
        audited = f", {self.audit_size - self.audit_waiting:,} answered for the audit" * bool(self.audit_size)
        lines = [
            f"{counted(self.texts, 'text')}: {self.labelled:,} labelled, {self.skipped:,} skipped{audited}."
        ]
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
        if self.single_label:
            lines.append("The model gives each text exactly one label; classifier.single_label sets this.")
        if self.audit:
            lines.append(f"Audit of {counted(self.audit.texts, 'random text')}: {self.audit.summary()}.")
        if self.audit_waiting:
            lines.append(f"{self.audit_waiting:,} of the {self.audit_size:,} audit texts wait for an answer.")
        for title, keys in (("Labels with no example yet", self.unseen), ("Weak labels", self.weak)):
            lines.append(
                f"{title} ({len(keys)}): {examples(keys, LABELS_SHOWN)}" if keys else f"{title}: none."
            )
        if self.estimate and not self.audit_size:
            lines.append("Those are the model's own guesses; `campaign audit` measures each label.")
        lines += [self._aim(key, aim) for key, aim in self.aims.items()]
        if self.unknown:
            lines.append(
                f"Earlier answers say nothing of {examples(list(self.unknown))}; see `campaign review`."
            )
        if self.agreement:
            lines.append(str(self.agreement))
        if self.disputed:
            lines.append(
                f"People disagree on {counted(self.disputed, 'text')}; decide with `campaign review`."
            )
        return "\n".join([*lines, self.advice])

    def by_label(self) -> str:
        if self.audit:
            return str(self.audit)
        rates = self.label_precision, self.label_recall, self.label_f1
        rows = [
            (key, f"{count:,}", *(f"{rate[key]:.2f}" if count and rate else "-" for rate in rates))
            for key, count in self.examples.items()
        ]
        return f"{aligned([HEADINGS, *rows])}\nThese are rough estimates."

    def _aim(self, key: str, aim: Aim) -> str:
        line = f"{examples([key])} aims for a {aim.measure} of {aim.value:g}"
        if key in self.label_f1:
            line += (
                f": estimated precision {self.label_precision[key]:.2f}, recall {self.label_recall[key]:.2f}"
            )
        return (
            f"{line}; audited {getattr(self.audit.labels[key], aim.measure)}." if self.audit else f"{line}."
        )


def take_stock(state: CampaignState, model: TrainedModel | None = None) -> Status:
    """`model` saves a fit, if there is one of this state."""
    keys, labelled = list(state.label_names), len(state.labelled)
    counts = dict(zip(keys, state.labels.sum(0).tolist(), strict=True))
    estimate, gain, audit = None, None, None
    rates: list[dict[str, float]] = [{}, {}, {}]
    if labelled and (can_estimate(state) or state.audit_texts):
        model = model or aimed(state.trained(), state)
        audit = _audited(state, model)
    if model and can_estimate(state):
        estimate = estimate_f1(model, state.labels, state.known)
        figures = label_f1(model, state.labels, state.known), *label_rates(model, state.labels, state.known)
        rates = [dict(zip(keys, values.tolist(), strict=True)) for values in figures]
        gain = doubling_gain(model, aimed(state.trained(labelled // 2), state), state.labelled)
    scores, precision, recall = rates
    lowest = {key: min(precision[key], recall[key]) for key in scores}
    for key, found in audit.labels.items() if audit else ():
        measured = (found.recall.value, found.examples), (found.precision.value, found.predicted)
        lowest[key] = min(
            [lowest.get(key, 1), *(rate or 0 for rate, cases in measured if cases >= FEW_AUDITED)]
        )
    weak = [
        key for key in keys if counts[key] and (counts[key] < FEW_EXAMPLES or lowest.get(key, 1) < WEAK_RATE)
    ]
    disputed = sum(found.disputed for found in state.verdicts.values())
    still_pays, words = advice(list(counts.values()), labelled, gain, estimate)
    if len(state.verdicts) == state.text_count:
        still_pays, words = False, "Every text has been answered."
    return Status(
        texts=state.text_count,
        labelled=labelled,
        skipped=sum(found.labels is None for found in state.verdicts.values()) - disputed,
        disputed=disputed,
        waiting={batch: len(texts) for batch, texts in state.waiting.items()},
        examples=counts,
        unknown={
            key: count for key, count in zip(keys, (~state.known).sum(0).tolist(), strict=True) if count
        },
        label_f1=scores,
        label_precision=precision,
        label_recall=recall,
        aims=state.aims,
        single_label=bool(state.settings.classifier.single_label),
        unseen=[key for key in keys if not counts[key]],
        weak=sorted(weak, key=lambda key: lowest.get(key, counts[key])),
        estimate=estimate,
        doubling_gain=gain,
        still_pays=still_pays,
        advice=words,
        agreement=state.agreement,
        audit_size=len(state.audit),
        audit_waiting=len(state.audit) - len(state.audit_texts),
        audit=audit,
    )


def advice(
    examples_by_label: list[int], labelled: int, gain: float | None, estimate: Estimate | None
) -> tuple[bool, str]:
    """A flat curve is no reason to stop while labels lack examples: it is also flat before it rises."""
    if gain is None or estimate is None or (gain < WORTH_DOUBLING and labelled < LEAST_TO_STOP):
        return True, "More labelling still pays: it is early."
    forecast = f"another {labelled:,} texts should add about {gain:.2f} macro-F1"
    if gain >= WORTH_DOUBLING:
        return True, f"More labelling still pays: {forecast}."
    lacking = np.maximum(1 - np.array(examples_by_label) / ENOUGH_EXAMPLES, 0)
    if gain + lacking.mean() < WORTH_DOUBLING:
        if estimate.high - estimate.low > WIDEST_TO_STOP:
            return True, "More labelling may still pay: there are too few examples to see a small gain."
        return False, f"More labelling pays little: {forecast}."
    return True, (
        f"More labelling may still pay: fewer than {ENOUGH_EXAMPLES} examples were found for "
        f"{counted(int((lacking > 0).sum()), 'label')}. Search for more, or remove those that never occur."
    )


def note_progress(record: Record, state: CampaignState, model: TrainedModel | None) -> None:
    metrics = {"classes_covered": float(state.labels.any(0).sum())}
    if model and can_estimate(state):
        found = estimate_f1(model, state.labels, state.known)
        metrics |= {
            "estimated_macro_f1": found.macro_f1,
            "estimate_low": found.low,
            "estimate_high": found.high,
        }
    record.add_progress(len(state.labelled), {name: round(value, 4) for name, value in metrics.items()})


def can_estimate(state: CampaignState) -> bool:
    return len(state.labelled) >= LEAST_FOR_AN_ESTIMATE and bool(state.labels.any())


def _audited(state: CampaignState, model: TrainedModel) -> Evaluation | None:
    """Texts that had an answer when they were drawn are the hard ones, so they count only in their turn."""
    order, answered = list(state.audit), state.first_answered
    fresh = [at for at, text in enumerate(order) if answered.get(text, 0) > state.audit[text]]
    reached = max(fresh, default=0)
    end = next((at for at in range(reached, len(order)) if order[at] not in answered), len(order))
    scored = {
        text for text in order[:end] if state.verdicts.get(text) and state.verdicts[text].labels is not None
    }
    if not (texts := [text for text in state.audit_texts if text.number in scored]):
        return None
    gold, known = state.matrices([text.number for text in texts])
    predicted = model.decide(state.probabilities(model, [text.text for text in texts]))
    return evaluate(list(state.label_names), gold, predicted & known)

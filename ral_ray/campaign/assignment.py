"""Which texts are due before the learner's choice: the audit sample, and those for a second person."""

import hashlib

from ral_ray.campaign.record import Record
from ral_ray.errors import UserError
from ral_ray.util.streams import stream


def with_others(record: Record, author: str | None = None) -> set[int]:
    """Texts in a batch that is out, or on another person's screen."""
    shown = {text for name, text in record.on_screen().items() if name != author}
    return shown.union(*record.batches_out().values())


def due(record: Record, author: str | None) -> list[int]:
    """Somebody with no name gets no second opinions, since the first may be their own."""
    answered = record.answered()
    texts = [text for text in record.audit() if text not in answered]
    settings = record.settings()
    if author and settings.double_share:
        once = record.answered_by_one_other(author)
        texts += [text for text in once if _lot(settings.seed, text) < settings.double_share]
    taken = with_others(record, author)
    return [text for text in texts if text not in taken]


def _lot(seed: int, text: int) -> float:
    """Fixed for a text, so a larger share only adds texts."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {text}".encode(), digest_size=4).digest()) / 2**32


def draw_audit(record: Record, size: int) -> tuple[int, int]:
    """Grows the audit sample to this size. Returns how many texts it drew, and how many had an answer.

    They are drawn from all texts. Those that the learner left are the easy ones, and would flatter it.
    """
    sample, count = record.audit(), record.text_count()
    if not len(sample) <= size <= count // 2 or size < 1:
        raise UserError(
            f"the audit sample can have {max(len(sample), 1):,} to {count // 2:,} texts: "
            "it never shrinks, and takes at most half of the pool"
        )
    drawn = stream(record.settings().seed, "audit", len(sample)).choice(count, size, replace=False) + 1
    fresh = [text for text in drawn.tolist() if text not in sample][: size - len(sample)]
    record.add_to_audit(fresh)
    return len(fresh), len(record.answered().intersection(fresh))

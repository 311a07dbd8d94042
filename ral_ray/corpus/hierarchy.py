"""Flattens a label hierarchy."""

from collections.abc import Callable, Iterable


def leaves(labels: Iterable[str], is_above: Callable[[str, str], bool]) -> list[str]:
    """A text's most specific labels: those that are above none of its other labels."""
    distinct = sorted(set(labels))
    return [
        label for label in distinct if not any(is_above(label, other) for other in distinct if other != label)
    ]

"""Counts, examples and settings, as the messages about data write them."""

import json
import re
import shlex
from collections.abc import Sequence

EXAMPLES_SHOWN = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def examples(values: Sequence[str], shown: int = EXAMPLES_SHOWN) -> str:
    """Quoted and cut short, so that no value can break a message's one line."""
    quoted = [repr(value if len(value) <= 40 else f"{value[:40]}...") for value in values[:shown]]
    return ", ".join(quoted + ["..."] * (len(values) > shown))


def setting(key: str, value: str | Sequence[str]) -> str:
    """KEY=VALUE, ready to paste into a shell."""
    if not isinstance(value, str):
        names = (name if re.fullmatch(r"[\w ()./-]+", name) else json.dumps(name) for name in value)
        value = f"[{','.join(names)}]"
    return f"`{key}={shlex.quote(value) if value.isprintable() else json.dumps(value)}`"

"""Collects what a plug-in prints and logs, for its trial's log."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from ral_ray.errors import is_users_file


class _Tee:
    """Copies what one thread writes. The stream still gets everything, so that a debugger works."""

    def __init__(self, stream: TextIO, copy: list[str]) -> None:
        self._stream, self._copy, self._thread = stream, copy, threading.get_ident()

    def write(self, text: str) -> int:
        if threading.get_ident() == self._thread:
            self._copy.append(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def captured(keep: Callable[[str], None]) -> Iterator[None]:
    """Hands `keep` the block's output, its warnings, and what the user's own code logs from INFO up."""
    copy: list[str] = []
    output, errors = _Tee(sys.stdout, copy), _Tee(sys.stderr, copy)
    root, handler = logging.getLogger(), logging.StreamHandler(errors)
    handler.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or is_users_file(record.pathname))
    level = root.level
    root.addHandler(handler)
    root.setLevel(min(level, logging.INFO))
    try:
        with redirect_stdout(output), redirect_stderr(errors):
            yield
    finally:
        root.removeHandler(handler)
        root.setLevel(level)
        if copy:
            keep("".join(copy))

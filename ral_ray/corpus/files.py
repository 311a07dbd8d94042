"""Opens data files, and turns a failure to read one into a message that names it."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from ral_ray.corpus import limits
from ral_ray.errors import UserError

# Decimals stay text, or an id such as 1910.11140 would lose its last digit. NaN is how pandas writes null.
_JSON = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None, strict=False)


@contextmanager
def reading(file: Path, *format_errors: type[Exception]) -> Iterator[None]:
    failures: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, *format_errors)
    try:
        limits.check_file_size(file, file.stat().st_size if file.is_file() else 0)
        yield
    except failures as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise UserError(f"{file}: cannot be read: {cause}") from error


@contextmanager
def open_text(file: Path, encoding: str) -> Iterator[TextIO]:
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    is_gzip = file.suffix.lower() == ".gz"
    try:
        with (
            reading(file),
            gzip.open(file, "rt", encoding=codec) if is_gzip else file.open(encoding=codec) as text,
        ):
            yield text
    except UnicodeError as error:
        raise UserError(
            f"{file}: not {encoding} text; save it as UTF-8, or set the dataset's `encoding` "
            "(Windows programs write cp1252 or utf-16)"
        ) from error


def lines_of(text: TextIO, file: Path) -> Iterator[str]:
    """Bounded, since a small gzip file can hold a line, or a number of them, that no memory does."""
    size, longest, most = 0, limits.MAX_PARSED_WHOLE, limits.MAX_FILE_BYTES
    while line := text.readline(longest + 1):
        size += len(line)
        if size > most or len(line) > longest:
            limits.check_file_size(file, size)
            limits.check_parsed_whole(file, len(line))
        yield line


def parse_json(text: str, file: Path, first_line: int = 1) -> Any:
    try:
        text = text.rstrip()
        value, end = _JSON.raw_decode(text, len(text) - len(text.lstrip()))  # decode() is slower
        return value if end == len(text) else _JSON.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{file}, line {line}: not valid JSON ({error.msg}, column {error.colno})") from error
    except (RecursionError, ValueError) as error:
        raise UserError(f"{file}, line {first_line}: a value is too long or too deeply nested") from error


def read_json(file: Path, encoding: str) -> Any:
    with open_text(file, encoding) as text:
        limits.check_parsed_whole(file, file.stat().st_size)
        document = text.read(limits.MAX_PARSED_WHOLE + 1)
    limits.check_parsed_whole(file, len(document))
    return parse_json(document, file)

"""The sizes beyond which data is refused, each checked as soon as it is known."""

from pathlib import Path
from typing import NoReturn

from ral_ray.corpus.wording import examples
from ral_ray.errors import UserError

MAX_TEXT_CHARACTERS = 10_000_000
MAX_LABEL_CHARACTERS = 1000
MAX_LABELS = 100_000  # in a dataset, before the rare ones are dropped
MAX_FILE_BYTES = 50 * 10**9  # unpacked
MAX_PARSED_WHOLE = 10**9  # bytes of an unpacked workbook; characters of a JSON document or of one line


def check_file_size(file: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UserError(
            f"{file}: larger than the limit of {MAX_FILE_BYTES / 10**9:g} GB; give a sample of it"
        )


def check_parsed_whole(file: Path, size: int) -> None:
    if size > MAX_PARSED_WHOLE:
        raise UserError(
            f"{file}: more than the limit of {MAX_PARSED_WHOLE / 10**9:g} GB in one piece; "
            "save it as JSON Lines, CSV or Parquet, with a row for each text"
        )


def refuse_text(file: Path, text_id: str) -> NoReturn:
    raise UserError(
        f"{file}: the text of {examples([text_id])} is longer than the limit of "
        f"{MAX_TEXT_CHARACTERS:,} characters"
    )


def check_label(file: Path, key: str, count: int, most: int = MAX_LABELS) -> None:
    """`count` is the number of different labels so far, this one included."""
    if len(key) > MAX_LABEL_CHARACTERS:
        raise UserError(
            f"{file}: the label {examples([key])} is longer than the limit of "
            f"{MAX_LABEL_CHARACTERS:,} characters; are these really the labels?"
        )
    if count > most:
        raise UserError(f"{file}: more than the limit of {most:,} labels; are these really the labels?")

"""The sheets with which a workbook explains itself."""

from ral_ray.campaign.record import Record
from ral_ray.corpus.tables.cells import NONE, SKIP
from ral_ray.util.spreadsheet import Sheet, as_workbook_text

LABELS, HOW = "Labels", "How to answer"

# No heading here is a usual name of a column, or a reader would take the sheet for the table of texts.
LABEL_WIDTHS, HOW_WIDTHS = {"Write this": 30, "For texts about": 90}, {"To say": 50, "Do this": 70}
STEPS = [
    ("These labels apply, and no others", "On the sheet Texts, write them under labels, with commas between"),
    ("No label applies", f"Write {NONE}"),
    ("I cannot judge this text", f"Write {SKIP}"),
    ("I have not got to it yet", "Leave the cell empty. A half-filled workbook can be handed in"),
    ("Which labels are there?", "See the sheet Labels. A label's description may be written in its place"),
    ("What are the suggestions?", "The model's guesses, which are often wrong. Leave that column as it is"),
    (
        "In a review, the answer was right",
        "Write it under labels all the same. An empty cell confirms nothing",
    ),
    ("I have a remark", "Add a column of your own, and name it in the first row"),
]


def sheets(record: Record) -> dict[str, Sheet]:
    return {LABELS: Sheet(LABEL_WIDTHS, record.labels().items()), HOW: Sheet(HOW_WIDTHS, STEPS)}


def cells(record: Record) -> dict[str, set[str]]:
    """All that these sheets have ever held in this campaign."""
    words = (word for change in record.label_history.changes for word in change)
    return {
        LABELS: {*LABEL_WIDTHS, *(as_workbook_text(word or "") for word in words)},
        HOW: {*HOW_WIDTHS, *(cell for step in STEPS for cell in step)},
    }

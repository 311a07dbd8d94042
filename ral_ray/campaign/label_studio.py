"""Label Studio's tasks, labelling config and JSON export."""

import json
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ral_ray.corpus.tables.cells import NONE, CellError
from ral_ray.corpus.tables.exports import TICKED_TYPES, is_task, results, ticked
from ral_ray.corpus.tables.table import Row
from ral_ray.util.spreadsheet import without_control_characters

CHOICES = "labels"
ID = "text_id"  # Label Studio numbers its tasks under `id`


def tasks(rows: Iterable[Row]) -> bytes:
    """Suggestions are shown as text. As predictions they would be ticked already, and pass for answers."""
    listed = [
        {"data": {ID: row["id"], "text": row["text"], "suggestions": ", ".join(row["suggestions"]) or "-"}}
        for row in rows
    ]
    return json.dumps(listed, ensure_ascii=False, indent=1).encode()


def labelling_config(labels: Mapping[str, str]) -> bytes:
    """Without `valueType`, Label Studio's secure mode would fetch each text as an address."""
    view = Element("View")
    SubElement(view, "Text", name="text", value="$text", valueType="text")
    SubElement(view, "Header", value="Suggested", size="5")
    SubElement(view, "Text", name="suggestions", value="$suggestions", valueType="text")
    SubElement(view, "Header", value="All labels that apply", size="5")
    choices = SubElement(
        view, "Choices", name=CHOICES, toName="text", choice="multiple", required="true", showInline="true"
    )
    for key, description in {NONE: "No label applies", **labels}.items():
        # In `value`, a $ would start the name of a variable. The alias is what an answer then carries.
        choice = SubElement(choices, "Choice", value=key.replace("$", "\N{FULLWIDTH DOLLAR SIGN}"))
        if "$" in key:
            choice.set("alias", key)
        if description:
            choice.set("hint", without_control_characters(description))
    indent(view)
    return f"{tostring(view, 'unicode')}\n".encode()


def as_row(task: Row) -> Row:
    """A task as a row of a batch. With nothing ticked it has no answer, since `(none)` can be ticked."""
    if not is_task(task) or ID not in task["data"]:
        raise CellError("this is no task of a campaign; export the project as JSON")
    notes = [str(result.get("value")) for result in results(task) if result.get("type") not in TICKED_TYPES]
    notes += ["a draft"] * bool(task.get("drafts"))
    data = task["data"]
    return {
        "id": data[ID],
        "text": data.get("text"),
        "labels": ticked(task) or None,
        "notes": ", ".join(notes),
    }

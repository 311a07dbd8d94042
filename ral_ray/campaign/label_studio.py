"""Label Studio's tasks, labelling config and JSON export."""

import json
from collections.abc import Iterable, Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ral_ray.corpus.tables.cells import NONE, SKIP, CellError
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


def is_task(row: Row) -> bool:
    return isinstance(row.get("data"), dict)


def as_row(task: Row) -> Row:
    """A task as a row of a batch. Annotations that disagree are for a person to settle."""
    try:
        annotations = task.get("annotations") or []
        annotations = [made for made in annotations if made.get("ground_truth")] or annotations
        answers = {_choices(annotation) for annotation in annotations if not annotation.get("was_cancelled")}
        skipped = any(annotation.get("was_cancelled") for annotation in annotations)
        text_id, text = task["data"][ID], task["data"].get("text")
    except (AttributeError, KeyError, TypeError) as error:
        raise CellError("this is no task of a campaign; export the project as JSON") from error
    answers.discard(frozenset())
    if len(answers) > 1:
        raise CellError(f"the annotations of task {task.get('id')} disagree; keep or star one")
    labels = sorted(answers.pop(), key=str) if answers else [SKIP] if skipped else None
    return {"id": text_id, "text": text, "labels": labels}


def _choices(annotation: dict[str, Any]) -> frozenset[str]:
    results = [result for result in annotation["result"] if result.get("from_name") == CHOICES]
    if not results and any(result.get("type") == "choices" for result in annotation["result"]):
        raise CellError(f"its ticks are not under '{CHOICES}', the name of <Choices> in label-studio.xml")
    return frozenset(choice for result in results for choice in result["value"]["choices"])

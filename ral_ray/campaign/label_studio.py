"""Label Studio's tasks, labelling config and JSON export."""

import json
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ral_ray.corpus.tables.cells import NONE, SKIP, CellError
from ral_ray.corpus.tables.table import Row
from ral_ray.util.spreadsheet import without_control_characters

CHOICES = "labels"
TICKED = ("choices", "taxonomy")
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
        answers = {_ticks(annotation) for annotation in annotations if not annotation.get("was_cancelled")}
        skipped = any(annotation.get("was_cancelled") for annotation in annotations)
        notes = [str(result["value"]) for result in _results(*annotations) if result["type"] not in TICKED]
        notes += ["a draft"] * bool(task.get("drafts"))
        text_id, text = task["data"][ID], task["data"].get("text")
    except (AttributeError, KeyError, TypeError) as error:
        raise CellError("this is no task of a campaign; export the project as JSON") from error
    answers.discard(frozenset())
    if len(answers) > 1:
        raise CellError(f"the annotations of task {task.get('id')} disagree; keep or star one")
    labels = sorted(answers.pop(), key=str) if answers else [SKIP] if skipped else None
    return {"id": text_id, "text": text, "labels": labels, "notes": ", ".join(notes)}


def _results(*annotations: Row) -> list[Row]:
    return [result for annotation in annotations for result in annotation["result"] or []]


def _ticks(annotation: Row) -> frozenset[str]:
    """Of every group, whatever its name. A taxonomy's tick is a path, which ends in the label."""
    ticked = (result["value"][kind] for result in _results(annotation) if (kind := result["type"]) in TICKED)
    return frozenset(tick if isinstance(tick, str) else tick[-1] for ticks in ticked for tick in ticks)

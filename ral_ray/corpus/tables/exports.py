"""The exports of annotation tools, turned into plain tables that mean what the tool meant."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ral_ray.corpus.tables.cells import SKIP, CellError, LabelLists, as_text, is_blank, names_in
from ral_ray.corpus.tables.columns import Roles
from ral_ray.corpus.tables.grids import NumberedRows
from ral_ray.corpus.tables.names import ID_NAMES, LABEL_NAMES, TEXT_NAMES, TITLE_NAMES, plain
from ral_ray.corpus.tables.table import Row, Table
from ral_ray.corpus.wording import counted, examples
from ral_ray.errors import UserError

TICKED_TYPES = ("choices", "taxonomy")
# What Label Studio's CSV and JSON-MIN add to a task's fields and its answers.
BOOKKEEPING = ("annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_TICKS = re.compile(r"""\[?\{["'](choices|taxonomy)["']""")


class Export(Table):
    """Converts a table's rows. `columns` are the tool's, and give way to those that the user set."""

    def __init__(self, tool: str, table: Table, convert: Callable[[Row], list[Row]], **columns: Any) -> None:
        chosen = table.dataset.columns
        chosen = chosen.model_copy(update=columns | chosen.model_dump(exclude_none=True))
        super().__init__(table.file, table.dataset.model_copy(update={"columns": chosen}))
        self.tool, self._table, self._convert = tool, table, convert

    def numbered_rows(self) -> NumberedRows:
        return ((number, row) for number, rows in self._table.numbered(self._convert) for row in rows)


def as_meant(table: Table, with_labels: bool) -> Table:
    """The table itself, unless it is a tool's export."""
    columns, first = set(table.columns), table.sample[0]
    if is_task(first):
        return _tasks(table, with_labels)
    if "paragraphs" in first and "text" not in first:
        return Export("spaCy", table, _paragraphs)
    is_dotted = any("." in name and name not in columns for name in table.dataset.columns.names())
    if dict in map(type, first.values()) and (is_dotted or not table.find(TITLE_NAMES + TEXT_NAMES)):
        return Export("", table, lambda row: [_flattened(row)])
    if not with_labels:
        return table
    if len(table.find(["annotation_id", "annotator", "lead_time"])) == 3:
        return _annotations(table)
    if columns & {"label", "accept"} and {*map(str, table.cells("answer"))} & {"accept", "reject", "ignore"}:
        return Export("Prodigy", table, _prodigy, labels="label", verdict="answer")
    if {"id", "label"} <= columns and (
        {"text", "Comments"} <= columns or {"data"} == columns & {"data", "text"}
    ):
        return _doccano(table)
    return table


def is_task(row: Row) -> bool:
    """Whether this is a task of Label Studio's full JSON."""
    return isinstance(row.get("data"), dict) and "text" not in row


def ticked(task: Row, group: str | None = None) -> list[str] | None:
    """A Label Studio task's labels, from one group of choices or from all.

    None if nobody has annotated it, `[SKIP]` if all who saw it skipped it, and empty if nothing was ticked.
    Annotations that disagree are for a person to settle.
    """
    annotations = _annotations_of(task)
    annotations = [made for made in annotations if made.get("ground_truth")] or annotations
    if not (done := [made for made in annotations if not made.get("was_cancelled")]):
        return [SKIP] if annotations else None
    answers = {
        frozenset(tick for name, ticks in _groups(made) if group in (None, name) for tick in ticks)
        for made in done
        if any(ticks for _, ticks in _groups(made))
    }
    if len(answers) > 1:
        raise CellError(f"the annotations of task {task.get('id')} disagree; keep or star one")
    return sorted(answers.pop()) if answers else []


def results(task: Row) -> list[Row]:
    """Everything that people entered for a Label Studio task: ticks, notes, spans."""
    return [result for made in _annotations_of(task) for result in _objects(made.get("result"))]


def _annotations_of(task: Row) -> list[Row]:
    return _objects(task.get("annotations") or task.get("completions"))


def _groups(annotation: Row) -> Iterator[tuple[str, list[str]]]:
    for result in _objects(annotation.get("result")):
        if result.get("type") in TICKED_TYPES:
            yield str(result.get("from_name")), list(map(as_text, names_in(result.get("value"))))


def _objects(value: Any) -> list[Row]:
    if value and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise CellError(f"expected a list of objects but found {examples([str(value)])}")
    return value or []


def _tasks(table: Table, with_labels: bool) -> Table:
    """A column for each of the task's fields, and one for each group of choices."""

    def groups_of(task: Row) -> list[str]:
        return [
            str(result.get("from_name")) for result in results(task) if result.get("type") in TICKED_TYPES
        ]

    groups = list(dict.fromkeys(n for names in table.map(groups_of) for n in names)) if with_labels else []

    def convert(task: Row) -> list[Row]:
        if not is_task(task):
            raise CellError("expected a task with `data`, as in the rows before")
        has_id = not {*map(plain, ID_NAMES)}.isdisjoint(map(plain, task["data"]))
        row = task["data"] if has_id or "id" not in task else {"id": task["id"], **task["data"]}
        answers = {group: ticked(task, group) for group in groups}
        return [
            row
            | {group: None if ticks in (None, [SKIP]) else ticks or "" for group, ticks in answers.items()}
        ]

    return Export("Label Studio", table, convert, labels=tuple(groups) or None)


def _annotations(table: Table) -> Table:
    """CSV and JSON-MIN have a row for each annotation, in which a single choice is bare text."""
    chosen, bookkeeping = table.dataset.columns.labels, table.find(BOOKKEEPING)
    groups = [table.require(name) for name in ([chosen] if isinstance(chosen, str) else chosen or ())]
    if not groups:
        table.scan()
        ticks = {column for row in table for column, cell in row.items() if _TICKS.match(str(cell))}
        groups = [column for column in table.columns if column in ticks] or table.find(LABEL_NAMES)[:1]
    if not groups:
        groups = Roles(table, None, table.find([*BOOKKEEPING, "annotator"])).label_candidates()
        if len(groups) > 1:
            raise UserError(
                f"{table.file}: set `columns.labels` to those of {examples(groups, 12)} that are answers"
            )

    def convert(row: Row) -> list[Row]:
        is_annotated, row = (
            not is_blank(row.get(bookkeeping[0])),
            {k: row[k] for k in row if k not in bookkeeping},
        )
        for group in groups:
            cell = row.get(group) or ""
            is_bare = isinstance(cell, str) and cell and not _TICKS.match(cell)
            row[group] = None if not is_annotated else [cell] if is_bare else cell
        return [row]

    return Export("Label Studio", table, convert, labels=tuple(groups) or None)


def _prodigy(row: Row) -> list[Row]:
    """A question is about one `label`, or offers `options` of which those under `accept` were chosen."""
    row = {key: cell for key, cell in row.items() if not key.startswith("_")}
    if "accept" in row:
        texts = {
            o["id"]: o.get("text") for o in _objects(row.pop("options", None)) if isinstance(o.get("id"), int)
        }
        chosen = LabelLists(None).parse(row.pop("accept")) or []
        row["label"] = [texts.get(int(key)) or key if key.isdecimal() else key for key in chosen]
    elif not is_blank(row.get("label")):
        row["label"] = names_in(row["label"])
    return [row]


def _paragraphs(document: Row) -> list[Row]:
    """The training JSON of spaCy 2."""
    return [
        {"text": part.get("raw"), "cats": part.get("cats") or None}
        for part in _objects(document.get("paragraphs"))
    ]


def _doccano(table: Table) -> Table:
    """It exports a text that nobody has opened just as one to which no label applies."""

    def is_empty(row: Row) -> bool:
        return row.get("label") == [] or is_blank(row.get("label"))

    blank_labels = table.dataset.blank_labels
    empty = [is_empty(row) for row in table] if blank_labels is None else []
    if any(empty) and not all(empty):
        raise unopened(table.file, sum(empty), len(empty))
    blank: list[str] | None = [] if blank_labels == "none" else None
    return Export("doccano", table, lambda row: [row | {"label": blank} if is_empty(row) else row])


def unopened(file: Path, empty: int, count: int) -> UserError:
    return UserError(
        f"{file}: {empty:,} of {counted(count, 'text')} have no label, and the file does not say whether "
        "anybody looked at them; set `blank_labels=unlabelled` if not, or `blank_labels=none` if no label "
        "applies"
    )


def _flattened(row: Row) -> Row:
    """The fields of nested objects as well, under names such as `fields.text`."""
    nested = ((key, _flattened(cell)) for key, cell in row.items() if isinstance(cell, dict))
    return row | {f"{key}.{name}": cell for key, fields in nested for name, cell in fields.items()}

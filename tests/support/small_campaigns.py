"""Campaigns on a few generated texts, and people who answer their batches."""

import csv
import json
import sqlite3
from contextlib import closing

import openpyxl
from small_runs import small_bert

from ral_ray import Campaign

TOPICS = {"pump": "pump pressure", "leak": "leak water", "noise": "loud noise"}


def rows(count, start=0):
    """Each text names its labels, and every fourth has none."""
    made = []
    for number in range(start, start + count):
        labels = [[], ["pump"], ["leak"], ["leak", "noise"]][number % 4]
        words = " and ".join(TOPICS[label] for label in labels) or "thanks for the visit"
        made.append({"id": f"{number:03}", "text": f"{words} at site {number}", "labels": labels})
    return made


GOLD = {row["id"]: row["labels"] for row in rows(1000)}


def unlabelled(table):
    return [{"id": row["id"], "text": row["text"]} for row in table]


def write_lines(file, table):
    file.write_text("".join(json.dumps(row) + "\n" for row in table))
    return file


def read_lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def small_settings(**changes):
    return {"initial_size": 8, "classifier": {"model": small_bert(), "max_length": 16}} | changes


def start(folder, table, labels=tuple(TOPICS), **settings):
    campaign = Campaign(folder / "campaign", track=False)
    campaign.init(write_lines(folder / "data.jsonl", table), labels, **small_settings(**settings))
    return campaign


def hand_in(campaign, answers, **options):
    table = [{"id": text_id, "labels": labels} for text_id, labels in answers.items()]
    return campaign.submit(write_lines(campaign.folder.parent / "returned.jsonl", table), **options)


def answers_of(campaign):
    if not any(line.startswith('INSERT INTO "answers"') for line in dump(campaign)):
        return {}
    campaign.answers(file := campaign.folder.parent / "answers.jsonl")
    found = {row["id"]: row["labels"] for row in read_lines(file)}
    file.unlink()
    return found


def dump(campaign):
    with closing(sqlite3.connect(campaign.folder / "campaign.db")) as database:
        return list(database.iterdump())


def read_sheet(file):
    if file.suffix == ".xlsx":
        return [[cell or "" for cell in row] for row in openpyxl.load_workbook(file).active.values]
    with file.open(encoding="utf-8-sig", newline="") as text:
        return list(csv.reader(text))


def fill_in(file, cells):
    """Types into the `labels` column, from the top."""
    if file.suffix == ".xlsx":
        workbook = openpyxl.load_workbook(file)
        for row, cell in enumerate(cells, 2):
            workbook.active.cell(row, 3, cell).data_type = "s"
        workbook.save(file)
        return
    table = read_sheet(file)
    for row, cell in zip(table[1:], cells, strict=False):
        row[2] = cell
    with file.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows(table)

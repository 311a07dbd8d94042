"""What people hand in, and what the record makes of it."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_campaigns import (
    answers_of,
    dump,
    fill_in,
    hand_in,
    read_lines,
    read_sheet,
    rows,
    start,
    unlabelled,
    write_lines,
)

from ral_ray import Campaign, UserError
from ral_ray.campaign.labels import KnownLabels, checked_labels
from ral_ray.util.spreadsheet import label_cell


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    made = start(
        tmp_path_factory.mktemp("made"), unlabelled(rows(40)), {"pump": "Pumps", "leak": "Fluid loss"}
    )
    return lambda folder: Campaign(shutil.copytree(made.folder, folder / "campaign"), track=False)


@pytest.fixture
def campaign(fresh, tmp_path):
    return fresh(tmp_path)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_spreadsheet_tells_no_label_from_no_answer_and_from_a_skip(campaign, tmp_path, suffix):
    ids = campaign.next(file := tmp_path / f"batch{suffix}", 5).ids
    assert read_sheet(file)[0] == ["id", "text", "labels", "suggestions"]
    fill_in(file, ["pump, leak", "(none)", "", "Skip", " leak;"])
    receipt = campaign.submit(file)
    assert (receipt.labelled, receipt.skipped, receipt.unanswered) == (3, 1, 1)
    assert answers_of(campaign) == {ids[0]: ["leak", "pump"], ids[1]: [], ids[3]: "(skip)", ids[4]: ["leak"]}
    assert campaign.status().waiting == {1: 1}


def test_json_tells_them_apart_too(campaign, tmp_path):
    ids = campaign.next(file := tmp_path / "batch.jsonl", 3).ids
    batch = read_lines(file)
    assert [row["labels"] for row in batch] == [None] * 3
    batch[0]["labels"], batch[2]["labels"] = [], "(skip)"
    campaign.submit(write_lines(file, batch))
    assert answers_of(campaign) == {ids[0]: [], ids[2]: "(skip)"}


def test_submitting_twice_changes_nothing_even_after_a_correction(campaign):
    first = {"001": ["pump"], "002": ["leak"]}
    hand_in(campaign, first)
    assert hand_in(campaign, {"001": ["leak"]}).corrected == ["001"]
    before = dump(campaign)
    assert hand_in(campaign, first).outdated == ["001"]
    assert dump(campaign) == before
    assert hand_in(campaign, first | {"003": []}).labelled == 1
    assert answers_of(campaign) == {"001": ["leak"], "002": ["leak"], "003": []}
    assert hand_in(campaign, first, again=True).corrected == ["001"]
    assert answers_of(campaign)["001"] == ["pump"]


ANSWERS = st.sampled_from([None, [], ["pump"], ["leak", "pump"], "(skip)"])


@given(st.lists(st.dictionaries(st.sampled_from(["001", "002", "003"]), ANSWERS, min_size=1), max_size=4))
def test_the_record_only_grows_and_no_file_counts_twice(fresh, tmp_path_factory, files):
    campaign, latest = fresh(tmp_path_factory.mktemp("any")), {}
    for file in files:
        before = dump(campaign)
        hand_in(campaign, file, again=True)
        latest |= {text_id: answer for text_id, answer in file.items() if answer is not None}
        assert set(before) <= set(dump(campaign))
    before = dump(campaign)
    for file in files:
        hand_in(campaign, file)
    assert (dump(campaign), answers_of(campaign)) == (before, latest)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("002,,pmup", "unknown label 'pmup'; the nearest is 'pump'"),
        ("002,,Fluid los", "unknown label 'Fluid los'; the nearest is 'leak'"),
        ("002,leak water at plant 2,leak", "the id '002' has another text here.*another campaign's batch"),
        ("0399,,pump", "unknown id '0399'; the nearest is '039'"),
        ("0399,,", "unknown id '0399'"),
        ("6,pump pressure at site 5,pump", "the id '6' is unknown; the nearest is '005'"),
        ("004,pump pressure at site 5,pump", "the id '004' belongs to another text"),
        ("002,,pump|(none)", r"\(none\) cannot go with another answer"),
        ("001,,leak", "an earlier row has another answer for id '001'"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_applied(campaign, tmp_path, row, message):
    (file := tmp_path / "back.csv").write_text(f"id,text,labels\n001,,pump\n{row}\n")
    before = dump(campaign)
    with pytest.raises(UserError, match=f"back.csv, row 3: {message}"):
        campaign.submit(file)
    assert dump(campaign) == before


@pytest.mark.parametrize(
    ("own", "returned"),
    [("7", "7.0"), ("7.0", "7"), ("007", "7"), ("1910.11140", "1910.1114"), ("1234567890123", "1.23457E+12")],
)
def test_an_id_retyped_as_a_number_is_found_by_its_text(tmp_path, own, returned):
    campaign = start(tmp_path, [{"id": own, "text": "it leaks"}, {"id": "8", "text": "it hums"}])
    (file := tmp_path / "back.csv").write_text(f"id,labels\n{returned},leak\n")
    with pytest.raises(UserError, match="unknown id"):
        campaign.submit(file)
    file.write_text(f"id,text,labels\n{returned},it leaks,leak\n")
    campaign.submit(file)
    assert answers_of(campaign) == {own: ["leak"]}


def test_a_file_saved_another_way_gives_the_same_answers(campaign, tmp_path):
    content = "\ufeffBatch 1;\r\n\r\n Labels ; ID \r\n pump | leak ; 007 \r\n;\r\n[];008\r\n"
    (file := tmp_path / "back.csv").write_bytes(content.encode())
    campaign.submit(file)
    assert answers_of(campaign) == {"007": ["leak", "pump"], "008": []}


def test_all_mistakes_are_listed_at_once(campaign, tmp_path):
    (file := tmp_path / "back.csv").write_text("id,labels\n001,pmup|leek\n002,leak\n0399,pum\n")
    with pytest.raises(UserError, match=r"(?s)3 mistakes.*row 2.*pmup.*leek.*row 4.*0399.*row 4.*'pum'"):
        campaign.submit(file)


def test_another_case_or_a_description_will_do_where_it_is_unambiguous():
    known = KnownLabels({"baking": "Bread, cakes", "us": "", "US": "", "None": "", "a": "Same", "b": "Same"})
    assert known.parse("Baking") == known.parse("bread, Cakes") == ["baking"]
    assert known.parse("US; Bread, cakes, us") == ["US", "baking", "us"]
    assert (known.parse("None"), known.parse("(none)")) == (["None"], [])
    for cell in ("Us", "same", "none"):
        with pytest.raises(ValueError, match="could be any of"):
            known.parse(cell)


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("id,text,labels,suggestions\n001,,,pump", "suggestions"),
        ("id,text,labels,suggestions\n001,,leak, pump,", "suggestions"),
        ("id,text,labels,suggestions\n001,,leak, pmup,", "suggestions"),
        ("id,labels,Ann\n001,,pump", "Ann"),
        ("id,labels,Ann\n001,leak,pump", "Ann"),
        ("id,labels,pump\n001,,x", "pump"),
    ],
)
def test_an_answer_in_another_column_is_not_dropped(campaign, tmp_path, content, column):
    (file := tmp_path / "back.csv").write_text(content)
    with pytest.raises(UserError, match=f"row 2: .* was typed under '{column}'"):
        campaign.submit(file)
    if column == "Ann":
        campaign.submit(file, columns={"labels": "Ann"})
        assert answers_of(campaign) == {"001": ["pump"]}


def test_the_answers_file_shows_an_unquoted_comma(campaign, tmp_path):
    hand_in(campaign, {"001": ["leak"]})
    campaign.answers(file := tmp_path / "answers.csv")
    file.write_text(file.read_text().replace(",leak", ",leak, pump"))
    with pytest.raises(UserError, match=r"more cells|typed under"):
        campaign.submit(file)


@pytest.mark.parametrize("place", ["column", "sheet", "comment", "below", "list of labels"])
def test_notes_in_a_workbook_are_reported_and_never_written_over(campaign, tmp_path, place):
    campaign.next(file := tmp_path / "batch.xlsx", 2)
    fill_in(file, ["pump", "leak"])
    workbook = openpyxl.load_workbook(file)
    assert list(workbook["Labels"].values)[1:] == [("pump", "Pumps"), ("leak", "Fluid loss")]
    match place:
        case "column":
            workbook.active["E1"], workbook.active["E2"] = "Remarks", "ask Ann"
        case "sheet":
            workbook.create_sheet("Mine")["A1"] = "ask Ann"
        case "comment":
            workbook.active["C2"].comment = openpyxl.comments.Comment("ask Ann", "Bo")
        case "below":
            workbook.active["B9"] = "ask Ann"
        case _:
            workbook["Labels"]["C2"] = "ask Ann"
    workbook.save(file)
    assert campaign.submit(file).unread == ["ask Ann"]
    with pytest.raises(UserError, match="more than a batch, such as 'ask Ann'"):
        campaign.next(file)


def test_an_empty_file_is_taken_for_a_failed_export(campaign):
    with pytest.raises(UserError, match="there are no rows"):
        hand_in(campaign, {})


def test_a_label_may_contain_the_separator_that_people_type():
    known = KnownLabels(dict.fromkeys(["nuts, bolts", "nuts", "pump"], ""))
    assert known.parse("pump, nuts, bolts; nuts") == ["pump", "nuts, bolts", "nuts"]


def test_the_database_refuses_to_change_or_delete_a_row(campaign):
    hand_in(campaign, {"001": ["pump"]})
    with closing(sqlite3.connect(campaign.folder / "campaign.db")) as database:
        for statement in ("UPDATE answers SET labels = '[]'", "DELETE FROM answers", "DELETE FROM texts"):
            with pytest.raises(sqlite3.IntegrityError, match="only appended"):
                database.execute(statement)


KILLED_BEFORE_THE_COMMIT = """
import os, signal, sys
from ral_ray import Campaign
from ral_ray.campaign.record import Record

def add_and_die(record, *arguments, add=Record.add_submission):
    add(record, *arguments)
    record._run("PRAGMA cache_size = 1")  # so that half-made changes reach the file itself
    for number in range(2000):
        record.add_text(f"x{number}", str(number).encode(), "x" * 500)
    os.kill(os.getpid(), signal.SIGKILL)

Record.add_submission = add_and_die
Campaign(sys.argv[1]).submit(sys.argv[2])
"""


def test_a_kill_in_the_middle_of_a_write_loses_nothing(campaign, tmp_path):
    hand_in(campaign, {"001": ["pump"]})
    size = (campaign.folder / "campaign.db").stat().st_size
    file = write_lines(tmp_path / "more.jsonl", [{"id": "002", "labels": []}])
    killed = subprocess.run([sys.executable, "-c", KILLED_BEFORE_THE_COMMIT, campaign.folder, file])
    assert killed.returncode == -signal.SIGKILL
    assert (campaign.folder / "campaign.db").stat().st_size > size
    assert answers_of(campaign) == {"001": ["pump"]}
    assert campaign.submit(file).labelled == 1


def test_a_newer_or_damaged_record_is_refused(campaign):
    with closing(sqlite3.connect(campaign.folder / "campaign.db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="newer ral-ray"):
        campaign.status()
    (campaign.folder / "campaign.db").write_text("not a database " * 100)
    with pytest.raises(UserError, match="not a database"):
        campaign.status()


def test_no_file_with_work_in_it_is_written_over(campaign, tmp_path):
    campaign.next(file := tmp_path / "batch.csv", 2)
    fill_in(file, ["pump"])
    with pytest.raises(UserError, match="not submitted"):
        campaign.next(file)
    with pytest.raises(UserError, match="cannot be read as a batch"):
        campaign.next(write_lines(tmp_path / "texts.jsonl", unlabelled(rows(3))))
    campaign.submit(file)
    assert campaign.next(file).number == 2


@pytest.mark.parametrize("edit", ["pump", "skip"], ids=["back to an earlier answer", "a skip of labels"])
def test_an_edit_that_needs_again_is_not_written_over(campaign, tmp_path, edit):
    campaign.next(file := tmp_path / "batch.csv", 2)
    for answer in ("pump", "leak"):
        fill_in(file, [answer])
        campaign.submit(file)
    fill_in(file, [edit])
    with pytest.raises(UserError, match="not submitted"):
        campaign.next(file)
    assert len(campaign.submit(file, again=True).corrected) == 1
    assert campaign.next(file).number == 2


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_formulas_html_and_odd_ids_stay_text_and_come_back(tmp_path, suffix):
    texts = {"=A1": "=1+1", "007": "<b>NA</b>", "1910.11140": "NA", "@x": "泵漏水 \x07 ремонт", "-a": "+x"}
    labels = ["=SUM(1)", "NA", "nuts, bolts", "<i>a|b</i>", "none"]
    campaign = start(tmp_path, [{"id": key, "text": text} for key, text in texts.items()], labels)
    ids = campaign.next(file := tmp_path / f"batch{suffix}").ids
    fill_in(file, labels)
    campaign.submit(file)
    expected = {text_id: [label] for text_id, label in zip(ids, labels, strict=True)}
    assert answers_of(campaign) == expected

    campaign.answers(file)
    assert campaign.submit(file).unchanged == 5
    if suffix == ".csv":
        assert file.read_bytes().startswith(b"\xef\xbb\xbf")
        assert not any(cell.startswith(tuple("=+-@")) for row in read_sheet(file) for cell in row)
    else:
        cells = [cell for row in openpyxl.load_workbook(file).active for cell in row if cell.value]
        assert {cell.data_type for cell in cells} == {"s"}
        assert {"=1+1", "007", "=A1"} <= {cell.value for cell in cells}


@given(
    st.lists(st.text("ab ,;|[]'\"=(){}01", min_size=1, max_size=5).filter(str.strip), min_size=1), st.data()
)
def test_any_labels_come_back_from_their_cell(keys, data):
    labels = checked_labels([(key, "") for key in keys], "labels")
    chosen = data.draw(st.lists(st.sampled_from(list(labels)), min_size=1, unique=True))
    assert KnownLabels(labels).parse(label_cell(chosen, labels)) == chosen


def test_an_edited_export_undoes_no_correction_and_a_skip_no_labels(campaign):
    hand_in(campaign, {"001": ["pump"], "002": ["pump"], "003": ["pump"]})
    hand_in(campaign, {"001": ["leak"]})
    receipt = hand_in(campaign, {"001": ["pump"], "002": [], "003": "(skip)", "004": "(skip)"})
    assert (receipt.corrected, receipt.outdated) == (["002"], ["001", "003"])
    assert answers_of(campaign) == {"001": ["leak"], "002": [], "003": ["pump"], "004": "(skip)"}


@pytest.mark.parametrize("column", [{"tags": []}, {"deleted": False}])
def test_a_column_that_is_empty_throughout_is_not_taken_for_answers(campaign, tmp_path, column):
    file = write_lines(tmp_path / "more.jsonl", [row | column for row in unlabelled(rows(3, start=50))])
    with pytest.raises(UserError, match="every row says that no label applies"):
        campaign.add(file)
    assert answers_of(campaign) == {}

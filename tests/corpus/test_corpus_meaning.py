"""A table is read as its maker meant it, or the message gives a setting with which it is."""

import csv
import gzip
import io
import json
import re
import shlex

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ral_ray.cli import main
from ral_ray.cli.terminal import parsed
from ral_ray.corpus import limits
from ral_ray.corpus.load import dataset_at, load_corpus
from ral_ray.corpus.settings import DataConfig
from ral_ray.errors import UserError

LABELS = [
    ["bread"],
    ["soup"],
    ["bread", "soup"],
    ["cake"],
    ["cake", "tea"],
    ["soup"],
    ["soup", "tea"],
    ["bread"],
]
TRUTH = {f"how long should dish {number} rest": labels for number, labels in enumerate(LABELS)}
ROWS = [(number, text, labels) for number, (text, labels) in enumerate(TRUTH.items())]


def table(header, rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([header, *rows] if header else rows)
    return text.getvalue()


def lines(rows):
    return "\n".join(map(json.dumps, rows))


def spelled(spell, header="tags"):
    return table(["text", header], [[text, spell(labels)] for _, text, labels in ROWS])


def padded(labels):
    return [*labels, ""][:2]


@pytest.fixture
def load(tmp_path):
    def load(content, *typed, name="a.csv"):
        (tmp_path / name).write_text(content)
        return load_corpus(dataset_at(tmp_path / name, parsed(list(typed))), DataConfig())

    return load


def meaning(corpus):
    return {
        text: [corpus.label_keys[column] for column in split.labels[[row]].indices]
        for split in corpus.splits.values()
        for row, text in enumerate(split.texts.to_pylist())
    }


def advice(load, content, name="a.csv"):
    """The settings that the refusal offers, each as a shell would pass it on."""
    with pytest.raises(UserError) as refusal:
        load(content, name=name)
    return [shlex.split(typed) for typed in re.findall(r"`([^`]+=[^`]+)`", str(refusal.value))]


SPELLINGS = {
    "angles": lambda labels: "".join(f"<{label}>" for label in labels),
    "brackets": lambda labels: "".join(f"[{label}]" for label in labels),
    "bars": lambda labels: f"|{'|'.join(labels)}|",
    "postgres": lambda labels: "{" + ",".join([f'"{labels[0]}"', *labels[1:]]) + "}",
    "braces": lambda labels: "{" + ",".join(labels) + "}",
    "set": lambda labels: str(set(labels)),
    "frozenset": lambda labels: str(frozenset(labels)),
    "tuple": lambda labels: str(tuple(labels)),
    "python 2": lambda labels: str(labels).replace("['", "[u'").replace(" '", " u'"),
    "numpy": lambda labels: f"array({labels}, dtype=object)",
    "r": lambda labels: f"c({json.dumps(labels)[1:-1]})" if labels[1:] else labels[0],
    "quoted": lambda labels: str(labels)[1:-1],
    "objects": lambda labels: str([{"id": 1, "name": label} for label in labels]),
    "marks": lambda labels: json.dumps({key: key in labels for key in ("bread", "soup", "cake", "tea")}),
    "doccano": "#".join,
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_known_spelling_of_a_list(load, name):
    assert meaning(load(spelled(SPELLINGS[name]))) == TRUTH


@pytest.mark.parametrize("joint", [" ", "/", " / ", " + ", "&", " and ", "::", "~", "_", " - "])
def test_an_unknown_separator_stops_with_its_setting(load, joint):
    content = spelled(joint.join)
    assert meaning(load(content, *advice(load, content)[0])) == TRUTH


@pytest.mark.parametrize(
    "spell",
    [
        lambda labels: "".join(f"({label})" for label in labels),
        lambda labels: " ".join(f"#{label}" for label in labels),
        lambda labels: f"[{' '.join(labels)}]",
        lambda labels: "|".join(f"{key}:{int(key in labels)}" for key in ("bread", "soup")),
        lambda labels: "".join(str(int(key in labels)) for key in ("bread", "soup", "tea")),
        lambda labels: str(dict.fromkeys(labels, 0.75)),
        lambda labels: f"Set({', '.join(labels)})",
        lambda labels: "bread" in labels,
    ],
)
def test_an_unknown_spelling_never_becomes_labels(load, spell):
    with pytest.raises(UserError):
        load(spelled(spell))


def test_true_and_false_mark_one_label(load):
    content = spelled(lambda labels: "tea" in labels, "target")
    corpus = load(content, *advice(load, content)[0])
    assert meaning(corpus) == {text: ["target"] * ("tea" in labels) for text, labels in TRUTH.items()}


@pytest.mark.parametrize("names", [("Cakes (fruit, plain)", "Tea"), ("Bread, rolls and buns", "Tea")])
def test_a_comma_in_a_label_stops_with_its_setting(load, names):
    content = spelled(lambda labels: names[len(labels) % 2])
    assert load(content, *advice(load, content)[0]).label_keys == list(names)


@pytest.mark.parametrize(
    "names",
    [
        ["C", "C#", "C++", "F#"],
        ["FOOD#PRICE", "FOOD#TASTE", "ROOM#PRICE", "ROOM#SIZE"],
        ["good", "very good", "bad", "very bad", "neutral"],
        ["Hardware", "Hardware/Mouse", "Hardware/Screen", "Software/Mail"],
        ["<18", "18-65", ">65", ":)", "1) other"],
        ["true", "false", "half-true", "mostly-true"],
        ["0", "1"],
        ["card fee", "lost card", "fee refund", "refund card", "card refund fee", "new pin"],
        ["Science", "Fiction", "Science Fiction", "Computer Science", "Crime Fiction"],
        ["100", "101", "110"],
        ["card lost", "card stolen", "new card", "Men's", "Other (misc)"],
    ],
)
def test_ordinary_labels_are_no_symptom(load, names):
    rows = [[f"text {number}", name] for number, name in enumerate(names * 3)]
    assert load(table(["text", "label"], rows)).label_keys == sorted(names)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.text("ab '\"[]{}()<>,:#\\1", max_size=12))
def test_any_label_cell_is_read_or_refused(tmp_path_factory, cell):
    (file := tmp_path_factory.mktemp("cell") / "a.csv").write_text(table(["text", "label"], [["t", cell]]))
    try:
        assert all(load_corpus(dataset_at(file, {}), DataConfig()).label_keys)
    except UserError as error:
        assert "a.csv" in str(error)


@pytest.mark.parametrize(
    "header",
    [("label", "label2"), ("Labels", "Labels"), ("Tag 1", "Tag 2"), ("Primary category", "Other categories")],
)
def test_a_series_of_label_columns(load, header):
    assert (
        meaning(load(table(["text", *header], [[text, *padded(labels)] for _, text, labels in ROWS])))
        == TRUTH
    )


@pytest.mark.parametrize(("header", "typed"), [(("Dish", "Side"), "[Dish,Side]"), (("Dish", "Dish"), "Dish")])
def test_several_label_columns_can_be_named(load, header, typed):
    content = table(["text", *header], [[text, *padded(labels)] for _, text, labels in ROWS])
    assert "'Dish'" in " ".join(load(content).problems)
    assert meaning(load(content, f"columns.labels={typed}")) == TRUTH


PAIRS = [(number, text, label) for number, text, labels in ROWS for label in labels]


def test_a_row_per_label(load):
    by_label = sorted(PAIRS, key=lambda pair: pair[2])
    assert meaning(load(table(["id", "text", "label"], by_label))) == TRUTH
    assert meaning(load(table(["text", "label"], [pair[1:] for pair in PAIRS]))) == TRUTH


@pytest.mark.parametrize(
    "content",
    [
        table(["id", "text", "label"], [[row, *pair[1:]] for row, pair in enumerate(PAIRS)]),
        table(["id", "text", "label", "annotator"], [[*pair, row % 2] for row, pair in enumerate(PAIRS)]),
    ],
)
def test_copies_that_may_disagree_need_a_choice(load, content):
    join, first = advice(load, content)
    assert meaning(load(content, *join)) == TRUTH
    assert meaning(load(content, *first)) == {text: labels[:1] for text, labels in TRUTH.items()}


def test_a_stray_copy_with_another_label_is_reported(load):
    corpus = load(table(["id", "text", "label"], [[1, "a", "x"], [2, "b", "y"], [3, "a", "y"]]))
    assert meaning(corpus) == {"a": ["x"], "b": ["y"]}
    assert "Took the first row's labels for 1 text ('1')" in corpus.problems[0]


def test_a_verdict_column_needs_a_choice(load):
    keys = ("bread", "cake", "soup", "tea")
    rows = [[text, key, int(key in labels)] for _, text, labels in ROWS for key in keys]
    content = table(
        ["text", "label", "correct"], [*rows, *(["water", key, 0] for key in keys), ["ice", "tea", 0]]
    )
    assert meaning(load(content, *advice(load, content)[0])) == TRUTH | {"water": []}


@pytest.mark.parametrize(
    "header",
    [
        ("Title", "Abstract Note"),
        ("title", "summary"),
        ("Subject", "Body"),
        ("Summary", "Description"),
        ("Headline", "Ticket text"),
    ],
)
def test_a_title_and_its_text_are_both_read(load, header):
    corpus = load(
        table([*header, "tags"], [[f"Q{number}", text, "|".join(labels)] for number, text, labels in ROWS])
    )
    assert meaning(corpus) == {f"Q{number}\n{text}": labels for number, text, labels in ROWS}
    assert (
        corpus.source
        == f"a.csv: id from the row number, text from {header[0]!r} + {header[1]!r}, labels from 'tags'."
    )


def test_a_title_beside_unknown_sentences_needs_a_choice(load):
    content = table(["title", "What happened?", "tags"], [["Q", text, "x"] for _, text, _ in ROWS])
    assert set(meaning(load(content, *advice(load, content)[0]))) == {f"Q\n{text}" for text in TRUTH}


def test_a_title_beside_names_and_dates_is_the_text(load):
    rows = [[text, f"Ann Lee and Bo Chan Jr {number}", "2026-01-05", "x"] for number, text, _ in ROWS]
    corpus = load(table(["title", "authors", "date", "tags"], rows))
    assert set(meaning(corpus)) == set(TRUTH)
    assert corpus.source.endswith("; not read: 'authors', 'date'.")


@pytest.mark.parametrize(
    ("column", "cell"),
    [("Remarks", "it was far too salty {}"), ("subcategory", "hot"), ("also", "tea"), ("QA", "rejected")],
)
def test_a_plausible_column_is_reported_until_the_columns_are_named(load, column, cell):
    content = table(
        ["text", "labels", column], [[text, "|".join(labels), cell.format(n)] for n, text, labels in ROWS]
    )
    assert f"and not {column!r}" in load(content).problems[0]
    settled = load(content, "columns.text=text", "columns.labels=labels")
    assert column not in " ".join([settled.source, *settled.problems])


def test_an_amount_is_no_label(load):
    rows = [[text, "|".join(labels), 0 if number % 3 else 2500 + number] for number, text, labels in ROWS]
    assert (
        "Found no labels in a.csv among 'Course'"
        in load(table(["text", "Course", "Price"], rows)).problems[0]
    )


def test_a_lone_flag_does_not_displace_a_column_of_lists(load):
    content = table(
        ["text", "Course", "vegan"], [[text, "|".join(labels), n % 2] for n, text, labels in ROWS]
    )
    assert meaning(load(content, *advice(load, content)[0])) == TRUTH


def test_a_file_without_a_header_is_read_by_numbers(load):
    content = table(
        None, [[f"{text}, and why, then", "1,2"[: 2 * len(labels) - 1]] for _, text, labels in ROWS], "\t"
    )
    found = meaning(load(content, *advice(load, content, "a.tsv")[0], name="a.tsv"))
    assert found == {f"{text}, and why, then": ["1", "2"][: len(labels)] for text, labels in TRUTH.items()}
    assert meaning(load("Satz,Fach\nhallo,x\n", "columns.text=1", "columns.labels=2", "header=true")) == {
        "hallo": ["x"]
    }


def test_quotation_marks_that_swallow_rows_need_a_choice(load):
    content = 'text\tlabel\n"Too hot\ta\nfine\tb\na pan of 9"\tc\n'
    rows, one_text = advice(load, content, "a.tsv")
    assert meaning(load(content, *rows, name="a.tsv")) == {
        '"Too hot': ["a"],
        "fine": ["b"],
        'a pan of 9"': ["c"],
    }
    assert len(meaning(load(content, *one_text, name="a.tsv"))) == 1


def task(number, text, *results, **annotation):
    made = [{"from_name": name, "type": kind, "value": {kind: ticks}} for name, kind, ticks in results]
    return {"id": number, "data": {"text": text}, "annotations": [{"result": made, **annotation}]}


def short(number, text, labels):
    ticks = labels[0] if len(labels) == 1 else {"choices": labels}
    return {
        "text": text,
        "id": number,
        "dish": ticks,
        "annotator": 1,
        "annotation_id": number,
        "lead_time": 2.5,
    }


UNSEEN = {"text": "unseen", "id": 99, "dish": "", "annotator": "", "annotation_id": "", "lead_time": ""}
EXPORTS = {
    "studio.json": json.dumps(
        [
            *(
                task(
                    number,
                    text,
                    ("main", "choices", labels[:1]),
                    ("side", "taxonomy", [["all", key] for key in labels[1:]]),
                )
                for number, text, labels in ROWS
            ),
            task(98, "skipped", ("main", "choices", ["cake"]), was_cancelled=True),
            {"id": 99, "data": {"text": "unseen"}, "annotations": [], "predictions": [{"result": []}]},
        ]
    ),
    "studio-min.json": json.dumps([short(*row) for row in ROWS], indent=1),
    "studio.csv": table(
        list(UNSEEN),
        [
            [json.dumps(cell) if isinstance(cell, dict) else cell for cell in row.values()]
            for row in [*(short(*row) for row in ROWS), UNSEEN]
        ],
    ),
    "prodigy-binary.jsonl": lines(
        [
            {"text": text, "label": key, "answer": "accept" if key in labels else "reject", "_task_hash": 1}
            for key in ("bread", "cake", "soup", "tea")
            for _, text, labels in ROWS
        ]
        + [
            {"text": "odd", "label": "tea", "answer": "ignore"},
            {"text": "half done", "label": "tea", "answer": "reject"},
        ]
    ),
    "prodigy-choice.jsonl": lines(
        [
            {
                "text": text,
                "options": [{"id": 0, "text": labels[0]}],
                "accept": [0, *labels[1:]],
                "answer": "accept",
            }
            for _, text, labels in ROWS
        ]
        + [{"text": answer, "accept": ["tea"], "answer": answer} for answer in ("reject", "ignore")]
    ),
    "spacy.jsonl": lines(
        [
            {"text": text, "cats": {key: float(key in labels) for key in ("bread", "cake", "soup", "tea")}}
            for _, text, labels in ROWS
        ]
        + [{"text": "unknown", "cats": {}}]
    ),
    "spacy-pairs.json": json.dumps(
        [[text, {"cats": dict.fromkeys(labels, True)}] for _, text, labels in ROWS]
    ),
    "spacy-2.json": json.dumps(
        [
            {
                "id": 0,
                "paragraphs": [
                    {
                        "raw": text,
                        "cats": [
                            {"label": key, "value": float(key in labels)}
                            for key in ("bread", "cake", "soup", "tea")
                        ],
                    }
                    for _, text, labels in ROWS
                ],
            }
        ]
    ),
    "doccano-old.jsonl": lines(
        {"id": number, "data": text, "label": labels} for number, text, labels in ROWS
    ),
    "wrapped.json": json.dumps(
        {"count": 8, "items": [{"text": text, "tags": labels} for _, text, labels in ROWS]}
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_read_as_its_tool_means_it(load, name):
    assert meaning(load(EXPORTS[name], name=name)) == TRUTH


def test_one_group_of_label_studio_can_be_chosen(load):
    corpus = load(EXPORTS["studio.json"], "columns.labels=main", name="a.json")
    assert meaning(corpus) == {text: labels[:1] for text, labels in TRUTH.items()}


def test_annotators_who_disagree_are_not_joined(load):
    rows = [short(1, "a b c", ["tea"]), short(1, "a b c", ["cake", "soup"])]
    assert advice(load, json.dumps(rows), "a.json") == [["repeated_texts=join"], ["repeated_texts=first"]]


def test_what_doccano_leaves_empty_needs_a_choice(load):
    rows = [*ROWS, (8, "unopened", [])]
    content = lines(
        {"id": number, "text": text, "label": labels, "Comments": []} for number, text, labels in rows
    )
    unlabelled, none = advice(load, content, "a.jsonl")
    assert meaning(load(content, *unlabelled, name="a.jsonl")) == TRUTH
    assert meaning(load(content, *none, name="a.jsonl")) == TRUTH | {"unopened": []}


@pytest.mark.parametrize(("key", "typed"), [("labels", ()), ("dish", ("columns.labels=dish",))])
def test_a_key_that_first_appears_late(load, key, typed):
    rows = [{"text": f"t{number}"} for number in range(1200)] + [
        {"text": text, key: labels} for _, text, labels in ROWS
    ]
    corpus = load(lines(rows), *typed, name="a.jsonl")
    assert meaning(corpus) == TRUTH
    assert f"labels from {key!r}" in corpus.source


def test_excel_line_breaks(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ["text", "labels"], ["one_x000D_\ntwo", "tea_x000D_\ncake"]:
        workbook.active.append(row)
    workbook.save(file := tmp_path / "a.xlsx")
    assert meaning(load_corpus(dataset_at(file, {}), DataConfig())) == {"one\ntwo": ["cake", "tea"]}


@pytest.mark.parametrize("name", ["a.ris", "a.arff", "a.bib", "a.spacy"])
def test_a_format_that_is_not_read_says_how_to_convert_it(load, name):
    with pytest.raises(UserError, match=r"is not read; .*(CSV|\.jsonl)"):
        load("TY  - JOUR\nTI  - Soup\n", name=name)


def test_the_size_limit_counts_unpacked_text(tmp_path, monkeypatch):
    (file := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"text\n" + b"soup\n" * 5000))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10 * file.stat().st_size)
    with pytest.raises(UserError, match="larger than the limit"):
        load_corpus(dataset_at(file, {}), DataConfig())


@pytest.mark.parametrize("split", ["", "train"])
def test_a_folder_per_label(tmp_path, split):
    for number, text, label in [*PAIRS, (8, "never read", "unsup")]:
        (tmp_path / split / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / split / label / f"{number}.txt").write_text(f"{text}\n")
    (tmp_path / split / "tea" / "scan.pdf").touch()
    corpus = load_corpus(dataset_at(tmp_path, {}), DataConfig())
    assert meaning(corpus) == TRUTH
    assert corpus.problems[0] == "Did not read 1 file ('scan.pdf')."


KEYS = ("bread", "cake", "soup", "tea")


def marked(yes, no, *more):
    rows = [
        [text, *(yes or key if key in labels else no for key in KEYS), *(n % 2 for _ in more)]
        for n, text, labels in ROWS
    ]
    return table(["text", *KEYS, *more], rows)


AWKWARD = {
    "ticks.csv": marked("✓", ""),
    "own-names.csv": marked("", ""),
    "german.csv": marked("WAHR", "FALSCH"),
    "exponents.csv": marked("1E+00", "0.00"),
    "sharepoint.csv": spelled(";#".join),
    "merged-cells.csv": table(
        ["id", "text", "label"],
        [
            *(
                [n, text, key] if key == labels[0] else ["", "", key]
                for n, text, labels in ROWS
                for key in labels
            ),
            ["", "", "Total"],
        ],
    ),
    "by-columns.json": json.dumps({"text": list(TRUTH), "labels": LABELS}),
    "pandas.json": json.dumps({"text": dict(enumerate(TRUTH)), "labels": dict(enumerate(LABELS))}),
    "by-ids.json": json.dumps({f"k{n}": {"text": text, "labels": labels} for n, text, labels in ROWS}),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_other_forms_of_the_same_table(load, name):
    assert meaning(load(AWKWARD[name], name=name)) == TRUTH


def test_nested_fields_have_dotted_names(load):
    content = lines({"fields": {"text": text}, "meta": {"dish": labels}} for _, text, labels in ROWS)
    assert "'meta.dish'" in load(content, name="a.jsonl").problems[0]
    assert meaning(load(content, "columns.labels=meta.dish", name="a.jsonl")) == TRUTH


def test_a_flag_about_the_labelling_is_no_label(load):
    content = marked("1", "0", "reviewed")
    assert meaning(load(content, *advice(load, content)[0])) == TRUTH


def test_a_share_of_votes_is_not_dropped_from_the_labels(load):
    with pytest.raises(UserError, match=r"'0\.33' in column 'tea' is not 0 or 1"):
        load(marked("1", "0") + "split vote,0,0,0,0.33\n")


def test_a_missing_value_is_no_label(load):
    content = spelled("|".join) + "unknown,nan\n"
    readings = [meaning(load(content, *typed)).get("unknown") for typed in advice(load, content)]
    assert readings == [None, [], ["nan"]]


def test_an_export_that_ends_in_unopened_texts_needs_a_choice(load):
    rows = [[n, text, "#".join(labels)] for n, text, labels in ROWS] + [
        [n, f"later {n}", ""] for n in range(8, 20)
    ]
    content = table(["id", "text", "label"], rows)
    assert meaning(load(content, *advice(load, content)[0])) == TRUTH


def test_a_text_per_line(load):
    assert set(meaning(load("Hot, and sweet\n\nNo salt\n", name="a.txt"))) == {"Hot, and sweet", "No salt"}
    assert meaning(load("text\nNo salt\n", name="a.txt")) == {"No salt": []}


def test_the_columns_of_several_annotators_are_not_joined(load):
    rows = [[text, labels[0], labels[-1]] for _, text, labels in ROWS]
    firsts = {text: labels[:1] for text, labels in TRUTH.items()}
    assert meaning(load(table(["text", "label", "label_1"], rows))) == firsts
    content = table(["text", "label_1", "label_2"], rows)
    assert [meaning(load(content, *typed)) for typed in advice(load, content)] == [firsts, TRUTH]


def test_a_label_with_a_column_s_usual_name_is_no_header(load):
    rows = [[text, "question" if number == 3 else "bug"] for number, text, _ in ROWS]
    with pytest.raises(UserError):
        load(table(None, rows))
    assert meaning(load(table(None, rows), "columns.text=1", "columns.labels=2")) == {t: [k] for t, k in rows}


def test_a_short_remark_does_not_displace_the_summary(load):
    rows = [["Q", f"{text}, or {text}", f"has {number} pages or so", "x"] for number, text, _ in ROWS]
    with pytest.raises(UserError, match="'summary' may be text as well as 'title', 'comment'"):
        load(table(["title", "summary", "comment", "tags"], rows))


@pytest.mark.parametrize("joint", [" ", "/", " & ", "+"])
@pytest.mark.parametrize("least", [1, 2])
def test_lists_that_never_recur_need_a_choice(load, joint, least):
    truth = {f"text {n}": [f"a{n}", f"b{n}"][: max(least, n % 3)] for n in range(12)}
    content = table(["text", "tags"], [[text, joint.join(labels)] for text, labels in truth.items()])
    split, whole = (meaning(load(content, *typed)) for typed in advice(load, content))
    assert split == truth
    assert whole == {text: [joint.join(labels)] for text, labels in truth.items()}


def test_names_of_several_words_that_recur_are_labels(load):
    truth = {f"text {n}": [["Lost card", "Card not working", "Refund"][n % 3]] for n in range(12)}
    assert (
        meaning(load(table(["text", "tags"], [[text, *labels] for text, labels in truth.items()]))) == truth
    )


@pytest.mark.parametrize(
    ("cells", "joined"),
    [
        (["pump", "Pump", "pump.|leak", "pump|PUMP"], [["pump"], ["pump"], ["leak", "pump"], ["pump"]]),
        (["3.0", "3", "4.0"], [["3"], ["3"], ["4"]]),
        (["3.0", "3", "3.1"], [["3.0"], ["3"], ["3.1"]]),
    ],
)
def test_the_spellings_of_a_label_are_joined_unless_they_are_to_be_kept(load, cells, joined):
    content = table(["text", "tags"], [[f"text {n}", cell] for n, cell in enumerate(cells)])
    assert [labels for _, labels in sorted(meaning(load(content)).items())] == joined
    assert load(content, "similar_labels=keep").label_keys == sorted(set("|".join(cells).split("|")))


def test_a_table_whose_labels_stop_partway_needs_a_choice(load):
    content = spelled("|".join) + "".join(f"later {n},\n" for n in range(12))
    unlabelled, none = (meaning(load(content, *typed)) for typed in advice(load, content))
    assert unlabelled == TRUTH
    assert none == TRUTH | {f"later {n}": [] for n in range(12)}


def test_a_blank_cell_beside_a_spelt_out_none_needs_a_choice(load):
    content = spelled("|".join) + "thanks,(none)\nlater,\n"
    assert meaning(load(content, *advice(load, content)[0])) == TRUTH | {"thanks": []}


def test_blank_cells_all_through_a_sparse_table_mean_no_label(load):
    rows = [[f"text {n}", "leak" * (n % 20 == 0)] for n in range(200)]
    assert len(meaning(load(table(["text", "tags"], rows)))) == 200


def test_a_second_column_as_long_as_the_text_needs_a_choice(load):
    content = table(["body", "message", "tags"], [[text, f"and {text}", "x"] for text in TRUTH])
    both, alone = (meaning(load(content, *typed)) for typed in advice(load, content))
    assert set(alone) == set(TRUTH) and all(text.count("dish") == 2 for text in both)


def test_a_markdown_fence_is_no_row(load):
    with pytest.raises(UserError, match="line 1: a Markdown code fence"):
        load(f"```csv\n{spelled('|'.join)}```\n")


def test_a_column_of_remarks_is_no_label(load):
    rows = [[text, *(int(key in labels) for key in KEYS), "checked" * (n == 0)] for n, text, labels in ROWS]
    assert meaning(load(table(["text", *KEYS, "Remarks"], rows))) == TRUTH


def test_inspect_says_in_one_line_what_it_read(tmp_path, capsys):
    rows = [[n, "Q", text, " ".join(labels), 2026] for n, text, labels in ROWS]
    (file := tmp_path / "papers.csv").write_text(
        table(["ID", "Title", "Abstract Note", "Tags", "Year"], rows)
    )
    with pytest.raises(SystemExit):
        main(["inspect", str(file), "label_separator= "])
    assert capsys.readouterr().out.splitlines()[0] == (
        "papers.csv: id from 'ID', text from 'Title' + 'Abstract Note', labels from 'Tags'; not read: 'Year'."
    )

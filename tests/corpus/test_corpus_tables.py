"""Users' own tables, clean and as people save them."""

import csv
import gzip
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ral_ray.corpus.load import load_corpus, open_reader
from ral_ray.corpus.settings import DataConfig, DatasetConfig
from ral_ray.errors import UserError

EXPECTED = [("007", "Café, open", ["NA", "big box"]), ("1910.11140", "NA", []), ("c", "Last", ["NA"])]
OBJECTS = [{"id": key, "text": text, "labels": labels} for key, text, labels in EXPECTED]
CLEAN = 'id,text,labels\n007,"Café, open",NA|big box\n1910.11140,NA,\nc,Last,NA\n'
JSON_LINES = "\n".join(map(json.dumps, OBJECTS))


def save(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read(file, **options):
    reader = open_reader(DatasetConfig(path=str(file), **options), DataConfig())
    return [record[:3] for record in reader.read(file)]


def load(path, **options):
    return load_corpus(DatasetConfig(path=str(path), **options), DataConfig())


FORMS = {
    "clean.csv": CLEAN,
    "windows.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "titled.csv": "Text\nExported,Monday\n\n" + CLEAN.replace("\nc,", "\n,,\n \nc,"),
    "semicolons.csv": "ID;Text;Tags;\n007;Café, open;NA,big box;\n1910.11140;NA;;\nc;Last;NA;\n",
    "spaces.csv": 'Doc ID , "text" ,labels\n007 , "Café, open" , NA ; big  box\n1910.11140,NA\nc, Last,NA \n',
    "tabs.tsv.gz": gzip.compress(CLEAN.replace(",", "\t").replace("\t ", ", ").encode()),
    "python.csv": CLEAN.replace("NA|big box", "\"['NA', 'big box']\"").replace("NA,\n", "NA,[]\n"),
    "numpy.csv": CLEAN.replace("NA|big box", "['NA' 'big box']"),
    "brackets.csv": CLEAN.replace("NA|big box", '"[NA, big box]"'),
    "marks.csv": 'id,text,NA,big box\n007,"Café, open",1,TRUE\n1910.11140,NA,0,false\nc,Last,1.0,0\n',
    "ticks.csv": 'id,text,NA,big box\n007,"Café, open",x,X\n1910.11140,NA,,\nc,Last,x,\n',
    "lines.jsonl": JSON_LINES.replace('"1910.11140"', "1910.11140"),
    "lines.json": f"\ufeff\n{JSON_LINES}\n\n",
    "array.json": json.dumps(OBJECTS, indent=2),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_text_form_gives_the_same_records(tmp_path, name):
    assert read(save(tmp_path, name, FORMS[name])) == EXPECTED


def test_parquet(tmp_path):
    pq.write_table(pa.Table.from_pylist(OBJECTS), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == EXPECTED


def test_workbook_table_is_found_and_a_second_one_needs_a_choice(tmp_path):
    file, workbook = tmp_path / "a.xlsx", openpyxl.Workbook()
    workbook.active.append(["Notes on this export"])
    sheet = workbook.create_sheet("Data")
    for row in [["My texts"], [], *csv.reader(CLEAN.splitlines())]:
        sheet.append([None, *(cell or None for cell in row)])
    workbook.save(file)
    assert read(file) == EXPECTED
    workbook.copy_worksheet(sheet)
    workbook.save(file)
    with pytest.raises(UserError, match="set `sheet` to one of 'Sheet', 'Data', 'Data Copy'"):
        read(file)
    assert read(file, sheet="Data") == EXPECTED


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(
    texts=st.lists(st.text('ab,;|"\t\n\\é', min_size=1).filter(str.strip), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t|"),
)
def test_any_text_survives_a_csv_file(tmp_path_factory, texts, delimiter):
    file = tmp_path_factory.mktemp("csv") / "a.csv"
    with file.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=delimiter).writerows(
            [["text", "label"], *([text, "x"] for text in texts)]
        )
    assert read(file) == [("", text.strip(), ["x"]) for text in texts]


def test_not_labelled_differs_from_no_label(tmp_path):
    lines = '{"text": "a", "labels": null}\n{"text": "b", "labels": []}\n{"text": "c"}'
    assert [labels for *_, labels in read(save(tmp_path, "a.jsonl", lines))] == [None, [], None]
    marks = "text,p,q\na,,\nb,0,0\nc,1,\n"
    assert [labels for *_, labels in read(save(tmp_path, "a.csv", marks))] == [None, [], ["p"]]


def test_a_label_first_marked_late_is_found(tmp_path):
    rows = "".join(f"t{number},1,\n" for number in range(1100))
    assert load(save(tmp_path, "a.csv", f"text,p,q\n{rows}last,,1\n")).label_keys == ["p", "q"]


def test_columns_can_be_set(tmp_path):
    file = save(tmp_path, "a.csv", "Nr,Betreff,Inhalt,Fach,alt,neu\n5,Hi,There,a b,1,0\n")
    columns = {"id": "nr", "text": ["Betreff", "Inhalt"], "labels": "Fach"}
    assert read(file, columns=columns, label_separator=" ") == [("5", "Hi\nThere", ["a", "b"])]
    assert read(file, columns={"text": "Inhalt", "labels": ["alt", "neu"]}) == [("", "There", ["alt"])]
    with pytest.raises(UserError, match="no column is named 'Fächer'"):
        read(file, columns={**columns, "labels": "Fächer"})


@pytest.mark.parametrize(
    ("content", "setting", "record"),
    [
        ("text,label\nCafé,a".encode("cp1252"), {"encoding": "cp1252"}, ("", "Café", ["a"])),
        ("text\tlabel\nCafé\ta".encode("utf-16"), {"encoding": "utf-16"}, ("", "Café", ["a"])),
        ('text\tlabel\n"Go on\ta\nno\tb', {"quoted": False}, ("", '"Go on', ["a"])),
        ('text,label\nt,"a, b;c"', {"label_separator": ";"}, ("", "t", ["a, b", "c"])),
    ],
)
def test_an_ambiguous_file_names_the_setting_that_fixes_it(tmp_path, content, setting, record):
    file = save(tmp_path, "a.csv", content)
    with pytest.raises(UserError, match=f"`{next(iter(setting))}"):
        read(file)
    assert read(file, **setting)[0] == record


BAD_FILES = {
    "wide.csv": ("text,labels\nHello, you,a\n", "line 2: more cells than the header"),
    "twice.csv": ("text,a,a\nt,1,0\n", "more than one column is named 'a'"),
    "nameless.csv": ("foo,bar\n1,2\n", "no text column among 'foo', 'bar'"),
    "mark.csv": ("text,a,b\nt,1,0\nu,0,1\nv,2,0\n", "row 4: '2' in column 'a' is not 0 or 1"),
    "open.csv": ("text,labels\nt,['a'\n", "is not closed"),
    "vector.jsonl": ('{"text": "t", "labels": [0, 1, 0]}', "0/1 vector"),
    "nested.jsonl": ('{"text": {"en": "t"}}', "row 1: expected a single value"),
    "cut.jsonl": ('{"text": "t"}\n\n{"text": ', "line 3: not valid JSON"),
    "strings.json": ('["t"]', "row 1: expected an object"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
    "fake.parquet": ("text", "cannot be read"),
    "fake.xlsx": ("text", "cannot be read"),
    "old.xls": ("text", "save it as .xlsx"),
    "all.zip": ("text", "unpack it"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_gives_one_line_with_its_name_and_the_cause(tmp_path, name):
    content, cause = BAD_FILES[name]
    with pytest.raises(UserError) as raised:
        load(save(tmp_path, name, content))
    [message] = str(raised.value).splitlines()
    assert name in message
    assert cause in message


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("text,labels\nt,Red\nu,red\n", "Read 1 label ('red') as 'Red'"),
        ("text,labels\nt,a\nu,b\nv,a b\n", "joined by spaces ('a b')"),
        ("text,category,a,b\nt,news,1,0\n", "from 'category' and not 'a', 'b'"),
        ("text,a,b\nt,1,0\nu,1,\n", "blank cells"),
        ("text,labels\nt,a\nu,\n", "Read blank cells in 'labels' as no label applying"),
        ("text,mood\nt,good\n", "Found no labels in a.csv among 'mood'"),
        ("text,labels\n", "a.csv has no rows"),
    ],
)
def test_a_doubtful_reading_is_reported(tmp_path, content, problem):
    assert problem in " ".join(load(save(tmp_path, "a.csv", content)).problems)


def test_a_split_column_is_obeyed(tmp_path):
    corpus = load(save(tmp_path, "a.csv", "text,label,split\np,a,Train\nv,a,dev\nt,a,test\n"))
    assert [split.texts.to_pylist() for split in corpus.splits.values()] == [["p"], ["v"], ["t"]]


def test_folder_joins_shards_names_labels_and_reports_other_files(tmp_path):
    for stem in ("train-0-of-2", "train-1-of-2", "my_dev", "test", "test_old"):
        save(tmp_path, f"{stem}.csv", f"text,label\n{stem},1\n")
    save(tmp_path, "labels.json", '["zero", "one"]')
    corpus = load(tmp_path)
    texts = [sorted(split.texts.to_pylist()) for split in corpus.splits.values()]
    assert texts == [["train-0-of-2", "train-1-of-2"], ["my_dev"], ["test"]]
    assert corpus.label_names == ["one"]
    assert corpus.problems == ["Did not read 1 file ('test_old.csv')."]
    save(tmp_path, "test.jsonl", JSON_LINES)
    with pytest.raises(UserError, match="could each be the same split"):
        load(tmp_path)


def test_the_answers_of_a_campaign_can_be_swept(tmp_path):
    file = save(tmp_path, "a.csv", "text,labels\nt,pump\nu,(none)\nv,(skip)\n")
    assert [labels for _, _, labels in read(file)] == [["pump"], [], None]

"""The papers' corpora, each recognised from a small invented file in its publisher's layout."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.settings import DataConfig, DatasetConfig
from ral_ray.errors import UserError


def load(folder, files, **options):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_corpus(DatasetConfig(path=str(folder), **options), DataConfig())


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def rows(corpus, split="pool"):
    part = corpus.splits[split]
    labels = [[corpus.label_keys[column] for column in row.nonzero()[0]] for row in part.labels.toarray()]
    return sorted(zip(part.ids.to_pylist(), part.texts.to_pylist(), labels, strict=True))


def law(key, **concepts):
    return lines(
        {"celex_id": key, "title": key, "header": "H", "recitals": "R", "main_body": ["1", "2"], **concepts}
    )


def test_eurlex_json_lines(tmp_path):
    files = {f"{split}.jsonl": law(split, eurovoc_concepts=["12", "3"]) for split in ("train", "dev", "test")}
    corpus = load(tmp_path, {**files, "eurovoc_concepts.jsonl": lines({"id": "3", "title": "milk"})})
    assert rows(corpus, "validation") == [("dev", "dev\nH\nR\n1\n2", ["12", "3"])]
    assert corpus.label_names == ["12", "milk"]


@pytest.mark.parametrize("root", ["", "dataset/"])
def test_eurlex_folders(tmp_path, root):
    files = {f"{root}{split}/a.json": law(split, concepts=["3"]) for split in ("train", "dev", "test")}
    corpus = load(tmp_path, {**files, "EURLEX57K.json": lines({"3": {"label": "milk"}})})
    assert rows(corpus, "test") == [("test", "test\nH\nR\n1\n2", ["3"])]
    assert corpus.label_names == ["milk"]


def test_arxiv(tmp_path):
    paper = {
        "id": "1910.11140",
        "title": "A\n  B",
        "abstract": " C\nD",
        "categories": "astro-ph astro-ph.CO gr-qc",
    }
    corpus = load(tmp_path, {"snapshot.json": lines(paper)})
    assert rows(corpus) == [("1910.11140", "A B\nC D", ["astro-ph.CO", "gr-qc"])]


def test_patents(tmp_path):
    titles = {"g_patent.tsv": '"patent_id"\t"patent_title"\n"01"\t"Wheel"\n"D2"\t"Vase"\n"03"\t"Lamp"\n'}
    assert "g_cpc_current.tsv, which is missing" in load(tmp_path, titles).problems[0]
    classes = "01\tB60B\tB60B1/00\n01\tB60B\tB60B3/00\n01\tF16C\tF16C1/00\n03\tF21V\tF21V1/00\n"
    files = {
        "g_patent_abstract.tsv": "patent_id\tpatent_abstract\n01\tA hub, text, rim\n",
        "g_cpc_current.tsv": f"patent_id\tcpc_subclass\tcpc_group\n{classes}",
    }
    assert rows(load(tmp_path, files)) == [
        ("01", "Wheel\nA hub, text, rim", ["B60B", "F16C"]),
        ("03", "Lamp", ["F21V"]),
    ]
    assert rows(load(tmp_path, {}, columns={"labels": "cpc_group"}))[1] == ("03", "Lamp", ["F21V1/00"])


def test_yelp(tmp_path):
    files = {
        "yelp_academic_dataset_business.json": lines(
            {"business_id": "b", "categories": "Nightlife, Pubs, Pizza"},
            {"business_id": "c", "categories": None},
        ),
        "yelp_academic_dataset_review.json": lines(
            {"review_id": "r", "business_id": "b", "text": "Good"},
            {"review_id": "s", "business_id": "c", "text": "Bad"},
        ),
        "yelp_academic_dataset_tip.json": lines({"text": "Go early"}),
    }
    assert rows(load(tmp_path, files)) == [("r", "Good", ["Nightlife", "Pizza", "Pubs"])]
    parents = {"nightlife": [], "bars": ["nightlife"], "pubs": ["bars"]}
    tree = [{"alias": alias, "title": alias.title(), "parents": above} for alias, above in parents.items()]
    assert rows(load(tmp_path, {"categories.json": json.dumps(tree)})) == [("r", "Good", ["Pizza", "Pubs"])]


def story(key, *topics):
    codes = "".join(f'<code code="{topic}"/>' for topic in topics)
    return (
        f'<?xml version="1.0" encoding="iso-8859-1"?><newsitem itemid="{key}"><headline>Café</headline>'
        f'<text><p>{key}</p><p>R&amp;D</p></text><metadata><codes class="bip:countries:1.0"><code code="UK"/>'
        f'</codes><codes class="bip:topics:1.0">{codes}</codes></metadata></newsitem>'
    ).encode("latin-1")


def test_rcv1(tmp_path):
    files = {
        "day1/a.xml": story(26150, "CCAT", "C15", "C151", "GCAT"),
        "day2/b.xml": story(26151, "GCAT", "GSPO"),
    }
    corpus = load(tmp_path, files)
    assert rows(corpus) == [("26150", "Café\n26150\nR&D", ["C151", "GCAT"])]
    assert rows(corpus, "test") == [("26151", "Café\n26151\nR&D", ["GSPO"])]
    with pytest.raises(UserError, match=r"c\.xml: cannot be read"):
        load(tmp_path, {"day2/c.xml": story(1)[:-5]})


def test_nyt(tmp_path):
    article = """<nitf><head><docdata><doc-id id-string="09"/><identified-content>
        <classifier class="indexing_service" type="descriptor">OPERA</classifier>
        <classifier class="online_producer" type="descriptor">Opera</classifier>
        <classifier class="online_producer" type="taxonomic_classifier">Top/Arts</classifier>
        <classifier class="online_producer" type="taxonomic_classifier">Top/Arts/Music</classifier>
        </identified-content></docdata></head><body><body.head><hedline><hl1>Encore</hl1></hedline></body.head>
        <body.content><block class="lead_paragraph"><p>One</p></block>
        <block class="full_text"><p>One</p><p>Two</p></block></body.content></body></nitf>"""
    assert rows(load(tmp_path, {"1987/01/9.xml": article})) == [("09", "Encore\nOne\nTwo", ["OPERA"])]
    assert load(tmp_path, {}, columns={"labels": "taxonomic_classifier"}).label_keys == ["Top/Arts/Music"]


def test_toxic_from_kaggle(tmp_path):
    header = "toxic,severe_toxic,obscene,threat,insult,identity_hate"
    files = {
        "train.csv": f'id,comment_text,{header}\n00e1,"Two\nlines",1,0,0,0,1,0\n00e2,Kind,0,0,0,0,0,0\n',
        "test.csv": "id,comment_text\na,Scored\nb,Not scored\n",
        "test_labels.csv": f"id,{header}\nb,-1,-1,-1,-1,-1,-1\na,0,0,0,1,0,0\n",
        "sample_submission.csv": f"id,{header}\n",
    }
    corpus = load(tmp_path, files)
    assert rows(corpus) == [("00e1", "Two\nlines", ["insult", "toxic"]), ("00e2", "Kind", [])]
    assert rows(corpus, "test") == [("a", "Scored", ["threat"])]
    assert rows(load(tmp_path / "test.csv", {})) == [("a", "Scored", ["threat"])]
    with pytest.raises(UserError, match="fixed columns"):
        load(tmp_path, {}, columns={"labels": ["toxic"]})


@pytest.mark.parametrize("header", ["", "Class Index,Title,Description\n"])
def test_ag_news(tmp_path, header):
    corpus = load(tmp_path, {"train.csv": header + '"3","Oil (AP)","Up\\again"\n"2","Cup","Won"\n'})
    assert rows(corpus) == [("row-1", "Oil (AP)\nUp again", ["3"]), ("row-2", "Cup\nWon", ["2"])]
    assert corpus.label_names == ["Sports", "Business"]


def test_a_table_shaped_like_ag_news_keeps_its_own_labels(tmp_path):
    assert load(tmp_path, {"tickets.csv": "label,title,description\n2,Printer,Jammed\n"}).label_names == ["2"]


def test_fasttext(tmp_path):
    files = {
        "food.train": "__label__egg __label__pan Why, oh why?\n\nHow __label__egg\n",
        "food.test": "Bare\n",
    }
    corpus = load(tmp_path, files)
    assert rows(corpus) == [("row-1", "Why, oh why?", ["egg", "pan"]), ("row-2", "How", ["egg"])]
    assert rows(corpus, "test") == [("row-3", "Bare", [])]


PLUGIN = """
from ral_ray.corpus.reader import Reader, Record


class PairReader(Reader):
    def read(self, file):
        for line in file.read_text().splitlines():
            labels, text = line.split(" => ")
            yield Record(id="", text=text, labels=labels.split())
"""


def test_a_reader_of_ones_own(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    corpus = load(tmp_path, {"pairs.py": PLUGIN, "a.txt": "a b => Hello"}, format="pairs:PairReader")
    assert rows(corpus) == [("row-1", "Hello", ["a", "b"])]
    with pytest.raises(UserError, match="is not a subclass"):
        load(tmp_path, {}, format="pairs:Record")


def test_yelp_files_with_no_business_in_common_say_so(tmp_path):
    files = {
        "business.json": lines({"business_id": "b", "categories": "Pubs"}),
        "review.json": lines({"review_id": "r", "business_id": "other", "text": "Good"}),
    }
    assert "No `business_id` of review.json is in the file" in " ".join(load(tmp_path, files).problems)


def test_two_spellings_that_labels_json_lists_stay_apart(tmp_path):
    files = {
        "train.csv": "text,labels\na,US\nb,us\nc,PUMP\n",
        "labels.json": '{"US": "", "us": "", "Pump": ""}',
    }
    assert load(tmp_path, files).label_keys == ["Pump", "US", "us"]


def test_a_held_out_split_is_not_read_in_place_of_unnamed_training_data(tmp_path):
    with pytest.raises(UserError, match=r"no file here is named train.*'all\.csv'"):
        load(tmp_path, dict.fromkeys(["all.csv", "test.csv"], "text,labels\na,x\n"))


def test_a_label_s_folder_may_have_the_name_of_a_split(tmp_path):
    assert load(tmp_path, {"training/1.txt": "a", "leak/2.txt": "b"}).label_keys == ["leak", "training"]


def test_four_numbered_classes_alone_are_not_ag_news(tmp_path):
    with pytest.raises(UserError, match="no text column"):
        load(tmp_path, {"a.csv": "1,Pump,it leaks at the seal\n2,Fan,it hums all day long\n"})


@pytest.mark.parametrize(("meaning", "texts"), [(None, ["a", "b"]), ("unlabelled", ["a"])])
def test_a_fasttext_line_without_a_label_is_read_like_a_blank_cell(tmp_path, meaning, texts):
    corpus = load(tmp_path, {"a.txt": "__label__x a\nb\n"}, blank_labels=meaning)
    assert [text for _, text, _ in rows(corpus)] == texts


def test_nan_in_parquet_is_not_labelled(tmp_path):
    pq.write_table(pa.table({"text": ["a", "b"], "label": [3.0, float("nan")]}), tmp_path / "a.parquet")
    assert rows(load(tmp_path, {})) == [("row-1", "a", ["3"])]


@pytest.mark.parametrize("line_end", ["\n", " \r\n", "\n\n"])
def test_the_ontology_is_read_whatever_its_white_space(tmp_path, line_end):
    terms = ["[Term]\nid: HP:0000118\nname: Root"] + [
        f'[Term]\nid: HP:{n}\nname: Term {n}\ndef: "Level {n}." []\nis_a: HP:{n - 1 or "0000118"}'
        for n in range(1, 5)
    ]
    corpus = load(tmp_path, {"hp.obo": "\n\n".join(terms).replace("\n", line_end)}, format="hpo")
    assert [(key, labels) for key, _, labels in rows(corpus)] == [("HP:4", ["HP:3"])]

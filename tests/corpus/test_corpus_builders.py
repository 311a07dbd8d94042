"""`ral-ray build`, on invented texts in the publishers' formats."""

import gzip
import json
import lzma
import subprocess
import sys

import pytest

from ral_ray.cli import main
from ral_ray.corpus.builders import BUILDERS, arxiv
from ral_ray.corpus.load import dataset_at, load_corpus
from ral_ray.corpus.settings import DataConfig

SPLITS = ("train", "validation", "test")


def story(key, text, topics="<D>tin</D>", split="TRAIN", has_topics="YES"):
    return (
        f'<REUTERS TOPICS="{has_topics}" LEWISSPLIT="{split}" CGISPLIT="TRAINING-SET" OLDID="9" '
        f'NEWID="{key}">\n<TOPICS>{topics}</TOPICS>\n<PLACES><D>peru</D></PLACES>\n{text}\n</REUTERS>\n'
    )


def headline(title):
    return f'<TEXT TYPE="BRIEF">&#2;\n**<TITLE>{title}\n</TITLE>Filler.\n&#3;</TEXT>'


def papers(*rows):
    lines = ["\tabstract\tarxiv_id\tcategories\tcreated\ttitle"]
    lines += ["\t".join((str(number), *row)) for number, row in enumerate(rows)]
    return lzma.compress("\n".join(lines).encode())


def paper(key, abstract="On knots.", categories="math.GT", created="2016-05-04"):
    return abstract, key, categories, created, f"Paper  {key[:4]}"


def laws(first, count):
    return "Unnamed: 0,comment_text,17,4\n" + "".join(
        f"{n},Law {n}{'  of fish' * 500 * (n == 0)},1,{n % 2}\n" for n in range(first, first + count)
    )


SOURCES = {
    "banking77": {
        "train.csv": "text,category\n" + "".join(f'"Card {n}, where?",card_arrival\n' for n in range(1005)),
        "test.csv": 'text,category\n"\nCard 7, where?",lost_card\n',
    },
    "eurlex10": {"dev.csv": laws(0, 3), "test.csv": laws(3, 1302)},
    "gnad": {"test.csv": "".join(f"Web;'Nr. {n}; \"so\" geht''s'\n" for n in range(404))},
    "hallmarks": {
        f"{kind}/{n}.txt": content
        for n in range(1353)
        for kind, content in (
            ("text", f"Cells {n} .\nThey grew .\n"),
            ("labels", "<Resisting cell death--Apoptosis ANDCellular energetics< " if n else "< < "),
        )
    },
    "arxiv": {"math.GT.tsv.xz": papers(*(paper(f"1605.{n}", f"Knot {n}.") for n in range(10001, 10021)))},
    "cooking": {
        "cooking.stackexchange.txt": "".join(
            f"__label__rye-bread __label__oven Loaf {n}?\n" for n in range(20)
        ),
        "cooking.stackexchange.id": "".join(f"{n + 95}\n" for n in range(20)),
    },
    "goemotions": {
        "emotions.txt": "calm\nglee\ndread",
        "train.tsv": '"A ""fine""  day "\t1,0\tt1\nIn test too\t0\tt2\nIn dev too\t0\tt3\n',
        "dev.tsv": "In dev too\t2\td1\nIn test too\t2\td2\n",
        "test.tsv": "In test too\t1\te1\n",
    },
    "reuters": {
        f"reut2-{n:03}.sgm": story(n, headline(f"TIN {n}"), split="TRAIN" if n < 20 else "TEST")
        for n in range(22)
    },
}


@pytest.fixture
def build(tmp_path):
    """Builds from the corpus's usual files with some replaced, or removed by None. Gives rows by split."""

    def run(name, changes=None, folder="out"):
        source = tmp_path / f"source-{folder}"
        source.mkdir()
        for file, content in (SOURCES.get(name, {}) | (changes or {})).items():
            if content is not None:
                (source / file).parent.mkdir(exist_ok=True)
                (source / file).write_bytes(content.encode() if isinstance(content, str) else content)
        with pytest.raises(SystemExit) as stop:
            main(["build", name, str(source), str(tmp_path / folder)])
        if stop.value.code:
            return None
        files = {split: (tmp_path / folder / f"{split}.jsonl.gz").read_bytes() for split in SPLITS}
        return {split: list(map(json.loads, gzip.decompress(files[split]).splitlines())) for split in SPLITS}

    return run


def by_id(splits):
    return {row["id"]: (row["text"], row["labels"]) for rows in splits.values() for row in rows}


def sizes(splits):
    return [len(splits[split]) for split in SPLITS]


def label_names(tmp_path):
    return json.loads((tmp_path / "out/labels.json").read_text())


@pytest.mark.parametrize("name", BUILDERS)
def test_a_build_is_repeatable_and_loads_whole(build, tmp_path, name):
    splits = build(name)
    build(name, folder="again")
    for file in (tmp_path / "out").iterdir():
        assert file.read_bytes() == (tmp_path / "again" / file.name).read_bytes()
    corpus = load_corpus(dataset_at(tmp_path / "out", {}), DataConfig())
    assert [len(split) for split in corpus.splits.values()] == sizes(splits)
    assert corpus.problems == []


def test_cooking_pairs_ids_with_lines_and_names_the_tags(build, tmp_path, capsys):
    splits = build("cooking")
    assert by_id(splits) == {str(n + 95): (f"Loaf {n}?", ["oven", "rye-bread"]) for n in range(20)}
    assert label_names(tmp_path) == {"oven": "oven", "rye-bread": "rye bread"}
    assert "16 train, 2 validation, 2 test; 2 labels, 2 with a name" in capsys.readouterr().out


def test_the_random_split_is_the_one_that_the_study_used(build):
    # Sorted as text, the ids run 100..114, 95..99. Python's shuffle with seed 0 starts 10, 18, 16, 14.
    splits = build("cooking")
    assert [row["id"] for row in splits["validation"] + splits["test"]] == ["110", "98", "96", "114"]


def test_goemotions_undoes_quoting_and_keeps_the_held_out_copy(build):
    assert build("goemotions") == {
        "train": [{"id": "t1", "text": 'A "fine" day', "labels": ["calm", "glee"]}],
        "validation": [{"id": "d1", "text": "In dev too", "labels": ["dread"]}],
        "test": [{"id": "e1", "text": "In test too", "labels": ["glee"]}],
    }


def test_long_texts_are_cut_between_words_before_repeats_are_dropped(build):
    long = "abcdef " * 500
    [row] = build("goemotions", {"test.tsv": f"{long}one\t0\te1\n{long}two\t0\te2\n"})["test"]
    assert row["text"].split(" ") == ["abcdef"] * 428


def test_reuters_keeps_modapte_stories_with_topics(build, tmp_path):
    full = (
        "<TEXT>&#2;\n<TITLE>ACME &lt;AC> DIGS</TITLE>\n<DATELINE>LIMA - </DATELINE>"
        "<BODY>Ore rose\n    in Z\xfcrich.\n REUTER\n&#3;</BODY></TEXT>"
    )
    stories = [
        story(30, full, "<D>zinc</D><D>ore</D><D>zinc</D>", "TEST"),
        story(31, '<TEXT TYPE="UNPROC">&#2;\nORE TABLE\n  May 4\n Reuter\n&#3;\n</TEXT>', split="TEST"),
        story(32, headline("NO TOPIC"), topics=""),
        story(33, headline("OUTSIDE MODAPTE"), has_topics="NO"),
        story(34, headline("UNUSED"), split="NOT-USED"),
    ]
    changes = {
        "reut2-021.sgm": "".join(stories).encode("latin-1"),
        "cat-descriptions_120396.txt": "**All (2)\nOres/Rocks (ORE)\nZINC\n@heading[People]\nA. Tin (TIN)\n",
    }
    splits = build("reuters", changes)
    assert sizes(splits) == [18, 2, 3]
    assert splits["test"] == [
        {"id": "20", "text": "TIN 20", "labels": ["tin"]},
        {"id": "30", "text": "ACME <AC> DIGS\nOre rose in Z\xfcrich.", "labels": ["ore", "zinc"]},
        {"id": "31", "text": "ORE TABLE May 4", "labels": ["tin"]},
    ]
    assert label_names(tmp_path) == {"ore": "Ores/Rocks", "tin": "tin", "zinc": "zinc"}


def test_arxiv_restores_ids_merges_aliases_and_filters(build):
    late_mention = "Sand settles. " * 20 + "Water is then withdrawn."
    more = papers(
        paper("1605.10001", "Knot 10001."),
        paper("1907.2222200000001", '" On ""codes"". "', "math.IT,cs.IT,stat.TH", "2019-12-31"),
        paper("1501.002", late_mention),
        paper("1412.03"),
        paper("912.5", created="2010-01-01"),
        paper("math/0601001"),
        paper("911.1", created="2009-12-31"),
        paper("2001.00001", created="2020-01-01"),
        paper("1701.00001", "Withdrawn, as a lemma fails."),
    )
    rows = by_id(build("arxiv", {"cs.IT.tsv.xz": more}))
    assert len(rows) == 25
    assert rows.keys() >= {"1501.00200", "1412.0300", "0912.5000", "math/0601001"}
    assert rows["1907.22222"] == ('Paper 1907\nOn "codes".', ["cs.IT", "math.ST"])


@pytest.mark.parametrize(
    ("name", "expected", "key", "row"),
    [
        ("eurlex10", [5, 300, 1000], "train-2", ("Law 0" + "  of fish" * 500, ["17"])),
        ("hallmarks", [1150, 200, 3], "7", ("Cells 7 . They grew .", ["death", "energetics"])),
        ("banking77", [5, 999, 1], "test-0", ("Card 7, where?", ["lost_card"])),
    ],
    ids=["eurlex10", "hallmarks", "banking77"],
)
def test_splits_of_fixed_sizes(build, name, expected, key, row):
    built = build(name)
    assert (sizes(built), by_id(built)[key]) == (expected, row)


def test_gnad_is_quoted_with_apostrophes(build):
    built = build("gnad")
    assert sizes(built) == [4, 100, 300]
    assert ('Nr. 5; "so" geht\'s', ["Web"]) in by_id(built).values()


def test_arxiv_is_sampled(build, monkeypatch):
    monkeypatch.setattr(arxiv, "SAMPLE_SIZE", 10)
    assert sizes(build("arxiv")) == [8, 1, 1]


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("gnad", {"test.csv": "Web,Text\n"}, "test.csv, line 1: expected a section and an article"),
        ("hallmarks", {"labels/7.txt": None}, "7.txt: cannot be read"),
        ("banking77", {"test.csv": "text,intent\na,b\n"}, "no column is named 'category'"),
        ("reuter", {}, "reuters"),
        ("arxiv", {"math.GT.tsv.xz": None}, "no .tsv.xz file"),
        ("arxiv", {"a.tsv.xz": "not compressed"}, "a.tsv.xz: cannot be read"),
        ("arxiv", {"a.tsv.xz": papers(paper("1605.1"))[:-30]}, "a.tsv.xz: cannot be read"),
        ("arxiv", {"a.tsv.xz": lzma.compress(b"title\tabstract\n")}, "arxiv_id"),
        ("arxiv", {"a.tsv.xz": papers(paper("what"))}, "'what'"),
        ("arxiv", {"math.GT.tsv.xz": papers(paper("1605.1"))}, "no text is left for the validation"),
        ("cooking", {"cooking.stackexchange.id": None}, "missing 'cooking.stackexchange.id'"),
        ("cooking", {"cooking.stackexchange.id": "1\n"}, "1 id for 20 questions"),
        ("cooking", {"cooking.stackexchange.txt": "<html>\n"}, "expected `__label__tag`"),
        ("goemotions", {"dev.tsv": "Fine\t0\td1\nOdd\t3\td2\n"}, "dev.tsv, line 2"),
        ("goemotions", {"dev.tsv": "text,labels,id\n"}, "dev.tsv, line 1"),
        ("reuters", {"reut2-007.sgm": None}, "missing 'reut2-007.sgm'"),
        ("reuters", {"reut2-007.sgm": "<html>"}, "reut2-007.sgm: not a whole file"),
        ("reuters", {"reut2-007.sgm": story(1, "") + story(2, "")[:-20]}, "reut2-007.sgm: not a whole file"),
    ],
)
def test_a_mistake_gives_one_line_and_writes_nothing(build, tmp_path, capsys, name, changes, message):
    assert build(name, changes) is None
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_only_an_empty_folder_is_written_to(build, tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    assert build("cooking", folder="empty")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").write_text("mine")
    assert build("cooking") is None
    assert "not an empty folder" in capsys.readouterr().err
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["notes.txt"]


def test_an_archive_must_be_unpacked(tmp_path, capsys):
    (tmp_path / "cooking.tar.gz").touch()
    with pytest.raises(SystemExit):
        main(["build", "cooking", str(tmp_path / "cooking.tar.gz"), str(tmp_path / "out")])
    assert "unpack the download" in capsys.readouterr().err


def test_the_command_line_starts_without_the_builders():
    code = "import sys, ral_ray.cli; print({'pandas', 'ral_ray.corpus.builders.steps'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

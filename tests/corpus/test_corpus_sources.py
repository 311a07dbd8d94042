"""Hugging Face datasets, blank labels and the limits."""

import gzip
import json

import datasets
import openpyxl
import pytest

from ral_ray.corpus import limits
from ral_ray.corpus.load import dataset_at, load_corpus, open_reader
from ral_ray.corpus.rows import gather
from ral_ray.corpus.settings import DataConfig
from ral_ray.errors import UserError

CLASSES = datasets.ClassLabel(names=["pump", "nuts, bolts"])


def read(path, **settings):
    reader = open_reader(dataset_at(path, settings), DataConfig())
    files = reader.files()
    return {split: [record[:3] for record in reader.read(file)] for split, [file] in files.items()}


def split(*rows, labels=None):
    text = datasets.Value("string")
    features = datasets.Features({"id": text, "text": text, "labels": labels or datasets.List(CLASSES)})
    return datasets.Dataset.from_list([dict(zip(features, row, strict=True)) for row in rows], features)


def test_a_saved_folder_gives_its_splits_and_class_names(tmp_path):
    splits = {"train": split(("007", "NA", [0, 1]), ("8", "b", [])), "test": split(("9", "c", [1]))}
    datasets.DatasetDict(splits | {"extra": splits["test"]}).save_to_disk(tmp_path)
    expected = {"pool": [("007", "NA", CLASSES.names), ("8", "b", [])], "test": [("9", "c", ["nuts, bolts"])]}
    assert read(tmp_path) == read(tmp_path, columns={"text": "text"}) == expected
    assert "Did not read 1 split ('extra')." in load_corpus(dataset_at(tmp_path, {}), DataConfig()).problems


def test_a_single_saved_split_with_one_class_a_row(tmp_path):
    split(("1", "a", 1), ("2", "b", -1), labels=CLASSES).save_to_disk(tmp_path)
    assert read(tmp_path) == {"pool": [("1", "a", ["nuts, bolts"]), ("2", "b", None)]}


def test_only_a_name_with_the_prefix_goes_to_the_hub(monkeypatch):
    def hub(name, subset):
        if (name, subset) != ("acme/tickets", "en"):
            raise ValueError("Config name is missing.\nPlease pick one")
        return datasets.DatasetDict({"train": split(("1", "a", [0]))})

    monkeypatch.setattr(datasets, "load_dataset", hub)
    assert read("hf:acme/tickets", subset="en") == {"pool": [("1", "a", ["pump"])]}
    assert dataset_at("hf:acme/tickets", {}).name == "tickets"
    with pytest.raises(UserError, match="pick one; set `subset`"):
        read("hf:acme/tickets")
    with pytest.raises(UserError, match=r"no such file.*hf:owner/name"):
        read("acme/tickets")


def test_the_library_loads_a_repository_by_its_name(tmp_path, monkeypatch):
    """It takes a folder with that name for the hub's repository."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    split(("007", "a", [1])).to_parquet("acme/tickets/data/train-00000-of-00001.parquet")
    split(("008", "b", [0])).to_parquet("acme/tickets/data/test-00000-of-00001.parquet")
    assert read("hf:acme/tickets") == {
        "pool": [("007", "a", ["nuts, bolts"])],
        "test": [("008", "b", ["pump"])],
    }


@pytest.mark.parametrize("content", ["text,labels\na,pump\nb,\n", "text,pump,leak\na,x,\nb,,\n"])
def test_blank_labels_mean_what_the_setting_says(tmp_path, content):
    (file := tmp_path / "data.csv").write_text(content)
    for meaning, labels in ("none", []), ("unlabelled", None):
        assert read(file, blank_labels=meaning)["pool"] == [("", "a", ["pump"]), ("", "b", labels)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "a" * (limits.MAX_TEXT_CHARACTERS + 1)}, "limit of 10,000,000 characters"),
        ({"text": "a", "labels": ["a" * 1001]}, "limit of 1,000 characters"),
        ({"text": "a", "labels": list(range(limits.MAX_LABELS + 1))}, "limit of 100,000 labels"),
    ],
    ids=["text", "label", "labels"],
)
def test_a_row_beyond_a_limit_is_refused_before_the_rest_is_read(tmp_path, row, message):
    (file := tmp_path / "data.jsonl").write_text(json.dumps(row) + '\n{"text": "b"}' * 1000 + "\nnot JSON")
    with pytest.raises(UserError, match=message):
        gather(open_reader(dataset_at(file, {"format": "table"}), DataConfig()))


def test_files_beyond_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PARSED_WHOLE", 2000)
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"text\n" + b"a" * 5000))
    (tmp_path / "array.json.gz").write_bytes(
        gzip.compress(json.dumps([{"text": "a"}] * 500, indent=1).encode())
    )
    openpyxl.Workbook().save(tmp_path / "book.xlsx")
    for file in tmp_path.iterdir():
        with pytest.raises(UserError, match="in one piece"):
            read(file)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    with pytest.raises(UserError, match="larger than the limit"):
        read(tmp_path / "line.csv.gz")

"""Exported models, `predict`, and the commands from a spreadsheet to predictions."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file
from small_campaigns import (
    GOLD,
    TOPICS,
    fill_in,
    read_lines,
    read_sheet,
    rows,
    start,
    unlabelled,
    write_lines,
)
from small_runs import FINETUNE, settings, small_bert

from ral_ray import Model, UserError, evaluate_file, export_trial, predict_file
from ral_ray.campaign.folder import CampaignFolder
from ral_ray.cli import main
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.summary import summarise
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.manifest import update_manifest
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.simulation import Dataset
from ral_ray.features.pool import TextPool
from ral_ray.features.texts import Texts
from ral_ray.util.executor import Executor

NEW = rows(8, start=500)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Its campaign and its encoder are gone, and the folder has been moved."""
    folder = tmp_path_factory.mktemp("exported")
    encoder = shutil.copytree(small_bert(), folder / "encoder")
    table = rows(60) + unlabelled(rows(20, start=60))
    start(folder, table, TOPICS, classifier={"model": str(encoder), "max_length": 16}).export(
        folder / "first"
    )
    shutil.rmtree(encoder)
    shutil.rmtree(folder / "campaign")
    return (folder / "first").rename(folder / "model")


def test_a_model_holds_names_and_thresholds_but_no_pickle_and_no_text(exported):
    model = Model(exported)
    assert {label.key: label.name for label in model.description.labels} == TOPICS
    [found] = model.predict([NEW[3]["text"]])
    assert set(found.labels) == {
        key for key, at in zip(TOPICS, model.thresholds, strict=True) if found.scores[key] >= at
    }
    for file in (file for file in exported.rglob("*") if file.is_file() and "code" not in file.parts):
        assert file.suffix in ("", ".json", ".yaml", ".txt", ".safetensors")
        assert b"at site" not in file.read_bytes()
    assert not [*exported.rglob("*.pyc"), *exported.rglob("presets")]


def test_the_format_has_these_arrays(exported):
    """If this fails, stored models no longer load as they were meant: raise `FORMAT`."""
    sparse = ("names/points/terms", "basis/terms", "head/keywords/hits", "head/sparse/weights")
    sparse += ("combiner/cooccurrence/pairs",)
    expected = {f"{name}/{array}" for name in sparse for array in ("data", "indices", "starts", "shape")}
    expected |= {"projection/centre", "projection/anchors", "projection/idf", "basis/embeddings", "weights"}
    expected |= {"names/points/embeddings", "names/mean", "names/spread", "head/scales", "head/examples"}
    expected |= {"head/centroids/sums", "head/keywords/uses", "head/weights"}
    expected |= {"head/name_precision/hits", "head/name_precision/uses", "head/biases"}
    expected |= {f"combiner/profiles/{name}" for name in ("terms", "sums", "masses", "rates", "typical")}
    expected |= {f"combiner/{name}" for name in ("cooccurrence/examples", "profile_weights", "label_weights")}
    expected |= {
        f"combiner/{of}_trend/{name}" for of in ("profile", "label") for name in ("lines", "spreads")
    }
    weights = load_file(exported / "weights.safetensors")
    assert set(weights) == {f"kernel/{name}" for name in expected}
    assert (Model(exported).description.format, weights["kernel/head/weights"].shape) == (2, (18,))


FRESH_PROCESS = """
import json, sys
sys.modules["ray"] = None  # importing it now fails
import mlflow.pyfunc, pandas
model, texts = mlflow.pyfunc.load_model(sys.argv[1]), sys.argv[2:]
assert sys.modules["ral_ray"].__file__.startswith(sys.argv[1])
assert model.predict(texts).equals(model.predict(pandas.DataFrame({"text": texts})))
print(json.dumps(model.predict(texts)["labels"].map(sorted).tolist()))
"""


def test_it_loads_as_an_mlflow_model_in_a_fresh_process_without_ray(exported, tmp_path):
    command = [sys.executable, "-B", "-c", FRESH_PROCESS, exported, *(row["text"] for row in NEW)]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == [row["labels"] for row in NEW]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_every_row_is_predicted_in_order_whatever_its_labels(exported, tmp_path, suffix):
    (file := tmp_path / "new.csv").write_text(
        "id;text;labels\n007;=pump pressure;['x\n1910.11140;;\n007;leak water at site 3;\n"
    )
    count, problems = predict_file(Model(exported), file, out := tmp_path / f"out{suffix}")
    assert (count, len(problems)) == (3, 3)
    if suffix == ".jsonl":
        found = [(row["id"], "|".join(row["labels"]), len(row["scores"])) for row in read_lines(out)]
        assert found == [("007", "pump", 3), ("1910.11140", "", 0), ("007", "leak", 3)]
    else:
        header, *table = read_sheet(out)
        assert header == ["id", "labels", "scores", "text"]
        assert [row[:2] for row in table] == [["007", "pump"], ["1910.11140", ""], ["007", "leak"]]
        assert 0 < float(table[0][2]) <= 1
        assert table[0][3] == ("'" if suffix == ".csv" else "") + "=pump pressure"
    with pytest.raises(UserError, match="would replace the texts"):
        predict_file(Model(exported), file, file)


def test_predictions_replace_only_untouched_predictions(exported, tmp_path):
    (tmp_path / "data").mkdir()
    model, file = Model(exported), write_lines(tmp_path / "data/train.jsonl", unlabelled(NEW))
    with pytest.raises(UserError, match="would replace the texts"):
        predict_file(model, file.parent, file)
    for _ in range(2):
        predict_file(model, file, out := tmp_path / "out.csv")
    fill_in(out, ["checked"])
    with pytest.raises(UserError, match="changed since"):
        predict_file(model, file, out)


def test_evaluate_scores_a_labelled_file_and_names_what_it_leaves_out(exported, tmp_path, capsys):
    table = [*NEW, {"text": "pump pressure at site 9", "labels": ["leak", "rust"]}, {"text": "no answer"}]
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", str(exported), str(write_lines(tmp_path / "gold.jsonl", table)), "--json"])
    printed = capsys.readouterr()
    found = json.loads(printed.out)["labels"]
    assert (found["leak"]["recall"]["value"], found["pump"]["precision"]["value"]) == (4 / 5, 2 / 3)
    assert "'rust'" in printed.err and "1 row with no answer" in printed.err


def test_evaluate_reads_labels_as_the_model_spells_them(exported, tmp_path):
    (file := tmp_path / "gold.csv").write_text(
        "text,labels\nleak water,Leak\nleak water and loud noise,leak/noise\n"
    )
    with pytest.raises(UserError, match="label_separator=/"):
        evaluate_file(Model(exported), file)
    found, _ = evaluate_file(Model(exported), file, label_separator="/")
    assert (found.labels["leak"].examples, found.labels["noise"].examples) == (2, 1)


def test_a_newer_or_damaged_model_is_refused(exported, tmp_path):
    stored = json.loads((exported / "model.json").read_text())
    for change, message in ({"format": 99}, "newer ral-ray"), ({}, "damaged or incomplete"):
        (tmp_path / "model.json").write_text(json.dumps(stored | change))
        with pytest.raises(UserError, match=message):
            Model(tmp_path)


@pytest.mark.parametrize(
    "changes",
    [
        {
            "classifier": {
                "kernel": {"rbf_sharpness": 5, "neighbours": 3, "name_offset": 1, "keyword_smoothing": 9}
            }
        },
        {"classifier": FINETUNE | {"head": "cnn"}},
        {"final_classifier": FINETUNE | {"recipe": "residual", "max_length": 12}},
    ],
    ids=["frozen", "paper", "final residual"],
)
def test_a_trials_model_predicts_as_the_trial_did(changes, tmp_path):
    changes = {key: value | {"model": small_bert(), "precision": "fp32"} for key, value in changes.items()}
    data = write_lines(tmp_path / "data.jsonl", rows(150))
    config = settings(datasets=[str(data)], strategies=["random"], budget=15, data={"min_label_count": 1})
    config["classifier"]["precision"] = "fp32"
    experiment = Experiment.model_validate(config | changes)
    corpus, folder = load_corpus(experiment.datasets[0], experiment.data), RunFolder(str(tmp_path / "run"))
    [trial] = update_manifest(folder, experiment, {"data": summarise(corpus)}).trials
    recorded = RecordedTrial(trial, Dataset.of(corpus), folder, Executor())
    while not recorded.record.finished:
        recorded.step()

    export_trial(tmp_path / "run", "data/random-u15/seed0", tmp_path / "model")
    model, texts = Model(tmp_path / "model"), corpus.splits["test"].texts.to_pylist()
    assert model.description.kind == next(iter(changes.values()), {}).get("recipe", "frozen")
    trained = recorded.simulation.learner.trainer.model()
    assert model.thresholds == pytest.approx(trained.thresholds)
    expected = trained.probabilities(Texts(TextPool.of(corpus)), "test", np.arange(len(texts)))
    assert model.scores(texts) == pytest.approx(expected, abs=1e-4)

    with pytest.raises(UserError, match="did you mean 'data/random-u15/seed0'"):
        export_trial(tmp_path / "run", "data/random/seed0", tmp_path / "model")
    write_lines(data, rows(151))
    with pytest.raises(UserError, match="has changed since the run"):
        export_trial(tmp_path / "run", trial.name, tmp_path / "model")


def test_the_commands_lead_from_a_spreadsheet_to_predictions(tmp_path, monkeypatch, capsys):
    def run(line, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.err if status else printed.out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        CampaignFolder, "copy_to_mlflow", lambda self: None
    )  # its database takes seconds to create
    (tmp_path / "t.csv").write_text("ID,Text\n" + "".join(f"{row['id']},{row['text']}\n" for row in rows(90)))
    (tmp_path / "labels.txt").write_text("\n".join(TOPICS))
    assert "no campaign" in run("campaign status c", 1)
    assert "'columns.labels'?" in run("campaign init c --data t.csv --labels labels.txt labels=Tags", 1)
    assert "90 texts" in run(
        f"campaign init c --data t.csv --labels labels.txt classifier.model={small_bert()}"
    )
    assert "no model to export" in run("campaign export c model", 1)
    for _ in range(3):
        run("campaign next c --out batch.xlsx")
        ids = [row[0] for row in read_sheet(tmp_path / "batch.xlsx")[1:]]
        fill_in(tmp_path / "batch.xlsx", [", ".join(GOLD[text_id]) or "none" for text_id in ids])
        assert run("campaign submit c batch.xlsx").startswith("25 labelled")
    assert "Estimated macro-F1" in run("campaign status c")
    assert json.loads(run("campaign status c --json"))["labelled"] == 75
    assert "more than an exported model" in run("campaign export c c", 1)
    run("campaign export c model")
    run("campaign export c model")
    write_lines(tmp_path / "new.jsonl", unlabelled(NEW))
    predicted = map(json.loads, run("predict model new.jsonl").splitlines())
    assert [sorted(row["labels"]) for row in predicted] == [row["labels"] for row in NEW]


def test_the_command_line_and_the_package_import_nothing_heavy():
    check = "import sys, ral_ray.cli; assert not {'numpy', 'pydantic', 'pyarrow'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0

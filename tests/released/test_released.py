"""What users stored with release 0.1.0 opens whole. The archive is never made again."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from small_runs import Run

from ral_ray import Campaign, Model, export_trial
from ral_ray.cli import main

KEYS = ["dataset", "strategy", "update_size", "seed", "episode", "round"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """In another folder than the one where it was made, as after a move."""
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def assert_same_table(path, expected, keys, rows="index >= 0"):
    expected = pd.read_csv(expected).query(rows).sort_values(keys, ignore_index=True, kind="stable")
    found = pd.read_csv(path).query(rows).sort_values(keys, ignore_index=True, kind="stable")
    columns = [column for column in expected if "seconds" not in column]
    pd.testing.assert_frame_equal(found[columns], expected[columns], atol=1e-4)


def predictions():
    return json.loads(Path("expected/predictions.json").read_bytes())


def test_a_finished_run_gives_its_tables():
    for name in ("curves.csv", "picks.csv", "tables/comparison.csv"):
        Path("finished", name).unlink()
    with pytest.raises(SystemExit, match="0"):
        main(["report", "finished"])
    assert_same_table("finished/curves.csv", "expected/curves.csv", KEYS)
    assert_same_table("finished/picks.csv", "expected/picks.csv", KEYS)
    assert_same_table("finished/tables/comparison.csv", "expected/comparison.csv", KEYS[:3])


def test_an_unfinished_run_goes_on_as_the_release_would_have(tmp_path):
    """But for `ral-plus`, whose method has changed: its trials are kept aside, and run again."""
    config = yaml.safe_load(Path("sweep.yaml").read_bytes()) | {"output": "unfinished"}
    assert "the method ral-plus has changed since 1 of" in Run(tmp_path, config).finish(1).log
    Run(tmp_path, config, "--rerun").finish()
    for name in ("picks.csv", "curves.csv"):
        assert_same_table(
            f"unfinished/{name}", f"expected/{name}", KEYS, "strategy != 'ral-plus' or round == 0"
        )
    assert len(list(Path("unfinished/replaced").rglob("trial.json"))) == 1


@pytest.mark.parametrize("name", ["campaign", "residual", "paper"])
def test_a_model_gives_its_scores(name):
    model, expected = Model(f"models/{name}"), predictions()
    assert np.allclose(model.scores(expected["texts"]), expected["scores"][name], atol=1e-4)
    assert [found.labels for found in model.predict(expected["texts"])] == expected["labels"][name]


@pytest.mark.parametrize("recipe", ["residual", "paper"])
def test_a_trial_exports_the_model_that_the_release_did(recipe):
    export_trial("finished", f"reports/{recipe}-u10/seed0", "again")
    expected = predictions()
    assert np.allclose(Model("again").scores(expected["texts"]), expected["scores"][recipe], atol=1e-4)


def test_a_campaign_has_its_answers_and_goes_on():
    campaign = Campaign("campaign", track=False)
    campaign.answers("answers.jsonl")
    found, expected = (pd.read_json(f"{folder}/answers.jsonl", lines=True) for folder in (".", "expected"))
    pd.testing.assert_frame_equal(found[expected.columns], expected)
    assert campaign.status().waiting == {4: 10}
    campaign.export("again")
    texts, scores = predictions()["texts"], predictions()["scores"]["campaign"]
    assert np.allclose(Model("again").scores(texts), scores, atol=1e-4)

    waiting = pd.read_csv("waiting.csv")
    waiting.assign(labels="pump").to_csv("waiting.csv", index=False)
    campaign.submit("waiting.csv")
    assert not set(campaign.next("next.csv").ids) & {*waiting["id"], *expected["id"]}
    assert campaign.status().labelled == 67

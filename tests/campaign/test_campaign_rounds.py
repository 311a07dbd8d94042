"""Which texts a campaign takes in and asks for, and what it says of its progress."""

import json
import sqlite3
from dataclasses import replace

import numpy as np
import pytest
from small_campaigns import (
    GOLD,
    TOPICS,
    answers_of,
    hand_in,
    read_lines,
    rows,
    small_settings,
    start,
    unlabelled,
    write_lines,
)

from ral_ray import Campaign, UserError
from ral_ray.campaign import intake, state
from ral_ray.campaign.estimate import SHORTFALL, doubling_gain, estimate_f1
from ral_ray.campaign.folder import CampaignFolder
from ral_ray.campaign.labels import read_labels
from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.config.classifier import ClassifierConfig
from ral_ray.features.encoders import Embeddings


@pytest.fixture
def embedded(monkeypatch):
    texts, compute = [], Embeddings.compute
    monkeypatch.setattr(Embeddings, "compute", lambda self, new: texts.extend(new) or compute(self, new))
    return texts


def play(campaign, size):
    batch = campaign.next(campaign.folder.parent / "batch.jsonl", size)
    hand_in(campaign, {text_id: GOLD[text_id] for text_id in batch.ids})
    return batch


def test_labelled_rows_start_it_and_nobody_pays_twice(tmp_path):
    (file := tmp_path / "data.csv").write_text(
        "ID,Text,Labels\n1,pump  broke,\n2,pump broke,pump\n3,pump broke,leak\n4,,\n5,fine,(none)\n5,drip,\n"
    )
    campaign = Campaign(tmp_path / "campaign", track=False)
    taken = campaign.init(file, list(TOPICS), **small_settings())
    assert (taken.texts, taken.answers) == (3, 2)
    assert taken.problems == [
        "data.csv: id from 'ID', text from 'Text', labels from 'Labels'.",
        "Took the first row's labels for 1 text ('2'); `repeated_texts=join` takes all.",
        "Dropped 1 row with no text ('4').",
        "Dropped 1 row repeating a text with other labels ('3').",
        "Dropped 1 row repeating a text ('1').",
        "Renamed 1 repeated id ('5#2').",
    ]
    assert answers_of(campaign) == {"2": ["pump"], "5": []}
    assert campaign.add(file).texts == 0
    assert campaign.next(tmp_path / "batch.csv").ids == ["5#2"]


def test_held_out_splits_stay_out(tmp_path):
    (tmp_path / "data").mkdir()
    write_lines(tmp_path / "data/train.jsonl", unlabelled(rows(6)))
    write_lines(tmp_path / "data/test.jsonl", rows(4, start=5))
    taken = Campaign(tmp_path / "campaign").init(tmp_path / "data", list(TOPICS), **small_settings())
    assert (taken.texts, taken.answers) == (5, 0)


def test_a_failed_start_can_be_made_again_but_a_good_one_cannot(tmp_path, monkeypatch):
    table = [{"text": "one", "labels": ["pump"]}, {"text": "two", "labels": ["Leek"]}]
    with pytest.raises(UserError, match="row 2: unknown label 'Leek'; the nearest is 'leak'"):
        start(tmp_path, table)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="at most 1 texts"):
        patch.setattr(intake, "MAX_TEXTS", 1)
        start(tmp_path, table[:1] * 2)
    assert answers_of(start(tmp_path, table, columns={"labels": []})) == {}
    with pytest.raises(UserError, match="a campaign already"):
        start(tmp_path, rows(3))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("labels.txt", "\ufeff pump \r\n\r\nNA\r\npump\r\n", {"pump": "", "NA": ""}),
        ("labels.json", '["pump", 7]', {"pump": "", "7": ""}),
        ("labels.json", '{"pump": "Pumps", "leak": null}', {"pump": "Pumps", "leak": ""}),
        ("labels.txt", "fuite é", {"fuite é": ""}),
        ("labels.csv", "pump,Pumps", "one on each line"),
        ("labels.txt", "\n", "no label"),
        ("labels.txt", "(skip)", "cannot be a label"),
        ("labels.txt", "\n".join(map(str, range(5001))), "limit of 5,000 labels"),
    ],
    ids=range(8),
)
def test_label_lists(tmp_path, name, content, expected):
    (file := tmp_path / name).write_bytes(content.encode())
    if isinstance(expected, dict):
        assert read_labels(file, "cp1252") == expected
    else:
        with pytest.raises(UserError, match=expected):
            read_labels(file)


@pytest.mark.parametrize(
    "first", [[], rows(40)[1::4], rows(40)[::4]], ids=["nothing", "one class", "no label"]
)
def test_any_start_runs_until_the_pool_is_used_up(tmp_path, first):
    campaign = start(tmp_path, first + unlabelled(rows(23, start=100)))
    asked = [text_id for _ in range(3) for text_id in play(campaign, 10).ids]
    assert sorted(asked) == [row["id"] for row in rows(23, start=100)]
    with pytest.raises(UserError, match="every text has been answered"):
        play(campaign, 10)
    assert not campaign.status().still_pays


def test_the_first_batch_covers_the_kinds_of_text(tmp_path):
    campaign = start(tmp_path, unlabelled(rows(80)))
    batch = campaign.next(tmp_path / "batch.csv", 4)
    assert len({tuple(GOLD[text_id]) for text_id in batch.ids}) == 4 and batch.suggestions == [[]] * 4


def test_batches_that_are_out_share_no_text(tmp_path):
    campaign = start(tmp_path, rows(12) + unlabelled(rows(14, start=12)))
    one, two = (campaign.next(tmp_path / f"{name}.csv", 5) for name in "ab")
    assert one.suggestions != [[]] * 5
    hand_in(campaign, {text_id: GOLD[text_id] for text_id in two.ids[:3]} | {one.ids[0]: "(skip)"})
    three = campaign.next(tmp_path / "c.csv", 5)
    assert len({*one.ids, *two.ids, *three.ids}) == 14
    assert campaign.status().waiting == {1: 4, 2: 2, 3: 4}
    with pytest.raises(UserError, match="no text is left but those in batch 1, 2, 3"):
        campaign.next(tmp_path / "d.csv")
    assert campaign.resend(2, tmp_path / "d.xlsx").ids == two.ids[3:]
    assert campaign.release(1) == 4
    assert set(campaign.next(tmp_path / "d.csv").ids) == set(one.ids[1:])


def test_corrections_and_new_labels_reach_the_classifier(tmp_path):
    campaign = start(tmp_path, rows(40) + unlabelled(rows(40, start=40)))
    out = campaign.next(tmp_path / "early.csv", 2)
    campaign.add(labels={"motor": "Motors"})
    hand_in(campaign, {row["id"]: ["motor"] for row in rows(40)[1::4]} | {out.ids[0]: "(skip)"})
    batch = campaign.next(tmp_path / "late.csv", 38)
    pumps = [given for key, given in zip(batch.ids, batch.suggestions, strict=True) if GOLD[key] == ["pump"]]
    assert len(pumps) >= 8
    assert {given[0] for given in pumps} == {"motor"}


def test_a_large_pool_is_embedded_once_and_only_in_part(tmp_path, monkeypatch, embedded):
    monkeypatch.setattr(state, "WORKING_SET", 100)
    monkeypatch.setattr(state, "SHARD_SIZE", 10)
    # Interleaved, so that a text's number gives the strategy no reason to prefer either half.
    old, new = ([row for at, row in enumerate(rows(1000)) if at // 4 % 2 == half] for half in (0, 1))
    table = [row if at % 25 == 1 else row | {"labels": None} for at, row in enumerate(old)]
    campaign = start(tmp_path, table)
    assert set(embedded) <= {"a text"}
    campaign.prepare()
    assert 100 < len(embedded) <= 100 + 20 + len(TOPICS)
    embedded.clear()
    play(campaign, 10)
    assert not embedded

    campaign.add(write_lines(tmp_path / "more.jsonl", unlabelled(new)))
    campaign.prepare()
    assert 35 < len(embedded) < 65, "half of the texts are new, and so is half of the sample"
    embedded.clear()
    assert 8 < len({row["id"] for row in new} & set(play(campaign, 40).ids)) < 32
    assert not embedded
    assert len({text_id for _ in range(3) for text_id in play(campaign, 25).ids}) == 75


@pytest.mark.parametrize("told", [None, False])
def test_one_label_a_text_is_predicted_for_as_long_as_the_answers_show_it(tmp_path, told):
    table = [row if len(row["labels"]) == 1 else row | {"labels": None} for row in rows(120)]
    campaign = start(tmp_path, table, classifier=small_settings()["classifier"] | {"single_label": told})

    def sizes_predicted():
        campaign.predict(out := tmp_path / "pool.jsonl")
        return {len(row["labels"]) for row in read_lines(out) if row["source"] == "model"}

    assert ("exactly one label" in str(campaign.status())) == (told is None)
    assert told is False or sizes_predicted() == {1}
    campaign.aim("pump", recall=0.9)
    assert not campaign.status().single_label
    campaign.aim("pump")
    hand_in(campaign, {row["id"]: row["labels"] for row in rows(40)})
    assert not campaign.status().single_label and sizes_predicted() == {0, 2}


def test_preparing_keeps_each_piece_and_repeats_nobodys_work(tmp_path, monkeypatch, embedded):
    monkeypatch.setattr(state, "PIECE_SIZE", 10)
    campaign = start(tmp_path, rows(30))
    embedded.clear()
    preparing = CampaignFolder(campaign.folder).state().preparing()
    assert next(preparing) == 10 == len(embedded) - len(TOPICS)
    campaign.prepare()
    assert list(preparing) == [20, 30] and len(embedded) == 30 + len(TOPICS)


def test_status_tells_a_learnable_task_from_noise(tmp_path):
    rng, found = np.random.default_rng(0), []
    noise = [row | {"labels": [key for key in TOPICS if rng.random() < 0.15]} for row in rows(120)]
    for name, table in {"clear": rows(120), "noise": noise}.items():
        (tmp_path / name).mkdir()
        found.append(start(tmp_path / name, table + unlabelled(rows(80, start=200))).status())
    clear, noisy = found
    assert clear.estimate.low > 0.8 and not clear.still_pays and not clear.weak
    assert "More labelling pays little" in str(clear)
    assert noisy.estimate.low < 0.2 < noisy.estimate.high < 0.5


def test_an_early_status_lists_unseen_and_weak_labels_and_guesses_no_f1(tmp_path):
    status = start(tmp_path, rows(2) + unlabelled(rows(5, start=2))).status()
    assert (status.unseen, status.weak, status.estimate) == (["leak", "noise"], ["pump"], None)
    assert status.still_pays


def test_the_estimates_on_paper():
    chances = np.array([[0.9], [0.6], [0.1], [0.4]])
    model = TrainedModel(ClassifierConfig(), None, np.array([0.5]), chances[:3], chances)
    # Expected on the sample: 2 * 1.5 / (2 + 2). On the labelled texts: 3 / 3.6 expected, and 2 / 3 reached.
    found = estimate_f1(model, np.array([[True], [False], [False]]), np.ones((3, 1), bool))
    assert found.macro_f1 == pytest.approx(0.75 + (2 / 3 - 3 / 3.6) / 4 + SHORTFALL)
    with_half = replace(model, thresholds=np.array([0.0]))
    assert doubling_gain(model, with_half, np.array([7])) == pytest.approx(0.75 - 4 / 6)


def test_progress_reaches_mlflow_once_and_after_an_outage(tmp_path, monkeypatch, caplog):
    from mlflow import MlflowClient

    from ral_ray.tracking import store

    def away(timeout_seconds):
        raise sqlite3.OperationalError("disk I/O error")

    monkeypatch.chdir(tmp_path)
    campaign = Campaign(start(tmp_path, rows(60) + unlabelled(rows(20, start=60))).folder)
    with monkeypatch.context() as patch:
        patch.setattr(store, "connect", away)
        play(campaign, 5)
    assert "MLflow is not available" in caplog.text
    campaign.status()
    status = campaign.status()
    client = MlflowClient(f"sqlite:///{tmp_path}/runs/mlflow.db")
    [run] = client.search_runs([client.get_experiment_by_name("ral-ray").experiment_id])
    history = client.get_metric_history(run.info.run_id, "estimated_macro_f1")
    assert [point.step for point in history] == [60, 65]
    assert history[-1].value == pytest.approx(status.estimate.macro_f1, abs=1e-4)
    assert json.loads(run.data.params["initial_size"]) == 8

"""Authors, second opinions, reviews, the audit, and labels that change."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_campaigns import (
    GOLD,
    TOPICS,
    answers_of,
    dump,
    fill_in,
    hand_in,
    read_lines,
    read_sheet,
    rows,
    small_settings,
    start,
    unlabelled,
    write_lines,
)
from small_runs import small_bert

from ral_ray import Campaign, Model, UserError
from ral_ray.campaign.estimate import Estimate
from ral_ray.campaign.folder import CampaignFolder
from ral_ray.campaign.label_history import REMOVED, LabelChange, LabelHistory
from ral_ray.campaign.record import Entry
from ral_ray.campaign.status import advice
from ral_ray.campaign.verdicts import agreement
from ral_ray.cli import main


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    campaign = start(tmp_path_factory.mktemp("made"), unlabelled(rows(200)))
    campaign.prepare()
    return campaign.folder


@pytest.fixture
def campaign(made, tmp_path):
    return Campaign(shutil.copytree(made, tmp_path / "campaign"), track=False)


def gold(ids):
    return {text_id: GOLD[text_id] for text_id in ids}


FIRST = [row["id"] for row in rows(100)]


def test_a_disagreement_waits_for_a_decision(campaign, tmp_path):
    hand_in(campaign, gold(FIRST[:12]), author="Ann")
    receipt = hand_in(campaign, {"001": ["leak"], "002": ["leak"], "003": "(skip)"}, author="Bo")
    assert (receipt.disputed, receipt.confirmed, receipt.corrected) == (["001"], 1, [])
    status = campaign.status()
    assert (status.labelled, status.disputed, status.skipped, status.agreement.identical) == (11, 1, 0, 1)
    assert answers_of(campaign)["001"] is None

    campaign.review(file := tmp_path / "review.xlsx", 3)
    assert read_sheet(file)[1][3:] == ["Ann: pump; Bo: leak", "People disagree"]
    assert campaign.submit(file).unanswered == 3
    fill_in(file, ["pump"])
    assert campaign.submit(file, author="Cy").corrected == ["001"]
    before = dump(campaign)
    campaign.submit(file, author="Cy")
    hand_in(campaign, {"001": ["leak"]}, author="bo")
    assert (dump(campaign), answers_of(campaign)["001"]) == (before, ["pump"])
    assert 2 not in [doubt.text for doubt in campaign.review(file, 20)]


def test_two_copies_of_a_batch_are_not_taken_for_a_correction(campaign, tmp_path):
    [text_id] = campaign.next(ann := tmp_path / "ann.csv", 1).ids
    bo = shutil.copy(ann, tmp_path / "bo.csv")
    fill_in(ann, ["pump"])
    fill_in(bo, ["leak"])
    campaign.submit(ann)
    with pytest.raises(UserError, match="give --author NAME"):
        campaign.submit(bo)
    assert campaign.submit(bo, author="Bo").disputed == [text_id]


def test_an_old_file_of_answers_settles_no_later_disagreement(campaign, tmp_path):
    hand_in(campaign, {"001": ["pump"], "002": ["pump"]}, author="Ann")
    campaign.answers(file := tmp_path / "answers.csv")
    hand_in(campaign, {"001": ["leak"]}, author="Bo")
    fill_in(file, ["pump", "leak"])
    receipt = campaign.submit(file)
    assert (receipt.outdated, receipt.corrected) == (["001"], ["002"])


def test_a_share_of_texts_goes_to_a_second_person_unaided(campaign, tmp_path):
    campaign.set(double_share=0.2)
    hand_in(campaign, gold(FIRST), author="Ann")
    assert not set(campaign.next(tmp_path / "ann.csv", 5, "Ann").ids) & set(FIRST)
    batch = campaign.next(file := tmp_path / "bo.csv", 40, "Bo")
    again = [text_id for text_id in batch.ids if text_id in FIRST]
    assert 12 <= len(again) <= 28 and batch.suggestions[: len(again)] == [[]] * len(again)
    assert campaign.status().waiting == {1: 5, 2: 40}
    assert not set(campaign.next(tmp_path / "cy.csv", 5, "Cy").ids) & set(FIRST)
    fill_in(file, ["|".join(GOLD[text_id]) or "none" for text_id in batch.ids])
    receipt = campaign.submit(file)
    assert (receipt.author, receipt.confirmed) == ("Bo", len(again))
    assert campaign.status().agreement.alpha == 1


def test_agreement_is_krippendorffs_alpha():
    """The binary example in Krippendorff's "Computing Krippendorff's Alpha-Reliability"."""
    said = zip("0100000010", "1110010000", strict=True)
    history = {
        text: [
            Entry(["a"] * int(mark), [], author, "answer", "", 0)
            for author, mark in zip("AB", marks, strict=True)
        ]
        for text, marks in enumerate(said)
    }
    found = agreement(history)
    assert (found.identical, found.alpha) == (6, pytest.approx(1 - 19 * 4 / (14 * 6)))


def test_the_review_starts_with_the_wrong_answers(campaign, tmp_path):
    wrong = {"005": ["leak"], "010": [], "023": ["leak"], "040": ["pump"]}
    hand_in(campaign, gold(FIRST) | wrong)
    campaign.review(file := tmp_path / "review.jsonl", 4)
    reasons = {row["id"]: row["reason"] for row in read_lines(file)}
    assert reasons.keys() == wrong.keys() and reasons["023"] == "“noise” may be missing"


def test_the_audit_is_never_trained_on_and_finds_what_the_model_misses(campaign, tmp_path):
    hand_in(campaign, gold(FIRST))
    drawn, answered = campaign.audit(60)
    assert drawn == 60 and 15 < answered < 45
    status = campaign.status()
    assert status.labelled == 100 - answered and (not status.audit or status.audit.texts < 8)
    batch = campaign.next(tmp_path / "audit.csv", 60 - answered)
    assert not any(batch.suggestions)
    hand_in(campaign, {text_id: sorted({*GOLD[text_id], "noise"}) for text_id in batch.ids})
    status = campaign.status()
    assert (status.labelled, status.audit.texts, status.audit_waiting) == (100 - answered, 60, 0)
    assert status.audit.labels["pump"].f1.value == 1 and status.weak == ["noise"]
    with pytest.raises(UserError, match="60 to 100 texts"):
        campaign.audit(30)


def test_earlier_answers_are_unknown_for_a_new_label(tmp_path):
    without = [row | {"labels": [key for key in row["labels"] if key != "pump"]} for row in rows(100)]
    campaign = start(tmp_path, without + unlabelled(rows(60, start=100)), {"leak": "", "noise": ""})
    early = campaign.next(tmp_path / "early.csv", 1).ids
    campaign.add(labels={"pump": TOPICS["pump"]})
    hand_in(
        campaign, gold(row["id"] for row in rows(16, start=100) if row["id"] not in early) | {early[0]: []}
    )
    assert campaign.status().unknown == {"pump": 101}
    campaign.export(tmp_path / "model")
    found = Model(tmp_path / "model").predict([row["text"] for row in rows(20, start=500)])
    assert ["pump" in it.labels for it in found] == ["pump" in row["labels"] for row in rows(20, start=500)]

    campaign.review(file := tmp_path / "review.csv", 10)
    assert [GOLD[row[0]] for row in read_sheet(file)[1:]] == [["pump"]] * 10
    fill_in(file, ["pump"] * 10)
    campaign.submit(file)
    assert campaign.status().unknown == {"pump": 91}
    campaign.answers(file := tmp_path / "answers.csv")
    campaign.submit(file, checked=True)
    assert campaign.status().unknown == {}


def test_labels_change_and_the_history_stays(campaign, tmp_path):
    hand_in(campaign, gold(FIRST[:4]))
    [out] = campaign.next(file := tmp_path / "out.csv", 1).ids
    before = dump(campaign)
    campaign.aim("pump", recall=0.9)
    campaign.rename("pump", "motor")
    campaign.merge(["leak", "noise"], "fault")
    fill_in(file, ["pump, noise"])
    campaign.submit(file)
    expected = {"000": [], "001": ["motor"], "002": ["fault"], "003": ["fault"], out: ["fault", "motor"]}
    assert answers_of(campaign) == expected and campaign.status().aims == {"motor": ("recall", 0.9)}
    campaign.remove("fault")
    assert answers_of(campaign)["003"] == [] and set(before) <= set(dump(campaign))
    for refused, message in [
        (lambda: campaign.remove("motor"), "last label"),
        (lambda: campaign.rename("moter", "x"), "nearest is 'motor'"),
        (lambda: campaign.rename("motor", "(none)"), "cannot be a label"),
        (lambda: campaign.aim("motor", precision=90), "between 0 and 1"),
    ]:
        with pytest.raises(UserError, match=message):
            refused()


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from([None, REMOVED, *"abcd"])), max_size=12))
def test_an_old_answer_always_speaks_of_todays_labels(steps):
    history = LabelHistory([LabelChange("a"), LabelChange("b")])
    for key, becomes in steps:
        if becomes is None or (key in history.labels and becomes != key):
            history = LabelHistory([*history.changes, LabelChange(key, "", becomes)])
    applying, unknown = history.today(["a", "b"], [], 2)
    assert sorted(applying + unknown) == sorted(history.labels)
    assert set(history.former.values()) <= history.labels.keys()


def test_an_aim_moves_the_exported_threshold(campaign, tmp_path):
    rng = np.random.default_rng(0)
    hand_in(
        campaign,
        {key: ["pump"] * (rng.random() < (0.75 if GOLD[key] == ["pump"] else 0.15)) for key in FIRST},
    )
    thresholds = []
    for aim in ({"recall": 0.95}, {}, {"precision": 0.95}):
        campaign.aim("pump", **aim)
        campaign.export(tmp_path / "model")
        thresholds.append(Model(tmp_path / "model").thresholds)
    assert thresholds[0][0] < thresholds[1][0] < thresholds[2][0]
    assert np.array_equal(thresholds[0][1:], thresholds[2][1:])
    assert "aims for a precision of 0.95" in str(campaign.status())


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_the_pool_has_answers_predictions_and_the_other_columns(tmp_path, suffix):
    table = rows(40) + unlabelled(rows(8, start=40))
    campaign = start(tmp_path, [row | {"source": "=web", "year": 2020} for row in table])
    hand_in(campaign, {"001": ["noise"], "041": "(skip)"})
    out = tmp_path / f"pool{suffix}"
    assert campaign.predict(out) == 48
    if suffix == ".csv":
        header, *found = read_sheet(out)
        assert header == ["id", "labels", "source", "scores", "text", "source (data)", "year"]
        assert found[0] == ["000", "(none)", "person", "", rows(1)[0]["text"], "'=web", "2020"]
    else:
        found = {row["id"]: (sorted(row["labels"]), row["source"]) for row in read_lines(out)}
        assert found["001"] == (["noise"], "person") and found["041"] == (["pump"], "model (skipped)")
        assert found["043"] == (["leak", "noise"], "model")


def test_the_encoder_is_pinned_follows_a_move_and_can_be_changed(tmp_path):
    encoder = shutil.copytree(small_bert(), tmp_path / "old/models/encoder")
    start(tmp_path / "old", rows(12), classifier={"model": str(encoder), "max_length": 16})
    campaign = Campaign((tmp_path / "old").rename(tmp_path / "new") / "campaign", track=False)
    campaign.export(tmp_path / "model")
    with (encoder := tmp_path / "new/models/encoder").joinpath("config.json").open("a") as file:
        file.write("\n")
    with pytest.raises(UserError, match="have changed; put it back, or choose one"):
        campaign.export(tmp_path / "model")
    assert campaign.set(classifier={"model": str(encoder)}).classifier.max_length == 16
    with CampaignFolder(campaign.folder).reading() as record:
        assert record.progress() == []
    campaign.export(tmp_path / "model")
    shutil.rmtree(encoder)
    with pytest.raises(UserError, match="no longer in"):
        campaign.status()
    assert len(answers_of(campaign)) == 12


def test_export_can_fine_tune(campaign, tmp_path):
    hand_in(campaign, gold(FIRST[:40]))
    campaign.export(tmp_path / "model", finetune=True)
    model, new = Model(tmp_path / "model"), rows(8, start=500)
    assert model.description.kind == "residual"
    assert [sorted(it.labels) for it in model.predict(row["text"] for row in new)] == [
        row["labels"] for row in new
    ]


@pytest.mark.parametrize(
    ("examples", "labelled", "width", "stops"),
    [
        ([2, 1, 0], 50, 1, False),
        ([90, 80, 0], 400, 0.15, False),
        ([90, 80, 4], 400, 0.15, False),
        ([12, 27, 39], 400, 0.25, False),
        ([90, 80, 40], 400, 0.15, True),
    ],
)
def test_a_flat_curve_alone_is_no_reason_to_stop(examples, labelled, width, stops):
    still_pays, words = advice(examples, labelled, 0.001, Estimate(0.5, 0.5 - width / 2, 0.5 + width / 2))
    assert (not still_pays, "pays little" in words) == (stops, stops)


def test_a_pool_in_which_few_texts_have_a_label_is_not_given_up(tmp_path):
    table = [row for at, row in enumerate(rows(1000)) if at % 4 == 0 or at % 75 == 1]
    campaign = start(tmp_path, table[:50] + unlabelled(table[50:]))
    assert np.mean([not row["labels"] for row in table]) > 0.95
    assert campaign.status().still_pays
    hand_in(campaign, gold(row["id"] for row in table[50:150]))
    assert campaign.status().still_pays


def test_a_migration_that_fails_leaves_version_1(tmp_path, monkeypatch):
    from ral_ray.campaign import schema

    (tmp_path / "c").mkdir()
    with closing(sqlite3.connect(tmp_path / "c/campaign.db")) as database:
        database.executescript(f"PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = 1;")
        database.executescript(f"""{schema.STEPS[0]};
            INSERT INTO labels VALUES ('pump', '', 1), ('leak', '', 3);
            INSERT INTO texts VALUES (1, 'a', 'a', 'a');
            INSERT INTO submissions VALUES (1, 'file', 2); INSERT INTO answers VALUES (1, 1, '["pump"]')""")
    campaign = Campaign(tmp_path / "c")
    before = dump(campaign)
    with monkeypatch.context() as patch, pytest.raises(UserError):
        patch.setattr(schema, "STEPS", [schema.STEPS[0], f"{schema.STEPS[1]}; fail"])
        campaign.answers(tmp_path / "answers.csv")
    assert dump(campaign) == before
    with CampaignFolder(campaign.folder).reading() as record:
        assert record.history() == {1: [Entry(["pump"], ["leak"], "", "answer", "file", 1)]}
    assert hand_in(campaign, {"a": ["leak"]}, author="Ann").corrected == ["a"]


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(CampaignFolder, "copy_to_mlflow", lambda self: None)
    Campaign("c").init(write_lines(tmp_path / "t.jsonl", rows(60)), list(TOPICS), **small_settings())
    for line, expected in {
        "set c double_share=0.1": "double_share=0.1",
        "prepare c": "",
        "rename c pump motor": "",
        "merge c leak noise --into leak": "",
        "aim c leak --recall 0.9": "",
        "status c --labels": "rough estimates",
        "audit c --size 8": "8 of them had an answer already",
        "review c --out r.csv --size 2": "likely mistake: 2",
        "submit c r.csv --author Ann": "Author: Ann",
        "predict c --out pool.xlsx": "60 texts",
        "status c": "Audit of 8 random texts",
        "status c --json": '"audit_size": 8',
        "status --labels c": "All labels",
        "remove c motor": "",
    }.items():
        with pytest.raises(SystemExit, match="0"):
            main(["campaign", *line.split()])
        assert expected in capsys.readouterr().out

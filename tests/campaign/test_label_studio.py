import json
from xml.etree import ElementTree

import pytest
from small_campaigns import answers_of, rows, start, unlabelled

from ral_ray import UserError

LABELS = {"pump": 'a "pump" <b>', "<Image/> & $text": "", "leak": ""}


def annotation(*choices, cancelled=False):
    result = {"from_name": "labels", "to_name": "text", "type": "choices", "value": {"choices": choices}}
    return {"result": [result] if choices else [], "was_cancelled": cancelled}


@pytest.fixture
def sent(tmp_path):
    campaign = start(tmp_path, unlabelled(rows(9)), LABELS)
    batch = campaign.next(tmp_path / "tasks.json", 5)
    return campaign, batch.ids, json.loads((tmp_path / "tasks.json").read_text())


def export(folder, tasks, annotations):
    pairs = enumerate(zip(tasks, annotations, strict=False), 1)
    content = [task | {"id": number, "annotations": made} for number, (task, made) in pairs]
    (file := folder / "export.json").write_text(json.dumps(content, separators=(",", ":")))
    return file


def test_the_config_offers_every_key_as_text_and_uses_only_the_tasks_fields(sent):
    campaign, _, tasks = sent
    view = ElementTree.parse(campaign.folder / "label-studio.xml").getroot()
    choices = view.find("Choices")
    assert [choice.get("alias") or choice.get("value") for choice in choices] == ["(none)", *LABELS]
    assert choices[1].get("hint") == LABELS["pump"]
    variables = [tag.get("value") for tag in view.iter() if "$" in tag.get("value", "")]
    assert {name.removeprefix("$") for name in variables} == tasks[0]["data"].keys() - {"text_id"}


def test_an_export_gives_all_three_answers(sent, tmp_path):
    campaign, ids, tasks = sent
    made = [
        [annotation(cancelled=True), annotation("pump", "leak"), annotation("leak", "pump")],
        [annotation("(none)")],
        [annotation("pump", cancelled=True)],
        [],
        [annotation()],
    ]
    assert campaign.submit(export(tmp_path, tasks, made)).unanswered == 2
    assert answers_of(campaign) == {ids[0]: ["leak", "pump"], ids[1]: [], ids[2]: "(skip)"}


def test_disagreement_and_other_exports_are_refused(sent, tmp_path):
    campaign, ids, tasks = sent
    made = [[annotation("pump")], [annotation("pump"), annotation("leak")]]
    with pytest.raises(UserError, match="row 2: the annotations of task 2 disagree"):
        campaign.submit(export(tmp_path, tasks, made))
    (file := tmp_path / "short.csv").write_text(f"annotation_id,id,labels,text_id\n1,1,pump,{ids[0]}\n")
    with pytest.raises(UserError, match="export as JSON"):
        campaign.submit(file)
    assert answers_of(campaign) == {}


def test_every_group_of_ticks_counts_and_an_empty_result_is_no_answer(sent, tmp_path):
    campaign, ids, tasks = sent
    other = annotation("leak")["result"][0] | {"from_name": "Topics"}
    tree = {"from_name": "tree", "type": "taxonomy", "value": {"taxonomy": [["faults", "pump"], ["leak"]]}}
    note = {"from_name": "note", "type": "textarea", "value": {"text": ["ask Ann"]}}
    results = [other, *annotation("pump")["result"]], [tree, note], None
    receipt = campaign.submit(file := export(tmp_path, tasks, [[{"result": made}] for made in results]))
    assert answers_of(campaign) == {ids[0]: ["leak", "pump"], ids[1]: ["leak", "pump"]}
    assert receipt.unanswered == 1 and "ask Ann" in receipt.unread[0]
    with pytest.raises(UserError, match="more than a batch"):
        campaign.next(file)


def test_an_edited_config_is_kept(sent, tmp_path):
    (sent[0].folder / "label-studio.xml").write_text("<View>mine</View>")
    sent[0].next(tmp_path / "tasks.json", 2)
    assert [file.read_text() for file in sent[0].folder.glob("kept/*")] == ["<View>mine</View>"]


def test_ground_truth_settles_a_disagreement_and_labels_win_over_a_skipped_copy(sent, tmp_path):
    campaign, ids, tasks = sent
    made = [
        [annotation("pump"), annotation("leak") | {"ground_truth": True}],
        [annotation(cancelled=True)],
        [annotation("pump")],
        [annotation(cancelled=True)],
    ]
    campaign.submit(export(tmp_path, [tasks[0], *[tasks[1]] * 3], made))
    assert answers_of(campaign) == {ids[0]: ["leak"], ids[1]: ["pump"]}

"""The page's server, without a browser."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.error import HTTPError

import psutil
import pytest
from served import Served, eventually
from small_campaigns import GOLD, TOPICS, answers_of, dump, hand_in, rows, start, unlabelled

from ral_ray import Campaign, UserError
from ral_ray.campaign.folder import CampaignFolder
from ral_ray.campaign.page.desk import Desk
from ral_ray.campaign.page.fitting import Fitter
from ral_ray.campaign.page.model_process import ModelView

LABELS = {f"other {number}": "" for number in range(10)} | TOPICS


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    table = [row | {"title": f"Report {row['id']}", "year": 2020} for row in unlabelled(rows(120))]
    campaign = start(tmp_path_factory.mktemp("made"), table, LABELS)
    campaign.prepare()
    return campaign.folder


@pytest.fixture
def campaign(made, tmp_path):
    return Campaign(shutil.copytree(made, tmp_path / "campaign"), track=False)


class Page(Desk):
    """With the model fitted in this process, when the test says so."""

    def __init__(self, campaign):
        folder = CampaignFolder(campaign.folder, track=False)
        self.view, self.fitter = ModelView(), Fitter(folder)
        super().__init__(folder, lambda: self.view)

    def catch_up(self):
        while updates := list(self.fitter.step()):
            for update in updates:
                self.view = replace(self.view, **update)

    def say(self, author, card, labels, version=None):
        version = version or self.overview()["label_version"]
        return self.answer(author, card["number"], labels, version, card["decides"], True)["card"]


def test_a_text_is_with_one_person_and_comes_back_after_a_reload(campaign, tmp_path):
    page = Page(campaign)
    ann, bo = (page.next(name)["card"] for name in ("Ann", "Bo"))
    assert ann["id"] != bo["id"] and Page(campaign).next(" ann ")["card"] == ann
    assert (ann["title"], ann["cells"]) == (f"Report {ann['id']}", [("year", "2020")])
    batch = campaign.next(tmp_path / "batch.csv", 117)
    assert {ann["id"], bo["id"]}.isdisjoint(batch.ids)
    last = page.say("Ann", ann, [])
    assert last["id"] not in batch.ids and page.say("Ann", last, None) is None


def test_an_answer_sent_twice_counts_once_and_going_back_corrects_it(campaign):
    page = Page(campaign)
    card = page.next("Ann")["card"]
    second = page.say("Ann", card, ["pump"])
    before = [line for line in dump(campaign) if "shown" not in line]
    assert page.say("Ann", card, ["pump"]) == second
    assert [line for line in dump(campaign) if "shown" not in line] == before
    earlier = page.earlier("Ann", 1)["card"]
    assert earlier["ticked"] == ["pump"]
    page.say("Ann", earlier, ["leak"])
    assert answers_of(campaign) == {card["id"]: ["leak"]}
    with pytest.raises(UserError, match="unknown label"):
        page.say("Ann", second, ["nothing"])


def test_an_answer_means_the_labels_that_its_page_showed(campaign):
    page = Page(campaign)
    card, version = page.next("Ann")["card"], page.overview()["label_version"]
    campaign.rename("pump", "motor")
    campaign.add(labels=["pump"])
    page.say("Ann", card, ["pump"], version)
    assert answers_of(campaign) == {card["id"]: ["motor"]} and campaign.status().unknown == {"pump": 1}


def test_the_model_orders_the_labels_and_finds_texts_but_ticks_nothing(campaign):
    page = Page(campaign)
    assert not page.search("", "pump")["ranked"] and len(page.search("PRESSURE repo", "")["texts"]) == 30
    hand_in(campaign, {row["id"]: row["labels"] for row in rows(60)})
    page.catch_up()
    card = page.next("Ann")["card"]
    assert card["number"] == page.view.queue[0]
    for _ in range(8):
        likely = [choice["key"] for choice in card["choices"] if choice["likely"]]
        assert (sorted(likely), card["ticked"], len(card["choices"])) == (GOLD[card["id"]], [], 9)
        card = page.say("Ann", card, GOLD[card["id"]])
    page.catch_up()
    assert [GOLD[text["id"]] for text in page.search("", "pump")["texts"][:5]] == [["pump"]] * 5
    assert [text["id"] for text in page.search("Report 002", "pump")["texts"]] == ["002"]
    reloaded = page.next("Ann")["card"]
    assert sorted(choice["key"] for choice in reloaded["choices"] if choice["likely"]) == GOLD[card["id"]]
    assert page.view.far.of(card["number"])
    progress = page.progress()
    assert (progress["status"]["labelled"], progress["curve"][0]["labelled"]) == (68, 60)

    campaign.audit(20)
    assert not any(choice["likely"] for choice in page.next("Bo")["card"]["choices"])


def test_searching_again_reaches_the_texts_beyond_those_that_were_answered(campaign):
    page = Page(campaign)
    first = {text["id"] for text in page.search("site", "")["texts"]}
    hand_in(campaign, {text_id: GOLD[text_id] for text_id in first})
    found = page.search("site", "")
    assert found["more"] and first.isdisjoint(text["id"] for text in found["texts"])


def test_a_second_person_does_not_see_the_first_answer_until_the_review(campaign):
    campaign.set(double_share=1)
    page = Page(campaign)
    page.say("Ann", first := page.next("Ann")["card"], ["pump", "leak"])
    assert page.next("Bo")["card"] == first
    page.say("Bo", first, ["pump"])
    page.catch_up()
    assert page.earlier("Bo", 1)["card"]["said"] == [{"author": "Bo", "labels": ["pump"]}]
    [listed] = page.review()["texts"]
    card = page.text("Cy", listed["number"], decides=True)["card"]
    assert (card["ticked"], len(card["said"])) == (["pump"], 2)
    page.say("Cy", card, ["pump"])
    assert page.review()["texts"] == [] and answers_of(campaign) == {first["id"]: ["pump"]}


def test_the_server_needs_its_token_serves_several_people_and_survives_a_kill(campaign):
    with Served(campaign.folder) as server:
        for path, body in [("/", None), ("/?token=%C3%A9", None), ("/api/overview", b"{}")]:
            with pytest.raises(HTTPError, match="403"):
                server.open(path, body)
        with pytest.raises(HTTPError, match="403"):  # all that another site's form can send
            server.open(f"/api/remove?token={server.token}", b'{"label": "pump"}')
        with server.open(f"/?token={server.token}") as response:
            assert "default-src 'self'" in response.headers["content-security-policy"]
        [listener] = [
            it for it in psutil.Process(server.process.pid).net_connections() if it.status == "LISTEN"
        ]
        assert listener.laddr.ip == "127.0.0.1"

        def label(author):
            reply, done = server.ask("next", author=author), []
            for _ in range(15):
                done.append((card := reply["card"])["id"])
                answer = {
                    "text": card["number"],
                    "labels": GOLD[card["id"]],
                    "label_version": reply["label_version"],
                }
                reply = server.ask("answer", author=author, **answer)
            return done

        with ThreadPoolExecutor() as people:
            done = [text_id for texts in people.map(label, ["Ann", "Bo", "Cy", "Di"]) for text_id in texts]
        eventually(lambda: (server.ask("progress")["status"] or {}).get("labelled") == 60)
        address, [model] = server.address, psutil.Process(server.process.pid).children()
        server.kill()
        eventually(lambda: not model.is_running() or model.status() == psutil.STATUS_ZOMBIE)
        assert answers_of(campaign) == {text_id: GOLD[text_id] for text_id in done} and len(set(done)) == 60
        server.start()
        assert server.address == address and server.ask("next", author="Ann")["answered"] == 15
        with pytest.raises(UserError, match="choose another with --port"):
            campaign.serve(server.port)

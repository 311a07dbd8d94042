"""The page in a real browser: `make test-browser`. It takes Chromium from the PATH, or from $CHROMIUM."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from served import Served
from small_campaigns import GOLD, TOPICS, answers_of, hand_in, rows, start, unlabelled

pytestmark = pytest.mark.browser
expect.set_options(timeout=180_000)

MARKUP = "<img src=x onerror=alert(1)>"
LABELS = {f"other {number}": "" for number in range(9)} | TOPICS | {"تسرب": "Утечка 漏水", MARKUP: MARKUP}


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    assert path, "install Chromium, or set CHROMIUM to its path"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def campaign(tmp_path):
    table = [row | {"title": MARKUP, MARKUP: f"{MARKUP}!"} for row in unlabelled(rows(100))]
    return start(tmp_path, table, LABELS)


@pytest.fixture
def server(campaign):
    with Served(campaign.folder) as served:
        yield served


@pytest.fixture
def page(browser, server):
    """Ann is looking at her first text. No script may fail, and nothing may come from elsewhere."""
    faults = []
    with browser.new_context(viewport={"width": 768, "height": 1024}, has_touch=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda it: f"127.0.0.1:{server.port}/" in it.url or faults.append(it.url))
        page.goto(server.address)
        expect(page.get_by_label("Your name")).to_be_focused()
        page.keyboard.type("Ann\n")
        expect(page.locator("#who")).to_have_text("Ann · 0 answers")
        yield page
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not faults


def shown(page):
    expect(page.locator("#answer")).to_have_attribute("aria-busy", "false")
    return page.locator("#card").get_attribute("data-id")


def press(page, *keys):
    """Returns the id of the text that was on the screen."""
    text_id = shown(page)
    for key in keys:
        page.keyboard.press(key) if key[0].isupper() else page.keyboard.type(key)
    shown(page)
    return text_id


def test_labelling_by_keyboard_alone(page, campaign):
    expect(page.locator("#title")).to_have_text(MARKUP)
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)
    press(page, "Enter")
    expect(page.locator("#said")).to_contain_text("Tick a label first")
    second = page.locator(".choice").nth(1).get_attribute("data-key")
    expected = {press(page, "2", "Enter"): [second], press(page, "0"): [], press(page, "-"): "(skip)"}
    expected[press(page, "loud", "Enter", "/", "утеч", "Enter", "Enter")] = ["noise", "تسرب"]
    last = press(page, "onerror", "Enter", "Enter")
    assert answers_of(campaign) == expected | {last: [MARKUP]}

    waiting = press(page, "ArrowLeft")
    expect(page.locator("[aria-pressed=true]")).to_contain_text(MARKUP)
    assert press(page, "1", "pump", "Enter", "Enter") == last and shown(page) == waiting
    assert answers_of(campaign) == expected | {last: ["pump"]}


def test_all_labels_can_be_browsed(page, campaign):
    first = press(page, "/", "ArrowDown", "ArrowDown", "Enter", "Enter")
    page.get_by_label("Find a label").tap()
    expect(page.get_by_role("option")).to_have_count(len(LABELS))
    page.get_by_role("option", name="تسرب").tap()
    page.get_by_label("Find a label").tap()
    second = shown(page)
    page.get_by_role("button", name="Save").tap()
    expect(page.locator("#who")).to_have_text("Ann · 2 answers")
    assert answers_of(campaign) == {first: ["other 1"], second: ["تسرب"]}


def test_a_killed_server_loses_nothing_and_the_page_says_so(page, server, campaign):
    first = press(page, "0")
    server.kill()
    second = press(page, "leak", "Enter")
    page.get_by_role("button", name="Save").tap()
    expect(page.get_by_role("alert")).to_contain_text("This answer is not confirmed yet")
    assert answers_of(campaign) == {first: []}
    server.start()
    expect(page.locator("#who")).to_have_text("Ann · 2 answers")
    expect(page.locator("#trouble")).to_be_hidden()
    assert answers_of(campaign) == {first: [], second: ["leak"]}


def test_search_review_and_progress(page, campaign):
    page.get_by_role("link", name="Search").click()
    page.get_by_label("Words").fill("LOUD 99")
    page.keyboard.press("Enter")
    page.locator("#found button").tap()
    expect(page.locator("#context")).to_contain_text("Search, 1 of 1")
    assert press(page, "noise", "Enter", "Enter") == "099"
    expect(page.locator("#found")).to_contain_text("answered")

    hand_in(campaign, {text_id: GOLD[text_id] for text_id in [*list(GOLD)[:70], "099"]}, author=MARKUP)
    page.get_by_role("link", name="Review").click()
    expect(page.locator("#doubts button").first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#context")).to_contain_text(f"{MARKUP}: leak, noise")
    press(page, "leak", "Enter", "Enter")
    assert answers_of(campaign)["099"] == ["leak", "noise"]

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Progress").click()
    expect(page.locator("#figures")).to_contain_text("71 of 100")
    expect(page.locator("#curve circle")).to_be_visible()
    expect(page.locator("#agreement")).to_contain_text("0 of 1 text")
    expect(page.locator("#agreement")).to_contain_text("differ most on “leak”")
    page.get_by_role("button", name="Edit pump").click()
    page.get_by_label("Name", exact=True).fill("motor")
    page.locator("#edit-measure").select_option("recall")
    page.locator("#editor").get_by_role("button", name="Save").click()
    expect(page.locator("tr", has_text="motor")).to_contain_text("aims for recall 0.9")
    page.locator("#audit-size").fill("10")
    page.get_by_role("button", name="Draw").click()
    expect(page.locator("#audit")).to_contain_text("of the 10 audit texts wait")

"""Labels through the page in Chromium, with a dataset's gold labels.

    python -m benchmarks.page speed DATASET      the first text, the next text at 1,500 answers, and memory
    python -m benchmarks.page quality DATASET    two people label 400 texts while the server is killed twice

Each person answers every two seconds. DATASET is a folder with train, validation and test.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.answering import Answering
from benchmarks.measure import RAL_RAY, _bytes_in_use
from ral_ray import Campaign, Model
from ral_ray.classifiers.metrics import f1_scores

SECONDS_AN_ANSWER, PORT = 2, 8799
# From the key that answers to the frame that shows the next text.
TIMER = """
window.waits = [];
addEventListener("keydown", (event) => (window.pressed = event.timeStamp), true);
new MutationObserver(() => requestAnimationFrame(() => waits.push(performance.now() - pressed)))
  .observe(document.getElementById("card"), { attributeFilter: ["data-id"] });
"""


class Server:
    def __init__(self, work):
        command = [RAL_RAY, "campaign", "serve", "campaign", "--port", str(PORT)]
        self.process = subprocess.Popen(command, cwd=work, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().split()[-1]

    def kill(self):
        self.process.kill()
        self.process.wait()


class Person:
    def __init__(self, browser, address, name):
        self.page, self.confirmed, self.pending = browser.new_page(), {}, {}
        self.page.set_default_timeout(300_000)
        self.page.goto(address)
        self.page.get_by_label("Your name").fill(name)
        self.page.keyboard.press("Enter")
        self.page.locator("#card[data-id]").wait_for()
        self.page.evaluate(TIMER)

    def settle(self):
        """An answer is confirmed when the page moves on."""
        self.page.locator("#answer[aria-busy=false]").wait_for()
        assert self.page.locator("#card").get_attribute("data-id") not in self.pending
        self.confirmed, self.pending = self.confirmed | self.pending, {}

    def answer(self, gold):
        self.settle()
        text_id = self.page.locator("#card").get_attribute("data-id")
        for key in gold[text_id]:
            self.page.locator("#find").fill(key)
            self.page.keyboard.press("Enter")
        self.page.keyboard.press("Enter" if gold[text_id] else "0")
        self.pending = {text_id: sorted(gold[text_id])}


def in_turns(people, gold, count):
    """Yields after each answer."""
    for turn in range(count):
        started = time.monotonic()
        people[turn % len(people)].answer(gold)
        yield turn
        time.sleep(max(started + SECONDS_AN_ANSWER / len(people) - time.monotonic(), 0))
    for person in people:
        person.settle()


def start(work):
    command = [RAL_RAY, "campaign", "init", "campaign", "--data", "pool.jsonl", "--labels", "labels.json"]
    subprocess.run(command, cwd=work, check=True)
    return Server(work)


def speed(data, work, browser, options):
    started = time.perf_counter()
    server = start(work)
    try:
        people = [Person(browser, server.address, "Ann")]
        print(f"First of {len(data.gold):,} texts on screen after {time.perf_counter() - started:.1f} s")
        people.append(Person(browser, server.address, "Bo"))
        campaign, peak = Campaign(work / "campaign", track=False), 0
        data.answer(campaign, campaign.next(work / "batch.jsonl", options.labels or 1500).ids)
        for phase in ("while texts are embedded", "with the model warm"):
            for _ in in_turns(people, data.gold, options.timed):
                peak = max(peak, _bytes_in_use(server.process.pid))
            waits = [wait for person in people for wait in person.page.evaluate("waits.splice(0)")]
            median, most = np.quantile(waits, [0.5, 0.95])
            print(f"Next text {phase}: median {median:.0f} ms, 19 in 20 within {most:.0f} ms", flush=True)
            people[0].page.get_by_role("link", name="Progress").click()
            while people[0].page.locator("#model").inner_text():
                peak = max(peak, _bytes_in_use(server.process.pid))
                time.sleep(2)
            people[0].page.get_by_role("link", name="Label", exact=True).click()
            people[0].page.wait_for_timeout(1000)
            people[0].page.evaluate("waits.length = 0")
        print(f"Peak memory of the server and its model: {peak / 1e9:.2f} GB")
    finally:
        server.kill()


def quality(data, work, browser, options):
    count, server = options.labels or 400, start(work)
    try:
        people = [Person(browser, server.address, name) for name in ("Ann", "Bo")]
        for turn in in_turns(people, data.gold, count):
            if turn in (count // 3, 2 * count // 3):  # with an answer under way
                server.kill()
                server = Server(work)
    finally:
        server.kill()
    campaign = Campaign(work / "campaign", track=False)
    campaign.answers(work / "answers.jsonl")
    recorded = {row["id"]: row["labels"] for row in map(json.loads, (work / "answers.jsonl").open())}
    confirmed = people[0].confirmed | people[1].confirmed
    lost = [text_id for text_id, labels in confirmed.items() if recorded.get(text_id) != labels]
    print(f"{len(confirmed)} answers confirmed, {len(lost)} lost")
    campaign.export(work / "model")
    model = Model(work / "model")
    predicted = np.array([np.isin(data.keys, it.labels) for it in model.predict(data.test_texts)])
    print(f"Test macro-F1 through the page: {f1_scores(data.test_labels, predicted).macro_f1:.3f}")
    simulated = [data.simulated_f1(count, seed) for seed in range(5)]
    print(f"Simulated, five seeds: {np.mean(simulated):.3f} ({min(simulated):.3f} to {max(simulated):.3f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "quality"])
    parser.add_argument("dataset")
    parser.add_argument("--labels", type=int)
    parser.add_argument("--timed", type=int, default=100, help="answers that are timed in each phase")
    options = parser.parse_args()
    data = Answering(options.dataset)
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        data.write(Path(work))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        {"speed": speed, "quality": quality}[options.what](data, Path(work), browser, options)


if __name__ == "__main__":
    main()

"""Labels through the page in Chromium, with a dataset's gold labels.

    python -m benchmarks.page speed DATA NAME     the first text, the next text at 1,500 answers, and memory
    python -m benchmarks.page quality DATA NAME   two people label 400 texts while the server is killed twice

Each person answers every two seconds. The campaign starts with nothing embedded. With `--stand-ins`, `speed`
does not wait for all the texts to be embedded: most get the mean vector of two others.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
from huggingface_hub.constants import HF_HOME
from playwright.sync_api import sync_playwright

from benchmarks.answering import Answering, load
from benchmarks.campaign import answer as fill_in
from benchmarks.campaign import command
from benchmarks.measure import RAL_RAY, _bytes_in_use
from ral_ray import Campaign
from ral_ray.campaign.features import TextStore
from ral_ray.campaign.folder import FEATURES, CampaignFolder
from ral_ray.campaign.settings import CampaignSettings
from ral_ray.campaign.state import PIECE_SIZE
from ral_ray.classifiers.metrics import f1_scores
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.settings import DataConfig, DatasetConfig
from ral_ray.features.encoders import Embeddings
from ral_ray.features.pool import TextPool
from ral_ray.features.shards import WORKING_SET
from ral_ray.features.texts import Texts
from ral_ray.learner import ActiveLearner

SECONDS_AN_ANSWER, PORT = 2, 8799
BATCH, SEEDS = 25, 5  # of the simulation
# From the key that answers to the frame that shows the next text.
TIMER = """
window.waits = [];
addEventListener("keydown", (event) => (window.pressed = event.timeStamp), true);
new MutationObserver(() => requestAnimationFrame(() => waits.push(performance.now() - pressed)))
  .observe(document.getElementById("card"), { attributeFilter: ["data-id"] });
"""


class Server:
    def __init__(self, work):
        serve = [RAL_RAY, "campaign", "serve", "campaign", "--port", str(PORT)]
        self.process = subprocess.Popen(serve, cwd=work, stdout=subprocess.PIPE, text=True)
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


def start(work, prepared_from=None):
    command(work, "campaign", "init", "campaign", "--data", "pool.jsonl", "--labels", "labels.json")
    if prepared_from:
        prepared_from.lend_features(Campaign(work / "campaign", track=False))
    return Server(work)


def speed(data, work, browser, options):
    os.environ |= {"XDG_CACHE_HOME": str(work / "cache"), "HF_HOME": HF_HOME}  # as on a first use
    started = time.perf_counter()
    server, memory = start(work), []

    def time_answers(phase):
        for person in people:
            person.page.evaluate("waits.length = 0")
        memory.extend(_bytes_in_use(server.process.pid) for _ in in_turns(people, data.gold, options.timed))
        waits = [wait for person in people for wait in person.page.evaluate("waits")]
        median, most = np.quantile(waits, [0.5, 0.95])
        print(f"Next text {phase}: median {median:.0f} ms, 19 in 20 within {most:.0f} ms", flush=True)

    try:
        people = [Person(browser, server.address, "Ann")]
        print(f"First of {len(data.gold):,} texts on screen after {time.perf_counter() - started:.1f} s")
        people.append(Person(browser, server.address, "Bo"))
        campaign = Campaign(work / "campaign", track=False)
        with CampaignFolder(campaign.folder).reading() as record:
            drawn = np.random.default_rng(0).permutation(record.shuffled(WORKING_SET))
            ids = [text.id for text in record.texts(drawn[: options.labels or 1500].tolist())]
        data.answer(campaign, ids)
        time_answers("while texts are embedded")
        if options.stand_ins:
            server.kill()
            add_stand_ins(CampaignFolder(campaign.folder))
            server = Server(work)
        watcher = browser.new_page()
        watcher.add_init_script("localStorage.setItem('author', 'Ann')")
        watcher.goto(f"{server.address}#progress")
        while watcher.locator("#model").inner_text() or not watcher.locator("#curve circle").count():
            memory.append(_bytes_in_use(server.process.pid))
            time.sleep(0.5)
        time_answers("with the model warm")
        print(f"Peak memory of the server and its model: {max(memory) / 1e9:.2f} GB")
    finally:
        server.kill()
    for arguments in (["next", "--out", "batch.csv"], ["submit", "batch.csv"], ["status"]):
        if "submit" in arguments:
            fill_in(work / "batch.csv", data.gold)
        _, (seconds, _) = command(work, "campaign", arguments[0], "campaign", *arguments[1:])
        print(f"campaign {arguments[0]}: {seconds:.1f} s", flush=True)


def add_stand_ins(folder):
    """The last piece is left out, so that the model's process still loads and runs the encoder."""
    state, rng = folder.state(), np.random.default_rng(0)
    texts = pa.array(state.pool.texts("pool", np.arange(len(state.numbers) - PIECE_SIZE)))
    store = partial(TextStore, folder.path / FEATURES, folder.report)
    first, rest = Texts(TextPool({"pool": texts[:PIECE_SIZE]}, [], store)), np.arange(PIECE_SIZE, len(texts))
    for feature in Embeddings.of(state.settings.classifier):
        real = first.features(feature, "pool", first.rows("pool"))
        vectors = np.array(real["vector"].to_pylist(), np.float32)
        means = rng.choice(vectors, (len(rest), 2)).mean(1)
        column = pa.FixedSizeListArray.from_arrays(means.ravel(), means.shape[1])
        store({"pool": texts}).keep(feature.key, "pool", rest, pa.table([column], schema=real.schema))


def quality(data, work, browser, options):
    count, server = options.labels or 400, start(work, data if options.prepared else None)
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
    data.lend_features(campaign)
    state = CampaignFolder(campaign.folder).state()
    model = state.trained()
    predicted = model.decide(state.probabilities(model, data.test_texts))
    print(f"Held-out macro-F1 through the page: {f1_scores(data.test_labels, predicted).macro_f1:.3f}")
    with CampaignFolder(campaign.folder).reading() as record:
        answered = record.answered()
        at_random = sum(1 for _ in takewhile(answered.__contains__, record.shuffled(count)))
    print(f"At most {at_random} texts were handed out at random, for want of the model's choice", flush=True)
    for name, at_random in (("Simulated", False), ("Random texts", True)):
        scores = [simulated_f1(data, count, seed, at_random) for seed in range(SEEDS)]
        print(f"{name}, {SEEDS} seeds: {np.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})")


def simulated_f1(data, count, seed, at_random):
    """Of the learner alone, answered at once."""
    learner = ActiveLearner(TextPool.of(data.corpus), CampaignSettings(seed=seed).method(), seed)
    while len(learner.labelled) < count:
        if at_random:
            rows = np.random.default_rng(seed).choice(len(data.gold), count, replace=False)
        else:
            rows = learner.query(min(BATCH, count - len(learner.labelled))).rows
        learner.update(rows, data.corpus.splits["pool"].labels[rows].toarray())
    predicted = np.vstack([learner.trainer.predict(split) for split in ("test", "validation")])
    return f1_scores(data.test_labels, predicted).macro_f1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "quality"])
    parser.add_argument("data")
    parser.add_argument("name")
    parser.add_argument("--labels", type=int)
    parser.add_argument("--timed", type=int, default=100, help="answers that are timed in each phase")
    parser.add_argument("--stand-ins", action="store_true")
    parser.add_argument("--prepared", action="store_true", help="`quality` starts with all texts embedded")
    options = parser.parse_args()
    if options.what == "speed":
        whole = DataConfig(root=options.data, min_label_count=50)
        data = Answering(load_corpus(DatasetConfig(path=options.name), whole))
    else:
        data = Answering(load(options.data, options.name))
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        data.write(Path(work))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        {"speed": speed, "quality": quality}[options.what](data, Path(work), browser, options)


if __name__ == "__main__":
    main()

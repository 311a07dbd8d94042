"""Awkward data ends cleanly with every strategy."""

import numpy as np
import pytest
from small_campaigns import write_lines
from small_runs import bought, play, trial

from ral_ray.corpus.load import dataset_at, load_corpus
from ral_ray.corpus.settings import DataConfig
from ral_ray.strategies import STRATEGIES

SCRIPTS = ["泵在漏水", "насос течёт", "المضخة تسرب", "पंप लीक", "🔧💧", "ปั๊มรั่ว"]

# The labels and the text of each row of train, and their number. The held-out splits have all six labels.
POOLS = {
    "smaller than a batch": (lambda at: [f"l{at % 6}"], "text", 3),
    "one class": (lambda at: ["l0"], "text", 24),
    "most classes missing": (lambda at: [f"l{at % 2}"], "text", 24),
    "mostly no label": (lambda at: ["l0"] if at == 0 else [], "text", 24),
    "other scripts": (lambda at: [f"l{at % 6}"], None, 24),
}


@pytest.fixture(scope="module", params=POOLS)
def hard_corpus(request, tmp_path_factory):
    (labels_of, word, size), folder = POOLS[request.param], tmp_path_factory.mktemp("hard")
    for start, name in enumerate(["train", "validation", "test"]):
        count, labels = (size, labels_of) if name == "train" else (6, POOLS["other scripts"][0])
        texts = [
            f"{word} {name} {at}" if word else SCRIPTS[at % 6] * (1 + at + 30 * start) for at in range(count)
        ]
        write_lines(
            folder / f"{name}.jsonl", [{"text": text, "labels": labels(at)} for at, text in enumerate(texts)]
        )
    return load_corpus(dataset_at(folder, {}), DataConfig())


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_pool_is_used_up_with_scores_that_are_numbers(strategy, hard_corpus):
    rounds = play(trial(strategy, initial_size=2, agent={"window": 15}), hard_corpus)
    assert sorted(bought(rounds)) == sorted(hard_corpus.splits["pool"].ids.to_pylist())
    for played in rounds:
        assert np.isfinite([played.macro_f1, played.validation_loss, *played.agent.values()]).all()

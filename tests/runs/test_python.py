import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_runs import settings, small_bert

import ral_ray
from ral_ray.config.section import Section
from ral_ray.experiment.inline import digest
from ral_ray.rankers.base import Ranker


@pytest.fixture(scope="module")
def frame(corpus):
    pool, keys = corpus.splits["pool"], np.array(corpus.label_keys)
    labels = [list(keys[row]) for row in pool.labels.toarray()]
    return pd.DataFrame({"text": pool.texts.to_pylist(), "labels": labels}, pd.Index(pool.ids, name="id"))


@pytest.fixture
def config(frame, tmp_path):
    return settings(output=tmp_path / "run", budget=15) | {"datasets": [frame], "data": {}}


def by_length(sign):
    class Length(Ranker):
        class Settings(Section):
            limit: int = 10_000

        def score(self, question, model, rng):
            texts = self.context.texts.read("pool", question.candidates)
            return np.array([sign * len(text) * (len(text) <= self.settings.limit) for text in texts])

    return Length


def test_the_documented_example_runs_on_ray_as_it_does_locally(frame, tmp_path):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    small = f'"classifier": {{"model": {small_bert()!r}, "max_length": 24}}, "seeds": [0],'
    assert '"seeds": range(3),' in example
    again = """
import json
config = json.load(open("runs/tickets/run.json"))["config"]
config |= {"strategies": [Longest], "variants": {}}
picks = results.picks.query("strategy == 'Longest'")
assert list(ral_ray.run(config, output="here", local=True).picks.id) == list(picks.id)
"""
    (tmp_path / "example.py").write_text(example.replace('"seeds": range(3),', small) + again)
    frame.assign(labels=frame.labels.str.join(";")).to_csv(tmp_path / "tickets.csv")
    ended = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")
    picks = ral_ray.load(tmp_path / "runs/tickets").picks.query("round == 1")
    lengths = frame.text.str.len()[picks.id].groupby(picks.strategy.to_numpy()).mean()
    assert lengths["Longest"] > 1.5 * lengths["random"]


def test_a_frame_and_a_class_with_settings(config, frame, tmp_path):
    kind, environment = by_length(1), os.environ.get("PYTHONPATH", "")
    results = ral_ray.run(config, local=True, strategies=[kind, "random"], rankers={kind: {"limit": 100}})
    assert set(results.comparison.strategy) == {"Length", "random"}
    picked = results.picks.query("strategy == 'Length' and round == 1").id
    assert frame.text[picked].str.len().between(85, 100).all()
    pd.testing.assert_frame_equal(ral_ray.load(tmp_path / "run").curves, results.curves)
    ral_ray.export_trial(tmp_path / "run", "data/Length-u15/seed0", tmp_path / "model")
    assert os.environ["PYTHONPATH"] == environment and "inline" not in sys.modules


def test_a_changed_class_or_frame_never_returns_the_old_results(config, frame):
    def picks(sign, **more):
        return list(
            ral_ray.run(config, local=True, quiet=True, strategies=[by_length(sign)], **more).picks.id
        )

    first = picks(1)
    assert picks(1) == first
    with pytest.raises(ral_ray.UserError, match="inline:Length has changed"):
        picks(-1)
    with pytest.raises(ral_ray.UserError, match="is not the data behind"):
        picks(1, datasets=[frame[1:]])
    assert picks(-1, rerun=True) != first


def test_the_digest_follows_what_a_class_uses_and_not_where_it_stands():
    def of(source):
        exec(source, variables := {"__name__": "__main__", "np": np})
        return digest(variables["Mine"])

    source = """
WEIGHTS, score = np.ones(2), 1
def helper(x): return [w * x for w in WEIGHTS]
class Mine:
    size = 3
    @staticmethod
    def fixed(): return 4
    @property
    def kind(self): return "a"
    def run(self, x=5): return helper(x).score
"""
    assert of(source) == of(f"\n# moved\n{source.replace(', 1', ', 2')}")
    edits = [("ones", "zeros"), ("w * x", "w + x"), ("3", "0"), ("4", "0"), ("5", "0"), ('"a"', '"b"')]
    assert len({of(source), *(of(source.replace(*edit)) for edit in edits)}) == len(edits) + 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seedz": [0]}, "did you mean 'seeds'"),
        ({"strategies": [by_length(1), by_length(2)]}, "the same name"),
        ({"strategies": [by_length(threading.Lock())]}, "cannot be sent to Ray"),
        ({"strategies": [dict]}, "no subclass of Ranker"),
        ({"datasets": [pd.DataFrame({"text": ["a", 1]})]}, "no table"),
    ],
)
def test_mistakes_are_named(config, changes, message):
    with pytest.raises(ral_ray.UserError, match=message):
        ral_ray.run(config, **changes)

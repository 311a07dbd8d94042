"""Strategies of the user's own, and what happens when their code fails."""

import re
import signal
import sys
from pathlib import Path

import pytest
from small_runs import Run, outcome, play, settings, trial

from ral_ray.errors import UserError
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.sweep import Job, run_job
from ral_ray.util.executor import Executor

MANUAL = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
EXAMPLES = dict(re.findall(r"`(\w+\.py)`:\n\n```python\n(.*?)```", MANUAL, re.DOTALL))
FAULTY = """
import logging
from ral_ray.rankers.base import Ranker
from ral_ray.strategies.base import Random, Selection

class Raises(Ranker):
    def score(self, question, model, rng):
        print("printed")
        logging.getLogger(__name__).info("logged")
        return int("planted")

class NoNeeds(Ranker):
    def score(self, question, model, rng):
        return model.probabilities[question.candidates, 0]

class NoComma(NoNeeds):
    needs = ("probabilities")

class Forgetful(Random):
    def select(self, state):
        self.history = [1]
        return super().select(state)

class Repeats(Random):
    def select(self, state):
        return Selection(state.labelled[:1])
"""
AGENT = {"rankers": ["uncertainty", "subword"], "window": 6}


@pytest.fixture(autouse=True)
def modules(tmp_path, monkeypatch):
    for name, code in (EXAMPLES | {"faulty.py": FAULTY}).items():
        (tmp_path / name).write_text(code)
        monkeypatch.delitem(sys.modules, name.removesuffix(".py"), raising=False)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize("strategy", ["bandit:RankerBandit", "rare:RareReward"])
def test_a_documented_strategy_is_short_and_loses_nothing_in_a_restart(strategy, corpus, tmp_path):
    assert len(EXAMPLES[f"{strategy.partition(':')[0]}.py"].splitlines()) < 40
    planned, folder = trial(strategy, update_sizes=[8], agent=AGENT), RunFolder(str(tmp_path))
    while not folder.record(planned).finished:
        RecordedTrial(planned, Dataset.of(corpus), folder, Executor()).step()
    assert outcome(folder.record(planned).rounds) == outcome(play(planned, corpus))


def test_the_new_reward_and_feature_reach_the_agent(corpus, tmp_path):
    plain, rare = (play(trial(name, agent=AGENT), corpus)[1] for name in ("ral", "rare:RareReward"))
    assert rare.ids == plain.ids and rare.agent["reward"] > plain.agent["reward"]
    running = RecordedTrial(
        trial("rare:RareReward", agent=AGENT), Dataset.of(corpus), RunFolder(str(tmp_path)), Executor()
    )
    for _ in range(2):
        running.step()
    lengths = running.simulation.learner.state()["policy/agent/replay/states"][:, 7]
    assert 0 < lengths.min() < lengths.max() < 1


def test_a_killed_local_run_resumes_on_ray_where_an_error_fails_once_with_its_own_frames(corpus, tmp_path):
    config = settings(strategies=["bandit:RankerBandit", "rare:RareReward"], update_sizes=[3], agent=AGENT)
    folder = RunFolder(str(tmp_path / config["output"]))
    run = Run(tmp_path, config, "--local")
    run.wait_for_rounds(4)
    assert not [child for child in run.process.children(recursive=True) if "raylet" in child.name()]
    run.process.send_signal(signal.SIGKILL)
    run.process.wait()

    config["strategies"].append("faulty:Raises")
    log = Run(tmp_path, config).finish(status=1).log
    *healthy, failed = folder.records(folder.manifest().trials)
    for record in healthy:
        assert outcome(record.rounds) == outcome(play(record.trial, corpus))
    assert log.count("failed: ValueError: invalid literal") == 1 and "interrupted" not in log
    assert re.findall(r'File ".*/(.*)", line', log) == ["faulty.py"]
    kept = folder.store.read(f"{failed.trial.folder}/log.txt").decode()
    assert (kept.count("printed"), kept.count("INFO faulty: logged")) == (1, 1)
    assert 'int("planted")' in folder.error(failed.trial)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("NoNeeds", 'add needs = ("probabilities",) to its class'),
        ("Forgetful", "Forgetful.history would be lost in a resume"),
        ("Repeats", "must return a Selection of 1 to 15 different candidates"),
    ],
)
def test_a_misused_interface_says_what_to_change(name, message, corpus, tmp_path):
    job = Job(trial(f"faulty:{name}"), None)
    *_, last = run_job(job, Dataset.of(corpus), RunFolder(str(tmp_path)), Executor())
    assert message in last.error.splitlines()[-1]


def test_planning_imports_plugins(tmp_path):
    with pytest.raises(UserError, match="takes a comma"):
        trial("faulty:NoComma")
    (tmp_path / "unfinished.py").write_text("import absent_library")
    with pytest.raises(UserError, match=r"(?s)unfinished.py.*No module named 'absent_library'"):
        trial("unfinished:Ranker")

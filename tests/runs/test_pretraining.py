"""One agent learns from many simulations, and its policy depends on the seed and the training texts alone."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console
from small_runs import Run, bought, mlflow_runs, settings, trial

from ral_ray.errors import UserError
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.pretraining.agent import EXPERIENCE, Agent, Plan
from ral_ray.experiment.pretraining.config import Pretraining, load_pretraining
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.simulation import Dataset
from ral_ray.orchestration import pretrain
from ral_ray.strategies.ral_plus.policy import INPUTS, SHIPPED, Policy
from ral_ray.util.executor import Executor

FORMULA = {name: each.start for name, each in INPUTS.items()}


class PretrainingRun(Run):
    command = "pretrain"


def small(**changes):
    shared = {key: settings()[key] for key in ("output", "datasets", "data", "classifier")}
    sizes = {"generations": 2, "tasks": 2, "pairs": 2, "task_texts": 300, "sizes": [15, 30, 45]}
    return shared | sizes | {"agent": {"learn": False}} | changes


def pretrained(**changes):
    return pretrain.pretrain(Pretraining(**small(**changes)), Console(file=io.StringIO()), local=True).weights


def plan(output, **changes):
    return Plan(
        Pretraining(output=str(output), datasets=["hpo"], **changes), ["one", "two"], FORMULA, changes
    )


def returns(task):
    """Noisy, and highest where `presence` is 1 and `typicality` -0.5."""
    noise = np.random.default_rng(task.number).normal(0, 0.001, len(task.policies))
    distances = [(each["presence"] - 1) ** 2 + (each["typicality"] + 0.5) ** 2 for each in task.policies]
    return (noise - 0.02 * np.array(distances)).tolist()


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_agent_finds_the_weights_with_the_best_returns(tmp_path):
    agent = Agent(plan(tmp_path))
    while task := agent.next_task():
        agent.hear(task.number, returns(task))
    assert (agent.weights()["presence"], agent.weights()["typicality"]) == pytest.approx((1, -0.5), abs=0.1)
    gains = [scores["gain"] for _, scores, _ in agent.curve()]
    assert gains[0] < 0 < 0.005 < gains[-1]


def test_lost_late_and_repeated_answers_and_restarts_change_no_weight(tmp_path):
    steady, rng, out = Agent(plan(tmp_path / "steady", generations=3)), np.random.default_rng(0), []
    while task := steady.next_task():
        steady.hear(task.number, returns(task))
    agent = Agent(shaken := plan(tmp_path / "shaken", generations=3))
    while task := agent.next_task():
        out.append(task)
        answered = out[rng.integers(max(len(out) - 3, 0), len(out))]
        agent.hear(answered.number, returns(answered))
        agent = Agent(shaken) if rng.random() < 0.3 else agent
    assert agent.weights() == steady.weights() != FORMULA


def test_an_output_with_other_or_damaged_experience_is_refused(tmp_path):
    agent = Agent(plan(tmp_path, seed=0))
    agent.hear(0, returns(agent.next_task()))
    with pytest.raises(UserError, match=r"^seed is 1, but .* holds results for 0"):
        Agent(plan(tmp_path, seed=1))
    (tmp_path / EXPERIENCE).write_text("{")
    with pytest.raises(UserError, match="is damaged"):
        Agent(plan(tmp_path, seed=0))
    (tmp_path / EXPERIENCE).rename(tmp_path / "policy.json")
    with pytest.raises(UserError, match="holds other results"):
        Agent(plan(tmp_path, seed=0))


def test_workers_on_ray_resume_to_the_policy_of_one_process_and_log_its_curve(tmp_path, here, monkeypatch):
    alone, hear = pretrained(output="alone"), Agent.hear

    def interrupted(self, number, areas):
        hear(self, number, areas)
        raise KeyboardInterrupt

    monkeypatch.setattr(Agent, "hear", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pretrained()
    first = json.loads(Path("runs/small", EXPERIENCE).read_bytes())["tasks"]["0"]
    run = PretrainingRun(tmp_path, small()).finish()
    assert json.loads((run.output / EXPERIENCE).read_bytes())["tasks"]["0"] == first
    assert Policy.read((run.output / "policy.json").read_bytes(), "").weights == alone
    assert "Generation 2 of 2" in run.log and "Traceback" not in run.log

    client, logged, _ = mlflow_runs(f"sqlite:///{tmp_path}/runs/mlflow.db")
    [info] = [each.info for each in logged if each.info.run_name == "small"]
    assert info.status == "FINISHED"
    assert sorted(point.step for point in client.get_metric_history(info.run_id, "gain")) == [0, 1]


def test_only_the_seed_and_the_training_labels_shape_the_policy(here, monkeypatch):
    plain, load = pretrained(output="plain", generations=1), pretrain.load_corpus

    def reversed_labels(*names):
        def loaded(dataset, data):
            corpus = load(dataset, data.model_copy(update={"max_validation": 100}))
            splits = {name: corpus.splits[name] for name in names}
            splits = {name: replace(split, labels=split.labels[::-1]) for name, split in splits.items()}
            return replace(corpus, splits=corpus.splits | splits)

        monkeypatch.setattr(pretrain, "load_corpus", loaded)
        return pretrained(output=names[0], generations=1)

    assert pretrained(output="seed", generations=1, seed=1) != plain
    assert reversed_labels("test", "validation") == plain != reversed_labels("pool")


def test_a_trial_follows_the_policy_that_it_is_given_also_after_a_restart(corpus, tmp_path):
    def picks(name, policy=None, **agent):
        planned, folder = trial("ral-plus", agent=agent), RunFolder(str(tmp_path / name))
        while not folder.record(planned).finished:
            RecordedTrial(planned, Dataset.of(corpus), folder, Executor(), policy).step()
        return bought(folder.record(planned).rounds)

    own = Policy(weights=FORMULA | {"typicality": -2}).content()
    assert picks("file", own) == picks("set", learn=False, weights={"typicality": -2}) != picks("shipped")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x08\0\0\0", "is no policy of ral-plus"),
        (b'{"weights": {"presence": NaN}}', "is no policy of ral-plus"),
        (b'{"weights": {"presence": 1}}', "has no weight for 'absence'"),
        (b'{"format": 2, "weights": {}}', "a newer ral-ray"),
    ],
)
def test_a_bad_policy_is_refused(content, message):
    with pytest.raises(UserError, match=message):
        Policy.read(content, "mine")


def test_the_shipped_policy_is_from_the_presets_corpora():
    names = [dataset.name for dataset in load_pretraining("pretrain").datasets]
    assert Policy.read(SHIPPED.read_bytes(), "").about["corpora"] == ", ".join(names)

"""A small real corpus and a small real transformer, and ways to run trials on them."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import yaml
from huggingface_hub import snapshot_download

from ral_ray.classifiers.trainer import Trainer
from ral_ray.config.section import merge
from ral_ray.corpus.load import load_corpus
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.simulation import Dataset, Oracle, Simulation
from ral_ray.experiment.trials import plan_trials
from ral_ray.features.pool import TextPool
from ral_ray.features.texts import Context, Texts
from ral_ray.util.executor import Executor

FINETUNE = {
    "kind": "finetune",
    "recipe": "paper",
    "epochs": 2,
    "learning_rate": 1e-3,
    "head_learning_rate": None,
}


@cache
def small_bert():
    files = ["config.json", "vocab.txt", "model.safetensors"]
    return snapshot_download("google/bert_uncased_L-2_H-128_A-2", allow_patterns=files)


def settings(**changes):
    small = {
        "output": "runs/small",
        "datasets": ["hpo"],
        "seeds": [0],
        "update_sizes": [15],
        "initial_size": 20,
        "budget": 40,
        "data": {"min_label_count": 400, "max_pool": 600, "max_validation": 100, "max_test": 100},
        "classifier": {"model": small_bert(), "max_length": 24},
        "rankers": {"alps": {"model": small_bert()}, "dal": {"max_steps": 25, "sub_batches": 2}},
        "agent": {"window": 20, "epsilon_steps": 30},
    }
    return merge(small, changes)


def trial(strategy, **changes):
    return plan_trials(Experiment.model_validate(settings(strategies=[strategy], **changes)))[0]


def small_corpus(**data):
    experiment = Experiment.model_validate(settings(data=data))
    return load_corpus(experiment.datasets[0], experiment.data)


def context(corpus, **classifier):
    return Context(Texts(TextPool.of(corpus)), trial("random", classifier=classifier).method, 0)


def trainer(corpus, **classifier):
    validation = corpus.splits["validation"].labels.toarray()
    return Trainer(TextPool.of(corpus), trial("random", classifier=classifier).method, 0, validation)


def macro_f1(trainer, corpus):
    return Oracle(corpus).score(trainer.predict("test")).macro_f1


def fit(trainer, corpus, count):
    rows = np.arange(count)
    return trainer.fit(rows, corpus.splits["pool"].labels[rows].toarray(), np.random.default_rng(0))


def play(trial, corpus):
    """All rounds of a trial, in this process."""
    simulation, rounds = Simulation(trial, Dataset.of(corpus), Executor()), []
    while not simulation.learner.finished:
        rounds.append(simulation.step())
    return rounds


def outcome(rounds):
    """What must be the same however a trial is run."""
    return [(r.episode, r.round, r.ids, r.macro_f1, r.micro_f1, r.threshold, r.agent) for r in rounds]


def bought(rounds):
    return [text_id for played in rounds for text_id in played.ids]


def _hear_ctrl_c():
    """A shell makes background jobs, such as a CI run, ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Run:
    """`ral-ray run` in a process of its own, with `folder` as its working folder."""

    command = "run"

    def __init__(self, folder, config, *overrides, **environment):
        self.output, self._log = Path(folder, config["output"]), Path(folder, f"{time.time_ns()}.log")
        Path(folder, "small.yaml").write_text(yaml.safe_dump(config))
        command = [Path(sys.executable).with_name("ral-ray"), self.command, "small.yaml", *overrides]
        # The product has to silence the libraries by itself.
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("RAY_USAGE", "RAY_ENABLE", "MLFLOW"))
        }
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                command,
                cwd=folder,
                env=inherited | environment,
                stdout=log,
                stderr=subprocess.STDOUT,
                preexec_fn=_hear_ctrl_c,
            )

    @property
    def log(self):
        return self._log.read_text()

    def finish(self, status=0, seconds=900):
        try:
            assert self.process.wait(seconds) == status, self.log
        finally:
            if self.process.poll() is None:
                self.process.kill()
        return self

    def rounds_saved(self):
        return sum(len(json.loads(path.read_bytes())["rounds"]) for path in self.output.rglob("trial.json"))

    def wait_for_rounds(self, count):
        deadline = time.monotonic() + 400
        while self.rounds_saved() < count:
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.05)


def mlflow_runs(uri):
    """The client, the parent runs, and the others by name."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("ral-ray").experiment_id])
    children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    assert len({run.info.run_name for run in children}) == len(children), "a trial has two runs"
    parents = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    return client, parents, {run.info.run_name: run for run in children}


def assert_mlflow_matches(uri, folder):
    """One finished run per trial, and each round logged once."""
    client, [parent], children = mlflow_runs(uri)
    records = list(folder.records(folder.manifest().trials))
    assert set(children) == {record.trial.name for record in records}
    for record in records:
        run = children[record.trial.name]
        assert (run.info.status, run.data.tags["mlflow.parentRunId"]) == ("FINISHED", parent.info.run_id)
        logged = sorted(
            (point.step, point.value) for point in client.get_metric_history(run.info.run_id, "macro_f1")
        )
        labels, scores = zip(*((r.labels, r.macro_f1) for r in record.rounds if r.episode == 0), strict=True)
        step = record.trial.update_size or record.trial.method.agent.window
        grid = [*range(labels[0], labels[-1], step), labels[-1]]
        assert [count for count, _ in logged] == grid
        assert np.allclose([score for _, score in logged], np.interp(grid, labels, scores))
    assert "report.html" in [file.path for file in client.list_artifacts(parent.info.run_id)]

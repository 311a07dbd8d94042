"""One curve, mean or model has one origin."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from small_runs import settings, small_bert, trial

from ral_ray import export_trial
from ral_ray.corpus.summary import summarise
from ral_ray.errors import UserError
from ral_ray.experiment import origin
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.manifest import update_manifest
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.simulation import Dataset
from ral_ray.features.models import load_encoder
from ral_ray.features.revision import revision
from ral_ray.rankers.uncertainty import Uncertainty
from ral_ray.strategies.ral_plus.strategy import RalPlus
from ral_ray.util.executor import Executor

PLUGIN = """
import numpy as np
from helper import weight
from ral_ray.rankers.base import Ranker

POWER = 1

class Mine(Ranker):
    def score(self, question, model, rng):
        return weight() * np.sin(question.candidates) ** POWER  # a comment

class Other(Ranker):
    unrelated = 1
"""
HELPER = "def weight():\n    return 1\n\ndef unused():\n    return 2\n"


@pytest.fixture
def folder(tmp_path):
    return RunFolder(str(tmp_path / "run"))


@pytest.fixture
def encoder(tmp_path):
    return shutil.copytree(small_bert(), tmp_path / "encoder")


def run(folder, corpus, rerun=False, **changes):
    experiment = Experiment.model_validate(settings(**{"strategies": ["random"], "budget": 0} | changes))
    trials = update_manifest(folder, experiment, {"hpo": summarise(corpus)}, rerun).trials
    for planned in trials:
        RecordedTrial(planned, Dataset.of(corpus), folder, Executor()).step()
    return {record.trial.strategy: record.rounds[0] for record in folder.records(trials)}


def change_weights(encoder, change):
    save_file(change(load_file(encoder / "model.safetensors")), encoder / "other")
    (encoder / "other").replace(encoder / "model.safetensors")


def test_swapped_weights_are_refused_until_their_trials_are_run_again(folder, corpus, encoder, tmp_path):
    config = {"classifier": {"model": str(encoder)}}
    before = run(folder, corpus, **config)["random"]
    (encoder / "model.safetensors").touch()
    (encoder / "README.md").write_text("notes")
    assert run(folder, corpus, **config)["random"] == before

    change_weights(encoder, lambda weights: {name: tensor.flip(0) for name, tensor in weights.items()})
    with pytest.raises(UserError, match=r"the model .* has changed since 1 of the trials.*--rerun"):
        run(folder, corpus, **config, strategies=["uncertainty"], seeds=[1])
    with pytest.raises(UserError, match=r"files of the model .* have changed"):
        export_trial(folder.store.address, "hpo/random-u15/seed0", tmp_path / "model")
    assert run(folder, corpus, rerun=True, **config)["random"].validation_loss != before.validation_loss
    [kept] = Path(folder.store.address, "replaced").rglob("trial.json")
    assert str(before.finished_at) in kept.read_text()


def test_a_hub_model_stays_at_the_commit_that_the_run_began_with():
    name, commit = "google/bert_uncased_L-2_H-128_A-2", Path(small_bert()).name
    planned = trial("random", classifier={"model": name})
    assert origin.origin_of(planned.method, {})[f"model {name}"] == commit
    earlier = origin.origin_of(planned.method, {f"model {name}": "a" * 40})
    source = planned.model_copy(update={"origin": earlier}).pinned_method.classifier.source
    assert source == f"{name}@{'a' * 40}" and revision(source) == "a" * 40


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("np.sin", "np.cos", True),
        ("POWER = 1", "POWER = 3", True),
        ("return 1", "return -1", True),
        ("a comment", "another", False),
        ("unrelated = 1", "unrelated = 2", False),
        ("return 2", "return 3", False),
        ("import numpy as np", "import numpy as np, json", False),
    ],
)
def test_only_an_edit_that_a_plugin_depends_on_stops_a_resume(
    old, new, matters, folder, corpus, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    for name, code in {"edited": PLUGIN, "helper": HELPER}.items():
        (tmp_path / f"{name}.py").write_text(code)
        monkeypatch.delitem(sys.modules, name, raising=False)
    importlib.invalidate_caches()
    config = {"strategies": ["random", "edited:Mine"]}
    before = run(folder, corpus, **config)
    for name, code in {"edited": PLUGIN, "helper": HELPER}.items():
        (tmp_path / f"{name}.py").write_text(code.replace(old, new))
    if matters:
        with pytest.raises(UserError, match="the plug-in edited:Mine has changed since 1 of"):
            run(folder, corpus, **config)
    after = run(folder, corpus, rerun=matters, **config)
    assert after["random"] == before["random"] and (after["edited:Mine"] != before["edited:Mine"]) == matters


def test_a_new_version_of_a_method_is_refused(folder, corpus, monkeypatch):
    config = {"strategies": ["ral-plus"], "agent": {"plus_rankers": ["uncertainty"]}}
    run(folder, corpus, **config)
    monkeypatch.setattr(Uncertainty, "version", Uncertainty.version + 1)
    with pytest.raises(UserError, match="the method uncertainty has changed"):
        run(folder, corpus, **config)


def test_another_shipped_policy_is_refused(folder, corpus, monkeypatch, tmp_path):
    run(folder, corpus, strategies=["ral-plus"])
    (other := tmp_path / "policy.json").write_text("{}")
    monkeypatch.setattr(RalPlus, "shipped_policy", other)
    with pytest.raises(UserError, match="the policy of ral-plus has changed"):
        run(folder, corpus, strategies=["ral-plus"])


def test_a_setting_that_no_started_trial_reads_may_change_and_is_not_in_effect(folder, corpus):
    before = run(folder, corpus, strategies=["ral-plus"])
    unread = {"agent": {"gamma": 0.5}, "classifier": {"epochs": 1}, "options": {"mine": 1}}
    assert run(folder, corpus, strategies=["ral-plus"], **unread) == before
    in_effect = trial("ral-plus", **unread).method.in_effect()
    assert "agent.window" in in_effect and not {"agent.gamma", "classifier.epochs", "options.mine"} & set(
        in_effect
    )
    with pytest.raises(UserError, match=r"^agent\.weights\.variance is 2"):
        run(folder, corpus, strategies=["ral-plus"], agent={"weights": {"variance": 2}})


@pytest.mark.parametrize("fault", ["lacks 16 weights", "has no tokenizer", "does not turn", "cannot load"])
def test_a_model_that_would_embed_nonsense_is_refused(fault, encoder):
    if fault == "lacks 16 weights":
        change_weights(
            encoder, lambda weights: {key: weights[key] for key in weights if "layer.1." not in key}
        )
    elif fault == "has no tokenizer":
        for path in (*encoder.glob("vocab.txt"), *encoder.glob("tokenizer*")):
            path.unlink()
    elif fault == "does not turn":
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        transformers.BertModel(transformers.BertConfig(vocab_size=9, **sizes)).save_pretrained(encoder)
    else:
        (encoder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(UserError, match=fault):
        load_encoder(str(encoder), torch.float32)

import errno
import json
import math
import os
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from small_runs import mlflow_runs, outcome, play, settings

from ral_ray.corpus.summary import summarise
from ral_ray.errors import UserError
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.lock import exclusive
from ral_ray.experiment.manifest import update_manifest
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.store import s3_files, s3_server
from ral_ray.reporting.publish import publish
from ral_ray.tracking.sweeps import Tracker
from ral_ray.util.executor import Executor

VARIANT = {"wide": {"strategy": "coinflip", "agent": {"window": 30}}}


def plan(folder, corpus, **changes):
    config = settings(**{"strategies": ["random", "wide"], "variants": VARIANT} | changes)
    return update_manifest(folder, Experiment.model_validate(config), {"hpo": summarise(corpus)}).trials


def finish(folder, corpus, trial):
    running = RecordedTrial(trial, Dataset.of(corpus), folder, Executor())
    while not running.record.finished:
        running.step()
    return running.record


@pytest.fixture
def folder(tmp_path):
    return RunFolder(str(tmp_path))


@pytest.fixture
def used(folder, corpus):
    for trial in plan(folder, corpus):
        finish(folder, corpus, trial)
    return folder


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"budget": 41}, "budget"),
        ({"classifier": {"max_length": 30}, "strategies": ["dal"]}, "classifier.max_length"),
        ({"data": {"seed": 1}}, "data.seed"),
        ({"variants": {"wide": {"strategy": "coinflip"}}}, "agent.window"),
    ],
)
def test_a_change_that_would_mix_results_is_refused_by_name(changes, key, used, corpus):
    before = used.store.read("run.json")
    with pytest.raises(UserError, match=f"^{key} is "):
        plan(used, corpus, **changes)
    assert used.store.read("run.json") == before


def test_changed_data_is_refused(used, corpus):
    with pytest.raises(UserError, match="'hpo' is not the data"):
        plan(used, replace(corpus, label_names=corpus.label_keys))


def test_new_trials_join_the_old_and_may_bring_their_own_settings(used, corpus):
    trials = plan(used, corpus, strategies=["dal"], seeds=[3], variants={}, rankers={"dal": {"max_steps": 9}})
    assert [trial.name for trial in trials] == ["hpo/random-u15/seed0", "hpo/wide/seed0", "hpo/dal-u15/seed3"]


def test_settings_may_change_while_there_are_no_results(folder, corpus):
    plan(folder, corpus)
    assert plan(folder, corpus, budget=7)[0].method.budget == 7


@pytest.mark.parametrize("name", ["curves.csv", "tables/comparison.csv"])
def test_a_folder_of_other_results_or_a_newer_format_is_left_alone(folder, corpus, name):
    folder.store.write(name, b"mine")
    with pytest.raises(UserError, match="not from ral-ray"):
        plan(folder, corpus)
    folder.store.write("run.json", json.dumps({"format": 99}).encode())
    with pytest.raises(UserError, match="newer ral-ray"):
        plan(folder, corpus)


def test_a_folder_in_use_is_refused(folder):
    with exclusive(folder.store), pytest.raises(UserError, match="in use"), exclusive(folder.store):
        pass
    with exclusive(folder.store):
        pass


@pytest.mark.parametrize("writes_until_full", [2, 3, 7])
def test_a_full_disk_loses_no_saved_round(writes_until_full, folder, corpus, monkeypatch, tmp_path):
    trial = plan(folder, corpus)[0]
    expected, writes = play(trial, corpus), iter(range(writes_until_full))

    def sync(descriptor):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched, pytest.raises(UserError, match="No space left"):
        patched.setattr(os, "fsync", sync)
        finish(folder, corpus, trial)
    assert len(folder.record(trial).rounds) == writes_until_full // 2
    assert outcome(finish(folder, corpus, trial).rounds) == outcome(expected)
    assert sorted(folder.store.names(trial.folder)) == [
        "checkpoint-4.safetensors",
        "test-predictions.safetensors",
        "trial.json",
    ]


def test_the_public_tables(folder, corpus, tmp_path):
    for trial in plan(folder, corpus, ceiling=True):
        finish(folder, corpus, trial)
    results = publish(folder)
    curves, picks = (pd.read_csv(tmp_path / name) for name in ("curves.csv", "picks.csv"))
    keys = ["dataset", "strategy", "update_size", "seed", "episode", "round"]
    assert list(curves)[:9] == [*keys, "labels", "macro_f1", "micro_f1"] and list(picks)[:7] == [*keys, "id"]
    assert curves[curves.strategy == "random"].labels.tolist() == [20, 35, 50, 60]
    assert curves[curves.strategy == "wide"].update_size.isna().all()
    assert picks.groupby("strategy").id.nunique().to_dict() == {"random": 60, "wide": 60}
    assert results.trials.baseline.tolist() == ["random", "random"]
    assert results.ceilings.labels.tolist() == [600] and results.ceilings.macro_f1[0] > curves.macro_f1.max()


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"])
def test_s3_goes_to_the_server_that_the_environment_names(variable, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv(variable, "http://127.0.0.1:9000")
    assert "http://127.0.0.1:9000" in str(s3_files().__reduce__())


@pytest.mark.parametrize(
    ("profile", "config"),
    [
        ("default", "[default]\nendpoint_url = {}"),
        ("lab", "[default]\nendpoint_url = http://127.0.0.1:1\n[profile lab]\nendpoint_url = {}"),
        ("default", "[default]\nservices = ours\n[services ours]\ns3 =\n  endpoint_url = {}"),
    ],
)
def test_s3_goes_to_the_server_that_the_aws_config_names(profile, config, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(config.format("http://127.0.0.1:9000"))
    for variable in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", profile)
    assert s3_server() == "http://127.0.0.1:9000"
    monkeypatch.setenv("AWS_PROFILE", "mistyped")
    with pytest.raises(UserError, match="mistyped"):
        s3_server()


def test_a_larger_budget_is_not_compared_with_random(folder, corpus):
    plan(folder, corpus, variants={"wide": {"strategy": "coinflip", "budget": 80}})
    assert publish(folder).trials.baseline.isna().tolist() == [False, True]


def test_a_diagnostic_that_is_no_number_leaves_the_record_readable(folder, corpus):
    record = finish(folder, corpus, plan(folder, corpus)[0])
    record.rounds[0].agent["td_loss"] = math.nan
    folder.commit(record, {}, {}, {})
    assert math.isnan(folder.record(record.trial).rounds[0].agent["td_loss"])


def test_mlflow_follows_a_trial_that_starts_again_and_names_a_deleted_experiment(
    used, corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        os, "environ", dict(os.environ, MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}/mlflow.db")
    )
    monkeypatch.chdir(tmp_path)
    manifest, said = used.manifest(), []
    Tracker(used, manifest, said.append).close("FAILED")
    client, [parent], _ = mlflow_runs(os.environ["MLFLOW_TRACKING_URI"])
    shutil.rmtree(tmp_path / manifest.trials[0].folder)
    finish(used, corpus, manifest.trials[0])
    for _ in range(2):
        Tracker(used, manifest, said.append).close("FAILED")
    names = [run.info.run_name for run in client.search_runs([parent.info.experiment_id])]
    assert (names.count("hpo/random-u15/seed0"), names.count("hpo/wide/seed0"), said) == (1, 1, [])

    client.delete_experiment(parent.info.experiment_id)
    Tracker(used, manifest, said.append).close("FAILED")
    assert "was deleted; restore it" in said[0]


def test_trials_keep_their_order_whichever_had_begun(folder, corpus):
    trials = plan(folder, corpus)
    finish(folder, corpus, trials[-1])
    assert plan(folder, corpus) == trials

"""What reaches a real MLflow database, in a working folder whose name means something in a URL."""

import json
import resource
import shutil
import sqlite3
import subprocess
import sys
from urllib.parse import parse_qs

import pytest
from stored_runs import as_grid, edit_json, trial_named, unpack

from ral_ray.experiment.folder import RunFolder
from ral_ray.tracking import store
from ral_ray.tracking.sweeps import Tracker

ODD_NAME = "50%20off? #1"
CONNECT = [sys.executable, "-c", "from ral_ray.tracking.store import connect; connect(1)"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("home") / ODD_NAME).mkdir()
    return folder


@pytest.fixture
def runs(project, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", tmp_path.name)
    return unpack(tmp_path)


def track(folder, status="FAILED"):
    said = []
    (tracker := Tracker(folder, folder.manifest(), said.append)).close(status)
    assert not said
    return tracker


def logged(condition=""):
    client, experiment = store.connect(1)
    found = client.search_runs([experiment], condition)
    by_name = {run.info.run_name: run for run in found}
    assert len(by_name) == len(found)
    return by_name


def history(run, metric):
    points = store.connect(1)[0].get_metric_history(run.info.run_id, metric)
    return sorted((point.step, point.value) for point in points)


def test_the_database_and_the_artifacts_stay_in_the_working_folder(runs, project):
    track(runs[0])
    assert [*project.parent.iterdir(), *project.iterdir()] == [project, project / "runs"]
    assert len(logged()) == 11 and (project / "runs/mlflow.db").stat().st_size
    assert list(project.glob(f"runs/mlartifacts/{logged()['finished'].info.run_id}/*/report.html"))


def test_a_database_that_was_cut_short_is_made_again(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    assert subprocess.run(CONNECT, cwd=tmp_path, preexec_fn=small_disk, capture_output=True).returncode
    database = tmp_path / "runs/mlflow.db"
    assert not database.exists()
    # Release 0.1.0 left such a half under the real name.
    shutil.copy(database.with_name("mlflow.db.partial"), database)
    subprocess.run(CONNECT, cwd=tmp_path, check=True)
    assert ("ral-ray",) in sqlite3.connect(database).execute("SELECT name FROM experiments").fetchall()
    assert sorted(path.name for path in database.parent.glob("*.db*")) == ["mlflow.db", "mlflow.db.lock"]


def test_an_agents_seeds_share_their_label_counts(runs):
    track(runs[0])
    first, second = (history(logged()[f"reports/ral/seed{seed}"], "macro_f1") for seed in (0, 1))
    assert [count for count, _ in first] == [count for count, _ in second] == [12, 22, 32, 42]
    # Seed 0 scored 0.2875 with 16 labels and 0.57619 with 23.
    assert [first[at][1] for at in (0, 1, 3)] == pytest.approx([0.35, 0.534949, 0.724090], abs=1e-6)
    assert history(logged()["reports/ral/seed0"], "added") == [(12, 12), (16, 4), (23, 7), (33, 10), (42, 9)]


def test_the_link_opens_a_view_of_the_sweeps_curves_by_strategy(runs):
    query = parse_qs(track(runs[0]).link.partition("?")[2])
    client, experiment = store.connect(1)
    view = json.loads(
        client.get_experiment(experiment).tags[f"mlflow.sharedViewState.{query['viewStateShareKey'][0]}"]
    )
    state = json.loads(view["state"])
    shown, group = logged(state["searchFilter"]).values(), state["groupBy"]["groupByKeys"][0]["groupByData"]
    assert (view["name"], query["compareRunsMode"], len(shown)) == ("finished: reports", ["CHART"], 10)
    curves = {run.data.tags[group] for run in shown}
    assert curves == {"ral", "ral-plus", "random (10)", "paper (10)", "residual (10)"}
    fingerprint = runs[0].manifest().corpora["reports"].fingerprint
    inputs = [(used.dataset.name, used.dataset.digest) for run in shown for used in run.inputs.dataset_inputs]
    assert inputs == [("reports", fingerprint[:8])] * 10


def test_a_link_to_a_server_holds_no_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:secret@127.0.0.1:9/mlflow/")
    assert store.link("3", None).startswith("http://127.0.0.1:9/mlflow/#/experiments/3/runs?")


def test_a_resumed_trial_keeps_its_run_and_a_rerun_one_replaces_it(runs):
    finished, folder = runs
    resumed, rerun = (trial_named(folder, f"reports/{name}/seed0") for name in ("ral", "random-u10"))
    folder.store.write(f"{resumed.folder}/error.txt", b"ValueError: planted")
    track(folder)
    before = logged()
    assert before[resumed.name].data.tags["ral_ray.error"] == "ValueError: planted"

    def finish(stored):
        rounds = json.loads(finished.store.read(f"{resumed.folder}/trial.json"))["rounds"]
        stored.update(rounds=stored["rounds"] + rounds[2:], finished=True)

    edit_json(folder, f"{resumed.folder}/trial.json", finish)
    folder.store.write(f"{rerun.folder}/trial.json", finished.store.read(f"{rerun.folder}/trial.json"))
    track(folder)
    after = logged()
    assert after[resumed.name].info.run_id == before[resumed.name].info.run_id
    assert after[rerun.name].info.run_id != before[rerun.name].info.run_id
    for run in (after[resumed.name], after[rerun.name]):
        assert [count for count, _ in history(run, "macro_f1")] == [12, 22, 32, 42]
        assert run.info.status == "FINISHED" and "ral_ray.error" not in run.data.tags


def test_a_moved_run_keeps_its_runs_and_a_copy_gets_its_own(runs, tmp_path):
    original = track(runs[1], "KILLED").link
    shutil.move(tmp_path / "unfinished", tmp_path / "moved")
    assert track(RunFolder(str(tmp_path / "moved")), "KILLED").link == original
    shutil.copytree(tmp_path / "moved", tmp_path / "copy")
    assert track(RunFolder(str(tmp_path / "copy")), "KILLED").link != original
    client, experiment = store.connect(1)
    assert len(client.search_runs([experiment])) == 2 * (1 + 5)


def test_the_origin_is_in_the_tags_however_its_model_is_named(runs):
    origin = {"model ../models//my bert/": "abc", f"model /{'x' * 300}": "def", "method ral": "1"}
    edit_json(runs[1], "run.json", lambda run: [trial.update(origin=origin) for trial in run["trials"]])
    track(runs[1], "KILLED")
    tags = logged()["reports/ral/seed0"].data.tags
    assert sorted(value for key, value in tags.items() if key.startswith("origin.")) == ["1", "abc", "def"]


def test_a_grids_keys_are_parameters_and_its_cells_have_curves_of_their_own(runs):
    track(as_grid(runs[0]))
    found = logged("params.`data.max_pool` = '50' and params.`agent.gamma` = '0.9'").values()
    assert sorted(run.data.params["budget"] for run in found) == ["200", "200", "30", "30"]
    assert len({run.data.tags["curve"] for run in found}) == 2

"""A run whose output and MLflow artifacts lie in S3-compatible storage, with a real MLflow server."""

import json
import shutil
import sys
from urllib.request import urlopen

import psutil
import pytest
from local_cluster import eventually, free_port, stop
from small_runs import Run, assert_mlflow_matches, mlflow_runs, outcome, play, settings

from ral_ray.errors import UserError
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.lock import exclusive
from ral_ray.experiment.store import s3_files

pytestmark = pytest.mark.faults


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    assert shutil.which("weed"), "this test needs SeaweedFS: micromamba install -c conda-forge seaweedfs"
    ports = {service: free_port() for service in ("master", "volume", "filer", "s3")}
    endpoint = f"http://127.0.0.1:{ports['s3']}"
    for name, value in {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    identity = {
        "name": "test",
        "credentials": [{"accessKey": "test", "secretKey": "test-secret"}],
        "actions": ["Admin"],
    }
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = [
        f"-dir={tmp_path}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3",
        f"-s3.config={tmp_path}/s3.json",
    ]
    options += ["-master.volumeSizeLimitMB=64", "-master.telemetry=false"]
    for service, port in ports.items():
        options += [f"-{service}.port={port}", f"-{service}.port.grpc={free_port()}"]
    with (tmp_path / "weed.log").open("w") as log:
        server = psutil.Popen(["weed", "server", *options], cwd=tmp_path, stdout=log, stderr=log)
    try:
        eventually(lambda: s3_files(allow_bucket_creation=True).create_dir("results") or True)
        yield "s3://results"
    finally:
        stop(server)


def start_mlflow(folder, port, bucket, monkeypatch):
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    options = [
        "--backend-store-uri",
        f"sqlite:///{folder}/server.db",
        "--artifacts-destination",
        f"{bucket}/mlflow",
    ]
    options += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    with (folder / "mlflow.log").open("a") as log:
        server = psutil.Popen(
            [sys.executable, "-m", "mlflow", "server", *options], cwd=folder, stdout=log, stderr=log
        )
    eventually(lambda: urlopen(f"http://127.0.0.1:{port}/health", timeout=5).status == 200)
    return server


def test_a_sweep_on_s3_survives_a_restart_of_the_mlflow_server(bucket, tmp_path, monkeypatch, corpus):
    port, folder = free_port(), RunFolder(f"{bucket}/sweep")
    uri = f"http://127.0.0.1:{port}"
    config = settings(
        output=folder.store.address, strategies=["random", "uncertainty"], update_sizes=[1], budget=400
    )
    server = start_mlflow(tmp_path, port, bucket, monkeypatch)
    try:
        run = Run(tmp_path, config, "resources.max_concurrent=1", "resources.cpus=1", MLFLOW_TRACKING_URI=uri)
        eventually(lambda: folder.manifest() and folder.record(folder.manifest().trials[0]).rounds)
        eventually(lambda: any(child.data.metrics for child in mlflow_runs(uri)[2].values()))
        stop(server)
        eventually(lambda: "MLflow is not available" in run.log)
        with pytest.raises(UserError, match="in use"), exclusive(folder.store):
            pass
        server = start_mlflow(tmp_path, port, bucket, monkeypatch)
        assert run.process.poll() is None, "the sweep should outlast the restart"
        assert "MLflow is behind" not in run.finish().log
        assert_mlflow_matches(uri, folder)
    finally:
        stop(server)
    record = folder.record(folder.manifest().trials[0])
    assert outcome(record.rounds) == outcome(play(record.trial, corpus))
    assert {"curves.csv", "picks.csv", "report.html"} <= set(folder.store.names())
    kept = ["checkpoint-401.safetensors", "log.txt", "test-predictions.safetensors", "trial.json"]
    assert sorted(folder.store.names(record.trial.folder)) == kept
    assert not (tmp_path / "runs").exists()


def test_mlflow_catches_up_with_a_sweep_that_ran_without_it(bucket, tmp_path, monkeypatch):
    port, config = free_port(), settings(strategies=["random"])
    uri = f"http://127.0.0.1:{port}"
    assert "MLflow is behind" in Run(tmp_path, config, MLFLOW_TRACKING_URI=uri).finish().log
    server = start_mlflow(tmp_path, port, bucket, monkeypatch)
    try:
        again = Run(tmp_path, config, MLFLOW_TRACKING_URI=uri).finish()
        assert "Running" not in again.log
        assert_mlflow_matches(uri, RunFolder(str(again.output)))
    finally:
        stop(server)

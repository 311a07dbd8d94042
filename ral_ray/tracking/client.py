"""Connects to MLflow, for sweeps and campaigns alike."""

import contextlib
import logging
import os

from filelock import FileLock
from mlflow import MlflowClient

from ral_ray.errors import UserError
from ral_ray.tracking.location import embedded_database, tracking_uri

KIND = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on runs, not on traces


def configure_client(timeout_seconds: int) -> None:
    # The client's own retries would block for minutes, and could create a run twice.
    os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", str(timeout_seconds))
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
    os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
    logging.getLogger("mlflow").setLevel(logging.ERROR)


def connect() -> tuple[MlflowClient, str]:
    """The client, and the id of the experiment."""
    database = embedded_database()
    # Two processes that create one database at the same moment break it.
    with FileLock(f"{database}.lock") if database else contextlib.nullcontext():
        client = MlflowClient(tracking_uri())
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "ral-ray")
        artifacts = database.with_name("mlartifacts").as_uri() if database else None
        found = client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "deleted":
            raise UserError(f"the experiment '{name}' was deleted; restore it, or set MLFLOW_EXPERIMENT_NAME")
        return client, found.experiment_id if found else client.create_experiment(name, artifacts, KIND)

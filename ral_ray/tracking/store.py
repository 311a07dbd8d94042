"""Where MLflow keeps its data, how to connect to it, and the links into its UI.

MLflow reads its switches as it is imported, so it is imported only after they are set.
"""

import importlib
import json
import logging
import os
import sqlite3
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn
from urllib.parse import quote, urlsplit

from filelock import FileLock

from ral_ray.errors import UserError
from ral_ray.util.files import PARTIAL_SUFFIX
from ral_ray.util.process import silence_libraries

if TYPE_CHECKING:
    from mlflow import MlflowClient

PORT = 5000
VIEW_TAG, CURVE_TAG = "ral_ray.view", "curve"  # of a run: the view that shows it, and its group there

_KIND = {"mlflow.experimentKind": "custom_model_development"}  # runs, and not traces
_VIEW_PREFIX = "mlflow.sharedViewState."  # the UI keeps its saved views in these tags of an experiment
_LATEST_VIEW = "ral_ray.latest_view"


class View(NamedTuple):
    """The mean curves of the runs whose `VIEW_TAG` is `key`, a curve for each value of their `CURVE_TAG`."""

    key: str
    name: str
    curves: list[str]


def embedded_database() -> Path | None:
    """None if the user has pointed MLflow elsewhere."""
    return None if os.environ.get("MLFLOW_TRACKING_URI") else Path("runs", "mlflow.db").resolve()


def tracking_uri() -> str:
    database = embedded_database()
    return _sqlite_uri(database) if database else os.environ["MLFLOW_TRACKING_URI"]


def load_mlflow(timeout_seconds: int) -> None:
    silence_libraries()
    # The client's own retries would block for minutes, and could create a run twice.
    os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", str(timeout_seconds))
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
    os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
    importlib.import_module("mlflow")
    logging.getLogger("mlflow").setLevel(logging.ERROR)


def connect(timeout_seconds: int) -> "tuple[MlflowClient, str]":
    """The client, and the id of the experiment. What is missing is created."""
    database, name = embedded_database(), os.environ.get("MLFLOW_EXPERIMENT_NAME", "ral-ray")
    # Two processes that create one database at the same moment break it.
    with FileLock(f"{database}.lock") if database else nullcontext():
        load_mlflow(timeout_seconds)
        from mlflow import MlflowClient

        if database and not _is_complete(database):
            _create(database)
        client = MlflowClient(tracking_uri())
        found = client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "deleted":
            raise UserError(f"the experiment '{name}' was deleted; restore it, or set MLFLOW_EXPERIMENT_NAME")
        artifacts = database.with_name("mlartifacts").as_uri() if database else None
        return client, found.experiment_id if found else client.create_experiment(name, artifacts, _KIND)


def save_views(client: "MlflowClient", experiment: str, views: Sequence[View]) -> None:
    """The first is the one that `ral-ray ui` links to."""
    stored, now = client.get_experiment(experiment).tags, int(time.time() * 1000)
    for key, name, curves in views:
        if _VIEW_PREFIX + key not in stored:  # a person may have rearranged it since
            view = {"name": name, "createdAt": now, "state": json.dumps(_view_state(key, curves))}
            client.set_experiment_tag(experiment, _VIEW_PREFIX + key, json.dumps(view))
    if views:
        client.set_experiment_tag(experiment, _LATEST_VIEW, views[0].key)


def link(experiment: str, view: str | None, port: int = PORT) -> str:
    """An address on the user's server, or else on `ral-ray ui`."""
    page = f"{server() or f'http://127.0.0.1:{port}'}/#/experiments/{experiment}/runs"
    charts = f"&compareRunsMode=CHART&viewStateShareKey={view}" if view else ""
    return f"{page}?workflowType=machine_learning{charts}"


def server() -> str | None:
    """The address of the user's own MLflow server, without a password that it may hold."""
    address = urlsplit(tracking_uri())
    if address.scheme not in ("http", "https"):
        return None
    return address._replace(netloc=address.netloc.rpartition("@")[2]).geturl().rstrip("/")


def open_ui(port: int) -> NoReturn:
    database = embedded_database()
    if server():
        raise UserError("MLFLOW_TRACKING_URI names a server, which has its own UI at that address")
    if database and not database.is_file():
        raise UserError(f"there is no {database}; start `ral-ray ui` in the folder where you ran the sweep")
    client, experiment = connect(timeout_seconds=20)
    address = link(experiment, client.get_experiment(experiment).tags.get(_LATEST_VIEW), port)
    print(f"MLflow is starting (Ctrl-C stops it). Open {address}", flush=True)
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # its job runners would take 3 GB
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", tracking_uri(), *options]
    os.execv(sys.executable, command)


def _sqlite_uri(database: Path) -> str:
    return f"sqlite:///{quote(str(database))}"


def _is_complete(database: Path) -> bool:
    """MLflow adds its first experiment after its last table, so a database with none holds nothing."""
    if not database.exists():
        return False
    with closing(sqlite3.connect(database, timeout=20)) as connection:
        has_table = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone()
        return bool(has_table and connection.execute("SELECT 1 FROM experiments").fetchone())


def _create(database: Path) -> None:
    """Under another name first: MLflow takes many transactions for it, and cannot go on from half of them."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    draft = database.with_name(database.name + PARTIAL_SUFFIX)
    for leftover in (draft, draft.with_name(f"{draft.name}-journal")):
        leftover.unlink(missing_ok=True)
    SqlAlchemyStore(_sqlite_uri(draft), database.with_name("mlartifacts").as_uri()).engine.dispose()
    draft.replace(database)


def _view_state(key: str, curves: Iterable[str]) -> dict[str, Any]:
    """In the format in which the UI of MLflow 3.19 saves a view."""
    section = {"uuid": "curves", "name": "Test F1 by labelled texts", "display": True, "columns": 2}
    chart = {"type": "LINE", "metricSectionId": "curves", "xAxisKey": "step", "runsCountToCompare": 100}
    # Without these the UI smooths each line, which then lags behind the scores.
    chart |= {"lineSmoothness": 0, "useGlobalLineSmoothing": True, "useGlobalXaxisKey": True, "range": {}}
    groups = [{"mode": "tag", "groupByData": CURVE_TAG}]
    return {
        "searchFilter": f"tags.`{VIEW_TAG}` = '{key}'",
        "groupBy": {"aggregateFunction": "average", "groupByKeys": groups},
        "groupsExpanded": {f"tag.{CURVE_TAG}.{curve}": False for curve in curves},
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,  # or the UI would sort the diagnostics to the top
        "compareRunSections": [section],
        "compareRunCharts": [chart | {"uuid": name, "metricKey": name} for name in ("macro_f1", "micro_f1")],
    }

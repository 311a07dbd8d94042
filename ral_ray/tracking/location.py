"""Where MLflow keeps its data, and the command that shows it."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from ral_ray.errors import UserError
from ral_ray.util.process import silence_libraries


def embedded_database() -> Path | None:
    """None if the user has pointed MLflow elsewhere."""
    return None if os.environ.get("MLFLOW_TRACKING_URI") else Path("runs", "mlflow.db").resolve()


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{embedded_database()}"


def open_ui(port: int) -> NoReturn:
    uri, database = tracking_uri(), embedded_database()
    if uri.startswith(("http://", "https://")):
        raise UserError("MLFLOW_TRACKING_URI names a server, which has its own UI at that address")
    if database and not database.is_file():
        raise UserError(f"there is no {database}; start `ral-ray ui` in the folder where you ran the sweep")
    silence_libraries()
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # its job runners would take 3 GB
    print(f"MLflow is starting at http://127.0.0.1:{port} (Ctrl-C stops it)", flush=True)
    options = ["--backend-store-uri", uri, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options])

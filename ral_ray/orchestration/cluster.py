"""Starts Ray quietly on this machine, or joins a cluster, and finds out what its nodes offer."""

import logging
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ral_ray.errors import UserError
from ral_ray.orchestration.demand import Demand, Node, describe
from ral_ray.orchestration.launcher import ClusterPlan, cluster_plan
from ral_ray.util.process import SWITCHES

WORKER_SETTINGS = {
    # Each library starts with one thread; an actor raises that to the cores of its trial.
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}
LOCAL_RAY = {
    # Ray would start a process for each core, however few the trials, and wait for them.
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    # Only the dashboard reads these.
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
}
LONGEST_FOLDER = 36  # Ray's sockets lie 71 characters below it, and a socket's path has at most 107


@contextmanager
def connected(plan: ClusterPlan, plugins: set[str]) -> Iterator[None]:
    with ExitStack() as cleanup:
        folder = (
            None if plan.address or "RAY_TMPDIR" in os.environ else cleanup.enter_context(_short_folder())
        )
        cleanup.callback(ray.shutdown)
        with patch("ray._private.utils.set_sigterm_handler"):  # it would replace ours
            if plan.address is None:
                _start_here(folder)
            else:
                _join(plan.address, {re.split("[.:]", name)[0] for name in plugins})
        yield


def live_nodes() -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def on_this_node() -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)


def wait_for_workers(expected: int, seconds: float, say: Callable[[str], None]) -> None:
    deadline, reported = time.monotonic() + seconds, None
    while (joined := len(live_nodes()) - 1) < expected:
        if time.monotonic() > deadline:
            raise UserError(
                f"only {joined} of {expected} worker nodes joined in {seconds:g} s{_name_missing()}; see "
                f"`ray status`, raise resources.wait_seconds, or start now by resources.workers={joined}"
            )
        if joined != reported:
            say(f"Waiting for worker nodes: {joined} of {expected} have joined{_name_missing()}")
            reported = joined
        time.sleep(1)


def require_room(demands: list[Demand], nodes: list[Node]) -> None:
    for demand in (demand for demand in demands if not any(map(demand.fits, nodes))):
        offers = "; ".join(sorted(set(map(describe, nodes))))
        raise UserError(f"resources: a trial needs {demand} on one node, but the nodes have {offers}")


def _name_missing() -> str:
    present = {node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]}
    missing = [address for address in cluster_plan().worker_addresses if address not in present]
    return f" (missing: {', '.join(missing)})" if missing else ""


def _short_folder() -> tempfile.TemporaryDirectory[str]:
    fits = len(os.fsencode(tempfile.gettempdir())) + len("/ray-12345678") <= LONGEST_FOLDER
    return tempfile.TemporaryDirectory(
        prefix="ray-", dir=None if fits else "/tmp", ignore_cleanup_errors=True
    )


def _start_here(folder: str | None) -> None:
    # Left to itself, Ray would write a token to the home folder, which may be read-only.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    # Ray's API server asks three cloud metadata addresses where it runs, whatever the settings, and
    # nothing here needs it. If a release of Ray renames this method, `patch` fails before anything starts.
    with (
        patch("ray._private.node.Node.start_api_server"),
        patch("ray._private.node.Node.start_monitor"),  # the autoscaler, with no node to add
        patch("ray._private.node.Node.start_log_monitor"),  # a trial keeps its own log
        # The node's agent then starts as in a Ray without its dashboard, in half the time.
        patch("ray._private.utils.get_dashboard_dependency_error", ImportError),
        patch.dict(os.environ, WORKER_SETTINGS),
    ):
        ray.init(
            "local",
            _temp_dir=folder,
            _system_config=LOCAL_RAY,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
        )


def _join(address: str, plugin_modules: set[str]) -> None:
    """Every node runs the driver's copy of the code, whatever it has installed."""
    os.environ["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"  # `ray job submit` may bring a working folder too
    with tempfile.TemporaryDirectory() as code:
        for module in {"ral_ray", *plugin_modules}:
            _copy_module(module, Path(code))
        environment = {"working_dir": code, "env_vars": SWITCHES | WORKER_SETTINGS}
        try:
            ray.init(address, runtime_env=environment, log_to_driver=False, logging_level=logging.ERROR)
        except ConnectionError as error:
            raise UserError(
                f"no Ray cluster at '{address}'; RAY_ADDRESS=local runs on this machine"
            ) from error


def _copy_module(name: str, folder: Path) -> None:
    spec = find_spec(name)
    assert spec is not None
    for location in spec.submodule_search_locations or ():
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            location, folder / name, ignore=ignored, dirs_exist_ok=True, ignore_dangling_symlinks=True
        )
    if not spec.submodule_search_locations and spec.origin:
        shutil.copy(spec.origin, folder)

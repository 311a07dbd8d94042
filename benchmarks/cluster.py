"""How busy a sweep keeps a cluster's GPUs, and what a trial costs the driver.

    python -m benchmarks.cluster [slots] [driver]

The nodes and GPUs are logical ones on this machine, and the classifier only waits. `slots` takes about 10 GB.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import psutil

from benchmarks.measure import CHECKOUT, RAL_RAY
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.usage import describe_load
from ral_ray.util.process import keep_ray_on_loopback, silence_libraries

GPUS_PER_NODE = 4


@contextlib.contextmanager
def logical_cluster(nodes):
    silence_libraries()
    keep_ray_on_loopback()
    from ray.cluster_utils import Cluster

    with patch("ray._private.node.Node.start_api_server"):  # it would ask cloud metadata addresses
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
    try:
        for _ in range(nodes):
            cluster.add_node(
                num_cpus=GPUS_PER_NODE, num_gpus=GPUS_PER_NODE, memory=2**34, object_store_memory=2**27
            )
        yield cluster.address
    finally:
        cluster.shutdown()


def sweep(address, folder, trials, seconds):
    """Trials of one fit each. Returns the CPU seconds of the driver, and of its MLflow tracker."""
    config = {
        "output": "output",
        "datasets": ["hpo"],
        "strategies": ["random"],
        "seeds": list(range(trials)),
        "initial_size": 20,
        "budget": 0,
        "data": {"min_label_count": 400, "max_pool": 100, "max_validation": 50, "max_test": 50},
        "classifier": {"kind": "benchmarks.waiting:Waiting"},
        "options": {"seconds": seconds, "fits": str(folder / "fits.csv")},
    }
    (folder / "sweep.yaml").write_text(json.dumps(config))
    environment = os.environ | {"RAY_ADDRESS": address, "PYTHONPATH": str(CHECKOUT)}
    environment.pop("MLFLOW_TRACKING_URI", None)
    with (folder / "log").open("w") as log:
        command = [RAL_RAY, "run", "sweep.yaml"]
        driver = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT)
    os.waitid(os.P_PID, driver.pid, os.WEXITED | os.WNOWAIT)  # its times can still be read
    used = driver.cpu_times()
    if driver.wait():
        sys.exit((folder / "log").read_text())
    return pd.Series(
        {"driver": used.user + used.system, "tracker": used.children_user + used.children_system}
    )


def slots(nodes=8, trials=160, seconds=20):
    """A slot counts as busy only while the classifier's `fit` runs."""
    with logical_cluster(nodes) as address, tempfile.TemporaryDirectory() as scratch:
        sweep(address, folder := Path(scratch), trials, seconds)
        fits = pd.read_csv(folder / "fits.csv", names=["process", "start", "end"])
        output = RunFolder(str(folder / "output"))
        attempts = [each for record in output.records(output.manifest().trials) for each in record.attempts]
    count, queued, emptied = nodes * GPUS_PER_NODE, attempts[0].queued_at, fits.start.max()
    filled = fits.groupby("process").start.min().nsmallest(count).max()
    print(f"{trials} trials of about {seconds} s on {count} GPUs, in {fits.process.nunique()} trainers")
    for name, since in (("they were queued", queued), ("every slot had started", filled)):
        busy = (fits.end.clip(since, emptied) - fits.start.clip(since, emptied)).sum()
        print(f"  busy until the last started: {busy / count / (emptied - since):.1%}", end=" ")
        print(f"of the {emptied - since:.0f} s since {name}")
    print(f"  {describe_load(attempts)}", flush=True)


def driver(sizes=(200, 2000)):
    """What a sweep with one trial a GPU costs is taken off, since it would flatter the larger sweep."""
    used = {}
    with logical_cluster(1) as address:
        for trials in (GPUS_PER_NODE, *sizes):
            with tempfile.TemporaryDirectory() as scratch:
                started = time.perf_counter()
                used[trials] = sweep(address, Path(scratch), trials, seconds=0)
            line = f"{trials} trials in {time.perf_counter() - started:.0f} s; CPU: "
            line += ", ".join(f"{name} {seconds:.1f} s" for name, seconds in used[trials].items())
            if trials in sizes:
                each = 1000 * (used[trials] - used[GPUS_PER_NODE]) / (trials - GPUS_PER_NODE)
                line += f"; a further trial: driver {each.driver:.1f} ms, tracker {each.tracker:.1f} ms"
            print(line, flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or ("slots", "driver"):
        {"slots": slots, "driver": driver}[case]()

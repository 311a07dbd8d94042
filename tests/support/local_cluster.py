"""A Ray cluster of several nodes on this machine, whose parts a test can kill."""

import contextlib
import socket
import time
from unittest.mock import patch

import psutil
import ray
from ray._private.state import actors
from ray.cluster_utils import Cluster


@contextlib.contextmanager
def cluster_of(workers, **resources):
    """The head has no cores to give, so every trial runs on another node than the driver."""
    with patch("ray._private.node.Node.start_api_server"):  # it would ask cloud metadata addresses
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
    try:
        for _ in range(workers):
            cluster.add_node(**resources)
        ray.init(cluster.address, log_to_driver=False)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def living(role):
    """Ray's entries for the actors whose name starts with the role."""
    return [
        actor for actor in actors().values() if actor["State"] == "ALIVE" and actor["Name"].startswith(role)
    ]


def kill_actor(role):
    psutil.Process(living(role)[0]["Pid"]).kill()


def living_trials():
    """Tune gives its actors no names."""
    return [actor for actor in living("") if not actor["Name"]]


def kill_trial_process():
    psutil.Process(living_trials()[0]["Pid"]).kill()


def kill_node(cluster):
    node_id = living_trials()[0]["Address"]["NodeID"]
    cluster.remove_node(
        next(node for node in cluster.worker_nodes if node.node_id == node_id), allow_graceful=False
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def stop(server):
    """A process that the test started, and its children."""
    processes = [server, *server.children(recursive=True)]
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=10)


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(OSError):
            if condition():
                return
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.5)

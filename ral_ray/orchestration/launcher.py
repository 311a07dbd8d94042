"""What Ray's cluster launcher left on the head about the cluster that it is building."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import yaml


@dataclass(frozen=True)
class ClusterPlan:
    address: str | None = None  # None: start Ray on this machine, for this run alone
    workers: int = 0  # that should be there from the start
    worker_types: list[dict[str, float]] = field(default_factory=list)  # resources of nodes that may join


def cluster_plan() -> ClusterPlan:
    address = os.environ.get("RAY_ADDRESS") or None
    if address == "local":
        return ClusterPlan()
    path = Path.home() / "ray_bootstrap_config.yaml"
    config = yaml.safe_load(path.read_bytes()) if path.is_file() else None
    if not config:
        return ClusterPlan(address)
    types = config.get("available_node_types", {}).values()
    return ClusterPlan(
        address=address or "auto",
        workers=sum(kind.get("min_workers", 0) for kind in types),
        worker_types=[kind.get("resources", {}) for kind in types if kind.get("max_workers", 0) > 0],
    )

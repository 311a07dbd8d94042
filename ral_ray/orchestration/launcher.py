"""Reads what Ray's launchers left on the head: the plan of the cluster, and the uploaded code."""

import hashlib
import os
import sys
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import yaml

PACKAGE = Path(__file__).resolve().parents[1]
REQUIREMENTS = ("pyproject.toml", "constraints.txt")
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")
REFRESH = "run `ray rsync-up cluster.yaml` in your checkout"


@dataclass(frozen=True)
class ClusterPlan:
    address: str | None = None  # None: start Ray on this machine, for this run alone
    workers: int = 0  # that should be there from the start
    worker_types: list[dict[str, float]] = field(default_factory=list)  # resources of nodes that may join
    worker_addresses: list[str] = field(default_factory=list)  # known only for a lab's own machines

    @property
    def on_loopback(self) -> bool:
        return self.address is None or self.address.rpartition(":")[0] in LOOPBACK_HOSTS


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
        worker_types=[
            kind["resources"] for kind in types if kind.get("resources") and kind.get("max_workers")
        ],
        worker_addresses=config.get("provider", {}).get("worker_ips", []),
    )


def prepare_launch(script: Path, arguments: list[str]) -> list[str]:
    """Says which code runs, refuses it if it is known to be stale, and returns the arguments to use."""
    code = f"Code {fingerprint(PACKAGE)} in {PACKAGE}"
    if script.parent == Path.home().resolve():  # where `ray submit` puts it
        if reason := stale_reason(script, PACKAGE, Path(sys.prefix)):
            sys.exit(f"error: {reason}")
        code += f", last changed by an upload at {_upload_time(PACKAGE):%Y-%m-%d %H:%M:%S} UTC.\n"
        code += f"`ray submit` does not upload later edits: for those, {REFRESH}."
    print(code, flush=True)
    return _leave_job_folder(arguments)


def fingerprint(package: Path) -> str:
    """The same on any two machines that have the same code and presets."""
    digest = hashlib.sha256()
    for path in _code_files(package):
        digest.update(b"\0".join([path.relative_to(package).as_posix().encode(), path.read_bytes(), b""]))
    return digest.hexdigest()[:12]


def stale_reason(script: Path, package: Path, environment: Path) -> str | None:
    """The script is all that `ray submit` sends. It keeps its date, which tells two checkouts apart."""
    sent, held = ((path.read_bytes(), int(path.stat().st_mtime)) for path in (script, package / "launch.py"))
    if sent != held:
        return f"the code on the head is from another checkout or version; {REFRESH}"
    for name in REQUIREMENTS:
        installed = environment / name  # the copy that cluster/install.sh keeps
        if installed.is_file() and installed.read_bytes() != (package.parent / name).read_bytes():
            return f"{name} has changed since the nodes were set up; run `ray up cluster.yaml`"
    return None


def _code_files(package: Path) -> list[Path]:
    files = {*package.rglob("[!.]*"), *package.glob("presets/[!.]*")}  # rglob does not follow that link
    return sorted(path for path in files if path.is_file() and path.parent.name != "__pycache__")


def _upload_time(package: Path) -> datetime:
    # rsync copies a file's modification time, but the time of its status change is that of its arrival.
    return datetime.fromtimestamp(max(path.stat().st_ctime for path in _code_files(package)), UTC)


def _leave_job_folder(arguments: list[str]) -> list[str]:
    """Ray deletes the folder that `ray job submit --working-dir` makes, so results must not go there."""
    folder = Path.cwd()
    if folder.parent.name != "working_dir_files":
        return arguments
    os.chdir(Path.home())
    return [
        str(folder / word) if word.endswith((".yaml", ".yml")) and (folder / word).is_file() else word
        for word in arguments
    ]

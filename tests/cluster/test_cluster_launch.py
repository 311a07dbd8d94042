import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ral_ray.orchestration.launcher import (
    PACKAGE,
    REQUIREMENTS,
    cluster_plan,
    fingerprint,
    prepare_launch,
    stale_reason,
)


@pytest.fixture
def package(tmp_path):
    """A copy laid out as on a head, with the submitted script in `tmp_path`."""
    code = tmp_path / "code"
    for name in ("ral_ray", "configs"):
        shutil.copytree(PACKAGE.parent / name, code / name, symlinks=True)
    for name in REQUIREMENTS:
        shutil.copy(PACKAGE.parent / name, code)
    shutil.copy2(PACKAGE / "launch.py", tmp_path)
    return code / "ral_ray"


@pytest.mark.parametrize("edited", ["strategies/ral/dqn.py", "../configs/demo.yaml"])
def test_the_fingerprint_follows_code_and_presets_but_not_their_place(package, edited):
    (package / ".head-only").write_text("*")
    assert fingerprint(package) == fingerprint(PACKAGE)
    (package / edited).write_text("")
    assert fingerprint(package) != fingerprint(PACKAGE)


def test_a_script_from_another_checkout_is_refused(package, tmp_path):
    script = tmp_path / "launch.py"
    assert stale_reason(script, package, tmp_path) is None
    os.utime(script, (0, 0))
    assert "ray rsync-up" in stale_reason(script, package, tmp_path)


@pytest.mark.parametrize("name", REQUIREMENTS)
def test_requirements_that_were_uploaded_but_not_installed_are_refused(package, tmp_path, name):
    shutil.copy(package.parent / name, tmp_path)
    assert stale_reason(tmp_path / "launch.py", package, tmp_path) is None
    (package.parent / name).write_text("")
    assert "ray up" in stale_reason(tmp_path / "launch.py", package, tmp_path)


def test_a_checkout_runs_its_own_code_and_shadows_no_library(package, tmp_path):
    (package / "yaml.py").write_text("raise ImportError")
    command = [sys.executable, package / "launch.py", "demo", "seeds=[0,1]", "--dry-run"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.startswith(f"Code {fingerprint(package)} in {package}\n")


def test_a_job_keeps_its_config_but_leaves_the_folder_that_ray_deletes(tmp_path, monkeypatch):
    job = tmp_path / "working_dir_files" / "_ray_pkg_0"
    job.mkdir(parents=True)
    (job / "mine.yaml").touch()
    monkeypatch.chdir(job)
    monkeypatch.setenv("HOME", str(tmp_path))
    arguments = prepare_launch(job / "ral_ray/launch.py", ["mine.yaml", "seeds=[0]"])
    assert arguments == [str(job / "mine.yaml"), "seeds=[0]"]
    assert Path.cwd() == tmp_path


@pytest.mark.parametrize(
    ("address", "stays"),
    [
        ("local", True),
        ("127.0.0.1:6379", True),
        ("localhost:6379", True),
        ("auto", False),
        ("head:6379", False),
    ],
)
def test_only_a_run_here_or_at_a_loopback_address_is_kept_on_loopback(address, stays, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address)
    assert cluster_plan().on_loopback is stays

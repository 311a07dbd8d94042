import shutil
import subprocess
from pathlib import Path

import pytest
import ray
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from ral_ray.orchestration.launcher import cluster_plan

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("cluster/**/*.sh"))
each_launcher = pytest.mark.parametrize("name", ["cluster.yaml", "cluster/aws.yaml", "cluster/gcp.yaml"])


def with_defaults(name):
    return prepare_config(yaml.safe_load((ROOT / name).read_bytes()))


@each_launcher
def test_launcher_file_fits_rays_schema_and_requires_the_token(name):
    config = with_defaults(name)
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "security_group" not in config["provider"]
    assert "ray-wheels" not in str(config)  # Ray's default set-up installs a nightly build


@each_launcher
def test_only_code_is_uploaded_and_away_from_results(name):
    mounts = with_defaults(name)["file_mounts"]
    assert mounts == with_defaults("cluster.yaml")["file_mounts"]
    assert all(target.startswith("~/.ral-ray/") for target in mounts)
    assert all((ROOT / source).exists() for source in mounts.values())
    folders = {source for source in mounts.values() if (ROOT / source).is_dir()}
    assert folders == {"ral_ray", "configs", "cluster"}


@each_launcher
def test_the_driver_learns_the_plan_from_the_launcher(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    config = with_defaults(name)
    (tmp_path / "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(config))
    plan = cluster_plan()
    assert plan.address == "auto"
    if name == "cluster.yaml":
        assert plan.worker_addresses == config["provider"]["worker_ips"]
        assert (plan.workers, plan.worker_types) == (len(plan.worker_addresses), [])
    else:
        assert (plan.workers, plan.worker_types) == (1, [{"CPU": 8, "GPU": 1}])


def test_the_kuberay_job_names_our_ray_and_requires_the_token():
    cluster = yaml.safe_load((ROOT / "cluster/kuberay.yaml").read_bytes())["spec"]["rayClusterSpec"]
    assert cluster["rayVersion"].split(".")[:2] == ray.__version__.split(".")[:2]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"


@pytest.mark.parametrize("checker", [["bash", "-n"], ["shellcheck", "-x"]], ids=lambda words: words[0])
@pytest.mark.parametrize("script", SCRIPTS)
def test_scripts_are_well_formed(checker, script):
    if not shutil.which(checker[0]):
        pytest.skip(f"{checker[0]} is not installed")
    checked = subprocess.run([*checker, script], cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr

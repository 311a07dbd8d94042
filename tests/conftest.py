import os
from pathlib import Path

import pytest
from hypothesis import settings

from ral_ray.util.process import keep_ray_on_loopback, silence_libraries

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

# Models stay in the user's cache, while features get a cache of their own below.
user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
os.environ.setdefault("HF_HOME", str(user_cache / "huggingface"))
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ["RAY_ADDRESS"] = "local"
silence_libraries()
keep_ray_on_loopback()


@pytest.fixture(scope="session", autouse=True)
def feature_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpus():
    from small_runs import small_corpus

    return small_corpus()

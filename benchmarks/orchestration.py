"""What Ray, Tune and MLflow cost: the warm demo beside plain processes, and a run that labels nothing.

python -m benchmarks.orchestration [CHECKOUT_OF_ANOTHER_RELEASE]
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import RAL_RAY, measure
from ral_ray.features.cache import cache_folder

NO_LABELS = ["demo", "strategies=[random]", "seeds=[0]", "budget=0"]
WARM_UP = ["demo", "strategies=[ral]", "seeds=[0]", "budget=1"]


def main(other: str | None = None) -> None:
    ours = [RAL_RAY, "run"]
    theirs = ["env", f"PYTHONPATH={other}", *ours]
    plain = [sys.executable, "-m", "benchmarks.without_ray", str(len(os.sched_getaffinity(0)))]
    cases = {"warm-up": [*ours, *WARM_UP], "demo": [*ours, "demo"], "demo, plain": [*plain, "demo"]}
    cases["no labels"] = [*ours, *NO_LABELS]
    if other:
        cases |= {"warm-up, other": [*theirs, *WARM_UP], "demo, other": [*theirs, "demo"]}
        cases["no labels, other"] = [*theirs, *NO_LABELS]
    for name, command in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            found = measure(command, Path(folder), cache_folder().parent)
        print(f"{name}: {found.seconds:.0f} s, {found.peak_gb:.1f} GB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

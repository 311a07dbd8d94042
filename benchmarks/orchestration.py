"""What Ray, Tune and MLflow cost: the demo beside plain processes, and a run that labels nothing.

    python -m benchmarks.orchestration [CASE ...] [--other CHECKOUT_OF_ANOTHER_RELEASE]

Runs whose `results` are equal picked the same texts and got the same scores.
"""

import argparse
import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measure import RAL_RAY, measure
from ral_ray.features.cache import cache_folder

# Of a machine with 8 GB, Ray offers trials the 70% that its object store leaves.
SIXTEEN_CORES = json.dumps({"CPU": 16, "memory": int(0.7 * 8e9)})


def cases(other):
    """A warm-up fills the feature cache for the cases after it. A cold case starts with an empty one."""
    demo = [RAL_RAY, "run", "demo"]
    found = {
        "warm-up": [*demo, "strategies=[ral]", "seeds=[0]", "budget=1"],
        "demo": demo,
        "no-labels": [*demo, "strategies=[random]", "seeds=[0]", "budget=0"],
        "cold-demo": demo,
    }
    if other:
        found |= {f"other-{name}": ["env", f"PYTHONPATH={other}", *each] for name, each in found.items()}
    found["plain"] = [
        sys.executable,
        "-m",
        "benchmarks.without_ray",
        str(len(os.sched_getaffinity(0))),
        "demo",
    ]
    found["sixteen-cores"] = ["env", f"RAY_OVERRIDE_RESOURCES={SIXTEEN_CORES}", *demo]
    return found


def results_digest(output):
    scores = pd.read_csv(output / "curves.csv")[["labels", "macro_f1", "micro_f1", "validation_macro_f1"]]
    return hashlib.sha256((output / "picks.csv").read_bytes() + scores.to_csv().encode()).hexdigest()[:8]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"by default all: {', '.join(cases('CHECKOUT'))}")
    parser.add_argument("--other", type=lambda path: Path(path).resolve())
    arguments = parser.parse_args()
    commands = cases(arguments.other)
    for name in set(arguments.cases) - commands.keys():
        parser.error(f"no case {name}; those of another release need --other")
    for name in arguments.cases or commands:
        with tempfile.TemporaryDirectory() as folder:
            found = measure(commands[name], Path(folder), None if "cold" in name else cache_folder().parent)
            results = results_digest(Path(folder, "runs", "demo"))
        print(f"{name}: {found.seconds:.1f} s, {found.peak_gb:.2f} GB, results {results}", flush=True)


if __name__ == "__main__":
    main()

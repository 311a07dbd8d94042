"""Runs the preset `study` on each corpus, with a policy that never saw that corpus.

    python -m benchmarks.study DATA OUTPUT [--only NAME ...] [--local]

DATA is as for `benchmarks.classifier`. Each corpus gets a run in OUTPUT, and a stopped study goes on.
"""

import argparse
from pathlib import Path

from rich.console import Console

import ral_ray
from benchmarks.classifier import CORPORA, INITIAL
from ral_ray.experiment.pretraining.config import load_pretraining
from ral_ray.orchestration.pretrain import pretrain

SEEN = [dataset.name for dataset in load_pretraining("pretrain").datasets]  # by the shipped policy
OTHERS = "[hpo,hallmarks]"  # from which the policy for those corpora learns


def settings_of(name, data, output):
    labels, *limits = CORPORA[name]
    keys = ("min_label_count", "max_pool", "max_validation", "max_test")
    return {
        "output": str(output / name),
        "datasets": [name],
        "budget": labels - INITIAL,
        "data": dict(zip(keys, limits, strict=True), root=str(data)),
        "agent": {"policy": str(output / "policy/policy.json") if name in SEEN else None},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--local", action="store_true")
    given = parser.parse_args()
    if set(given.only) & set(SEEN):
        changes = [f"datasets={OTHERS}", f"data.root={given.data}", f"output={given.output / 'policy'}"]
        pretrain(load_pretraining("pretrain", changes), Console(markup=False), given.local)
    for name in given.only:
        ral_ray.run("study", local=given.local, **settings_of(name, given.data, given.output))


if __name__ == "__main__":
    main()

"""Times commands on small and large inputs. docs/performance.md describes the cases.

    python -m benchmarks.scale [GROUP ...]

Named groups replace their own rows in reports/scale.csv. The inputs are made from the hpo corpus.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import RAL_RAY, measure
from ral_ray.corpus.load import dataset_at, load_corpus
from ral_ray.corpus.settings import DataConfig

TABLE = Path("reports/scale.csv")
ONE_TRIAL = {"strategies": ["ral-plus"], "seeds": [0]}


class Scale:
    """Each public method is a group, and yields the name and the measurement of its cases."""

    def __init__(self, folder):
        self._folder, self._cache, self._runs = folder, folder / "cache", 0
        pool = load_corpus(dataset_at("hpo", {}), DataConfig(min_label_count=50)).splits["pool"]
        self._texts, self._labels = pool.texts.to_pylist(), pool.labels.tolil().rows

    def pool(self):
        for count in (20_000, 1_000_000):
            file = self._corpus(count)
            yield f"run, {count} texts, cold", self._run(file, warm=False, **ONE_TRIAL)
            yield f"inspect, {count} texts", self._command("inspect", file)

    def yelp(self):
        (folder := self._folder / "yelp").mkdir()
        businesses = (
            {"business_id": f"b{n}", "categories": f"Food, Kind {n % 1300}"} for n in range(150_000)
        )
        write_lines(folder / "yelp_academic_dataset_business.json", businesses)
        reviews = (
            {"review_id": f"r{n}", "business_id": f"b{n % 150_000}", "text": self._text(n, parts=4)}
            for n in range(2_000_000)
        )
        write_lines(folder / "yelp_academic_dataset_review.json", reviews)
        yield "inspect, 2000000 reviews", self._command("inspect", folder)

    def labels(self):
        for count in (700, 7000):
            file = self._corpus(20_000, splitting=round(count / 89))
            self._fill_cache(file)
            yield f"run, {count} labels, warm", self._run(file, budget=200, **ONE_TRIAL)

    def budget(self):
        self._fill_cache(file := self._corpus(20_000))
        for budget in (1000, 10_000):
            settings = {"budget": budget, "agent": {"window": budget // 20}}
            yield f"run, budget {budget}, warm", self._run(file, **settings, **ONE_TRIAL)

    def length(self):
        for parts, tokens in ((1, 51), (10, 512)):
            settings = {"budget": 200, "classifier": {"max_length": tokens}}
            file = self._corpus(2000, parts=parts)
            yield f"run, {tokens} tokens, cold", self._run(file, warm=False, **settings, **ONE_TRIAL)

    def commands(self):
        yield "--help", self._command("--help")
        yield "a mistyped key", self._command("run", "demo", "buget=5", status=1)
        yield "run study --dry-run", self._command("run", "study", "--dry-run")
        yield "run, no budget, 200 texts", self._run(self._corpus(200), budget=0, warm=False, **ONE_TRIAL)
        yield "report, 1 trial", self._command("report", f"runs/{self._runs}")
        trial = f"{self._corpus(200).stem}/ral-plus/seed0"
        yield "export", self._command("export", f"runs/{self._runs}", trial, "model")
        for count in (10, 20_000):
            arguments = ["model", self._corpus(count), "--out", f"{count}.jsonl"]
            yield f"predict, {count} texts", self._command("predict", *arguments)

    def _text(self, number, parts=1):
        """The number keeps it from being dropped as a repeat."""
        return " ".join(
            [*(self._texts[(number + at) % len(self._texts)] for at in range(parts)), str(number)]
        )

    def _corpus(self, count, parts=1, splitting=1):
        """One file with no splits. Each of hpo's 89 labels is split at random into `splitting`."""
        file, rng = self._folder / f"texts-{count}-{parts}-{splitting}.jsonl", np.random.default_rng(0)
        rows = (
            {
                "text": self._text(n, parts),
                "labels": [f"{c}-{draw}" for c in self._labels[n % len(self._labels)]],
            }
            for n, draw in enumerate(rng.integers(splitting, size=count))
        )
        return file if file.exists() else write_lines(file, rows)

    def _fill_cache(self, dataset):
        self._run(dataset, strategies=["uncertainty"], seeds=[0], budget=1)

    def _run(self, dataset, warm=True, **settings):
        self._runs += 1
        config = {"output": f"runs/{self._runs}", "datasets": [str(dataset)]} | settings
        (self._folder / "run.yaml").write_text(json.dumps(config))
        return measure([RAL_RAY, "run", "run.yaml"], self._folder, self._cache if warm else None)

    def _command(self, *arguments, status=0):
        return measure([RAL_RAY, *arguments], self._folder, status=status)


def write_lines(file, rows):
    with file.open("w") as lines:
        lines.writelines(f"{json.dumps(row)}\n" for row in rows)
    return file


def main(groups):
    rows = pd.read_csv(TABLE).to_dict("records") if groups and TABLE.exists() else []
    with tempfile.TemporaryDirectory() as folder:
        scale = Scale(Path(folder))
        for group in groups or [name for name in vars(Scale) if not name.startswith("_")]:
            rows = [row for row in rows if row["group"] != group]
            for case, measured in getattr(scale, group)():
                rows.append(
                    {"group": group, "case": case, "s": measured.seconds, "peak_gb": measured.peak_gb}
                )
                print(f"{case}: {measured.seconds:.1f} s, {measured.peak_gb:.1f} GB", flush=True)
            pd.DataFrame(rows).round(2).to_csv(TABLE, index=False)


if __name__ == "__main__":
    main(sys.argv[1:])

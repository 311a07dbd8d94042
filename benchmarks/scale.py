"""Times commands on small and large inputs. docs/performance.md describes the cases.

    python -m benchmarks.scale [GROUP ...]

Named groups replace their own rows in reports/scale.csv. The inputs are made from the hpo corpus.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.inputs import Inputs, write_lines
from benchmarks.measure import RAL_RAY, measure

TABLE = Path("reports/scale.csv")
ONE_TRIAL = {"strategies": ["ral-plus"], "seeds": [0]}


class Scale:
    """Each public method is a group, and yields the name and the measurement of its cases."""

    def __init__(self, folder):
        self._folder, self._cache, self._runs = folder, folder / "cache", 0
        self._inputs = Inputs(folder)

    def pool(self):
        for count in (20_000, 1_000_000):
            file = self._inputs.corpus(count)
            yield f"run, {count} texts, cold", self._run(file, warm=False, **ONE_TRIAL)
            yield f"inspect, {count} texts", self._command("inspect", file)

    def yelp(self):
        (folder := self._folder / "yelp").mkdir()
        businesses = (
            {"business_id": f"b{n}", "categories": f"Food, Kind {n % 1300}"} for n in range(150_000)
        )
        write_lines(folder / "yelp_academic_dataset_business.json", businesses)
        reviews = (
            {"review_id": f"r{n}", "business_id": f"b{n % 150_000}", "text": self._inputs.text(n, parts=4)}
            for n in range(2_000_000)
        )
        write_lines(folder / "yelp_academic_dataset_review.json", reviews)
        yield "inspect, 2000000 reviews", self._command("inspect", folder)

    def build(self):
        for count in (2000, 500_000):
            (source := self._folder / f"archive-{count}").mkdir()
            numbers = range(count)
            papers = {
                "arxiv_id": [f"{1501 + n % 12}.{10_000 + n // 12}" for n in numbers],
                "abstract": [self._inputs.text(n, parts=6) for n in numbers],
                "categories": [f"math.GT,kind.{n % 150}" for n in numbers],
            }
            table = pd.DataFrame(papers).assign(title="A title", created="2015-05-04")
            table.to_csv(source / "all.tsv.xz", sep="\t", compression={"method": "xz", "preset": 0})
            yield f"build, {count} papers", self._command("build", "arxiv", source, f"built-{count}")

    def labels(self):
        for count in (700, 7000):
            file = self._inputs.corpus(20_000, splitting=round(count / 89))
            self._fill_cache(file)
            yield f"run, {count} labels, warm", self._run(file, budget=200, **ONE_TRIAL)

    def budget(self):
        self._fill_cache(file := self._inputs.corpus(20_000))
        for budget in (1000, 10_000):
            settings = {"budget": budget, "agent": {"window": budget // 20}}
            yield f"run, budget {budget}, warm", self._run(file, **settings, **ONE_TRIAL)

    def length(self):
        for parts, tokens in ((1, 51), (10, 512)):
            settings = {"budget": 200, "classifier": {"max_length": tokens}}
            file = self._inputs.corpus(2000, parts=parts)
            yield f"run, {tokens} tokens, cold", self._run(file, warm=False, **settings, **ONE_TRIAL)

    def commands(self):
        yield "--help", self._command("--help")
        yield "a mistyped key", self._command("run", "demo", "buget=5", status=1)
        yield "run study --dry-run", self._command("run", "study", "--dry-run")
        yield (
            "run, no budget, 200 texts",
            self._run(self._inputs.corpus(200), budget=0, warm=False, **ONE_TRIAL),
        )
        yield "report, 1 trial", self._command("report", f"runs/{self._runs}")
        trial = f"{self._inputs.corpus(200).stem}/ral-plus/seed0"
        yield "export", self._command("export", f"runs/{self._runs}", trial, "model")
        for count in (10, 20_000):
            arguments = ["model", self._inputs.corpus(count), "--out", f"{count}.jsonl"]
            yield f"predict, {count} texts", self._command("predict", *arguments)

    def _fill_cache(self, dataset):
        self._run(dataset, strategies=["uncertainty"], seeds=[0], budget=1)

    def _run(self, dataset, warm=True, **settings):
        self._runs += 1
        config = {"output": f"runs/{self._runs}", "datasets": [str(dataset)]} | settings
        (self._folder / "run.yaml").write_text(json.dumps(config))
        return measure([RAL_RAY, "run", "run.yaml"], self._folder, self._cache if warm else None)

    def _command(self, *arguments, status=0):
        return measure([RAL_RAY, *arguments], self._folder, status=status)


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

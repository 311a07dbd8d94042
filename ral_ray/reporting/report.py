"""Writes a run's report: the page, its figures and its tables."""

import base64
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import yaml

from ral_ray.reporting import cells
from ral_ray.reporting.arms import find_arms
from ral_ray.reporting.canvas import make_palette, paper_style, render
from ral_ray.reporting.comparison import MEASURES
from ral_ray.reporting.figures import dataset_figures
from ral_ray.reporting.results import Results
from ral_ray.reporting.statistics import CONFIDENCE, MIN_SEEDS
from ral_ray.reporting.tables import all_tables, of_dataset
from ral_ray.util.spreadsheet import to_csv


def write_report(results: Results, folder: Path) -> None:
    """Writes `report.html`, `figures/` and `tables/` into an empty local folder."""
    for subfolder in ("figures", "tables"):
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
    arms = find_arms(results)
    tables = all_tables(results, arms)
    for name, table in tables.items():
        if name == "comparison" or not table.empty:
            (folder / "tables" / f"{name}.csv").write_bytes(to_csv(table))

    # Unfinished strategies get a colour too, so that resuming a run recolours nothing.
    palette = make_palette(results.trials.get("strategy", ()))
    sections = []
    with paper_style():
        for dataset, rivals in arms.items():
            own_tables = {name: of_dataset(table, dataset) for name, table in tables.items()}
            stem = file_stem(dataset)
            figures = {
                kind: _write_figure(render(figure), folder, f"figures/{kind}-{stem}")
                for kind, figure in dataset_figures(dataset, rivals, own_tables, palette)
            }
            if figures or not own_tables["ceilings"].empty:
                sections.append({"name": dataset, "stem": stem, "figures": figures, **_records(own_tables)})
    (folder / "report.html").write_text(_page(results, tables, sections), encoding="utf-8")


def file_stem(dataset: str) -> str:
    """Safe on any file system. A name that had to change gets a hash, so that no two datasets collide."""
    stem = re.sub(r"[^a-z0-9_-]+", "-", dataset.lower())[:40].strip("-")
    if stem and stem == dataset:
        return stem
    return f"{stem}-{hashlib.sha256(dataset.encode()).hexdigest()[:8]}".lstrip("-")


def _write_figure(files: dict[str, bytes], folder: Path, path: str) -> dict[str, str]:
    for suffix, content in files.items():
        (folder / f"{path}.{suffix}").write_bytes(content)
    return {"path": path, "png": base64.b64encode(files["png"]).decode()}


def _records(tables: dict[str, pd.DataFrame]) -> dict[str, list[dict[str, Any]]]:
    return {name: table.to_dict("records") for name, table in tables.items()}


def _page(results: Results, tables: dict[str, pd.DataFrame], sections: list[dict[str, Any]]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ral_ray.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        cells=cells, measures=MEASURES, confidence=f"{CONFIDENCE:.0%}", min_seeds=MIN_SEEDS
    )
    plain_config = json.loads(json.dumps(results.config, default=str))
    return environment.get_template("report.html").render(
        name=results.name,
        trials=len(results.trials),
        tables=_records(tables),
        sections=sections,
        config=yaml.safe_dump(plain_config, sort_keys=False, allow_unicode=True) if plain_config else "",
        versions=results.versions,
    )

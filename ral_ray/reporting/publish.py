"""Writes the files that people read, all of which can be rebuilt from the records."""

import base64
import json
import logging
import re
from collections.abc import Callable
from typing import Any

import jinja2
import pandas as pd
import yaml
from matplotlib.figure import Figure

from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.trials import slug
from ral_ray.reporting import latex, statistics, wording
from ral_ray.reporting.canvas import NothingToDraw, render
from ral_ray.reporting.comparison import MEASURES
from ral_ray.reporting.figures import OF_DATASET, OF_RUN
from ral_ray.reporting.measurements import LABEL_SCORES
from ral_ray.reporting.results import Results, load_results
from ral_ray.reporting.summary import headlines, overviews
from ral_ray.reporting.tables import of_dataset, usage_by_arm
from ral_ray.util.files import KEPT, Files, Ledger, publish_files
from ral_ray.util.spreadsheet import to_csv

MOST_LABELS_ON_PAGE = 200
_OF_ANY_DATASET = re.compile(rf"figures/({'|'.join(OF_DATASET)})-.*\.(png|pdf)|tables/comparison-.*\.tex")

Contents = dict[str, bytes | None]  # by file name; None for a file that has no data


def publish(folder: RunFolder) -> Results:
    results = load_results(folder.store.address)
    write_report(results, folder.store)
    return results


def write_report(results: Results, files: Files) -> None:
    """Also deletes the files of an earlier report that now have no data."""
    contents: Contents = dict.fromkeys(filter(_OF_ANY_DATASET.fullmatch, Ledger(files).digests))
    contents |= _tables(results)
    for kind, draw in OF_RUN.items():
        contents |= _figure(f"figures/{kind}", draw, results)
    for dataset in results.arms:
        for kind, draw_dataset in OF_DATASET.items():
            contents |= _figure(f"figures/{kind}-{_stem(dataset)}", draw_dataset, results, dataset)
    contents["report.html"] = _page(results, contents).encode()
    present = {name: content for name, content in contents.items() if content is not None}
    if kept := publish_files(files, present, obsolete=contents.keys() - present.keys()):
        names = ", ".join(kept) if len(kept) <= 3 else f"{len(kept)} files in {KEPT}/"
        logging.getLogger("ral_ray").warning(
            "Files that were edited, or not written by this release, made way for the report. See %s", names
        )


def _stem(dataset: str) -> str:
    return slug(dataset, plain="[a-z0-9_-]{1,40}")


def _tables(results: Results) -> Contents:
    always = {"curves.csv": results.curves, "picks.csv": results.picks}
    always["tables/comparison.csv"] = results.comparison
    others = {f"tables/{name}.csv": table for name, table in results.tables.items()}
    others["ceilings.csv"] = results.with_grid_columns(results.ceilings)
    contents: Contents = {
        name: to_csv(table) if name in always or not table.empty else None
        for name, table in (others | always).items()
    }
    contents["tables/overview.tex"] = None if results.comparison.empty else latex.overview(results).encode()
    for dataset, rows in results.shown["comparison"].groupby("dataset"):
        contents[f"tables/comparison-{_stem(dataset)}.tex"] = latex.ranking(rows).encode()
    return contents


def _figure(path: str, draw: Callable[..., Figure], *arguments: Any) -> Contents:
    try:
        files: Contents = {**render(draw(*arguments))}
    except NothingToDraw:
        files = dict.fromkeys(["png", "pdf"])
    return {f"{path}.{suffix}": content for suffix, content in files.items()}


def _page(results: Results, contents: Contents) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ral_ray.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    images = {
        name.removesuffix(".png"): base64.b64encode(content).decode()
        for name, content in contents.items()
        if content and name.endswith(".png")
    }
    environment.globals.update(wording=wording, statistics=statistics, measures=MEASURES, images=images)
    environment.globals.update(confidence=f"{statistics.CONFIDENCE:.0%}")
    tables = {name: table for name, table in results.shown.items() if name != "labels"}
    tables["usage"] = usage_by_arm(results.usage)
    sections = [
        {"name": dataset, "stem": _stem(dataset), **_labels(results, dataset)}
        | {name: _records(of_dataset(table, dataset)) for name, table in tables.items() if name != "ranks"}
        for dataset in results.arms
    ]
    plain_config = json.loads(json.dumps(results.config, default=str))
    return environment.get_template("report.html").render(
        name=results.name,
        trials=len(results.trials),
        load=results.load,
        headlines=headlines(results),
        overviews=list(overviews(results)),
        tables={name: _records(table) for name, table in tables.items()},
        sections=[each for each in sections if each["comparison"] or each["ceilings"] or each["classes"]],
        config=yaml.safe_dump(plain_config, sort_keys=False, allow_unicode=True) if plain_config else "",
        versions=results.versions,
    )


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.to_dict("records")


def _labels(results: Results, dataset: str) -> dict[str, Any]:
    """The scores per label of the arm with the highest macro-F1, beside those of its baseline."""
    scores = of_dataset(results.shown["labels"], dataset)
    if scores.empty:
        return {"labels": []}
    ranking = of_dataset(results.shown["comparison"], dataset)
    best = ranking.loc[ranking["macro_f1"].idxmax()]
    scores = scores[scores["setting"] == best["setting"]]
    by_arm = {
        wording.arm_name(*arm): rows.set_index("label")
        for arm, rows in scores.groupby(["strategy", "update_size"], dropna=False)
    }
    arms = [name for name in (wording.strategy(best), wording.baseline(best)) if name in by_arm]
    frequent = by_arm[arms[0]]["test_texts"].nlargest(MOST_LABELS_ON_PAGE) if arms else {}
    rows = [
        (label, count, [by_arm[arm].at[label, score] for arm in arms for score in LABEL_SCORES])
        for label, count in frequent.items()
    ]
    return {"labels": rows, "label_arms": arms, "label_setting": best["setting"]}

"""Writes the files that people read, all of which can be rebuilt from the records."""

import tempfile
from pathlib import Path

from ral_ray.errors import UserError
from ral_ray.experiment.folder import MANIFEST, RunFolder
from ral_ray.reporting.report import write_report
from ral_ray.reporting.results import Results
from ral_ray.reporting.tabulate import picks, tabulate
from ral_ray.util.spreadsheet import to_csv


def publish(folder: RunFolder) -> Results:
    if (manifest := folder.manifest()) is None:
        raise UserError(f"{folder.store.address} is not a run's output: it has no {MANIFEST}")
    records = list(folder.records(manifest.trials))
    results = tabulate(manifest, records)
    folder.store.write("curves.csv", to_csv(results.curves))
    folder.store.write("picks.csv", to_csv(picks(records)))
    if not results.ceilings.empty:
        folder.store.write("ceilings.csv", to_csv(results.ceilings))
    with tempfile.TemporaryDirectory() as draft:
        write_report(results, Path(draft))
        for path in Path(draft).rglob("*.*"):
            folder.store.write(path.relative_to(draft).as_posix(), path.read_bytes())
    return results

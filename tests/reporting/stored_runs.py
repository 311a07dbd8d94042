"""The runs that release 0.1.0 stored, as quick and real input for the report and for MLflow."""

import json
import tarfile
from itertools import product
from pathlib import Path

from ral_ray.experiment.folder import RunFolder


def unpack(folder):
    """The finished run and the unfinished one, which have the same config."""
    with tarfile.open(Path(__file__).parents[1] / "released" / "0.1.0.tar.xz") as archive:
        runs = [member for member in archive if member.name.startswith(("./finished", "./unfinished"))]
        archive.extractall(folder, runs, filter="data")
    return RunFolder(str(folder / "finished")), RunFolder(str(folder / "unfinished"))


def trial_named(folder, name):
    return next(trial for trial in folder.manifest().trials if trial.name == name)


def edit_json(folder, name, change):
    stored = json.loads(folder.store.read(name))
    change(stored)
    folder.store.write(name, json.dumps(stored).encode())


def as_grid(folder):
    """Its trials in 2 x 2 x 2 cells. A large budget adds 0.1 to macro-F1, and a high gamma 0.01."""
    manifest, trials = folder.manifest(), []
    for record, pool, budget, gamma in product(
        folder.records(manifest.trials), (50, 60), (30, 200), (0.5, 0.9)
    ):
        name = record.trial.strategy
        if name == "ral" or (name in ("random", "ral-plus") and gamma == 0.5):
            cell = {"data.max_pool": pool, "budget": budget} | (
                {"agent.gamma": gamma} if name == "ral" else {}
            )
            method = record.trial.method.model_copy(update={"budget": budget})
            trials.append(trial := record.trial.model_copy(update={"cell": cell, "method": method}))
            gain = 0.1 * (budget == 200) + 0.01 * (gamma == 0.9)
            rounds = [each.model_copy(update={"macro_f1": each.macro_f1 + gain}) for each in record.rounds]
            stored = record.model_copy(update={"trial": trial, "rounds": rounds})
            folder.store.write(f"{trial.folder}/trial.json", stored.model_dump_json().encode())
    corpora = {trial.corpus: manifest.corpora["reports"] for trial in trials}
    folder.write_manifest(manifest.model_copy(update={"trials": trials, "corpora": corpora}))
    return folder

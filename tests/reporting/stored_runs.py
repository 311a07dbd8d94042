"""The runs that release 0.1.0 stored, as quick and real input for the report and for MLflow."""

import json
import tarfile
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

"""Usage: resumed.py STOPPED RESUMED UNDISTURBED, the outputs of one config."""

import sys

import pandas as pd

from ral_ray.experiment.folder import RunFolder

if __name__ == "__main__":
    folders = [RunFolder(output) for output in sys.argv[1:3]]
    stopped, resumed = (list(folder.records(folders[1].manifest().trials)) for folder in folders)
    assert any(record.rounds and not record.finished for record in stopped), "no trial was under way"
    for before, after in zip(stopped, resumed, strict=True):
        for earlier, later in zip(before.rounds, after.rounds, strict=False):
            assert earlier.finished_at == later.finished_at, f"round {later.round} ran again"
    for name in ("picks.csv", "curves.csv"):
        tables = (pd.read_csv(f"{output}/{name}").filter(regex="^(?!.*_seconds$)") for output in sys.argv[2:])
        pd.testing.assert_frame_equal(*tables, check_exact=True)
    kept, total = (sum(len(record.rounds) for record in records) for records in (stopped, resumed))
    print(f"{kept} of {total} rounds were kept")

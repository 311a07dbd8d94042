import pandas as pd
import pytest
from small_runs import FINETUNE, Run, play, settings

from ral_ray.experiment.config_file import preset_names
from ral_ray.experiment.folder import RunFolder


@pytest.mark.presets
@pytest.mark.parametrize("preset", [name for name in preset_names() if name.startswith("small-")])
def test_a_small_preset_completes_from_one_initial_set(preset, tmp_path):
    run = Run(tmp_path, {"extends": preset, "output": "runs/small"}, "seeds=[0]").finish()
    folder = RunFolder(str(run.output))
    assert all(record.finished for record in folder.records(folder.manifest().trials))
    initial = pd.read_csv(run.output / "picks.csv").query("round == 0")
    assert (initial.groupby("dataset").id.nunique() == 100).all()


@pytest.mark.train
def test_two_processes_fine_tune_the_ceiling_as_well_as_one(tmp_path, corpus):
    config = settings(strategies=["random"], ceiling=True, resources={"ceiling_workers": 2})
    config["classifier"] |= FINETUNE | {"epochs": 8}
    run = Run(tmp_path, config).finish()
    folder = RunFolder(str(run.output))
    random, ceiling = folder.records(folder.manifest().trials)
    [together], [alone] = ceiling.rounds, play(ceiling.trial, corpus)
    assert together.labels == 600 and together.node == ""
    assert together.validation_loss == pytest.approx(alone.validation_loss, rel=0.1)
    assert together.macro_f1 > random.rounds[-1].macro_f1 + 0.15
    assert pd.read_csv(run.output / "ceilings.csv").macro_f1.tolist() == [pytest.approx(together.macro_f1)]

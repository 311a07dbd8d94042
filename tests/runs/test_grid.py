import pandas as pd
import pytest
import yaml
from rich.console import Console
from small_runs import outcome, play, settings, small_corpus, trial

from ral_ray import export_trial
from ral_ray.errors import UserError
from ral_ray.experiment.config_file import load_experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.trials import plan_trials
from ral_ray.orchestration.run import run_experiment


@pytest.fixture
def load(tmp_path):
    def loaded(*overrides, **changes):
        config = settings(output=str(tmp_path / "run"), **{"strategies": ["random"]} | changes)
        (tmp_path / "grid.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return load_experiment(str(tmp_path / "grid.yaml"), overrides)

    return loaded


def names(experiment):
    return [planned.name for planned in plan_trials(experiment)]


def test_a_strategy_runs_once_for_each_value_of_the_keys_that_it_reads(load):
    grid = {"initial_size": [10, 20], "rankers.cal.neighbours": [3, 5]}
    variants = {"fixed": {"strategy": "random", "initial_size": 7}}
    assert names(load(strategies=["cal", "random", "fixed"], grid=grid, variants=variants)) == [
        "hpo/cal-u15/initial_size=10,rankers.cal.neighbours=3/seed0",
        "hpo/random-u15/initial_size=10/seed0",
        "hpo/fixed-u15/seed0",
        "hpo/cal-u15/initial_size=10,rankers.cal.neighbours=5/seed0",
        "hpo/cal-u15/initial_size=20,rankers.cal.neighbours=3/seed0",
        "hpo/random-u15/initial_size=20/seed0",
        "hpo/cal-u15/initial_size=20,rankers.cal.neighbours=5/seed0",
    ]


def test_whether_a_key_is_read_can_depend_on_the_cell(load):
    trials = plan_trials(load(grid={"classifier.kind": ["frozen", "finetune"], "classifier.epochs": [1, 2]}))
    assert [planned.cell.get("classifier.epochs") for planned in trials] == [None, 1, 2]


def test_a_mapping_varies_keys_together(load):
    grid = {"classifier": [{"model": "a", "max_length": 16}, {"model": "b"}]}
    found = [planned.method.classifier for planned in plan_trials(load(grid=grid))]
    assert [(each.model, each.max_length) for each in found] == [("a", 16), ("b", 24)]


def test_how_a_grid_is_written_changes_no_trial(load):
    written = load(grid={"initial_size": [10], "classifier.kernel.ridge": [1, 2]})
    typed = load("grid.classifier.kernel.ridge=[1.0,2.0]", "grid.initial_size=[10]")
    assert [t.folder for t in plan_trials(written)] == [t.folder for t in plan_trials(typed)]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"inital_size": [1]}, "did you mean 'initial_size'"),
        ({"classifier.modle": ["a"]}, "unknown key 'classifier.modle'"),
        ({"agent.gama": [0.5]}, "did you mean 'gamma'"),
        ({"agent.gamma": [0.5]}, "changes nothing in any strategy"),
        ({"seeds": [[0], [1]]}, "outside the grid"),
        ({"initial_size": 20}, "grid.initial_size: .* valid list"),
        ({"initial_size": []}, "at least 1"),
        ({"initial_size": [5, 5]}, "listed twice"),
        ({"initial_size": [5, 0]}, "initial_size: .* greater than 0"),
        ({"initial_size": list(range(1, 200)), "budget": list(range(200))}, "the limit is"),
    ],
)
def test_a_wrong_grid_is_refused(load, grid, message):
    with pytest.raises(UserError, match=message):
        load(grid=grid)


def test_an_override_does_not_lose_to_the_grid_in_silence(load):
    with pytest.raises(UserError, match=r"write grid.budget=\[VALUE\]"):
        load("budget=5", grid={"budget": [1, 2]})


def test_a_cell_equals_its_own_sweep_and_the_grid_grows(load, tmp_path):
    def run(pools, **changes):
        grid = {"data.max_pool": pools, "initial_size": [10, 25]}
        experiment = load(**{"strategies": ["random", "margin"], "budget": 15, "grid": grid} | changes)
        run_experiment(experiment, Console(quiet=True), local=True)
        folder = RunFolder(experiment.output)
        return {record.trial.name: record for record in folder.records(folder.manifest().trials)}

    first, grown = run([200]), run([300])
    assert len(grown) == 8 and all(grown[name] == record for name, record in first.items())
    name = "hpo/margin-u15/data.max_pool=200,initial_size=25/seed0"
    alone = play(trial("margin", initial_size=25, budget=15), small_corpus(max_pool=200))
    assert outcome(grown[name].rounds) == outcome(alone)
    export_trial(tmp_path / "run", name, tmp_path / "model")

    curves = pd.read_csv(tmp_path / "run/curves.csv")
    starts = curves[curves["round"] == 0].groupby(["data.max_pool", "initial_size"])
    assert starts.size().tolist() == [2] * 4 and starts["labels"].mean().tolist() == [10, 25, 10, 25]
    with pytest.raises(UserError, match="budget is 20"):
        run([400], budget=20)
    with pytest.raises(UserError, match="not gain or lose keys"):
        run([], grid={"initial_size": [10]})

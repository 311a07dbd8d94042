import subprocess
import sys

import pytest

from ral_ray.cli import main
from ral_ray.experiment.config_file import load_experiment, preset_names
from ral_ray.experiment.trials import plan_trials


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "budgte=5"], "unknown key 'budgte'; did you mean 'budget'?"),
        (["demo", "classifier.modle=x"], "unknown key 'classifier.modle'; did you mean 'model'?"),
        (["demo", "agent.gama=1"], "unknown key 'agent.gama'; did you mean 'gamma'?"),
        (["demo", "agent.gamma=2"], "agent.gamma: Input should be less than or equal to 1"),
        (["demo", "rankers.dal.max_step=1"], "unknown key 'rankers.dal.max_step'; did you mean 'max_steps'?"),
        (["demo", "rankers.dla.max_steps=1"], "unknown ranker 'dla'"),
        (["demo", "strategies=[json:Absent]"], "has no attribute 'Absent'"),
        (["demo", "strategies=[json:JSONDecoder]"], "no subclass of Ranker or QueryStrategy"),
        (["demo", "datasets=[{path: hpo, nmae: x}]"], "did you mean 'name'?"),
        (["demo", "strategies=[randon]"], "unknown strategy 'randon'; did you mean 'random'?"),
        (["demo", "classifier.kind=fine"], "unknown classifier 'fine'"),
        (["demo", "agent.rankers=[random]"], "unknown ranker 'random'"),
        (["demo", "variants.x={strategy: ral, budgte: 1}"], "unknown key 'variants.x.budgte'"),
        (["demo", "variants.ral={strategy: random}"], "name of a built-in strategy"),
        (["demo", "datasets=[nowhere.csv]"], "nowhere.csv: no such file"),
        (["demo", "datasets=[hpo,hpo]"], "two have the same name"),
        (["demo", "strategies=[absent:Ranker]"], "no module named 'absent'"),
        (["demo", "agent.policy=absent"], "agent.policy: no such file"),
        (["demo", "agent.transfer_from=other"], "agent.transfer_from"),
        (["demo", "strategies=[ral]", "agent.greedy=true"], "greedy needs a policy"),
        (["demo", "strategies=[ral,x]", "variants.x={strategy: ral, agent: {learned_by: ral}}"], "in pairs"),
        (["demo", "strategies=[coinflip,ral]", "seeds=[0,1]", "agent.learned_by=coinflip"], "must train"),
        (["demo", "seeds=[1,1]"], "'1' is listed twice"),
        (["demo", "budget=-1"], "budget: Input should be greater than or equal to 0"),
        (["demo", "resources.trainer_gpus=1.5"], "a fraction of one GPU, or a whole number"),
        (["demo", "seeds=[0,", "1]"], "not valid YAML"),
        (["demo", "budget"], "not KEY=VALUE"),
        (["dmeo"], "did you mean 'demo'?"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing_behind(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as exit:
        main(["run", *arguments])
    [line] = capsys.readouterr().err.splitlines()
    assert exit.value.code == 1 and message in line
    assert not list(tmp_path.iterdir())


def test_checking_a_config_imports_nothing_heavy():
    code = """
import sys
from ral_ray.cli import app
app(["run", "paper-main", "--dry-run"], standalone_mode=False)
print(sorted({"ray", "mlflow", "torch", "transformers"} & set(sys.modules)))
"""
    lines = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert lines[-1] == "[]"
    assert any(line.startswith("60 trials") for line in lines)
    assert "/ral/" in lines[1], "the longest trials are listed first, as they start"


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_is_valid_and_has_its_own_output(preset):
    assert load_experiment(preset).output == f"runs/{preset}"
    if preset.startswith("paper-"):
        assert (
            load_experiment(preset.replace("paper-", "small-")).strategies
            == load_experiment(preset).strategies
        )


def test_update_sizes_multiply_only_strategies_without_an_agent():
    trials = plan_trials(
        load_experiment("demo", ["strategies=[ral,dal]", "update_sizes=[25,100]", "seeds=[4]"])
    )
    assert [trial.name for trial in trials] == ["hpo/ral/seed4", "hpo/dal-u25/seed4", "hpo/dal-u100/seed4"]


def test_a_variant_changes_only_what_it_names():
    linear = load_experiment("paper-2022", ["classifier.epochs=2"]).method("random-linear")
    assert (linear.strategy, linear.budget) == ("random", 2000)
    assert (linear.classifier.head, linear.classifier.epochs, linear.classifier.max_length) == (
        "linear",
        2,
        512,
    )


def test_odd_names_get_distinct_folders_inside_the_output():
    names = ["..", "a/b", "a-b", "A-b", "a b"]
    entries = ",".join(f"{{path: hpo, name: '{name}'}}" for name in names)
    trials = plan_trials(load_experiment("demo", [f"datasets=[{entries}]"]))
    assert len({trial.folder.lower() for trial in trials}) == len(trials)
    assert all(trial.folder.count("/") == 2 and ".." not in trial.folder for trial in trials)

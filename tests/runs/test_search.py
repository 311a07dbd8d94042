import contextlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
from rich.console import Console
from small_runs import Run, settings

import ral_ray
from ral_ray.classifiers.base import Classifier
from ral_ray.experiment.config_file import checked_experiment, load_experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.rounds import Round, TrialRecord
from ral_ray.experiment.sweep import Sweep
from ral_ray.experiment.tuning import is_whole, validation_area
from ral_ray.orchestration.search import Search

SPACE = {
    "classifier.kernel.ridge": {"low": 0.01, "high": 100, "log": True},
    "rankers.cal.neighbours": [1, 3, 9],
}


def config(output, **search):
    search = {"space": SPACE, "samples": 6, "batch": 3, "seeds": [7], "rungs": 2} | search
    return settings(output=str(output), strategies=["cal", "random"], budget=45, search=search)


def searched(output, corpus, kind=Sweep, **search):
    experiment = checked_experiment(config(output, **search))
    winner = Search(experiment, {"hpo": corpus}, RunFolder(str(output)), Console(quiet=True)).winner(kind)
    return winner, pd.read_csv(output / "search/candidates.csv")


@pytest.fixture(scope="module")
def unbroken(corpus, tmp_path_factory):
    return searched(tmp_path_factory.mktemp("search"), corpus)


def test_the_area_is_the_mean_height_up_to_a_number_of_labels():
    points = [(10, 0.2), (20, 0.4), (60, 0.8)]
    rounds = [Round.model_construct(labels=labels, validation_macro_f1=f1) for labels, f1 in points]
    record = TrialRecord.model_construct(rounds=rounds)
    assert [validation_area(record, labels) for labels in (10, 20, 40)] == pytest.approx([0.2, 0.3, 13 / 30])


def test_poor_settings_stop_early_and_the_best_of_the_rest_wins(unbroken):
    winner, table = unbroken
    assert len(table) == 6 and set(table.state) == {"complete", "stopped"}
    first = table[table.number <= 3]
    assert first[first.state == "complete"].number.tolist() == [first.number[first.area_1.idxmax()]]
    assert winner == pytest.approx(table.loc[table.area_2.idxmax(), list(SPACE)].to_dict())


def test_test_labels_change_nothing(unbroken, corpus, tmp_path):
    test = corpus.splits["test"]
    shuffled = replace(test, labels=test.labels[np.random.default_rng(0).permutation(len(test))])
    winner, table = searched(tmp_path, replace(corpus, splits=corpus.splits | {"test": shuffled}))
    assert winner == unbroken[0] and table.equals(unbroken[1])
    rounds = [
        each for file in tmp_path.rglob("trial.json") for each in json.loads(file.read_text())["rounds"]
    ]
    assert len(rounds) == sum(4 if state == "complete" else 2 for state in table.state)
    assert np.isnan([each["macro_f1"] for each in rounds]).all()


def test_a_search_stopped_again_and_again_ends_like_an_unbroken_one(unbroken, corpus, tmp_path):
    class Stopping(Sweep):
        rounds = 0

        def heard(self, trial, step):
            Stopping.rounds += 1
            if Stopping.rounds % 5 == 0:
                raise KeyboardInterrupt

    while True:
        try:
            winner, table = searched(tmp_path, corpus, Stopping)
            break
        except KeyboardInterrupt:
            pass
    assert winner == unbroken[0] and table.equals(unbroken[1])
    assert Stopping.rounds == sum(4 if state == "complete" else 2 for state in table.state)


def test_no_setting_is_tried_twice_and_one_that_fails_loses(corpus, tmp_path):
    space = {"classifier.max_length": [16, 24], "classifier.model": [settings()["classifier"]["model"]]}
    _, table = searched(tmp_path, corpus, space=space, batch=1, rungs=1)
    assert sorted(table["classifier.max_length"]) == [16, 24]
    space = {"classifier.kind": ["frozen", "test_search:Broken"]}
    winner, table = searched(tmp_path, corpus, space=space)
    assert winner == {"classifier.kind": "frozen"} and table.state.tolist() == ["complete", "failed"]


class Broken(Classifier):
    fit = predict = represent = state = restore = None


def test_the_winner_is_tested_on_new_seeds_against_a_baseline_with_its_classifier(tmp_path):
    results = ral_ray.run(config(tmp_path, samples=2), local=True, quiet=True)
    assert set(results.curves.seed) == {0}
    assert set(results.curves.strategy) == {"cal", "random", "cal-tuned", "random-tuned"}
    assert results.trials.set_index("strategy").baseline["cal-tuned"] == "random-tuned"
    winner, folder = json.loads((tmp_path / "search/winner.json").read_text()), RunFolder(str(tmp_path))
    [tuned] = [trial.method for trial in folder.manifest().trials if trial.strategy == "cal-tuned"]
    assert winner["settings"].items() <= tuned.in_effect().items()
    assert ral_ray.run(config(tmp_path, samples=2), local=True, quiet=True).curves.equals(results.curves)


@pytest.mark.faults
def test_on_ray_a_killed_search_finds_the_same_winner(unbroken, tmp_path):
    killed = Run(tmp_path, config("run"))
    killed.wait_for_rounds(3)
    for process in [killed.process, *killed.process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    Run(tmp_path, config("run")).finish()
    assert pd.read_csv(tmp_path / "run/search/candidates.csv").equals(unbroken[1])


def test_a_range_is_whole_if_the_setting_is():
    space = [
        "search.space.agent.window={low: 5, high: 9}",
        "search.space.classifier.kernel.ridge={low: 1, high: 9}",
    ]
    experiment = load_experiment("demo", ["strategies=[ral]", *space])
    assert [is_whole(experiment, *each) for each in experiment.search.space.items()] == [True, False]


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"seeds": [0, 5]}, "0 is also in seeds"),
        ({"space": {"budget": [1, 2]}}, "not a key under"),
        ({"space": {"agent.gamma": [0.5]}}, "changes nothing in cal"),
        ({"space": {"rankers.cal.neighbors": [1]}}, "did you mean 'neighbours'"),
        ({"space": {"rankers.cal.neighbours": {"low": 0, "high": 3}}}, "greater than 0"),
        ({"space": {"rankers.cal.neighbours": {"low": 3, "high": 3}}}, "low must be below high"),
        ({"space": {"rankers.cal.neighbours": {"min": 1, "max": 3}}}, "takes a list of values, or a range"),
        ({"space": {"rankers.cal.neighbours": 3}}, "takes a list of values, or a range"),
        ({"datasets": ["hop"]}, "no dataset is named 'hop'"),
        ({"strategy": "call"}, "did you mean 'cal'"),
        ({"sample": 3}, "did you mean 'samples'"),
    ],
)
def test_a_wrong_search_is_refused(search, message):
    with pytest.raises(ral_ray.UserError, match=message):
        checked_experiment(config("unused", **search))

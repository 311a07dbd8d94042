"""A first fit is made once for all trials that share it, and a long one goes on after an interruption."""

import numpy as np
import pytest
from small_runs import FINETUNE, fit, trainer

from ral_ray.classifiers.finetune import training
from ral_ray.classifiers.finetune.optimiser import Optimiser
from ral_ray.classifiers.snapshots import Snapshots


@pytest.fixture
def steps(monkeypatch):
    """Counts the optimiser's steps, and is interrupted at the number that is put in `stop`."""
    counts, step = {"taken": 0, "stop": None}, Optimiser.step

    def counted(*arguments):
        if counts["taken"] == counts["stop"]:
            raise KeyboardInterrupt
        counts["taken"] += 1
        return step(*arguments)

    monkeypatch.setattr(Optimiser, "step", counted)
    return counts


def fitted(corpus, files, counts=(20,), **changes):
    learner = trainer(corpus, **FINETUNE | {"epochs": 4, "batch_size": 10} | changes)
    if files is not None:
        learner.use_snapshots(Snapshots(files.get, files.__setitem__, "fit-"))
    return [fit(learner, corpus, count) for count in counts], learner.probabilities(np.arange(50)).tolist()


@pytest.mark.parametrize("recipe", ["paper", "residual"])
def test_a_second_trial_takes_over_the_first_fit_and_goes_on_alike(corpus, steps, recipe):
    files = {}
    first = fitted(corpus, files, (20, 30), recipe=recipe)
    steps["taken"] = 0
    assert fitted(corpus, files, (20, 30), recipe=recipe) == first
    assert steps["taken"] == first[0][1].optimiser_steps and len(files) == 1


@pytest.mark.parametrize("changes", [{"counts": (19,)}, {"learning_rate": 2e-3}, {"max_length": 12}])
def test_another_fit_is_not_taken_for_it(corpus, changes):
    fitted(corpus, files := {})
    assert fitted(corpus, files, **changes) == fitted(corpus, None, **changes)


def test_an_interrupted_fit_loses_only_its_last_epoch(corpus, steps, monkeypatch):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_SNAPSHOTS", 0)
    whole, files = fitted(corpus, None), {}
    steps |= {"taken": 0, "stop": 5}
    with pytest.raises(KeyboardInterrupt):
        fitted(corpus, files)
    steps |= {"taken": 0, "stop": None}
    assert fitted(corpus, files) == whole
    assert steps["taken"] == 4

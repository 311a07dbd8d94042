"""The paper's agent, run greedily with the policy of another seed."""

import numpy as np
import pytest
from safetensors.numpy import load, save
from small_runs import Run, bought, play, settings, trial

from ral_ray.experiment.folder import RunFolder
from ral_ray.strategies.ral.strategy import Ral

GREEDY = {"greedy": True, "learned_by": "ral-nostrats"}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    config = settings(
        strategies=["ral-nostrats", "greedy"],
        seeds=[0, 1],
        agent={"epsilon_steps": 2500},
        variants={"greedy": {"strategy": "ral-nostrats", "agent": GREEDY}},
    )
    run = Run(tmp_path_factory.mktemp("greedy"), config, "--local").finish()
    run.folder = RunFolder(str(run.output))
    run.trials = {each.name: each for each in run.folder.manifest().trials}
    return run


def policy(sweep, name):
    return load(sweep.folder.policy(sweep.trials[f"hpo/{name}"]))


def test_it_ends_with_the_policy_that_the_other_seed_learned(sweep):
    for seed in (0, 1):
        kept, learned = policy(sweep, f"greedy/seed{seed}"), policy(sweep, f"ral-nostrats/seed{1 - seed}")
        assert all(np.array_equal(kept[key], learned[key]) for key in learned if key.startswith("online/"))
    assert not np.array_equal(*(policy(sweep, f"greedy/seed{seed}")["online/0.weight"] for seed in (0, 1)))


def test_a_policy_that_skips_everything_still_spends_its_budget(sweep, corpus, tmp_path):
    skipping = policy(sweep, "ral-nostrats/seed0") | {"online/2.bias": np.array([1e3, 0], np.float32)}
    (path := tmp_path / "policy.safetensors").write_bytes(save(skipping))
    rounds = play(trial("ral-nostrats", agent={"greedy": True, "policy": str(path)}), corpus)
    assert [played.labels for played in rounds] == [20, 40, 60] and len(set(bought(rounds))) == 60


def test_only_a_run_that_ends_before_its_exploration_says_so(sweep):
    assert " ".join(sweep.log.split()).count("will end after about 80 of its 2,500 steps") == 1
    assert Ral.remarks(trial("ral", episodes=32, agent={"epsilon_steps": 2500}).method) == []

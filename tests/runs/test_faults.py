"""Kills each part of a run in mid-round, and compares the outcome with that of an undisturbed run."""

import pandas as pd
import pytest
from local_cluster import (
    cluster_of,
    eventually,
    kill_actor,
    kill_node,
    kill_trial_process,
    living,
    living_trials,
)
from small_runs import FINETUNE, Run, assert_mlflow_matches, mlflow_runs, outcome, play, settings

from ral_ray.experiment.folder import RunFolder

ALL_FAULTS = ["trainer", "dal", "agent", "pool", "folder", "trial", "node", "driver"]
TIMINGS = ["select_seconds", "train_seconds", "evaluate_seconds"]


def disturbed_run(folder, config, cluster, faults):
    run = Run(folder, config, RAY_ADDRESS=cluster.address)
    for fault in faults:
        # Two more rounds, since one may have been on its way to the disk when the last fault struck.
        run.wait_for_rounds(run.rounds_saved() + 2)
        if fault == "driver":
            eventually(lambda: (folder / "runs" / "mlflow.db").exists())
            run.process.kill()
            run.process.wait()
            eventually(lambda: not living(""))
            run = Run(folder, config, RAY_ADDRESS=cluster.address)
        elif fault == "node":
            kill_node(cluster)
        elif fault == "trial":
            kill_trial_process()
        else:
            kill_actor(fault)
    run.finish()
    assert_mlflow_matches(f"sqlite:///{folder}/runs/mlflow.db", RunFolder(str(run.output)))
    return run


def long_trial(classifier, budget, **changes):
    agent = {"rankers": ["dal", "uncertainty"], "window": 4}  # alone, a ranker would get no actor
    resources = {"cpus": 1, "retries": 1}
    return settings(
        strategies=["ral"], classifier=classifier, budget=budget, agent=agent, resources=resources, **changes
    )


def test_a_run_survives_its_pool_its_trial_and_its_driver(tmp_path, corpus):
    config = long_trial({}, budget=300) | {"strategies": ["coinflip"]}
    with cluster_of(1, num_cpus=1) as cluster:
        run = disturbed_run(tmp_path, config, cluster, ["pool", "trial", "driver"])
    folder = RunFolder(str(run.output))
    [record] = folder.records(folder.manifest().trials)
    assert outcome(record.rounds) == outcome(play(record.trial, corpus))


@pytest.mark.faults
@pytest.mark.parametrize("classifier", [{}, FINETUNE], ids=["frozen", "finetune"])
def test_a_run_survives_the_death_of_every_part(classifier, tmp_path):
    config = long_trial(classifier, budget=80 if classifier else 200)
    for name in ("calm", "stormy"):
        (tmp_path / name).mkdir()
    with cluster_of(2, num_cpus=1) as cluster:
        calm = Run(tmp_path / "calm", config, RAY_ADDRESS=cluster.address).finish()
        stormy = disturbed_run(tmp_path / "stormy", config, cluster, ALL_FAULTS[0 if classifier else 1 :])
    assert (stormy.output / "picks.csv").read_bytes() == (calm.output / "picks.csv").read_bytes()
    curves = (pd.read_csv(run.output / "curves.csv").drop(columns=TIMINGS) for run in (stormy, calm))
    pd.testing.assert_frame_equal(*curves, check_exact=True)


@pytest.mark.faults
def test_missing_workers_are_named_and_late_ones_are_used(tmp_path):
    config = settings(
        strategies=["random"], seeds=[0, 1], update_sizes=[1], budget=300, resources={"cpus": 1}
    )
    with cluster_of(1, num_cpus=1) as cluster:
        address = {"RAY_ADDRESS": cluster.address}
        short = Run(tmp_path, config, "resources.workers=2", "resources.wait_seconds=2", **address).finish(
            status=1
        )
        assert "only 1 of 2 worker nodes joined" in short.log
        run = Run(tmp_path, config, **address)
        run.wait_for_rounds(1)
        cluster.add_node(num_cpus=1)
        eventually(lambda: len({actor["Address"]["NodeID"] for actor in living_trials()}) == 2)
        run.finish()


@pytest.mark.faults
def test_a_run_whose_last_node_dies_ends_with_a_message(tmp_path):
    config = settings(strategies=["random"], update_sizes=[1], budget=500, resources={"wait_seconds": 20})
    with cluster_of(1, num_cpus=1) as cluster:
        run = Run(tmp_path, config, RAY_ADDRESS=cluster.address)
        run.wait_for_rounds(2)
        kill_node(cluster)
        run.finish(status=1, seconds=180)
    assert "a trial needs 1 CPU" in run.log.splitlines()[-1]


@pytest.mark.faults
def test_two_hundred_trials_on_eight_cores_keep_the_drivers_memory_flat(tmp_path):
    config = settings(strategies=["random", "uncertainty"], seeds=list(range(100)), budget=30)
    with cluster_of(2, num_cpus=4) as cluster:
        run, memory = Run(tmp_path, config, RAY_ADDRESS=cluster.address), []
        for rounds in (120, 240, 360, 480, 580):
            run.wait_for_rounds(rounds)
            memory.append(run.process.memory_info().rss / 1e6)
        assert len(living_trials()) <= 8
        run.finish()
    print("driver's MB:", memory)
    assert memory[-1] < 1.1 * memory[0]
    _, _, children = mlflow_runs(f"sqlite:///{tmp_path}/runs/mlflow.db")
    assert [child.info.status for child in children.values()] == ["FINISHED"] * 200

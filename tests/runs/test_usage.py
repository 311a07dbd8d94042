"""Peak memory, waiting time and the load of a cluster."""

import time

import numpy as np
from rich.console import Console
from small_runs import trial

from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.progress import SweepProgress
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.simulation import Dataset
from ral_ray.experiment.usage import Attempt, Slot, describe_load, summarise_usage
from ral_ray.util.executor import Executor
from ral_ray.util.memory import SECONDS_BETWEEN_SAMPLES, MemoryWatch


def attempt(queued_at, started_at, ended_at, **slot):
    times = {"queued_at": queued_at, "started_at": started_at, "ended_at": ended_at}
    return Attempt(**times, **{"cpus": 1, "cluster_cpus": 2} | slot, peak_memory=0, peak_gpu_memory=0)


def test_a_watch_sees_a_passing_peak_and_not_an_earlier_one():
    watch = MemoryWatch()
    before, block = watch.peak().host, np.ones(2**28, np.uint8)
    time.sleep(10 * SECONDS_BETWEEN_SAMPLES)
    del block
    assert watch.peak().host > before + 2**27 > MemoryWatch().peak().host


def test_the_load_counts_idle_slots_but_not_the_time_between_two_runs():
    first = [attempt(0, 0, 100, gpus=0.5, cluster_gpus=1), attempt(0, 50, 100, cluster_gpus=1)]
    assert describe_load(first) == "Trials kept 75% of 2 cores and 50% of 1 GPU busy over 0:01:40."
    assert describe_load([attempt(0, 0, 60), attempt(900, 930, 960)]) == (
        "Trials kept 38% of 2 cores busy over 0:02:00."
    )
    assert describe_load([attempt(None, 0, 60)]) is None


def test_progress_counts_a_round_that_is_run_again_once(monkeypatch, capsys):
    monkeypatch.setattr("ral_ray.experiment.progress.SECONDS_BETWEEN_LINES", -1)
    progress = SweepProgress(Console(force_terminal=False), {"a": 10, "b": 40}, {"a": 10, "b": 0})
    for labels in (20, 20, 40):
        progress.update("b", labels)
    lines = [line.partition(",")[0] for line in capsys.readouterr().out.splitlines()]
    assert lines == ["75%: 1 of 2 trials done", "75%: 1 of 2 trials done", "100%: 2 of 2 trials done"]


def test_a_resumed_trial_keeps_each_attempt(corpus, tmp_path):
    planned, folder = trial("random"), RunFolder(str(tmp_path))
    for node, rounds in (("first", 2), ("second", 1)):
        slot = Slot(queued_at=time.time() - 100, node=node, cpus=1)
        running = RecordedTrial(planned, Dataset.of(corpus), folder, Executor(), slot=slot)
        for _ in range(rounds):
            running.step()
    record = folder.record(planned)
    assert [each.node for each in record.attempts] == ["first", "second"]
    assert record.attempts[0].ended_at >= record.rounds[1].finished_at
    assert summarise_usage(record.attempts)["waiting_seconds"] >= 200

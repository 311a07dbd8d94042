"""Sweeps under Ray on a real GPU."""

import pytest
import torch
from small_runs import FINETUNE, Run, settings

from ral_ray.experiment.folder import RunFolder

pytestmark = pytest.mark.gpu

ONE_GPU = {"RAY_OVERRIDE_RESOURCES": '{"CPU": 4, "GPU": 1}'}


def records_of(folder, config, *overrides, **environment):
    folder.mkdir(exist_ok=True)
    caches = {"XDG_CACHE_HOME": str(folder / "cache")}
    output = RunFolder(str(Run(folder, config, *overrides, **caches | environment).finish().output))
    return {record.trial.name: record for record in output.records(output.manifest().trials)}


def test_small_trials_share_the_gpu_and_learn(tmp_path):
    classifier = FINETUNE | {"precision": "fp32", "epochs": 30, "patience": 30}
    config = settings(strategies=["ral", "random"], seeds=[0, 1], classifier=classifier, ceiling=True)
    records = records_of(tmp_path, config, **ONE_GPU)
    assert {played.device for record in records.values() for played in record.rounds} == {
        torch.cuda.get_device_name()
    }
    attempts = [attempt for record in records.values() for attempt in record.attempts]
    assert len(attempts) == 5 and all(each.gpus == 0.25 and each.peak_gpu_memory > 0 for each in attempts)
    assert max(sum(a.started_at <= b.started_at < a.ended_at for a in attempts) for b in attempts) > 1
    ceiling, learner = (records[name].rounds[-1] for name in ("hpo/ceiling/seed0", "hpo/random-u15/seed0"))
    assert ceiling.macro_f1 > learner.macro_f1 > 0


def test_frozen_trials_hold_no_gpu_and_score_as_with_embeddings_from_a_cpu(tmp_path):
    config = settings(strategies=["random", "ral-plus"], classifier={"precision": "fp32"})
    on_gpu = records_of(tmp_path / "gpu", config, **ONE_GPU)
    on_cpu = records_of(tmp_path / "cpu", config, "--local", CUDA_VISIBLE_DEVICES="")
    assert all(attempt.gpus == 0 for record in on_gpu.values() for attempt in record.attempts)
    ours, theirs = (
        [each.macro_f1 for each in side["hpo/random-u15/seed0"].rounds] for side in (on_gpu, on_cpu)
    )
    assert ours == pytest.approx(theirs, abs=0.02)


def test_a_stopped_run_goes_on_from_the_gpus_checkpoints(tmp_path):
    config = settings(strategies=["uncertainty"], budget=300, classifier={"kind": "finetune", "epochs": 2})
    run = Run(tmp_path, config, **ONE_GPU)
    run.wait_for_rounds(2)
    run.process.terminate()
    run.process.wait(120)
    [record] = records_of(tmp_path, config, **ONE_GPU).values()
    assert record.finished and len(record.attempts) == 2 and record.rounds[-1].labels == 320

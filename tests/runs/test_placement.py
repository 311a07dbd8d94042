"""What each trial asks for, and what happens where a GPU does not work."""

import os

import pytest
import torch
from local_cluster import cluster_of
from small_runs import FINETUNE, Run, settings, trial

from ral_ray.config.classifier import ClassifierConfig
from ral_ray.experiment.config import Experiment, ResourcesConfig
from ral_ray.experiment.trials import plan_trials
from ral_ray.orchestration.demand import expected_cost, placed, trial_demand
from ral_ray.orchestration.encoding import _needs
from ral_ray.orchestration.scheduling import JobQueue
from ral_ray.orchestration.sharing import sharing_gpus, trainer_bytes

GB = 2**30
ONE_GPU = {"CPU": 64, "GPU": 1}
NETWORKS = {"alps": 0, "dal": 0, "agent": 0}

# The classifier keeps its GPU, and with it that node's one core, until a frozen trial has run elsewhere.
WITNESSES = """
import os, time
from pathlib import Path
import numpy as np, ray
from ral_ray.classifiers.base import Classifier, Training
from ral_ray.strategies.base import Random

def testify(context, role):
    here = ray.get_runtime_context().get_node_id()
    [gpus] = [node["Resources"].get("GPU", 0) for node in ray.nodes() if node["NodeID"] == here]
    folder = Path(context.settings.options["folder"])
    with (folder / role).open("a") as notes:
        print(f"node has {gpus:g}, sees [{os.environ['CUDA_VISIBLE_DEVICES']}]", file=notes)
    while not (folder / "frozen").exists():
        time.sleep(0.1)

class Frozen(Random):
    def select(self, state):
        testify(self.context, "frozen")
        return super().select(state)

class Holder(Classifier):
    represent = restore = None
    def fit(self, rows, labels, validation, rng):
        testify(self.context, "trainer")
        self.shares = labels.mean(0)
        return Training()
    def predict(self, split, rows):
        return np.tile(self.shares, (len(rows), 1))
    def state(self):
        return {}
"""


def demand(strategy, classifier=None, nodes=(ONE_GPU,), **resources):
    return trial_demand(
        ResourcesConfig(**resources), trial(strategy, classifier=classifier or {}), list(nodes)
    )


@pytest.mark.parametrize(("strategy", "actors"), [("random", {}), ("ral-plus", {}), ("ral", NETWORKS)])
def test_a_frozen_trial_holds_no_gpu_and_fits_a_node_without_one(strategy, actors):
    frozen = demand(strategy, trainer_gpus=0.5)
    assert frozen.actors == actors and frozen.fits({"CPU": 1})


@pytest.mark.parametrize(
    ("resources", "groups"),
    [
        ({}, [{"trainer": 1}]),
        ({"trainer_gpus": 1}, [{"trainer": 1}]),
        ({"trainer_gpus": 0.25}, [{"trainer": 0.25}]),
        ({"ranker_gpus": 0.1}, [{"trainer": 0.8, "alps": 0.1, "dal": 0.1}]),
        ({"trainer_gpus": 0}, []),
    ],
)
def test_a_fine_tuning_trial_fits_a_node_with_one_gpu(resources, groups):
    tuned = demand("ral", FINETUNE, **resources)
    assert tuned.gpu_groups == groups and tuned.fits(ONE_GPU) and tuned.fits({"CPU": 8}) == (not groups)


def test_a_node_has_room_for_a_frozen_trial_on_each_core_and_a_trainer_on_each_share():
    trainers = [demand("random", FINETUNE, trainer_gpus=share) for share in (1, 0.25, 0.333)]
    assert [each.room([ONE_GPU, {"CPU": 8}]) for each in (demand("ral"), *trainers)] == [72, 1, 4, 3]


def test_a_fine_tuned_ceiling_is_a_trial_with_one_gpu_that_starts_first():
    planned = plan_trials(Experiment.model_validate(settings(ceiling=True, classifier=FINETUNE)))
    demands = [trial_demand(ResourcesConfig(), each, [{"CPU": 64, "GPU": 8}]) for each in planned]
    first, asked = max(zip(planned, demands, strict=True), key=lambda pair: expected_cost(*pair))
    assert first.is_ceiling and asked.gpu_groups == [{"trainer": 1}]


def test_a_ranker_has_an_actor_only_to_score_beside_others_or_on_a_gpu():
    assert demand("dal").actors == demand("alps").actors == {}
    assert demand("dal", ranker_gpus=0.5).actors == {"dal": 0.5}


def test_shares_beyond_one_gpu_are_grouped_by_device():
    groups = demand("ral", FINETUNE, trainer_gpus=2, ranker_gpus=0.5).gpu_groups
    assert groups == [{"trainer": 2}, {"alps": 0.5, "dal": 0.5}]


@pytest.mark.parametrize(
    ("cores", "memory", "asked"), [(2, 16, [0, 0]), (16, 5, [0.5, 2]), (16, 1, [0.5, 1])]
)
def test_memory_is_asked_for_where_it_would_run_out_before_the_cores(cores, memory, asked):
    nodes = [{"CPU": cores, "memory": memory * GB}]
    demands = placed([demand("random", nodes=nodes), demand("ral", nodes=nodes)], nodes)
    assert [each.memory / GB for each in demands] == asked


def test_long_trials_start_first():
    cases = [("random", FINETUNE), ("ral", {}), ("dal", {}), ("random", {})]
    costs = [expected_cost(trial(name, classifier=kind), demand(name, kind)) for name, kind in cases]
    assert costs == sorted(set(costs), reverse=True)


def test_trials_that_wait_for_a_gpu_do_not_hold_back_those_that_need_none():
    demands = [demand("random", FINETUNE)] * 500 + [demand("random")] * 500
    queue = JobQueue(demands, [ONE_GPU], waiting=16)
    assert [queue.suggest(str(number))["job"] for number in range(80)] == [*range(16), *range(500, 564)]
    assert queue.suggest("too many") is None
    queue.on_trial_start("20")
    queue.on_trial_complete("3", error=True)
    assert [queue.suggest(name)["job"] for name in "ab"] == [16, 564] and queue.suggest("c") is None


def test_encoders_compute_what_an_agent_or_ranker_without_a_gpu_would():
    def needs(strategy):
        sizes = {"pool": 10**6, "validation": 5, "test": 7, "label_names": 3}
        found = _needs(trial(strategy, classifier=FINETUNE), sizes)
        return {(type(feature).__name__, split): count for feature, split, count in found}

    assert needs("random") == {}
    assert needs("alps") == {("Surprisal", "pool"): 10**6}
    assert needs("ral-plus") == {("Embeddings", "pool"): 20_480, ("Embeddings", "label_names"): 3}


@pytest.mark.faults
@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU must be only a logical one")
@pytest.mark.parametrize("classifier", [{"max_length": 23}, FINETUNE], ids=["encoder", "trainer"])
def test_a_gpu_that_torch_cannot_use_stops_the_run(classifier, tmp_path):
    config = settings(strategies=["random"], seeds=[0, 1, 2], classifier=classifier)
    with cluster_of(2, num_cpus=1, num_gpus=1) as cluster:
        run = Run(tmp_path, config, RAY_ADDRESS=cluster.address).finish(status=1)
    assert "Traceback" not in run.log
    assert run.log.splitlines()[-1].startswith("error: Ray assigned a GPU that torch cannot use")
    assert run.rounds_saved() == 0


@pytest.mark.faults
def test_frozen_trials_use_a_node_without_gpus_while_others_wait_for_the_gpu(tmp_path):
    (tmp_path / "witnesses.py").write_text(WITNESSES)
    variants = {"holder": {"strategy": "random", "classifier": {"kind": "witnesses:Holder"}}}
    config = settings(strategies=["holder", "witnesses:Frozen"], variants=variants, seeds=[0, 1], budget=15)
    config["options"] = {"folder": str(tmp_path)}
    # With the cache filled, no encoder finds out that the GPU is only a logical one.
    Run(tmp_path, settings(strategies=["random"], budget=15, output="warm"), "--local").finish()
    with cluster_of(1, num_cpus=1, num_gpus=1) as cluster:
        cluster.add_node(num_cpus=1)
        Run(tmp_path, config, RAY_ADDRESS=cluster.address).finish(seconds=400)
    assert set((tmp_path / "trainer").read_text().splitlines()) == {"node has 1, sees [0]"}
    assert (tmp_path / "frozen").read_text().startswith("node has 0, sees []")


@pytest.mark.train
def test_ceiling_workers_without_a_gpu_see_none_of_their_nodes(tmp_path):
    from ral_ray.orchestration.data_parallel import in_parallel

    def note_devices():
        (tmp_path / f"{os.getpid()}.seen").write_text(os.environ["CUDA_VISIBLE_DEVICES"])

    with cluster_of(1, num_cpus=2, num_gpus=1):
        in_parallel(note_devices, workers=2, each={"CPU": 1}, retries=0)
    assert [path.read_text() for path in tmp_path.glob("*.seen")] == ["-1", "-1"]


@pytest.mark.parametrize(
    ("count", "node", "free", "resources", "share"),
    [
        (100, ONE_GPU, 80, {}, 0.125),
        (3, ONE_GPU, 80, {}, 0.333),
        (100, ONE_GPU, 7, {}, 0.5),
        (100, ONE_GPU, 0, {}, 1),
        (100, ONE_GPU, 80, {"trainer_gpus": 1}, 1),
        (100, ONE_GPU, 80, {"max_concurrent": 2}, 0.5),
        # Any smaller share would leave a GPU idle.
        (7, {"CPU": 64, "GPU": 4}, 80, {}, 1),
        (100, {"CPU": 8, "GPU": 4}, 80, {}, 0.5),
        (100, {"CPU": 64, "GPU": 4, "memory": 17 * GB}, 80, {}, 0.5),
    ],
)
def test_fine_tuning_trials_share_a_gpu_as_far_as_they_fit_and_fill_all(count, node, free, resources, share):
    trials = [trial("random", classifier=FINETUNE)] * count + [trial("random")]
    resources = ResourcesConfig(**resources)
    demands = [trial_demand(resources, each, [node]) for each in trials]
    shared = sharing_gpus(demands, trials, resources, [node, {"CPU": 1}], free * GB)
    assert [each.total_gpus for each in shared] == [share] * count + [0]


def test_bert_base_is_allowed_what_it_takes_in_fp32(tmp_path):
    from transformers import BertConfig

    BertConfig().save_pretrained(tmp_path)
    needed = 19.4e9  # 18.4 GB reserved on an H100, and an assumed 1 GB for CUDA's context
    assert needed < trainer_bytes(ClassifierConfig(kind="finetune", model=str(tmp_path))) < 1.1 * needed

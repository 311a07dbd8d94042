"""What the peers' scripts share. They run in the peers' own environment:

    python -m benchmarks.peers.SCRIPT COMMAND

Each reads `job.json` in the working folder, and writes `result.json`.
"""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from ral_ray.classifiers.metrics import best_threshold, f1_scores

CORES = len(os.sched_getaffinity(0))
SPLITS = ("train", "validation", "test")
TUNING_SEED = 100  # none of the measured ones


def read_split(job, split):
    """The texts, and their labels as texts x labels."""
    rows = [json.loads(line) for line in Path(job["data"], f"{split}.jsonl").read_bytes().splitlines()]
    return [row["text"] for row in rows], np.array([np.isin(job["labels"], row["labels"]) for row in rows])


def macro_f1(gold, probabilities, single_label=False):
    """On validation and on test, and the threshold. One tuned on validation serves a peer better than 0.5."""
    threshold = best_threshold(gold["validation"], probabilities["validation"])

    def decided(chances):
        best = np.arange(chances.shape[1]) == chances.argmax(1, keepdims=True)
        return best if single_label else chances >= threshold

    scores = {split: f1_scores(gold[split], decided(own)).macro_f1 for split, own in probabilities.items()}
    return scores | {"threshold": threshold}


def side_by_side(work, trials, start="spawn"):
    """Gives each core a share of the trials. `work` takes a share and its threads, and returns a list."""
    if (count := min(CORES, len(trials))) == 1:
        return work(trials, CORES)
    results = [None] * len(trials)
    with ProcessPoolExecutor(count, get_context(start)) as executor:
        shares = [executor.submit(work, trials[at::count], CORES // count) for at in range(count)]
        for at, share in enumerate(shares):
            results[at::count] = share.result()
    return results


def serve(*commands):
    [command] = [each for each in commands if each.__name__ == sys.argv[1]]
    Path("result.json").write_text(json.dumps(command(json.loads(Path("job.json").read_text()))))

"""small-text's side of the fine-tuning cases."""

from functools import partial
from itertools import product

import numpy as np
import small_text
import torch
from huggingface_hub.constants import HF_HUB_CACHE
from scipy.sparse import csr_matrix
from scipy.special import entr
from transformers import AutoTokenizer

from benchmarks.peers.jobs import SPLITS, TUNING_SEED, macro_f1, read_split, serve, side_by_side

RATES = [{"encoder": encoder, "head": head} for encoder, head in product((1e-4, 3e-4, 1e-3), (3e-3, 1e-2))]
TUNING_LABELS = 500


class LabelEntropy(small_text.ConfidenceBasedQueryStrategy):
    """The sum of each label's entropy. Its `PredictionEntropy` takes the sigmoids for one distribution."""

    def get_confidence(self, clf, dataset, *_):
        chances = clf.predict_proba(dataset)
        return (entr(chances) + entr(1 - chances)).sum(1)  # the highest are taken


STRATEGIES = {"random": small_text.RandomSampling, "entropy": LabelEntropy}


def encode(job, tokenizer, split):
    texts, gold = read_split(job, split)
    classes, length = np.arange(gold.shape[1]), job["classifier"]["max_length"]
    return small_text.TransformersDataset.from_arrays(texts, csr_matrix(gold * 1), tokenizer, classes, length)


def new_classifier(job):
    settings = job["classifier"]
    classifier = small_text.TransformerBasedClassification(
        small_text.TransformerModelArguments(settings["model"]),
        len(job["labels"]),
        multi_label=True,
        num_epochs=settings["epochs"],
        mini_batch_size=settings["batch_size"],
        device="cpu",
        cache_dir=HF_HUB_CACHE,
    )
    classifier.initialize_transformer(classifier.cache_dir)
    # As in the papers' recipe, the head reads the first token itself.
    pooler = classifier.model.base_model.pooler
    pooler.dense = pooler.activation = torch.nn.Identity()
    return classifier


def optimiser(model, rates):
    parts = {"encoder": model.base_model, "head": model.classifier}
    groups = [{"params": part.parameters(), "lr": rates[name]} for name, part in parts.items()]
    adam = torch.optim.Adam(groups, fused=True)
    return {"optimizer": adam, "scheduler": torch.optim.lr_scheduler.LambdaLR(adam, lambda _: 1)}


def play(job, splits, strategy, seed, labelled, budget, rates):
    """The last round's scores."""
    torch.manual_seed(seed)
    np.random.seed(seed)
    pool, held_out = splits["train"], {name: splits[name] for name in ("validation", "test")}
    gold = {name: split.y.toarray() > 0 for name, split in held_out.items()}
    classifier, choose, labelled = new_classifier(job), STRATEGIES[strategy](), np.array(labelled)
    final_size = len(labelled) + budget
    while True:
        # PoolBasedActiveLearner cannot take a validation set from outside the labelled texts.
        steps = optimiser(classifier.model, rates)
        classifier.fit(pool[labelled].clone(), held_out["validation"], early_stopping="none", **steps)
        scores = macro_f1(gold, {name: classifier.predict_proba(own) for name, own in held_out.items()})
        if len(labelled) >= final_size:
            return scores
        unlabelled = np.setdiff1d(np.arange(len(pool)), labelled)
        chosen = choose.query(classifier, pool, unlabelled, labelled, None, n=job["update_sizes"][0])
        labelled = np.concatenate([labelled, chosen])


def play_all(job, trials, threads):
    """Each process tokenises only once."""
    torch.set_num_threads(threads)
    tokenizer = AutoTokenizer.from_pretrained(job["classifier"]["model"])
    splits = {split: encode(job, tokenizer, split) for split in SPLITS}
    return [play(job, splits, *trial) for trial in trials]


def tune(job):
    """The learning rates with the best validation macro-F1 after one fit to random texts."""
    rows = np.random.default_rng(TUNING_SEED).permutation(len(read_split(job, "train")[0]))[:TUNING_LABELS]
    trials = [("random", TUNING_SEED, rows, 0, rates) for rates in RATES]
    scores = [each["validation"] for each in side_by_side(partial(play_all, job), trials)]
    return RATES[np.argmax(scores)]


def sweep(job):
    trials = [
        (strategy, seed, job["initial_rows"][str(seed)], job["budget"], job["rates"])
        for strategy, seed in product(job["strategies"], job["seeds"])
    ]
    return {"f1": np.mean([each["test"] for each in side_by_side(partial(play_all, job), trials)])}


if __name__ == "__main__":
    serve(tune, sweep)

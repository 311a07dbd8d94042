"""Measures the default classifier against an earlier release and against two simple recipes.

    python -m benchmarks.classifier DATA OUTPUT [--release CHECKOUT] [--seeds 3] [--only NAME ...]
                                    [--set KEY=VALUE ...]

DATA has a folder for each corpus but `hpo`, as `ral-ray data build` writes them. Results are kept in OUTPUT,
so a run that was stopped goes on. `--set` changes a setting of the classifier; give it another OUTPUT.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from ral_ray.classifiers.choices import choose
from ral_ray.classifiers.trainer import Trainer
from ral_ray.config.classifier import VERSION_1, ClassifierConfig
from ral_ray.config.section import merge
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.summary import summarise
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.simulation import Dataset, Simulation
from ral_ray.experiment.trials import plan_trials
from ral_ray.features.encoders import Embeddings
from ral_ray.features.texts import Texts
from ral_ray.util.executor import Executor

# Labels at the end, min_label_count, and the caps on the pool, validation and test sets.
CORPORA = {
    "arxiv": (1100, 50, 1536, 768, 768),
    "cooking": (1100, 50, 4096, 1540, 1540),
    "goemotions": (1100, 50, 4096, 2048, 2048),
    "hpo": (1100, 50, 4096, 1511, 1511),
    "reuters": (1100, 50, 2048, 773, 768),
    "hallmarks": (400, 1, 1150, 200, 502),
    "eurlex10": (400, 1, 1024, 300, 400),
    "gnad": (400, 1, 628, 100, 300),
    "banking77": (600, 1, 4096, 999, 1536),
}
INITIAL = 100


def config_of(name, arguments):
    labels, *data = CORPORA[name]
    return {
        "output": str(arguments.output.resolve() / "release" / name),
        "datasets": [name if name == "hpo" else str(arguments.data.resolve() / name)],
        "strategies": ["ral-plus"],
        "seeds": list(range(arguments.seeds)),
        "budget": labels - INITIAL,
        "data": dict(zip(("min_label_count", "max_pool", "max_validation", "max_test"), data, strict=True)),
    }


def of_release(config, checkout):
    output = Path(config["output"])
    output.parent.mkdir(parents=True, exist_ok=True)
    (file := output.with_suffix(".yaml")).write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "benchmarks.without_ray", "1", file]
    subprocess.run(
        command, cwd=checkout, env=os.environ | {"PYTHONPATH": str(checkout.resolve())}, check=True
    )
    curves = pd.read_csv(output / "curves.csv")
    return curves[["seed", "labels", "macro_f1"]].assign(method="ral-plus, release").to_dict("records")


def of_default(trial, dataset):
    simulation = Simulation(trial, dataset, Executor())
    while not simulation.learner.finished:
        played = simulation.step()
        yield {"method": "ral-plus"} | played.model_dump(include={"labels", "macro_f1", "accuracy"})


def logistic(features, test, labels, single_label, **penalty):
    """One balanced logistic regression per label."""
    scores = np.zeros((test.shape[0], labels.shape[1])) + labels.all(0)
    for label in np.flatnonzero(labels.any(0) & ~labels.all(0)):
        model = LogisticRegression(solver="liblinear", class_weight="balanced", random_state=0, **penalty)
        scores[:, label] = model.fit(features, labels[:, label]).predict_proba(test)[:, 1]
    return np.arange(labels.shape[1]) == scores.argmax(1, keepdims=True) if single_label else scores > 0.5


def on_random_texts(trial, dataset, corpus):
    """The classifier and both recipes on the same texts. None of them sees the validation set."""
    texts, single_label = Texts(dataset.pool), trial.method.classifier.single_label
    pool, test = (corpus.splits[split].texts.to_pylist() for split in ("pool", "test"))
    words = TfidfVectorizer(sublinear_tf=True, min_df=2, stop_words="english").fit(pool)
    [minilm] = Embeddings.of(ClassifierConfig(**VERSION_1))
    dense = [
        normalize(texts.features(minilm, split, texts.rows(split))["vector"].to_pylist())
        for split in ("pool", "test")
    ]
    recipes = {"sparse": (words.transform(pool), words.transform(test), 1, 3), "dense": (*dense, 0, 10)}
    trainer, rng = Trainer(dataset.pool, trial.method, trial.seed), np.random.default_rng(trial.seed)
    order = rng.permutation(len(pool))
    for count in (INITIAL, INITIAL + trial.method.budget):
        _, labels = dataset.oracle.annotate(rows := order[:count])
        trainer.fit(rows, labels, rng)
        predicted = {"default": trainer.predict("test")}
        for name, (features, of_test, l1_ratio, c) in recipes.items():
            predicted[name] = logistic(features[rows], of_test, labels, single_label, l1_ratio=l1_ratio, C=c)
        for name, given in predicted.items():
            yield {
                "method": f"random, {name}",
                "labels": count,
                "macro_f1": dataset.oracle.score(given).macro_f1,
            }


def measure(name, arguments):
    config, changes = config_of(name, arguments), {}
    for key, _, value in (change.partition("=") for change in arguments.set):
        value = yaml.safe_load(value)
        for part in reversed(key.split(".")):
            value = {part: value}
        changes = merge(changes, value)
    experiment = Experiment.model_validate(config | {"classifier": changes})
    corpus = load_corpus(experiment.datasets[0], experiment.data)
    summary, dataset = summarise(corpus), Dataset.of(corpus)
    chosen = choose(experiment.classifier, summary.language, summary.single_label)
    rows = of_release(config, arguments.release) if arguments.release else []
    for trial in plan_trials(experiment.model_copy(update={"classifier": chosen})):
        if not (file := arguments.output / f"{name}-{trial.seed}.json").exists():
            file.write_text(
                json.dumps([*of_default(trial, dataset), *on_random_texts(trial, dataset, corpus)])
            )
        rows += [row | {"seed": trial.seed} for row in json.loads(file.read_text())]
    table = pd.DataFrame(rows).assign(corpus=name)
    table["at"] = table["labels"].map({INITIAL: "first", CORPORA[name][0]: "last"})
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--release", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--set", nargs="+", default=[])
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    table = pd.concat(measure(name, arguments) for name in arguments.only)
    print(table.pivot_table("macro_f1", ["at", "method"], "corpus")[arguments.only].round(3).to_string())


if __name__ == "__main__":
    main()

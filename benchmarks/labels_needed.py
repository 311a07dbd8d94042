"""How many labels `ral-plus` needs to reach the final macro-F1 of the best peer on each corpus.

    python -m benchmarks.labels_needed PEER_PYTHON DATA STUDY [--only NAME ...]

STUDY is the output of `benchmarks.study`. The peers' results are kept there too, so a stopped run goes on.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import ral_ray
from benchmarks.classifier import CORPORA, INITIAL
from benchmarks.shared_work import TABLE, Peers, record
from benchmarks.study import settings_of
from ral_ray.config.classifier import ENGLISH_MODEL
from ral_ray.corpus.load import load_corpus
from ral_ray.experiment.config_file import checked_experiment, read_settings
from ral_ray.experiment.folder import RunFolder
from ral_ray.features.encoders import Embeddings
from ral_ray.features.pool import TextPool
from ral_ray.features.texts import Texts
from ral_ray.reporting.statistics import labels_saved

OURS, UPDATE_SIZE = "plus-100", 100  # `ral-plus`, retrained as often as the peers
WITH_SETFIT, SETFIT_SEEDS = ("banking77", "cooking"), 2  # the shortest texts, on which it trains fastest


def save_vectors(corpus, classifier, file):
    """The dense peer gets our embeddings: the same encoder, which has read the same tokens."""
    texts, [feature] = Texts(TextPool.of(corpus)), Embeddings.of(classifier)
    splits = {"train": "pool", "validation": "validation", "test": "test"}
    tables = {name: texts.features(feature, split, texts.rows(split)) for name, split in splits.items()}
    np.savez(
        file, **{name: np.array(table["vector"].to_pylist(), np.float32) for name, table in tables.items()}
    )


def kept(peers, folder, command, **job):
    if not (file := folder / f"{command}.json").exists():
        file.write_text(json.dumps(peers.run("quality", command, **job)[1]))
    return json.loads(file.read_text())


def compare(name, peer_python, data, study):
    experiment = checked_experiment(read_settings("study", settings_of(name, data, study)))
    corpus, run = load_corpus(experiment.datasets[0], experiment.data), ral_ray.load(experiment.output)
    classifier = RunFolder(experiment.output).manifest().trials[0].pinned_method.classifier
    peers = Peers(peer_python, corpus, folder := study.resolve() / "peers" / name)
    save_vectors(corpus, classifier, vectors := folder / "vectors.npz")
    job = {"single_label": classifier.single_label, "update_size": UPDATE_SIZE, "budget": experiment.budget}
    result_of = partial(kept, peers, folder, **job, initial_rows=peers.initial_rows(run.picks))
    results = {"dense": result_of("dense", vectors=str(vectors)), "sparse": result_of("sparse")}
    if name in WITH_SETFIT:
        rows = [played["rows"] for played in results["dense"]["seeds"][:SETFIT_SEEDS]]
        results["setfit"] = result_of("setfit", model=ENGLISH_MODEL, labelled_rows=rows)
    finals = {peer: np.mean([played["test"] for played in own["seeds"]]) for peer, own in results.items()}
    best, labels = max(finals, key=finals.get), INITIAL + experiment.budget
    curve = run.curves[run.curves.strategy == OURS].groupby("labels").macro_f1.mean()
    return {
        **{
            "dataset": name,
            "labels": labels,
            "ratio": labels_saved(curve, pd.Series({labels: finals[best]})),
        },
        **{"ours_f1": curve.iloc[-1], **{f"{peer}_f1": f1 for peer, f1 in finals.items()}},
        **{"best_peer": best, "peer_settings": json.dumps(results[best]["settings"])},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer_python")
    parser.add_argument("data", type=Path)
    parser.add_argument("study", type=Path)
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=list(CORPORA))
    given = parser.parse_args()
    table = pd.DataFrame(compare(name, given.peer_python, given.data, given.study) for name in given.only)
    print(table.round(3).to_string(index=False))
    if len(table) == len(CORPORA):
        table.round(3).to_csv(TABLE.with_name("labels-needed.csv"), index=False)
        ratios = table.ratio.to_numpy()  # with a corpus on which we never get there, the mean is undefined
        record(
            "labels-needed", {"ratio": gmean(ratios), "ratio_low": ratios.min(), "ratio_high": ratios.max()}
        )


if __name__ == "__main__":
    main()

"""The peers' side of `labels-needed`: the final scores of their best pipelines."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from benchmarks.peers.jobs import SPLITS, read_split, serve
from benchmarks.peers.pipeline import Pipeline

SETFIT_STEPS = 300  # its default of all pairs would take a CPU hours for each seed


def pipeline_of(job, features):
    gold = {split: read_split(job, split)[1] for split in SPLITS}
    return Pipeline(features, gold, job["single_label"], job["update_size"])


def tuned(job, kind, features):
    pipeline, starts = pipeline_of(job, features), job["initial_rows"]
    initial, budget = len(starts["0"]), job["budget"]
    head = pipeline.best_head(kind, initial + budget)
    strategy = pipeline.best_strategy(kind, head, initial, budget)
    played = pipeline.play_all([(head, strategy, int(seed), rows, budget) for seed, rows in starts.items()])
    return {"settings": {"head": head, "strategy": strategy}, "seeds": played}


def dense(job):
    with np.load(job["vectors"]) as vectors:
        return tuned(job, "dense", {split: normalize(vectors[split]) for split in SPLITS})


def sparse(job):
    texts = {split: read_split(job, split)[0] for split in SPLITS}
    words = TfidfVectorizer(sublinear_tf=True, min_df=2, stop_words="english").fit(texts["train"])
    return tuned(job, "sparse", {split: words.transform(own) for split, own in texts.items()})


def setfit(job):
    """Trained once, on the texts that the dense pipeline ended with. Its head is chosen on validation."""
    from datasets import Dataset
    from huggingface_hub import snapshot_download
    from setfit import SetFitModel, Trainer, TrainingArguments

    from benchmarks.peers.pipeline import HEADS

    source = snapshot_download(job["model"], allow_patterns=["*.json", "*.txt", "model.safetensors"])
    splits, played = {split: read_split(job, split) for split in SPLITS}, []
    for seed, rows in enumerate(job["labelled_rows"]):
        texts, gold = [splits["train"][0][row] for row in rows], splits["train"][1][rows]
        labels = (gold.argmax(1) if job["single_label"] else gold * 1).tolist()
        several = {} if job["single_label"] else {"multi_target_strategy": "one-vs-rest"}
        model = SetFitModel.from_pretrained(source, local_files_only=True, **several)
        arguments = TrainingArguments(max_steps=SETFIT_STEPS, seed=seed, report_to="none", save_strategy="no")
        trainer = Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": labels}))
        trainer.train_embeddings(texts, labels, args=arguments)
        features = {split: model.encode(texts if split == "train" else splits[split][0]) for split in SPLITS}
        answers = {split: gold if split == "train" else splits[split][1] for split in SPLITS}
        pipeline = Pipeline(features, answers, job["single_label"], job["update_size"])
        fits = [pipeline.play(head, "random", seed, range(len(rows)), 0) for head in HEADS["dense"]]
        played.append(max(fits, key=lambda scores: scores["validation"]))
    return {"settings": {"steps": SETFIT_STEPS}, "seeds": played}


if __name__ == "__main__":
    serve(dense, sparse, setfit)

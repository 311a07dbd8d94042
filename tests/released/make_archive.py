"""Made `0.1.0.tar.xz`. It runs only with that release (commit c70d1a2), in an empty working folder."""

import json
import random
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import torch
import transformers
import yaml

TOPICS = {
    "pump": "pump pressure impeller flow",
    "leak": "leak water drip seal",
    "noise": "loud noise rattle hum",
    "power": "fuse power cable volt",
}
FILLER = "the at site was checked today after before unit north south visit found again small"
FINETUNE = {"kind": "finetune", "epochs": 2, "learning_rate": 0.01}
SWEEP = {
    "datasets": ["reports.jsonl"],
    "strategies": ["ral-plus", "ral", "random", "residual", "paper"],
    "variants": {
        "residual": {"strategy": "random", "classifier": FINETUNE},
        "paper": {"strategy": "random", "classifier": FINETUNE | {"recipe": "paper"}},
    },
    "seeds": [0, 1],
    "initial_size": 12,
    "budget": 30,
    "update_sizes": [10],
    "data": {"min_label_count": 1},
    "classifier": {"model": "encoder", "max_length": 16, "precision": "fp32"},
    "agent": {"window": 10, "rankers": ["uncertainty", "subword"], "epsilon_steps": 20},
}


def write_encoder():
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *" ".join(TOPICS.values()).split(),
        *FILLER.split(),
    ]
    transformers.BertTokenizer({word: at for at, word in enumerate(words)}).save_pretrained("encoder")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(words), max_position_embeddings=32, **sizes)
    transformers.BertModel(config).save_pretrained("encoder")


def reports(count, rng):
    for number in range(count):
        labels = sorted(rng.sample(list(TOPICS), rng.choice([0, 1, 1, 2])))
        words = [rng.choice(TOPICS[label].split()) for label in labels] + rng.sample(FILLER.split(), 6)
        rng.shuffle(words)
        yield {"id": f"r{number:03}", "text": " ".join(words), "labels": labels}


def write_lines(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def ral_ray(*arguments):
    subprocess.run([sys.executable, "-c", "from ral_ray.cli import main; main()", *arguments], check=True)


def stop_after_two_rounds(output):
    from ral_ray.config_file import load_experiment
    from ral_ray.pool.pool import Pool
    from ral_ray.record.folder import RunFolder
    from ral_ray.record.manifest import update_manifest
    from ral_ray.record.publish import publish
    from ral_ray.record.recorder import RecordedTrial
    from ral_ray.workers import Workers

    from ral_ray.corpus.load import load_corpus
    from ral_ray.corpus.summary import summarise

    experiment, folder = load_experiment("sweep.yaml", [f"output={output}"]), RunFolder(output)
    corpus = load_corpus(experiment.datasets[0], experiment.data)
    for trial in update_manifest(folder, experiment, {corpus.name: summarise(corpus)}).trials[:5]:
        running = RecordedTrial(trial, Pool(corpus), folder, Workers())
        running.play_round()
        running.play_round()
    publish(folder)


def label_some(rows):
    """Three batches with a skip and a correction, and a fourth that still waits."""
    from ral_ray import Campaign

    gold, campaign = {row["id"]: row["labels"] for row in rows}, Campaign("campaign", track=False)
    write_lines("texts.jsonl", ({"id": row["id"], "text": row["text"]} for row in rows))
    campaign.init("texts.jsonl", TOPICS, initial_size=20, classifier=SWEEP["classifier"])
    for _ in range(3):
        ids = campaign.next("batch.jsonl", 20).ids
        answers = [{"id": text_id, "labels": gold[text_id]} for text_id in ids]
        write_lines("returned.jsonl", [{"id": ids[0], "labels": "(skip)"}, *answers[1:]])
        campaign.submit("returned.jsonl")
    write_lines("returned.jsonl", [{"id": ids[1], "labels": list(TOPICS)}])
    campaign.submit("returned.jsonl")
    campaign.next("waiting.csv", 10)
    campaign.answers("expected/answers.jsonl")
    campaign.export("models/campaign")
    for name in ("batch.jsonl", "returned.jsonl"):
        Path(name).unlink()


def main(archive):
    from ral_ray import Model, export_trial

    rng = random.Random(0)
    write_encoder()
    write_lines("reports.jsonl", rows := list(reports(200, rng)))
    Path("sweep.yaml").write_text(yaml.safe_dump(SWEEP))
    Path("expected").mkdir()
    ral_ray("run", "sweep.yaml", "output=finished")
    stop_after_two_rounds("unfinished")
    for name in ("curves.csv", "picks.csv", "tables/comparison.csv"):
        shutil.copy(f"finished/{name}", "expected")
    label_some(rows)
    for recipe in ("residual", "paper"):
        export_trial("finished", f"reports/{recipe}-u10/seed0", f"models/{recipe}")
    texts = [row["text"] for row in reports(12, rng)]
    scores = {folder.name: Model(folder).scores(texts).tolist() for folder in Path("models").iterdir()}
    labels = {
        folder.name: [found.labels for found in Model(folder).predict(texts)]
        for folder in Path("models").iterdir()
    }
    Path("expected/predictions.json").write_text(
        json.dumps({"texts": texts, "scores": scores, "labels": labels})
    )
    shutil.rmtree("runs")
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(".")


if __name__ == "__main__":
    main(sys.argv[1])

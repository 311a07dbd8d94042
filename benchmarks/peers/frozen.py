"""sentence-transformers' side of the cases with a frozen encoder."""

import json
import time
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import torch
from huggingface_hub import snapshot_download
from sentence_transformers import SentenceTransformer

from benchmarks.peers.jobs import SPLITS, read_split, serve

TIMED_TOKENS = 20_000  # about, for each back end that is tried


def encoder(job, back_end):
    model = SentenceTransformer(device="cpu", **back_end)
    model.max_seq_length = job["max_length"]
    return model


def back_ends(job):
    """PyTorch in fp32 and bf16, and ONNX Runtime in fp32 and int8. Their export is timed nowhere."""
    from sentence_transformers import export_dynamic_quantized_onnx_model

    source = snapshot_download(job["model"], allow_patterns=["*.json", "*.txt", "model.safetensors"])
    plain, folder = {"model_name_or_path": source}, str(Path("onnx").resolve())
    (exported := SentenceTransformer(source, backend="onnx", model_kwargs={"export": True})).save(folder)
    export_dynamic_quantized_onnx_model(exported, "avx2", folder, file_suffix="int8")
    onnx = {"model_name_or_path": folder, "backend": "onnx"}
    native_bf16 = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return {
        "torch": plain,
        **({"torch-bf16": plain | {"model_kwargs": {"dtype": "bfloat16"}}} if native_bf16 else {}),
        "onnx": onnx | {"model_kwargs": {"file_name": "onnx/model.onnx"}},
        "onnx-int8": onnx | {"model_kwargs": {"file_name": "onnx/model_int8.onnx"}},
    }


def pipeline_of(job, back_end, batch_size):
    from benchmarks.peers.pipeline import Pipeline

    model, splits = encoder(job, back_end), {split: read_split(job, split) for split in SPLITS}
    features = {split: model.encode(texts, batch_size=batch_size) for split, (texts, _) in splits.items()}
    return Pipeline(features, {split: gold for split, (_, gold) in splits.items()}, False, 100)


def tune(job):
    """The fastest back end and batch size, and the best head, which it also saves for `predict`."""
    from benchmarks.peers.pipeline import Head

    texts, options, seconds = read_split(job, "train")[0], back_ends(job), {}
    for name, back_end in options.items():
        model = encoder(job, back_end)
        model.encode(texts[:8])
        for batch_size in (8, 32):
            started = time.perf_counter()
            model.encode(texts[: TIMED_TOKENS // job["max_length"]], batch_size=batch_size)
            seconds[name, batch_size] = time.perf_counter() - started
    name, batch_size = min(seconds, key=seconds.get)
    pipeline = pipeline_of(job, options[name], batch_size)
    head = pipeline.best_head("dense", labels := job["labels_at_the_end"])
    joblib.dump(
        Head(head, False).fit(pipeline.features["train"][:labels], pipeline.gold["train"][:labels]).model,
        "head.joblib",
    )
    return {
        "chosen": {"back_end": name, "batch_size": batch_size, "head": head},
        "back_ends": options,
        "head_file": str(Path("head.joblib").resolve()),
    }


def sweep(job):
    chosen = job["chosen"]
    pipeline = pipeline_of(job, job["back_ends"][chosen["back_end"]], chosen["batch_size"])
    trials = [
        (chosen["head"], strategy, seed, job["initial_rows"][str(seed)], job["budget"])
        for strategy, seed in product(job["strategies"], job["seeds"])
    ]
    return {"f1": np.mean([scores["test"] for scores in pipeline.play_all(trials)])}


def predict(job):
    """With the library's defaults. It writes each text's labels and scores, as we do."""
    texts = [json.loads(line)["text"] for line in Path(job["data"], "new.jsonl").read_bytes().splitlines()]
    head, vectors = joblib.load(job["head_file"]), encoder(job, job["back_ends"]["torch"]).encode(texts)
    with Path("predictions.jsonl").open("w") as file:
        for chances in getattr(head, "predict_proba", head.predict)(vectors).round(4).tolist():
            scores = dict(zip(job["labels"], chances, strict=True))
            print(
                json.dumps({"labels": [key for key in scores if scores[key] >= 0.5], "scores": scores}),
                file=file,
            )
    return {"f1": None}


if __name__ == "__main__":
    serve(tune, sweep, predict)

"""Writes a trained classifier to a folder that needs nothing else."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.config.classifier import PLAIN_USAGE, EncoderConfig
from ral_ray.exported.destination import model_draft
from ral_ray.exported.format import DESCRIPTION, WEIGHTS, Description, Encoder, Label
from ral_ray.features.revision import revision, split_source
from ral_ray.features.usage import with_own_usage
from ral_ray.tracking.model import describe_to_mlflow
from ral_ray.util.arrays import serialised


def _describe(settings: EncoderConfig) -> Encoder:
    (model, _), commit = split_source(settings.source), revision(settings.source)
    return Encoder(
        source_model=Path(model).name if Path(model).is_dir() else model,
        source_revision=commit,
        # Encoders are loaded once per path, so another encoder must not take the same one.
        encoder=f"encoder-{hashlib.sha256(f'{model}@{commit}'.encode()).hexdigest()[:8]}",
        **with_own_usage(settings).model_dump(include=set(PLAIN_USAGE)),
    )


def save_model(
    folder: Path, model: TrainedModel, label_names: Mapping[str, str], labelled_texts: int
) -> Description:
    import torch

    from ral_ray.features.dense import save_dense_layers
    from ral_ray.features.models import load_encoder, load_tokenizer

    settings, weights = model.settings, model.fitted.arrays()
    encoders = [_describe(own) for own in settings.encoders]
    description = Description(
        kind="frozen" if settings.kind == "frozen" else settings.recipe,
        labelled_texts=labelled_texts,
        **encoders[0].model_dump(),
        more_models=encoders[1:],
        single_label=bool(settings.single_label),
        head_token=settings.head_token,
        max_length=settings.max_length,
        precision=settings.precision,
        int8=settings.int8,
        head=settings.head,
        kernel=settings.kernel,
        labels=[
            Label(key=key, name=name or key, threshold=threshold)
            for (key, name), threshold in zip(label_names.items(), model.thresholds.tolist(), strict=True)
        ],
    )

    with model_draft(folder) as draft:
        describe_to_mlflow(draft)
        for own, saved in zip(settings.encoders, encoders, strict=True):
            load_encoder(own.source, torch.float32).save_pretrained(draft / saved.encoder)
            load_tokenizer(own.source).save_pretrained(draft / saved.encoder)
            if saved.dense_layers:
                save_dense_layers(own.source, draft / saved.encoder)
        (draft / WEIGHTS).write_bytes(serialised(weights))
        (draft / DESCRIPTION).write_bytes(description.model_dump_json(indent=1).encode())
    return description

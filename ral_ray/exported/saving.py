"""Writes a trained classifier to a folder that needs nothing else."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from ral_ray.classifiers.trainer import TrainedModel
from ral_ray.exported.destination import check_model_destination
from ral_ray.exported.format import DESCRIPTION, WEIGHTS, Description, Label
from ral_ray.features.revision import revision
from ral_ray.tracking.model import describe_to_mlflow
from ral_ray.util.arrays import serialised


def save_model(
    folder: Path, model: TrainedModel, label_names: Mapping[str, str], labelled_texts: int
) -> None:
    import torch

    from ral_ray.features.models import load_encoder, load_tokenizer

    settings, weights = model.settings, model.fitted.arrays()
    # Encoders are loaded once per path, so another encoder must not take the same one.
    encoder = hashlib.sha256(f"{settings.model}@{revision(settings.source)}".encode()).hexdigest()[:8]
    description = Description(
        kind="frozen" if settings.kind == "frozen" else settings.recipe,
        labelled_texts=labelled_texts,
        source_model=Path(settings.model).name if Path(settings.model).is_dir() else settings.model,
        source_revision=revision(settings.source),
        encoder=f"encoder-{encoder}",
        max_length=settings.max_length,
        precision=settings.precision,
        head=settings.head,
        kernel=settings.kernel,
        labels=[
            Label(key=key, name=name or key, threshold=threshold)
            for (key, name), threshold in zip(label_names.items(), model.thresholds.tolist(), strict=True)
        ],
    )

    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
        describe_to_mlflow(draft := Path(scratch, "new"))
        load_encoder(settings.source, torch.float32).save_pretrained(draft / description.encoder)
        load_tokenizer(settings.source).save_pretrained(draft / description.encoder)
        (draft / WEIGHTS).write_bytes(serialised(weights))
        (draft / DESCRIPTION).write_bytes(description.model_dump_json(indent=1).encode())
        check_model_destination(folder)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        draft.rename(folder)

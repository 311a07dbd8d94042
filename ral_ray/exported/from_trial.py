"""Exports the last model of a sweep's trial, from its checkpoint and the run's dataset."""

from pathlib import Path

from ral_ray.classifiers.trainer import Trainer
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.summary import summarise
from ral_ray.errors import UserError
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.exported.destination import check_model_destination
from ral_ray.exported.saving import save_model
from ral_ray.features.pool import TextPool
from ral_ray.util.plugins import suggest


def export_trial(
    output: str | Path, trial: str, model: str | Path, data_root: str | Path | None = None
) -> None:
    """`trial` is a name such as `hpo/ral-plus/seed0`. `data_root` replaces the run's `data.root`."""
    check_model_destination(Path(model))
    folder = RunFolder(str(output))
    if (manifest := folder.manifest()) is None:
        raise UserError(f"{output} is no run's output; for a campaign, use `ral-ray campaign export`")
    trials = {listed.name: listed for listed in manifest.trials}
    if trial not in trials:
        raise UserError(f"{output} has no trial '{trial}'; {suggest(trial, trials)}")
    chosen, record = trials[trial], folder.record(trials[trial])
    if not record.finished:
        raise UserError(f"{trial} has not finished; run its sweep again first")

    experiment = Experiment.model_validate(manifest.config)
    datasets = {dataset.name: dataset for dataset in experiment.datasets}
    if chosen.dataset not in datasets:
        raise UserError(f"the run's last config lacks '{chosen.dataset}'; run it again with that dataset")
    data = chosen.data(experiment.data).model_copy(update={"root": str(data_root)} if data_root else {})
    dataset = datasets[chosen.dataset]
    if "similar_labels" not in dataset.model_fields_set:  # 0.1.0 took each spelling for a label
        dataset = dataset.model_copy(update={"similar_labels": "keep"})
    corpus = load_corpus(dataset, data)
    if summarise(corpus).fingerprint != manifest.corpora[chosen.corpus].fingerprint:
        raise UserError(
            f"'{chosen.dataset}' has changed since the run; give --data-root with the data as it was"
        )

    trainer = Trainer(TextPool.of(corpus), chosen.pinned_method, chosen.seed)
    trainer.restore(folder.checkpoint(record).trainer)
    names = dict(zip(corpus.label_keys, corpus.label_names, strict=True))
    save_model(Path(model), trainer.model(), names, record.rounds[-1].labels)

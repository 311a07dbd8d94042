"""One run from start to end: read the data, sweep, and report."""

from rich.console import Console

from ral_ray.corpus.corpus import Corpus
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.summary import summarise
from ral_ray.errors import UserError
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.lock import exclusive
from ral_ray.experiment.manifest import started_trials, update_manifest
from ral_ray.experiment.trials import plan_trials
from ral_ray.features.revision import revision
from ral_ray.orchestration.launcher import cluster_plan
from ral_ray.reporting.console import results_table
from ral_ray.reporting.publish import publish
from ral_ray.util.plugins import is_plugin
from ral_ray.util.process import keep_ray_on_loopback, silence_libraries


def run_experiment(experiment: Experiment, console: Console) -> None:
    silence_libraries()
    plan = cluster_plan()
    if plan.on_loopback:
        keep_ray_on_loopback()
    folder = RunFolder(experiment.output)
    started_trials(folder, experiment)  # refuses a changed setting before the data is read
    _check_models(experiment)
    corpora = _load_corpora(experiment, console)

    # Ray and MLflow read their switches as they are imported.
    from ral_ray.orchestration.sweep import Sweep
    from ral_ray.tracking.sweeps import Tracker

    with exclusive(folder.store):
        manifest = update_manifest(
            folder, experiment, {name: summarise(corpus) for name, corpus in corpora.items()}
        )
        tracker, unfinished_status = Tracker(folder, manifest, console.print), "KILLED"
        try:
            Sweep(experiment, corpora, folder, tracker, console).run(plan)
            unfinished_status = "FAILED"
        finally:
            try:
                results = publish(folder)
            finally:
                tracker.close(unfinished_status)
    console.print(results_table(results), soft_wrap=False)
    console.print(f"Report: {folder.store.address}/report.html")
    records = folder.records(plan_trials(experiment))
    if failed := [record.trial for record in records if not record.finished]:
        # A trial that waited in vain for another's policy has no error of its own.
        cause = min(failed, key=lambda trial: trial.policy_source is not None)
        raise UserError(
            f"unfinished trials: {len(failed)}; see {folder.store.address}/{cause.folder}/error.txt"
        )


def _check_models(experiment: Experiment) -> None:
    for method in map(experiment.method, [*experiment.strategies, "random"]):
        for classifier in method.classifiers:
            if not is_plugin(classifier.kind):
                revision(classifier.model)
        if "alps" in method.ranker_names:
            revision(method.rankers.alps.model)


def _load_corpora(experiment: Experiment, console: Console) -> dict[str, Corpus]:
    corpora = {}
    for dataset in experiment.datasets:
        corpus = corpora[dataset.name] = load_corpus(dataset, experiment.data)
        for note in (corpus.source, *corpus.problems):
            console.print(f"{dataset.name}: {note}")
        for name, split in corpus.splits.items():
            if split.labels.nnz == 0 and (name, experiment.data.max_validation) != ("validation", 0):
                raise UserError(
                    f"{dataset.name}: none of the {len(split)} {name} texts has a label; "
                    "check data.min_label_count and the size caps, or see `ral-ray inspect`"
                )
        if (size := len(corpus.splits["pool"])) < experiment.initial_size + experiment.budget:
            console.print(f"{dataset.name}: the pool has only {size} texts, so trials end when it is empty")
    return corpora

"""One run from start to end: read the data, sweep, and report."""

from contextlib import ExitStack

from rich.console import Console, RenderableType

from ral_ray.classifiers.choices import describe
from ral_ray.config.classifier import AUTO
from ral_ray.corpus.corpus import Corpus
from ral_ray.corpus.load import load_corpus
from ral_ray.corpus.summary import CorpusSummary, summarise
from ral_ray.errors import UserError
from ral_ray.experiment.config import Experiment
from ral_ray.experiment.config_file import check_files
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.lock import exclusive
from ral_ray.experiment.manifest import as_begun, check_settings, traced_trials, write_manifest
from ral_ray.experiment.sweep import Sweep
from ral_ray.experiment.trials import Trial, one_of_each_arm, plan_trials
from ral_ray.experiment.tuning import with_winner
from ral_ray.features.encoders import check_encoder
from ral_ray.orchestration.launcher import cluster_plan
from ral_ray.strategies.registry import borrowed_keys, strategy_class
from ral_ray.tracking.process import TrackerProcess
from ral_ray.util.plugins import is_plugin
from ral_ray.util.process import keep_ray_on_loopback, sigterm_as_ctrl_c, silence_libraries


@sigterm_as_ctrl_c()
def run_experiment(
    experiment: Experiment, console: Console, local: bool = False, rerun: bool = False
) -> None:
    """`local` runs it in this process. `rerun` replaces the trials whose model or code has changed."""
    silence_libraries()
    if (experiment.search or not local) and cluster_plan().on_loopback:
        keep_ray_on_loopback()
    folder = RunFolder(experiment.output)
    earlier, experiment = folder.manifest(), as_begun(folder, experiment)
    trials = plan_trials(experiment)
    # What can be refused is, before the data is read.
    check_files(experiment, trials)
    check_settings(folder, experiment)
    with ExitStack() as cleanup:
        tracker = cleanup.enter_context(TrackerProcess(folder, console.print))
        _check_models(traced_trials(folder, one_of_each_arm(trials), rerun).planned)
        corpora = _load_corpora(experiment, trials, console)
        summaries = {name: summarise(corpus) for name, corpus in corpora.items()}
        traced = traced_trials(folder, trials, rerun, summaries)
        _check_models(traced.planned)
        for name, corpus in corpora.items():
            own = [trial for trial in traced.planned if trial.corpus == name]
            for note in _notes(own, summaries[name], corpus):
                console.print(f"{name}: {note}")

        kind = Sweep if local else _ray_sweep()
        cleanup.enter_context(exclusive(folder.store))
        if experiment.search:
            from ral_ray.orchestration.search import Search

            experiment = with_winner(experiment, Search(experiment, corpora, folder, console).winner(kind))
        if experiment.search or folder.manifest() != earlier:  # another run may have come between
            check_settings(folder, experiment)
            traced = traced_trials(folder, plan_trials(experiment), rerun, summaries)
        write_manifest(folder, experiment, summaries, traced)
        tracker.start()
        trials, unfinished_status = traced.planned, "KILLED"
        try:
            kind(trials, corpora, experiment.resources, folder, console, tracker.note_change).run()
            unfinished_status = "FAILED"
        finally:
            try:
                table = _report(folder)
            finally:
                tracker.close(unfinished_status)
    console.print(table, soft_wrap=False)
    if tracker.link:
        console.print(tracker.link)
    console.print(f"Report: {folder.store.address}/report.html")
    records = folder.records(trials)
    if failed := [record.trial for record in records if not record.finished]:
        # A trial that waited in vain for another's policy has no error of its own.
        cause = min(failed, key=lambda trial: trial.policy_source is not None)
        raise UserError(
            f"unfinished trials: {len(failed)}; see {folder.store.address}/{cause.folder}/error.txt"
        )


def _ray_sweep() -> type[Sweep]:
    """Ray reads its switches as it is imported."""
    from ral_ray.orchestration.sweep import RaySweep

    return RaySweep


def _report(folder: RunFolder) -> RenderableType:
    """Its libraries are loaded last, so that no trial waits for them."""
    from ral_ray.reporting.console import results_table
    from ral_ray.reporting.publish import publish

    return results_table(publish(folder))


def _check_models(trials: list[Trial]) -> None:
    for trial in one_of_each_arm(trials):
        method = trial.pinned_method
        for classifier in method.classifiers:
            embeds = not is_plugin(classifier.kind) or "kernel" in borrowed_keys(method)
            if embeds and classifier.model != AUTO:
                check_encoder(classifier)


def _notes(trials: list[Trial], summary: CorpusSummary, corpus: Corpus) -> list[str]:
    """What the classifiers of this corpus's trials chose and leave unread, and the strategies' remarks."""
    arms = one_of_each_arm(trials)
    notes = [
        note
        for trial in arms
        for given, chosen in zip(trial.method.classifiers, trial.pinned_method.classifiers, strict=True)
        for note in describe(given, chosen, summary.language, corpus.splits["pool"].texts)
    ]
    notes += [note for trial in arms for note in strategy_class(trial.method.strategy).remarks(trial.method)]
    return list(dict.fromkeys(notes))


def _load_corpora(experiment: Experiment, trials: list[Trial], console: Console) -> dict[str, Corpus]:
    corpora, datasets = {}, {dataset.name: dataset for dataset in experiment.datasets}
    trials = sorted(trials, key=lambda trial: trial.method.initial_size + trial.method.budget)
    for name, largest in {trial.corpus: trial for trial in trials}.items():
        data = largest.data(experiment.data)
        corpus = corpora[name] = load_corpus(datasets[largest.dataset], data)
        for note in (corpus.source, *corpus.problems):
            console.print(f"{name}: {note}")
        for part, split in corpus.splits.items():
            if split.labels.nnz == 0 and (part, data.max_validation) != ("validation", 0):
                raise UserError(
                    f"{name}: none of the {len(split)} {part} texts has a label; "
                    "check data.min_label_count and the size caps, or see `ral-ray inspect`"
                )
        if (size := len(corpus.splits["pool"])) < largest.method.initial_size + largest.method.budget:
            console.print(f"{name}: the pool has only {size} texts, so trials end when it is empty")
    return corpora

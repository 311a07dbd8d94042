"""Lists what a sweep would do, without reading data or starting Ray."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ral_ray.experiment.config import Experiment
from ral_ray.experiment.trials import Trial, plan_trials
from ral_ray.orchestration.demand import trial_demand


def describe_sweep(experiment: Experiment) -> RenderableType:
    trials, resources = plan_trials(experiment), experiment.resources
    table = Table("Trial", "Classifier", "Labels", "Actors", box=None)
    for trial in trials:
        method = trial.method
        labels = "all" if trial.is_ceiling else f"{method.initial_size} + {method.budget}"
        labels += f" x {method.episodes}" if method.episodes > 1 else ""
        kinds = ", then ".join(classifier.kind for classifier in method.classifiers)
        table.add_row(*map(Text, (trial.name, kinds, labels, _actors(trial))))
    on_gpus = trial_demand(resources, trials, [{"CPU": 1, "GPU": 1}])
    on_cpus = trial_demand(resources, trials, [{"CPU": 1}])
    needs = str(on_gpus) if on_gpus == on_cpus else f"{on_gpus}, or without GPUs {on_cpus}"
    lines = [f"{len(trials)} trials, written to {experiment.output}", f"Each needs, on one node: {needs}"]
    if search := experiment.search:
        lines.append(f"Before them, a search over {search.samples} settings; its winner adds trials")
    if experiment.ceiling and experiment.classifier.kind == "finetune":
        lines.append(f"Processes that fine-tune each ceiling: {resources.ceiling_workers or 'one per GPU'}")
    return Group(table, *map(Text, lines))


def _actors(trial: Trial) -> str:
    return ", ".join(
        [
            "trainer",
            *trial.method.ranker_names,
            *(["agent"] if "hidden_size" in trial.method.agent.model_dump() else []),
        ]
    )

"""Lists what a sweep would do, without reading data or starting Ray."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ral_ray.experiment.config import Experiment
from ral_ray.experiment.trials import plan_trials
from ral_ray.orchestration.demand import start_order, trial_demand


def describe_sweep(experiment: Experiment) -> RenderableType:
    trials, resources = plan_trials(experiment), experiment.resources
    table = Table("Trial", "Classifier", "Labels", "Actors", "CPU", "GPU", "GB", box=None)
    demands = [trial_demand(resources, trial, [{"CPU": 1, "GPU": 1}]) for trial in trials]
    for index in start_order(trials, demands):
        trial, demand, method = trials[index], demands[index], trials[index].method
        labels = "all" if trial.is_ceiling else f"{method.initial_size} + {method.budget}"
        labels += f" x {method.episodes}" if method.episodes > 1 else ""
        kinds = ", then ".join(classifier.kind for classifier in method.classifiers)
        needs = f"{demand.cpus}", f"{demand.total_gpus:g}", f"{demand.memory / 2**30:g}"
        table.add_row(*map(Text, (trial.name, kinds, labels, ", ".join(demand.actors) or "none", *needs)))
    lines = [
        f"{len(trials)} trials, written to {experiment.output}",
        "They start in this order, each on a node that has room for all of its actors",
    ]
    if any(demand.total_gpus for demand in demands):
        lines.append("A trial takes its GPU share only if the cluster has GPUs")
    if resources.trainer_gpus is None and any(trial.method.classifier.kind == "finetune" for trial in trials):
        lines.append("Fine-tuning trials share a GPU if its free memory allows")
    if search := experiment.search:
        lines.append(f"Before them, a search over {search.samples} settings; its winner adds trials")
    if experiment.ceiling and experiment.classifier.kind == "finetune":
        lines.append(f"Processes that fine-tune each ceiling: {resources.ceiling_workers or 1}")
    return Group(table, *map(Text, lines))

"""What MLflow is told about a trial: its parameters, and the metrics of each round."""

import re
from typing import Any

from mlflow.entities import Metric, Param

from ral_ray.config.section import flatten
from ral_ray.experiment.rounds import Round
from ral_ray.experiment.trials import Trial

SCORES = ("macro_f1", "micro_f1", "validation_macro_f1", "validation_loss", "threshold", "classes_covered")
PHASES = ("select", "train", "evaluate", "checkpoint")


def trial_parameters(trial: Trial) -> list[Param]:
    identity: dict[str, Any] = {"dataset": trial.dataset, "strategy": trial.strategy, "seed": trial.seed}
    identity |= {"update_size": trial.update_size or "agent", "base_strategy": trial.method.strategy}
    return [
        Param(_name(key), str(value)) for key, value in (flatten(trial.method.in_effect()) | identity).items()
    ]


def round_metrics(played: Round) -> list[Metric]:
    """They carry the round's own time, so MLflow recognises a round that is sent twice and keeps one."""
    values = {name: getattr(played, name) for name in (*SCORES, "optimiser_steps")}
    values |= {"added": len(played.ids), "new_annotations": sum(played.new)}
    values |= {f"seconds/{phase}": getattr(played, f"{phase}_seconds") for phase in PHASES}
    values |= {f"seconds/ranker/{name}": time.seconds for name, time in played.rankers.items()}
    values |= {f"agent/{name}": value for name, value in played.agent.items()}
    if played.seen:
        values |= {"agent/seen": played.seen, "agent/acceptance_rate": len(played.ids) / played.seen}
    # The number of labels starts over with each episode, so later ones need names of their own.
    prefix = f"episode{played.episode}/" if played.episode else ""
    milliseconds = int(played.finished_at * 1000)
    return [
        Metric(_name(prefix + key), float(value), milliseconds, played.labels)
        for key, value in values.items()
    ]


def _name(key: str) -> str:
    return re.sub(r"[^\w./-]", "_", key)

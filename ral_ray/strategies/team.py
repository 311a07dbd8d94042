"""Hires the trainer, rankers and agent of a strategy, and joins them into the policy that the loop asks."""

from typing import Any, NamedTuple

from ral_ray.classifiers.trainer import Trainer
from ral_ray.experiment.trials import Trial
from ral_ray.features.pool import Pool
from ral_ray.rankers.panel import Panel
from ral_ray.strategies.base import Policy, RandomPolicy, RankerPolicy
from ral_ray.strategies.ral.coin import Coin
from ral_ray.strategies.ral.policy import AgentPolicy
from ral_ray.strategies.ral.state import feature_names
from ral_ray.strategies.ral_plus.strategy import BuyerPolicy
from ral_ray.util.executor import Workers


class Team(NamedTuple):
    trainer: Trainer
    policy: Policy
    agent: Any = None  # if the strategy has one that learns


def hire_team(trial: Trial, pool: Pool, workers: Workers) -> Team:
    method, seed, hire = trial.method, trial.seed, workers.hire
    trainer = hire("trainer", "ral_ray.classifiers.trainer:Trainer", pool, method, seed)
    advisers = {
        name: hire(f"ranker{slot}", "ral_ray.rankers.adviser:Adviser", name, pool, method, seed)
        for slot, name in enumerate(method.ranker_names)
    }
    panel = Panel(workers, trainer, advisers)
    if method.strategy == "ral-plus":
        buyer = hire("agent", "ral_ray.strategies.ral_plus.agent:Buyer", pool, method, seed)
        return Team(trainer, BuyerPolicy(method.agent.window, buyer, panel), buyer)
    if method.learns:
        width = len(feature_names(method, pool.outline().label_keys))
        dqn = hire("agent", "ral_ray.strategies.ral.dqn:Dqn", method.agent, width, seed)
        return Team(trainer, AgentPolicy(method, dqn, panel, trainer), dqn)
    if method.has_agent:
        return Team(trainer, AgentPolicy(method, Coin(), panel, trainer))
    update_size = trial.update_size or 0  # a ceiling has none, and ends with its first round
    return Team(trainer, RankerPolicy(update_size, panel) if advisers else RandomPolicy(update_size))

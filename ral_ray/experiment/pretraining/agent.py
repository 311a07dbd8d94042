"""The one agent of a pretraining: it hands out tasks with policies to try, and learns from their returns.

It is an evolution strategy with mirrored sampling. Its weights are a function of the saved returns alone,
so neither the number of workers, nor the order in which they answer, nor a restart changes them.
"""

import json
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, JsonValue, ValidationError

from ral_ray.errors import UserError
from ral_ray.experiment.folder import MANIFEST
from ral_ray.experiment.pretraining.config import Pretraining
from ral_ray.experiment.store import Store
from ral_ray.strategies.ral_plus.policy import FILE, Weights, inputs
from ral_ray.util.arrays import Floats
from ral_ray.util.streams import stream

FORMAT, EXPERIENCE = 1, "experience.json"
PENALTY = 16  # of the ridge regression that estimates the gradient
LEAST_DIFFERENCE = 0.001  # in macro-F1; a task on which policies differ by less counts for less


@dataclass(frozen=True)
class Plan:
    config: Pretraining
    corpora: list[str]
    start: Weights
    basis: dict[str, JsonValue]  # all that the returns depend on


@dataclass(frozen=True)
class Task:
    number: int
    corpus: str
    policies: list[Weights]  # the starting one, as a yardstick, and then the mirrored pairs


class Returns(BaseModel):
    areas: list[float]  # of each of a task's policies: the mean held-out macro-F1 over its episode
    finished_at: float


class Experience(BaseModel):
    format: int = FORMAT
    basis: dict[str, JsonValue]
    tasks: dict[int, Returns] = {}


class Agent:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._config, self._store = plan, plan.config, Store(plan.config.output)
        known = inputs([name.removeprefix("ranker/") for name in plan.start])
        self._spreads = np.array([known[name].spread for name in plan.start])
        self._experience, self._handed_out = self._saved(), Counter[int]()
        self._means = [np.array(list(plan.start.values()), float)]  # before each generation, and after all
        self._learn()

    def next_task(self) -> Task | None:
        """None when all are done. The last of a generation go out again, so a lost worker holds nobody up."""
        if (generation := len(self._means) - 1) == self._config.generations:
            return None
        open_tasks = [number for number in self._numbers(generation) if number not in self._experience.tasks]
        number = min(open_tasks, key=self._handed_out.__getitem__)
        self._handed_out[number] += 1
        mean, changes = self._means[-1], self._changes(number) * self._spreads
        tried = [self._means[0], *(mean + sign * change for change in changes for sign in (1, -1))]
        corpora = self._plan.corpora
        return Task(number, corpora[number % len(corpora)], [self._named(each) for each in tried])

    def hear(self, number: int, areas: list[float]) -> None:
        self._experience.tasks.setdefault(number, Returns(areas=areas, finished_at=time.time()))
        self._store.write(EXPERIENCE, self._experience.model_dump_json().encode())
        self._learn()

    def weights(self) -> Weights:
        return self._named(self._means[-1].round(4))

    def curve(self) -> list[tuple[int, dict[str, float], float]]:
        """For each finished generation: how the policies that it tried fared on its tasks, and when."""
        points = []
        for generation, mean in enumerate(self._means[:-1]):
            returns = [self._experience.tasks[number] for number in self._numbers(generation)]
            areas = np.array([each.areas for each in returns])
            scores = {"area": areas[:, 1:].mean(), "gain": areas[:, 1:].mean() - areas[:, 0].mean()}
            scores |= {f"weight/{name}": weight for name, weight in self._named(mean).items()}
            points.append((generation, scores, max(each.finished_at for each in returns)))
        return points

    def _learn(self) -> None:
        """Steps along the slope of the returns, by less with each generation."""
        while set(numbers := self._numbers(len(self._means) - 1)) <= self._experience.tasks.keys():
            pairs = np.array([self._experience.tasks[number].areas[1:] for number in numbers])
            differences = (pairs[:, ::2] - pairs[:, 1::2]) / 2
            # Or the corpora on which selection matters most would decide alone.
            differences /= np.sqrt(np.square(differences).mean(1, keepdims=True)) + LEAST_DIFFERENCE
            changes = np.vstack([self._changes(number) for number in numbers])
            system = changes.T @ changes + PENALTY * np.eye(len(self._spreads))
            slope = np.linalg.solve(system, changes.T @ differences.ravel())
            step = self._config.step_size * (1 - (len(self._means) - 1) / (self._config.generations + 2))
            self._means.append(self._means[-1] + step * self._spreads * slope)

    def _numbers(self, generation: int) -> range:
        return range(generation * self._config.tasks, (generation + 1) * self._config.tasks)

    def _changes(self, number: int) -> Floats:
        rng = stream(self._config.seed, "changes", number)
        return rng.standard_normal((self._config.pairs, len(self._spreads)))

    def _named(self, weights: Floats) -> Weights:
        return dict(zip(self._plan.start, weights.tolist(), strict=True))

    def _saved(self) -> Experience:
        now, address = json.loads(json.dumps(self._plan.basis)), self._store.address
        if (content := self._store.read(EXPERIENCE)) is None:
            if set(self._store.names()) & {FILE, MANIFEST}:
                raise UserError(f"output: {address} holds other results; set another output")
            return Experience(basis=now)
        try:
            saved = Experience.model_validate_json(content)
        except ValidationError:
            raise UserError(f"{address}/{EXPERIENCE} is damaged; set another output") from None
        if saved.format > FORMAT:
            raise UserError(f"{address} was written by a newer ral-ray")
        for key in now | saved.basis:
            if now.get(key) != saved.basis.get(key):
                raise UserError(
                    f"{key} is {now.get(key)}, but {address} holds results for {saved.basis.get(key)}; "
                    "set another output"
                )
        return saved

"""Ray actors: thin shells around the plain objects that do the work."""

import os
import sys
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy
from threadpoolctl import threadpool_limits

from ral_ray.orchestration.cluster import on_this_node
from ral_ray.orchestration.demand import Demand
from ral_ray.util.executor import Workers
from ral_ray.util.plugins import load_class
from ral_ray.util.process import collect_garbage_rarely


@ray.remote(num_cpus=0)
class Host:
    """Holds one object at a time. Taking on the next keeps the libraries and models that are loaded."""

    def __init__(self, threads: int, recipe: bytes | None = None) -> None:
        collect_garbage_rarely()
        if not ray.get_gpu_ids():
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray would leave all of the node's GPUs visible
        os.environ["OMP_NUM_THREADS"] = str(threads)  # for the libraries that are loaded later
        threadpool_limits(threads)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(threads)
        if recipe:
            class_name, argument = ray.cloudpickle.loads(recipe)
            self.take_on(class_name, ray.get(argument))

    def take_on(self, class_name: str, *arguments: Any) -> None:
        self._held = None  # frees its memory before the next one takes any
        self._held = load_class(class_name, {})(*arguments)

    def call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._held, method)(*arguments)


@dataclass(frozen=True)
class RemoteMethod:
    host: Any
    name: str
    arrival: Any

    def start(self, *arguments: Any) -> ray.ObjectRef:
        if self.arrival is not None:
            ray.get(self.arrival)  # raises the error of a constructor that failed
        return self.host.call.remote(self.name, *arguments)

    def __call__(self, *arguments: Any) -> Any:
        return ray.get(self.start(*arguments))


class StandIn:
    """Has the methods of the object that a host holds."""

    def __init__(self, host: Any, arrival: Any = None) -> None:
        self._host, self._arrival = host, arrival

    def __getattr__(self, name: str) -> RemoteMethod:
        if name.startswith("_"):
            raise AttributeError(name)
        return RemoteMethod(self._host, name, self._arrival)


def shared_actor(name: str, class_name: str, argument: Any) -> Any:
    """An actor beside the driver that all trials use. If it dies it is rebuilt, and calls are repeated."""
    # Pickling a reference pins its object for the driver's life, so it is there for any rebuilding.
    recipe = ray.cloudpickle.dumps((class_name, ray.put(argument)))
    options = Host.options(  # type: ignore[attr-defined]
        name=name, max_restarts=-1, max_task_retries=-1, scheduling_strategy=on_this_node()
    )
    return StandIn(options.remote(1, recipe))


class ActorWorkers(Workers):
    """One actor per role, inside the trial's placement group, kept for the trials that follow."""

    def __init__(self, demand: Demand) -> None:
        self._demand = demand
        self._hosts: dict[str, Any] = {}

    def hire(self, role: str, class_name: str, *arguments: Any) -> Any:
        if role not in self._hosts:
            self._hosts[role] = self._new_host(role)
        return StandIn(self._hosts[role], self._hosts[role].take_on.remote(class_name, *arguments))

    def start(self, method: Any, *arguments: Any) -> ray.ObjectRef:
        return method.start(*arguments)

    def wait(self, promise: Any) -> Any:
        return ray.get(promise)

    def _new_host(self, role: str) -> Any:
        # Bundle 0 has the cores of the whole trial; each later one has a group of GPU shares.
        bundle = next((index for index, group in enumerate(self._demand.gpu_groups, 1) if role in group), 0)
        group = ray.util.get_current_placement_group()
        assert group is not None, "only a trial hires actors"
        return Host.options(  # type: ignore[attr-defined]
            name=f"{role}@{ray.get_runtime_context().get_actor_id()}",
            num_gpus=self._demand.gpus.get(role, 0),
            scheduling_strategy=PlacementGroupSchedulingStrategy(group, bundle),
        ).remote(self._demand.cpus)

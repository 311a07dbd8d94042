"""Ray actors: thin shells around the plain objects that do the work."""

import os
import uuid
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, cast

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from ral_ray.errors import GpuError, TrialError, describe_error, is_transient
from ral_ray.orchestration.cluster import on_this_node
from ral_ray.orchestration.demand import Demand
from ral_ray.util.executor import Arguments, Executor, Future, Value
from ral_ray.util.log import captured
from ral_ray.util.memory import Memory, MemoryWatch
from ral_ray.util.process import limit_threads

Log = Callable[[str], None]


def may_pass(error: Exception) -> bool:
    """A lost actor, node or object is worth a retry. An error in the code is not."""
    return isinstance(error, RayError) or is_transient(error)


def fetch(reference: Any) -> Any:
    """Raises a remote call's own error, without Ray's wrapping."""
    try:
        return ray.get(reference)
    except RayTaskError as wrapped:
        raise wrapped.cause from None


@ray.remote(num_cpus=0)
class Actor:
    """Holds one object at a time. Taking on the next keeps the libraries and models that are loaded."""

    def __init__(self, threads: int, recipe: bytes | None = None) -> None:
        if not ray.get_gpu_ids():
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray would leave all of the node's GPUs visible
        limit_threads(threads)
        if recipe:
            factory, argument = ray.cloudpickle.loads(recipe)
            self.hold(lambda text: None, factory, ray.get(argument))

    def hold(self, log: Log, factory: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        self._held, self._log = None, log  # frees its memory before the next one takes any
        self._memory = MemoryWatch()
        self._held = self._guarded(factory, *args, **kwargs)

    def peak_memory(self) -> Memory:
        return self._memory.peak()

    def prove_gpu(self) -> None:
        """torch would fall back to one CPU thread, in silence."""
        import torch

        try:
            with warnings.catch_warnings(action="ignore"):
                (torch.ones(2, 2, device="cuda") @ torch.ones(2, device="cuda")).sum().item()
        except (AssertionError, RuntimeError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise GpuError(
                f"Ray assigned a GPU that torch cannot use, on {ray.util.get_node_ip_address()}: "
                f"{reason} (torch {torch.__version__}). "
                "Check the driver and LD_LIBRARY_PATH, or set resources.trainer_gpus=0 to use no GPU"
            ) from None

    def call(self, path: str, *args: Any, **kwargs: Any) -> Any:
        return self._guarded(attrgetter(path)(self._held), *args, **kwargs)

    def _guarded(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            with captured(self._log):
                return function(*args, **kwargs)
        except Exception as error:
            if may_pass(error):
                raise
            raise TrialError(describe_error(error)) from None


@dataclass(frozen=True)
class ActorProxy:
    """Has the methods of the object that an actor holds, and those of its attributes."""

    _actor: Any
    _arrival: Any = None  # of the object
    _path: str = ""

    def __getattr__(self, name: str) -> "ActorProxy":
        if name.startswith("_"):
            raise AttributeError(name)
        return ActorProxy(self._actor, self._arrival, f"{self._path}.{name}".lstrip("."))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return fetch(self._start(*args, **kwargs))

    def _start(self, *args: Any, **kwargs: Any) -> ray.ObjectRef:
        if self._arrival is not None:
            fetch(self._arrival)  # raises the error of a constructor that failed
        return self._actor.call.remote(self._path, *args, **kwargs)


class RemoteFuture(Future[Value]):
    def result(self) -> Value:
        return fetch(self.value)


def shared_actor(name: str, factory: Callable[[Any], Value], argument: Any) -> Value:
    """An actor beside the driver that all trials use. If it dies it is rebuilt, and calls are repeated."""
    # Pickling a reference pins its object for the driver's life, so it is there for any rebuilding.
    recipe = ray.cloudpickle.dumps((factory, ray.put(argument)))
    options = Actor.options(  # type: ignore[attr-defined]
        name=name, max_restarts=-1, max_task_retries=-1, scheduling_strategy=on_this_node()
    )
    return cast(Value, ActorProxy(options.remote(1, recipe)))


class ActorExecutor(Executor):
    """Gives the demand's roles actors in the trial's placement group, and keeps them for the next trial."""

    def __init__(self) -> None:
        self._actors: dict[tuple[str, float], Any] = {}

    def begin(self, demand: Demand, log: Log, prove_gpu: bool) -> None:
        self._demand, self._log, self._prove_gpu = demand, log, prove_gpu
        self._in_use: set[Any] = set()
        for unused in self._actors.keys() - demand.actors.items():
            ray.kill(self._actors.pop(unused))

    def spawn(
        self,
        role: str,
        factory: Callable[Arguments, Value],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        if role not in self._demand.actors:
            return factory(*args, **kwargs)
        if (key := (role, self._demand.actors[role])) not in self._actors:
            self._actors[key] = self._new_actor(*key)
        self._in_use.add(actor := self._actors[key])
        if role == "trainer" and key[1] and self._prove_gpu:
            fetch(actor.prove_gpu.remote())
        return cast(Value, ActorProxy(actor, actor.hold.remote(self._log, factory, *args, **kwargs)))

    def start(
        self, method: Callable[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Value]:
        if isinstance(method, ActorProxy):
            return RemoteFuture(cast(Value, method._start(*args, **kwargs)))
        arrived: Any = [fetch(value) if isinstance(value, ray.ObjectRef) else value for value in args]
        return Future(method(*arrived, **kwargs))

    def peak_memory(self) -> list[Memory]:
        return fetch([actor.peak_memory.remote() for actor in self._in_use])

    def _new_actor(self, role: str, gpus: float) -> Any:
        bundle = next((index for index, group in enumerate(self._demand.gpu_groups, 1) if role in group), 0)
        group = ray.util.get_current_placement_group()
        assert group is not None, "only a trial spawns actors"
        return Actor.options(  # type: ignore[attr-defined]
            name=f"{role}#{uuid.uuid4().hex[:8]}@{ray.get_runtime_context().get_actor_id()}",
            num_gpus=gpus,
            scheduling_strategy=PlacementGroupSchedulingStrategy(group, bundle),
        ).remote(self._demand.cpus)

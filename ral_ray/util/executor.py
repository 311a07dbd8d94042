"""Where a trial's trainer, rankers and agent run. On Ray, a subclass gives some of them actors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, ParamSpec, TypeVar

from ral_ray.util.memory import Memory

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Future(Generic[Value]):
    """The result of a call that may still be running elsewhere."""

    value: Value  # only for use as an argument of `Executor.start`, which passes it on without waiting

    def result(self) -> Value:
        return self.value


class Executor:
    """Runs everything in this process, one call after another."""

    def spawn(
        self,
        role: str,
        factory: Callable[Arguments, Value],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        """What the factory makes, or a proxy for it. A role is `trainer`, `agent` or a ranker's name."""
        return factory(*args, **kwargs)

    def start(
        self, method: Callable[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Value]:
        """Calls a method of a spawned object."""
        return Future(method(*args, **kwargs))

    def peak_memory(self) -> list[Memory]:
        """Of each other process that holds a spawned object, since it took that on."""
        return []

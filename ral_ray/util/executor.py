"""Where a trial's trainer, rankers and agent run. Orchestration puts each in an actor of its own."""

from collections.abc import Callable
from typing import Any

from ral_ray.util.plugins import load_class


class Workers:
    """Runs everything in this process, one call after another."""

    def hire(self, role: str, class_name: str, *arguments: Any) -> Any:
        """An object of the class, or a stand-in for one. Roles: `trainer`, `agent`, `ranker0` and so on."""
        return load_class(class_name, {})(*arguments)

    def start(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Calls a hired object's method. The promise that it returns may be an argument of another call."""
        return method(*arguments)

    def wait(self, promise: Any) -> Any:
        return promise

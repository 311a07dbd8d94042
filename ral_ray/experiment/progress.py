"""Shows how far a sweep is, and how long the rest should take."""

import time
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

SECONDS_BETWEEN_LINES = 30


class SweepProgress:
    """A live bar on a terminal, and a line now and then in a log."""

    def __init__(
        self, console: Console, labels_wanted: dict[str, int], labels_acquired: dict[str, int]
    ) -> None:
        self._console, self._goals, self._acquired = console, labels_wanted, dict(labels_acquired)
        columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = self._bar.add_task("preparing the texts", total=1)
        self._bar.update(self._task, completed=self._share)
        self._first: tuple[float, float] | None = None
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def expect(self, labels_wanted: dict[str, int], labels_acquired: dict[str, int]) -> None:
        """Starts over with other trials."""
        self._goals, self._acquired, self._first = labels_wanted, dict(labels_acquired), None

    def update(self, name: str, labels_acquired: int) -> None:
        self._acquired[name], now = labels_acquired, time.monotonic()
        # The clock starts at the first result: what comes before it is start-up, which is paid once.
        self._first = self._first or (now, self._share)
        done = sum(self._acquired[name] >= goal for name, goal in self._goals.items())
        status = f"{done} of {len(self._goals)} trials done{self._time_left(now, *self._first)}"
        self._bar.update(self._task, completed=self._share, description=status)
        if not self._console.is_terminal and now - self._last_line > SECONDS_BETWEEN_LINES:
            self._console.print(f"{self._share:.0%}: {status}")
            self._last_line = now

    @property
    def _share(self) -> float:
        return fmean(min(self._acquired[name] / goal, 1) for name, goal in self._goals.items())

    def _time_left(self, now: float, first_time: float, first_share: float) -> str:
        if self._share <= first_share:
            return ""
        seconds = (now - first_time) * (1 - self._share) / (self._share - first_share)
        return f", about {timedelta(seconds=round(seconds))} left"

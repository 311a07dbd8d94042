"""Shows how far a sweep is, and how long the rest should take."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

SECONDS_BETWEEN_LINES = 30


class SweepProgress:
    """A live bar on a terminal, and a line now and then in a log."""

    def __init__(
        self, console: Console, labels_wanted: dict[str, int], labels_acquired: dict[str, int]
    ) -> None:
        self._console = console
        self.expect(labels_wanted, labels_acquired)
        columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = self._bar.add_task("preparing the texts", total=1)
        self._bar.update(self._task, completed=self._share)
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def expect(self, labels_wanted: dict[str, int], labels_acquired: dict[str, int]) -> None:
        """Starts over with other trials."""
        self._goals, self._shares = labels_wanted, dict.fromkeys(labels_wanted, 0.0)
        self._share, self._done = 0.0, 0
        self._first: tuple[float, float] | None = None
        for name in labels_wanted:
            self._count(name, labels_acquired[name])

    def update(self, name: str, labels_acquired: int) -> None:
        self._count(name, labels_acquired)
        now = time.monotonic()
        # The clock starts at the first result: what comes before it is start-up, which is paid once.
        self._first = self._first or (now, self._share)
        status = f"{self._done} of {len(self._goals)} trials done{self._time_left(now, *self._first)}"
        self._bar.update(self._task, completed=self._share, description=status)
        if not self._console.is_terminal and now - self._last_line > SECONDS_BETWEEN_LINES:
            self._console.print(f"{self._share:.0%}: {status}")
            self._last_line = now

    def _count(self, name: str, labels_acquired: int) -> None:
        """The totals are kept running, so that a round costs the driver no more in a large sweep."""
        before, now = self._shares[name], min(labels_acquired / self._goals[name], 1)
        self._shares[name] = now
        self._share += (now - before) / len(self._goals)
        self._done += (now == 1) - (before == 1)

    def _time_left(self, now: float, first_time: float, first_share: float) -> str:
        if self._share <= first_share:
            return ""
        seconds = (now - first_time) * max(1 - self._share, 0) / (self._share - first_share)
        return f", about {timedelta(seconds=round(seconds))} left"

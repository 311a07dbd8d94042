"""What trials held of a cluster and for how long, and from that how busy the cluster was."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from pydantic import BaseModel

GB = 2**30


class Slot(BaseModel):
    """A trial's place on a cluster. Without Ray it is empty."""

    queued_at: float | None = None  # seconds since the epoch; the same for trials that were queued together
    node: str = ""
    cpus: float = 0
    gpus: float = 0
    cluster_cpus: float = 0  # of all nodes, as the trial started
    cluster_gpus: float = 0


class Attempt(Slot):
    """From a start of a trial to the last round that it then saved. Each resume adds one."""

    started_at: float
    ended_at: float
    peak_memory: int  # bytes: the sum of its processes' peaks
    peak_gpu_memory: int

    @property
    def seconds(self) -> float:
        return self.ended_at - self.started_at

    @property
    def waiting_seconds(self) -> float:
        """For a free slot and a process. Two nodes' clocks may differ."""
        return 0.0 if self.queued_at is None else max(self.started_at - self.queued_at, 0.0)


def summarise_usage(attempts: Sequence[Attempt]) -> dict[str, float]:
    """Of one trial."""
    return {
        "cpus": attempts[-1].cpus,
        "gpus": attempts[-1].gpus,
        "attempts": len(attempts),
        "waiting_seconds": sum(each.waiting_seconds for each in attempts),
        "running_seconds": sum(each.seconds for each in attempts),
        "peak_memory_gb": max(each.peak_memory for each in attempts) / GB,
        "peak_gpu_memory_gb": max(each.peak_gpu_memory for each in attempts) / GB,
    }


def describe_load(attempts: Sequence[Attempt]) -> str | None:
    """The share of the cluster that trials held, from when they were queued until the last had ended.

    The time between a stop and a resume does not count. A cluster that changed counts at its largest.
    """
    queues: dict[float, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if attempt.queued_at is not None:
            queues[attempt.queued_at].append(attempt)
    spans = [(max(a.waiting_seconds + a.seconds for a in queue), queue) for queue in queues.values()]
    shares = []
    for kind, unit in (("cpus", "core"), ("gpus", "GPU")):
        sizes = [max(getattr(each, f"cluster_{kind}") for each in queue) for _, queue in spans]
        if offered := sum(seconds * size for (seconds, _), size in zip(spans, sizes, strict=True)):
            held = sum(each.seconds * getattr(each, kind) for _, queue in spans for each in queue)
            shares.append(f"{held / offered:.0%} of {max(sizes):g} {unit}{'s' * (max(sizes) != 1)}")
    if not shares:
        return None
    duration = timedelta(seconds=round(sum(seconds for seconds, _ in spans)))
    return f"Trials kept {' and '.join(shares)} busy over {duration}."

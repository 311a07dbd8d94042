"""The trials of a search, and their score: the area under the validation curve."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ral_ray.config.search import Range
from ral_ray.config.section import flatten, merge, nest
from ral_ray.corpus.corpus import Corpus, Split
from ral_ray.corpus.summary import CorpusSummary
from ral_ray.errors import UserError
from ral_ray.experiment.config import Cell, Experiment
from ral_ray.experiment.origin import choices_of, origin_of
from ral_ray.experiment.rounds import TrialRecord
from ral_ray.experiment.trials import Trial, plan_trials
from ral_ray.strategies import STRATEGIES
from ral_ray.util.plugins import require_known, suggest

SEARCHABLE = ("agent", "rankers", "classifier", "options")  # the rest would change what the area means
SHARED = ("initial_size", "budget", "classifier", "final_classifier")  # by a strategy and its baseline


@dataclass
class Candidate:
    number: int
    settings: Cell
    trials: list[Trial]
    areas: list[float] = field(default_factory=list)  # at each rung that it reached
    state: str = "running"  # then `stopped`, `failed` or `complete`


def tuned_strategy(experiment: Experiment) -> str:
    assert experiment.search
    return experiment.search.strategy or experiment.strategies[0]


def with_settings(experiment: Experiment, settings: Cell) -> dict[str, Any]:
    """The variant that is the tuned strategy with these settings."""
    name = tuned_strategy(experiment)
    return merge(experiment.variants.get(name, {"strategy": name}), nest(settings))


def with_winner(experiment: Experiment, winner: Cell) -> Experiment:
    """Adds the winner, and a random baseline with its classifier if that was tuned too."""
    variants = {f"{tuned_strategy(experiment)}-tuned": with_settings(experiment, winner)}
    classifier = {key: value for key, value in winner.items() if key.startswith("classifier")}
    if classifier and "random" in experiment.strategies:
        shared = {key: value for key, value in with_settings(experiment, classifier).items() if key in SHARED}
        variants.setdefault("random-tuned", {"strategy": "random"} | shared)
    changes = {"variants": experiment.variants | variants, "strategies": [*experiment.strategies, *variants]}
    return experiment.model_copy(update=changes)


def search_experiment(experiment: Experiment, settings: Cell) -> Experiment:
    """The sweep that scores these settings."""
    search = experiment.search
    assert search
    datasets = [each for each in experiment.datasets if each.name in (search.datasets or [each.name])]
    own = {"strategies": ["candidate"], "variants": {"candidate": with_settings(experiment, settings)}}
    return experiment.model_copy(update=own | {"seeds": search.seeds, "datasets": datasets, "ceiling": False})


def check_search(experiment: Experiment) -> None:
    """Tries each listed value and each end of a range, so that a mistake shows before any work."""
    if (search := experiment.search) is None:
        return
    if experiment.grid:
        raise UserError("search: a sweep has a grid or a search, not both")
    if not (search.strategy or experiment.strategies):
        raise UserError("search.strategy: name the strategy to tune")
    require_known(tuned_strategy(experiment), "strategy", [*STRATEGIES, *experiment.variants])
    for name in {f"{tuned_strategy(experiment)}-tuned", "random-tuned"} & experiment.variants.keys():
        raise UserError(f"variants: '{name}' is the name that the search gives to its result")
    for seed in set(search.seeds) & set(experiment.seeds):
        raise UserError(f"search.seeds: {seed} is also in seeds, but the winner must be tested on new ones")
    names = [dataset.name for dataset in experiment.datasets]
    for name in set(search.datasets or ()) - set(names):
        raise UserError(f"search.datasets: no dataset is named '{name}'; {suggest(name, names)}")
    if experiment.data.max_validation == 0:
        raise UserError("search: it needs validation texts, and data.max_validation is 0")
    base = search_experiment(experiment, {}).method("candidate")
    transfers = any(getattr(base.agent, key, None) for key in ("transfer_from", "learned_by"))
    if base.episodes > 1 or not base.budget or transfers:
        raise UserError("search: it needs a budget, one episode, and no agent.transfer_from or learned_by")
    read = dict.fromkeys(search.space, False)
    for key, value in extremes(experiment):
        if key.partition(".")[0] not in SEARCHABLE:
            raise UserError(f"search.space: {key} is not a key under {', '.join(SEARCHABLE)}")
        (tried := search_experiment(experiment, {key: value})).check_keys()
        in_effect = tried.method("candidate").in_effect()
        read |= {k: True for k in search.space if any(f"{each}.".startswith(f"{k}.") for each in in_effect)}
    for key in (key for key, is_read in read.items() if not is_read):
        raise UserError(f"search.space: {key} changes nothing in {tuned_strategy(experiment)}")


def is_whole(experiment: Experiment, key: str, ends: Range) -> bool:
    """Whether a range holds whole numbers: if both ends are whole and the setting is no float."""
    value = flatten(search_experiment(experiment, {}).method("candidate").model_dump()).get(key)
    return ends.low.is_integer() and ends.high.is_integer() and not isinstance(value, float)


def extremes(experiment: Experiment) -> Iterator[tuple[str, Any]]:
    """Each key of the space with each of its listed values, or with both ends of its range."""
    assert experiment.search
    for key, values in experiment.search.space.items():
        yield from (
            (key, each) for each in ((values.low, values.high) if isinstance(values, Range) else values)
        )


def without_test(corpus: Corpus) -> Corpus:
    """What a search never holds cannot steer it."""
    test = corpus.splits["test"]
    return replace(
        corpus, splits=corpus.splits | {"test": Split(test.ids[:0], test.texts[:0], test.labels[:0])}
    )


def candidate_trials(
    experiment: Experiment, settings: Cell, corpora: dict[str, CorpusSummary], origins: dict[str, str]
) -> list[Trial]:
    """Each is named after all that its result depends on, so a saved one is never taken for another.

    `origins` gains what the trials use, which keeps a hub model at one commit.
    """
    trials = []
    for trial in plan_trials(search_experiment(experiment, settings)):
        corpus = corpora[trial.corpus]
        trial = trial.model_copy(update={"chosen": choices_of(trial.method, corpus)})
        origins |= (origin := origin_of(trial.pinned_method, origins))
        name = checksum(trial.pinned_method.in_effect(), origin, corpus.fingerprint)
        trials.append(trial.model_copy(update={"strategy": name, "origin": origin}))
    return trials


def checksum(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def labels_at(trial: Trial, pool_size: int, share: float) -> int:
    """How many labels a trial has once it has spent this share of its budget."""
    start = min(trial.method.initial_size, pool_size)
    return start + math.ceil(share * (trial.labels_wanted(pool_size) - start))


def validation_area(record: TrialRecord, labels: int) -> float:
    """The mean height of the validation curve, from the initial set to this many labels."""
    counts, scores = np.array([(each.labels, each.validation_macro_f1) for each in record.rounds]).T
    if labels <= counts[0]:
        return float(scores[0])
    steps = np.append(counts[counts < labels], labels)
    return float(np.trapezoid(np.interp(steps, counts, scores), steps) / (labels - counts[0]))

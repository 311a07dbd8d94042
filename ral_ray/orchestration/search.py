"""A hyper-parameter search: Tune's Optuna searcher proposes settings, and its ASHA stops the poor ones.

Both are asked between passes of the sweep's runner, in a fixed order, and not as results happen to arrive.
The search is then a function of its trials alone. It picks the same winner on any number of workers, and
resumes by going through the saved trials again.
"""

import copy
import json
import math
from contextlib import ExitStack
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import optuna
import pandas as pd
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch
from rich.console import Console

from ral_ray.config.search import Range
from ral_ray.corpus.corpus import Corpus
from ral_ray.corpus.summary import summarise
from ral_ray.errors import UserError
from ral_ray.experiment.config import Cell, Experiment
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.sweep import Sweep
from ral_ray.experiment.trials import Trial, spell
from ral_ray.experiment.tuning import (
    Candidate,
    candidate_trials,
    checksum,
    extremes,
    is_whole,
    labels_at,
    validation_area,
    without_test,
)
from ral_ray.util.streams import draw_seed, stream

FOLDER, WINNER, TABLE = "search", "winner.json", "candidates.csv"
FORMAT = 1
MAX_DRAWS = 1000  # for a setting that has not been tried


class Search:
    def __init__(
        self, experiment: Experiment, corpora: dict[str, Corpus], folder: RunFolder, console: Console
    ) -> None:
        assert experiment.search
        self._experiment, self._config, self._console = experiment, experiment.search, console
        self._folder = RunFolder(f"{folder.store.address}/{FOLDER}")
        tuned_on = self._config.datasets or list(corpora)
        self._corpora = {name: without_test(corpora[name]) for name in tuned_on}
        self._summaries = {name: summarise(each) for name, each in self._corpora.items()}
        earlier = folder.manifest()
        self._origins = {
            key: at for trial in (earlier.trials if earlier else ()) for key, at in trial.origin.items()
        }
        self.candidates: list[Candidate] = []
        self._top = self._config.reduction ** (self._config.rungs - 1)  # in budgets of the first rung
        self._asha = ASHAScheduler("budget", "area", "max", self._top, 1, self._config.reduction)
        self._sweep: Sweep | None = None

    def winner(self, kind: type[Sweep]) -> Cell:
        """The settings with the largest area among those that ran their whole budget."""
        basis = checksum(self._config.model_dump(mode="json"), [trial.folder for trial in self._trials({})])
        stored = json.loads(self._folder.store.read(WINNER) or "{}")
        if (stored.get("format"), stored.get("basis")) == (FORMAT, basis):
            return stored["settings"]
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with ExitStack() as cleanup:
            while running := self._running_and_new():
                self._advance(running, kind, cleanup)
                self._judge(running)
                self._folder.store.write(TABLE, self._table().to_csv(index=False).encode())
        if not (complete := [each for each in self.candidates if each.state == "complete"]):
            raise UserError(
                f"search: no setting ran to the end; see the errors in {self._folder.store.address}"
            )
        best = max(complete, key=lambda each: each.areas[-1])
        self._console.print(
            f"Best of {len(self.candidates)} settings, with a validation area of {best.areas[-1]:.4f}: "
            f"{spell(best.settings)}\nAll settings: {self._folder.store.address}/{TABLE}"
        )
        found = {"format": FORMAT, "basis": basis, "settings": best.settings, "area": best.areas[-1]}
        self._folder.store.write(WINNER, json.dumps(found, indent=1).encode())
        return best.settings

    def _running_and_new(self) -> list[Candidate]:
        """A new batch joins those that go on to their next rung, which keeps the workers busy."""
        for _ in range(min(self._config.batch, self._config.samples - len(self.candidates))):
            if candidate := self._proposal():
                self.candidates.append(candidate)
        return [each for each in self.candidates if each.state == "running"]

    def _proposal(self) -> Candidate | None:
        """If Optuna repeats itself, as it does among few choices, a random draw takes its place."""
        number, tried = len(self.candidates) + 1, [each.settings for each in self.candidates]
        space = self._config.space.values()
        if number > math.prod(math.inf if isinstance(values, Range) else len(values) for values in space):
            return None
        rng, folders = (
            stream(self._config.seed, "search", number),
            {c.trials[0].folder for c in self.candidates},
        )
        for draw in range(MAX_DRAWS):
            learns = self._config.searcher == "optuna" and draw == 0
            settings = self._suggestion(draw_seed(rng), self.candidates if learns else [])
            # Different settings make the same trials if they differ only in a key that is not read.
            if settings not in tried and (trials := self._trials(settings))[0].folder not in folders:
                return Candidate(number, settings, trials)
        return None

    def _suggestion(self, seed: int, known: list[Candidate]) -> Cell:
        """Optuna sees each key as its position, and a list's values as theirs."""
        space = list(self._config.space.items())
        domains = {str(at): self._domain(key, values) for at, (key, values) in enumerate(space)}
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=self._config.batch)
        searcher = OptunaSearch(OptunaSearch.convert_search_space(domains), "area", "max", sampler=sampler)
        for each in (each for each in known if each.areas):
            point = {
                str(at): each.settings[key] if isinstance(values, Range) else values.index(each.settings[key])
                for at, (key, values) in enumerate(space)
            }
            partial = each.state != "complete"
            searcher.add_evaluated_point(
                point, each.areas[-1], pruned=partial, intermediate_values=each.areas
            )
        drawn: Any = searcher.suggest("next")
        return {
            key: drawn[str(at)] if isinstance(values, Range) else values[drawn[str(at)]]
            for at, (key, values) in enumerate(space)
        }

    def _domain(self, key: str, values: Range | list[Any]) -> Any:
        if not isinstance(values, Range):
            return tune.choice(list(range(len(values))))
        if is_whole(self._experiment, key, values):
            return (tune.lograndint if values.log else tune.randint)(int(values.low), int(values.high) + 1)
        return (tune.loguniform if values.log else tune.uniform)(values.low, values.high)

    def _advance(self, running: list[Candidate], kind: type[Sweep], cleanup: ExitStack) -> None:
        """Takes each one's trials to its next rung. Workers start only when there is something to do."""
        trials = [trial for each in running for trial in each.trials]
        until = {trial.name: self._next_stop(each, trial) for each in running for trial in each.trials}
        if any(record.labels_acquired < until[record.trial.name] for record in self._folder.records(trials)):
            new, tried = sum(not each.areas for each in running), len(self.candidates)
            self._console.print(
                f"Searching: {new} new settings, {len(running) - new} going on, {tried} in all"
            )
            if self._sweep is None:
                # The workers must be ready for any plug-in or ranker that a later setting may bring.
                foreseen = [self._trials({key: value})[0] for key, value in extremes(self._experiment)]
                where = self._corpora, self._experiment.resources, self._folder, self._console
                self._sweep = kind([*trials, *foreseen], *where, lambda trial: None)
                cleanup.enter_context(self._sweep.prepared())
            self._sweep.advance(trials, until)

    def _judge(self, running: list[Candidate]) -> None:
        """ASHA hears all of a pass's results first. Else the first to report would pass, however poor."""
        for each in running:
            stops = [
                (record, self._next_stop(each, record.trial)) for record in self._folder.records(each.trials)
            ]
            if any(record.labels_acquired < labels for record, labels in stops):
                each.state = "failed"
            else:
                each.areas.append(fmean(validation_area(*stop) for stop in stops))
                each.state = "complete" if len(each.areas) == self._config.rungs else "running"
        waiting = [each for each in running if each.state == "running"]
        for each in waiting:
            self._decision(self._asha, f"{each.number}/{len(each.areas)}", each)
        for each in waiting:
            if self._decision(copy.deepcopy(self._asha), "asking", each) == ASHAScheduler.STOP:
                each.state = "stopped"

    def _decision(self, asha: ASHAScheduler, name: str, candidate: Candidate) -> str:
        """Of a Tune trial the scheduler reads only the id, and of Tune's controller nothing."""
        trial: Any = SimpleNamespace(trial_id=name)
        controller: Any = None
        budget = self._config.reduction ** (len(candidate.areas) - 1)
        asha.on_trial_add(controller, trial)
        return asha.on_trial_result(controller, trial, {"budget": budget, "area": candidate.areas[-1]})

    def _next_stop(self, candidate: Candidate, trial: Trial) -> int:
        share = self._config.reduction ** len(candidate.areas) / self._top
        return labels_at(trial, len(self._corpora[trial.corpus].splits["pool"]), share)

    def _trials(self, settings: Cell) -> list[Trial]:
        return candidate_trials(self._experiment, settings, self._summaries, self._origins)

    def _table(self) -> pd.DataFrame:
        """Those that came furthest first, and among them the best."""
        return pd.DataFrame(
            {"number": each.number, **each.settings, "state": each.state}
            | {f"area_{rung}": area for rung, area in enumerate(each.areas, 1)}
            | {"folders": " ".join(trial.folder for trial in each.trials)}
            for each in sorted(
                self.candidates, key=lambda each: (len(each.areas), each.areas[-1:]), reverse=True
            )
        )

"""Turns stored trials into plain tables, from which all of the report is computed."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ral_ray.config.section import merge
from ral_ray.config.trial import Method
from ral_ray.corpus.summary import CorpusSummary
from ral_ray.errors import UserError
from ral_ray.experiment.folder import MANIFEST, Manifest, RunFolder
from ral_ray.experiment.rounds import TrialRecord
from ral_ray.experiment.trials import Trial, model_key
from ral_ray.experiment.usage import describe_load, summarise_usage
from ral_ray.util.plugins import suggest

TRIAL_KEYS = ["dataset", "setting", "strategy", "update_size", "seed"]
SHARED = ("initial_size", "budget", "classifier", "final_classifier")  # by a strategy and its baseline
STORED_COLUMNS = [
    *("episode", "round", "labels", "macro_f1", "micro_f1", "accuracy", "validation_macro_f1"),
    *("threshold", "classes_covered", "select_seconds", "train_seconds", "evaluate_seconds"),
]
DERIVED_COLUMNS = ["added", "seen", "annotations", "optimiser_steps", "validation_labels", "device"]
LABEL_SCORES = ["precision", "recall", "f1"]

Row = dict[str, Any]


class Part(NamedTuple):
    """What a name in the tables stands for: a dataset or strategy of the config, and grid values."""

    plain: str
    cell: dict[str, Any]


@dataclass(frozen=True)
class Measurements:
    """`update_size` is a nullable integer, missing where an agent chooses it. Episodes count from 0.

    A grid's values are spelt out in three keys: `data.*` in `dataset`, the SHARED ones in `setting`, which
    is otherwise empty, and the rest in `strategy`. Strategies compete within one dataset and setting.

    rounds: a row per trained model. TRIAL_KEYS, STORED_COLUMNS and DERIVED_COLUMNS, as in `curves.csv`
    selections: a row per text labelled. TRIAL_KEYS, episode, round, id, new
    rankers: a row per ranker and trial. TRIAL_KEYS, ranker, and
        scoring_seconds      summed over the rounds
        feature_seconds      one-off cost of its cached features, whichever trial paid it
    reliance: a row per input of `ral-plus` and round of episode 0. TRIAL_KEYS, labels, ranker, and
        share                its part in how the agent told that round's texts apart
    label_scores: a row per finished trial and label. TRIAL_KEYS, label, test_texts, LABEL_SCORES
    ceilings: a row per model trained on the whole pool. dataset, setting, seed, labels, macro_f1, micro_f1
    trials: a row per trial of the sweep, started or not. TRIAL_KEYS, and
        finished             false if the tables hold only some of its rounds, or none
        baseline             the strategy to compare it with; missing if the sweep has none that matches
        two_classifiers      whether its last score is that of a `final_classifier`
        traceback            of an unfinished trial's last failure
    parts: by key and name, for the names that spell out grid values
    usage: a row per trial or ceiling that recorded it. TRIAL_KEYS, device, node, and its resources
    load: a sentence on how busy the cluster was, if the trials ran on Ray
    """

    name: str
    rounds: pd.DataFrame
    selections: pd.DataFrame
    rankers: pd.DataFrame
    reliance: pd.DataFrame
    label_scores: pd.DataFrame
    ceilings: pd.DataFrame
    trials: pd.DataFrame
    corpora: dict[str, CorpusSummary]
    config: dict[str, Any]
    versions: dict[str, str]
    parts: dict[tuple[str, str], Part] = field(default_factory=dict)
    usage: pd.DataFrame = field(default_factory=pd.DataFrame)
    load: str | None = None

    def part(self, key: str, name: str) -> Part:
        return self.parts.get((key, name), Part(name, {}))

    def condition(self, dataset: str, setting: str) -> str:
        """The grid values under which different datasets can be ranked together."""
        return _spelt(self.part("dataset", dataset).cell | self.part("setting", setting).cell)


@dataclass(frozen=True)
class StoredTrial:
    folder: RunFolder
    record: TrialRecord
    strategy: str  # its name in the report, which may have to say from which run it is

    @property
    def trial(self) -> Trial:
        return self.record.trial

    @cached_property
    def parts(self) -> dict[str, Part]:
        cells: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in sorted(self.trial.cell.items()):
            section = key.partition(".")[0]
            column = "dataset" if section == "data" else "setting" if section in SHARED else "strategy"
            cells[column][key] = value if isinstance(value, str | int | float) else json.dumps(value)
        plain = {"dataset": self.trial.dataset, "setting": "", "strategy": self.strategy}
        return {column: Part(name, cells[column]) for column, name in plain.items()}

    @cached_property
    def keys(self) -> Row:
        _, setting, strategy = self.parts.values()
        return {
            "dataset": self.trial.corpus,
            "setting": _spelt(setting.cell),
            "strategy": f"{strategy.plain} [{_spelt(strategy.cell)}]" if strategy.cell else strategy.plain,
            "update_size": self.trial.update_size,
            "seed": self.trial.seed,
        }

    @cached_property
    def method(self) -> Method:
        """With the settings that were chosen for its data in place of `auto`."""
        return Method.model_validate(merge(self.trial.method.model_dump(), self.trial.chosen))

    @cached_property
    def shared(self) -> dict[str, Any]:
        """The settings that it must have in common with whatever it is compared with."""
        settings = self.method.in_effect()
        return {key: value for key, value in settings.items() if key.partition(".")[0] in SHARED}

    @cached_property
    def revisions(self) -> dict[str, str]:
        """Of its classifiers' models and code. Release 0.1.0 recorded none."""
        keys = set()
        for classifier in self.method.classifiers:
            keys |= {
                model_key(classifier.model_dump()),
                f"method {classifier.kind}",
                f"plug-in {classifier.kind}",
            }
        return {key: value for key, value in self.trial.origin.items() if key in keys}

    def differences(self, other: "StoredTrial") -> list[str]:
        """What makes it unfair to compare the two. Empty if nothing does."""
        pairs = {key: (self.shared.get(key), other.shared.get(key)) for key in self.shared | other.shared}
        for key in sorted(self.revisions.keys() & other.revisions.keys()):
            pairs[f"the revision of the {key}"] = self.revisions[key], other.revisions[key]
        return [f"{key} is {a} in one and {b} in the other" for key, (a, b) in pairs.items() if a != b]


@dataclass(frozen=True)
class Run:
    name: str
    manifest: Manifest
    trials: list[StoredTrial]


def read_run(folder: RunFolder) -> Run:
    if (manifest := folder.manifest()) is None:
        raise UserError(f"{folder.store.address} is not a run's output: it has no {MANIFEST}")
    records = folder.records(manifest.trials)
    name = PurePosixPath(folder.store.address).name
    return Run(name, manifest, [StoredTrial(folder, record, record.trial.strategy) for record in records])


def tabulate(run: Run, baseline: str) -> Measurements:
    manifest = run.manifest
    learners = [stored for stored in run.trials if not stored.trial.is_ceiling]
    ceilings = [stored for stored in run.trials if stored.trial.is_ceiling and stored.record.finished]
    states = [
        stored.keys
        | {"finished": stored.record.finished, "baseline": name}
        | {"two_classifiers": stored.trial.method.final_classifier is not None}
        | {"traceback": None if stored.record.finished else stored.folder.error(stored.trial)}
        for stored, name in zip(learners, _baselines(learners, baseline), strict=True)
    ]

    def table(rows_of: Callable[[StoredTrial, Manifest], Iterator[Row]], columns: list[str]) -> pd.DataFrame:
        return _table(
            (stored.keys | row for stored in learners for row in rows_of(stored, manifest)), columns
        )

    rounds = table(_rounds, STORED_COLUMNS + DERIVED_COLUMNS).astype({"seen": "Int64", "accuracy": float})
    return Measurements(
        name=run.name,
        rounds=rounds if rounds["accuracy"].notna().any() else rounds.drop(columns="accuracy"),
        selections=table(_selections, ["episode", "round", "id", "new"]),
        rankers=table(_ranker_costs, ["ranker", "scoring_seconds", "feature_seconds"]),
        reliance=table(_reliance, ["labels", "ranker", "share"]),
        label_scores=table(_label_scores, ["label", "test_texts", *LABEL_SCORES]),
        ceilings=pd.DataFrame(
            [stored.keys | stored.record.rounds[0].model_dump(exclude={"ids", "new"}) for stored in ceilings],
            columns=["dataset", "setting", "seed", "labels", "macro_f1", "micro_f1"],
        ),
        trials=_table(states, ["finished", "baseline", "two_classifiers", "traceback"]),
        corpora=manifest.corpora,
        config=manifest.config,
        versions=manifest.versions,
        parts={
            (column, stored.keys[column]): part
            for stored in run.trials
            for column, part in stored.parts.items()
            if part.cell
        },
        usage=_usage([stored for stored in run.trials if stored.record.attempts]),
        load=describe_load([attempt for stored in run.trials for attempt in stored.record.attempts]),
    )


def _table(rows: Iterable[Row], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=TRIAL_KEYS + columns).astype({"update_size": "Int64"})


def _usage(trials: list[StoredTrial]) -> pd.DataFrame:
    rows = [
        stored.keys
        | stored.record.rounds[-1].model_dump(include={"device", "node"})
        | summarise_usage(stored.record.attempts)
        for stored in trials
    ]
    return pd.DataFrame(rows).astype({"update_size": "Int64"}) if rows else pd.DataFrame()


def _spelt(cell: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in cell.items())


def _rounds(stored: StoredTrial, manifest: Manifest) -> Iterator[Row]:
    annotations, validation_labels = 0, manifest.corpora[stored.keys["dataset"]].texts["validation"]
    seen: Counter[int] = Counter()
    steps: Counter[int] = Counter()
    for played in stored.record.rounds:
        annotations += sum(played.new)
        seen[played.episode] += played.seen or 0
        steps[played.episode] += played.optimiser_steps
        yield {
            **played.model_dump(include={*STORED_COLUMNS}),
            "added": len(played.ids),
            "seen": seen[played.episode] if stored.trial.update_size is None else None,
            "annotations": annotations,
            "optimiser_steps": steps[played.episode],
            "validation_labels": validation_labels,
            "device": played.device,
        }


def _selections(stored: StoredTrial, _: Manifest) -> Iterator[Row]:
    for played in stored.record.rounds:
        for text_id, new in zip(played.ids, played.new, strict=True):
            yield {"episode": played.episode, "round": played.round, "id": text_id, "new": new}


def _ranker_costs(stored: StoredTrial, _: Manifest) -> Iterator[Row]:
    rounds = stored.record.rounds
    for name in dict.fromkeys(name for played in rounds for name in played.rankers):
        times = [played.rankers[name] for played in rounds if name in played.rankers]
        yield {
            "ranker": name,
            "scoring_seconds": sum(time.seconds for time in times),
            "feature_seconds": max(time.feature_seconds for time in times),
        }


def _reliance(stored: StoredTrial, _: Manifest) -> Iterator[Row]:
    for played in stored.record.rounds:
        for name, share in played.agent.items():
            kind, _slash, ranker = name.partition("/")
            if kind == "reliance" and played.episode == 0:
                yield {"labels": played.labels, "ranker": ranker, "share": share}


def _label_scores(stored: StoredTrial, manifest: Manifest) -> Iterator[Row]:
    """A share of nothing is zero, as in macro-F1."""
    if not stored.record.finished or (arrays := stored.folder.test_predictions(stored.trial)) is None:
        return
    predicted, gold = arrays
    hits, given, present = (np.count_nonzero(each, axis=0) for each in (predicted & gold, predicted, gold))
    labels = sorted(manifest.corpora[stored.keys["dataset"]].label_counts)  # a corpus's order of columns
    scores = np.array([hits, hits, 2 * hits]) / np.maximum([given, present, given + present], 1)
    for label, count, values in zip(labels, present, scores.T, strict=True):
        yield {"label": label, "test_texts": count, **dict(zip(LABEL_SCORES, values, strict=True))}


def _baselines(learners: list[StoredTrial], name: str) -> Iterator[str | None]:
    """For each trial, the strategy `name` or its variant with the same classifier, initial set and budget.

    Any other would credit the strategy with what its classifier did, so there is no second choice.
    """
    candidates: dict[tuple[str, str], dict[str, list[StoredTrial]]] = defaultdict(lambda: defaultdict(list))
    for stored in sorted(learners, key=lambda stored: stored.strategy != name):
        keys = stored.keys
        if name in (stored.strategy, keys["strategy"], stored.trial.method.strategy):
            candidates[keys["dataset"], keys["setting"]][keys["strategy"]].append(stored)
    if not candidates and name != "random":
        known = {stored.keys["strategy"] for stored in learners}
        raise UserError(f"baseline: the results have no strategy '{name}'; {suggest(name, known)}")
    for stored in learners:
        rivals = candidates[stored.keys["dataset"], stored.keys["setting"]]
        own_run_first = sorted(rivals, key=lambda strategy: rivals[strategy][0].folder is not stored.folder)
        yield next((strategy for strategy in own_run_first if _matches(stored, rivals[strategy])), None)


def _matches(stored: StoredTrial, others: list[StoredTrial]) -> bool:
    mine, theirs = stored.parts["strategy"].cell, others[0].parts["strategy"].cell
    twins = [stored, *(other for other in others if other.trial.seed == stored.trial.seed)]
    initial_sets = {frozenset(twin.record.rounds[0].ids) for twin in twins if twin.record.rounds}
    same_cell = all(mine[key] == theirs[key] for key in mine.keys() & theirs.keys())
    return same_cell and not stored.differences(others[0]) and len(initial_sets) <= 1

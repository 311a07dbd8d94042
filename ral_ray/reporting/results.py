"""A run's results as tables: all that the report reads."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ral_ray.corpus.summary import CorpusSummary

TRIAL_KEYS = ["dataset", "strategy", "update_size", "seed"]


@dataclass(frozen=True)
class Results:
    """`update_size` is a nullable integer, missing where an agent chooses it. Episodes count from 0.

    curves: a row per trained model. TRIAL_KEYS, episode, round, and
        labels               size of the labelled set, initial texts included
        macro_f1, micro_f1   on the test set
        validation_macro_f1, threshold
        added                texts that this round added (round 0: the initial set)
        seen                 texts looked at so far in the episode; missing without an agent
        annotations          distinct texts labelled so far over all episodes, initial texts included
        optimiser_steps      so far in the episode
        classes_covered      labels with at least one example in the labelled set
        validation_labels    validation texts that the trial uses
        select_seconds, train_seconds, evaluate_seconds    of this round
    rankers: a row per ranker and trial. TRIAL_KEYS, ranker, and
        scoring_seconds      summed over the rounds
        feature_seconds      one-off cost of its cached features, whichever trial paid it
    reliance: a row per input of `ral-plus` and round of episode 0. TRIAL_KEYS, labels, ranker, and
        share                its part in how the agent told that round's texts apart
    ceilings: a row per model trained on the whole pool. dataset, seed, labels, macro_f1, micro_f1
    trials: a row per trial of the sweep, started or not. TRIAL_KEYS, and
        finished             false if the tables hold only some of its rounds, or none
        baseline             strategy to compare it with: `random`, or a variant of `random` with the
                             same classifier as this trial; missing if the sweep has neither
    """

    name: str
    curves: pd.DataFrame
    rankers: pd.DataFrame
    reliance: pd.DataFrame
    ceilings: pd.DataFrame
    trials: pd.DataFrame
    corpora: dict[str, CorpusSummary]
    config: dict[str, Any]
    versions: dict[str, str]

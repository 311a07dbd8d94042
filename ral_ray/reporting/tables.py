"""The tables behind the figures, and those that describe the data and the run. Each may be empty."""

import pandas as pd

from ral_ray.reporting.arms import ARM_KEYS, Arm, of_finished_trials
from ral_ray.reporting.comparison import pairwise_table, rank_table, ranking_table, table_of
from ral_ray.reporting.measurements import LABEL_SCORES, TRIAL_KEYS, Measurements
from ral_ray.reporting.statistics import MeanInterval, estimate

F1_SCORES = {"macro_f1": "Test macro-F1", "micro_f1": "Test micro-F1"}


def all_tables(measured: Measurements, arms: dict[str, list[Arm]]) -> dict[str, pd.DataFrame]:
    """By file name."""
    ranking = ranking_table(arms)
    return {
        "comparison": ranking,
        "pairwise": pairwise_table(arms),
        "ranks": rank_table(measured, ranking),
        "labels": label_table(measured),
        "episodes": episode_table([arm for rivals in arms.values() for arm in rivals]),
        "rankers": ranker_table(measured, ranking),
        "reliance": reliance_table(measured),
        "datasets": dataset_table(measured),
        "ceilings": ceiling_table(measured),
        "classes": class_table(measured),
        "problems": problem_table(measured),
        "usage": measured.usage,
        "unfinished": unfinished_table(measured),
    }


def of_dataset(table: pd.DataFrame, dataset: str) -> pd.DataFrame:
    return table if table.empty else table[table["dataset"] == dataset]


def label_table(measured: Measurements) -> pd.DataFrame:
    """Each label's final test scores, as means over an arm's seeds."""
    if measured.label_scores.empty:
        return pd.DataFrame()
    by_label = measured.label_scores.sort_values("seed").groupby([*ARM_KEYS, "label"], dropna=False)
    means = {score: (score, "mean") for score in LABEL_SCORES}
    return by_label.agg(seeds=("seed", "size"), test_texts=("test_texts", "max"), **means).reset_index()


def episode_table(arms: list[Arm]) -> pd.DataFrame:
    """Each episode's final scores and cost, for the arms that ran more than one."""
    rows = []
    for arm in arms:
        if len(arm.episodes) < 2:
            continue
        annotated_before = arm.episodes[0].groupby("seed")["annotations"].first()
        for episode, rounds in arm.episodes.items():
            final = rounds.groupby("seed").last()
            row = {**arm.keys, "episode": episode, "seeds": len(final)}
            for score in F1_SCORES:
                row |= estimate(final[score]).columns(score)
            row["new_annotations"] = (final["annotations"] - annotated_before).mean()
            row["annotations"] = final["annotations"].mean()
            row["seen"] = final["seen"].astype(float).mean()
            rows.append(row)
            annotated_before = final["annotations"]
    return table_of(rows)


def ranker_table(measured: Measurements, ranking: pd.DataFrame) -> pd.DataFrame:
    """Each ranker's time within each arm, beside that arm's difference from its baseline."""
    times = of_finished_trials(measured.rankers, measured.trials)
    if times.empty or ranking.empty:
        return pd.DataFrame()
    episodes = measured.rounds.groupby(TRIAL_KEYS, dropna=False)["episode"].nunique().rename("episodes")
    times = times.merge(episodes.reset_index(), on=TRIAL_KEYS).sort_values("seed")
    # The gain is that of one episode, so the time must be too.
    times["scoring_seconds"] = times["scoring_seconds"] / times["episodes"]
    by_ranker = times.groupby([*ARM_KEYS, "ranker"], dropna=False, as_index=False)
    costs = by_ranker.agg({"scoring_seconds": "mean", "feature_seconds": "max"})
    gain = ["baseline", "baseline_update_size", "paired_seeds", *MeanInterval().columns("difference")]
    gain += ["verdict", "verdict_holm"]
    return costs.merge(ranking[[*ARM_KEYS, *gain]], on=ARM_KEYS)


def reliance_table(measured: Measurements) -> pd.DataFrame:
    """Each input's mean share in the choices of an agent, round by round."""
    shares = of_finished_trials(measured.reliance, measured.trials)
    if shares.empty:
        return pd.DataFrame()
    keys = ["dataset", "setting", "strategy", "ranker", "labels"]
    return shares.groupby(keys, as_index=False)[["share"]].mean()


def dataset_table(measured: Measurements) -> pd.DataFrame:
    """Each corpus's statistics, with its mean ceiling where each has just one."""
    table = pd.DataFrame(
        {
            "dataset": dataset,
            **{split: corpus.texts.get(split, 0) for split in ("pool", "validation", "test")},
            "classes": len(corpus.label_counts),
            "labels_per_text": corpus.labels_per_text,
            "median_words": corpus.median_words,
            "labels_without_test_example": corpus.labels_without_test_example,
            "fingerprint": corpus.fingerprint,
        }
        for dataset, corpus in sorted(measured.corpora.items())
    )
    ceilings = ceiling_table(measured)
    if table.empty or ceilings.empty or ceilings["dataset"].duplicated().any():
        return table
    return table.join(ceilings.set_index("dataset")[list(F1_SCORES)].add_prefix("ceiling_"), on="dataset")


def ceiling_table(measured: Measurements) -> pd.DataFrame:
    if measured.ceilings.empty:
        return pd.DataFrame()
    rows = []
    for (dataset, setting), models in measured.ceilings.groupby(["dataset", "setting"]):
        row = {
            "dataset": dataset,
            "setting": setting,
            "seeds": len(models),
            "labels": models["labels"].mean(),
        }
        for score in F1_SCORES:
            row |= estimate(models[score]).columns(score)
        rows.append(row)
    return pd.DataFrame(rows)


def class_table(measured: Measurements) -> pd.DataFrame:
    return pd.DataFrame(
        {"dataset": dataset, "label": label, "pool_texts": count}
        for dataset, corpus in sorted(measured.corpora.items())
        for label, count in corpus.label_counts.items()
    )


def problem_table(measured: Measurements) -> pd.DataFrame:
    return pd.DataFrame(
        {"dataset": dataset, "problem": problem}
        for dataset, corpus in sorted(measured.corpora.items())
        for problem in corpus.problems
    )


def usage_by_arm(usage: pd.DataFrame) -> pd.DataFrame:
    """Mean times and the highest peaks, over the seeds."""
    if usage.empty:
        return usage
    columns = dict.fromkeys(["waiting_seconds", "running_seconds"], "mean")
    columns |= dict.fromkeys(["cpus", "gpus", "peak_memory_gb", "peak_gpu_memory_gb"], "max")
    return usage.groupby([*ARM_KEYS, "device"], dropna=False, as_index=False).agg(columns)


def unfinished_table(measured: Measurements) -> pd.DataFrame:
    """The trials that count nowhere else, with how far each got, and its error."""
    if measured.trials.empty:
        return pd.DataFrame()
    table = measured.trials.loc[~measured.trials["finished"].astype(bool), [*TRIAL_KEYS, "traceback"]]
    progress = ["episode", "labels"]
    if not measured.rounds.empty:
        latest = measured.rounds.sort_values(["episode", "round"]).drop_duplicates(TRIAL_KEYS, keep="last")
        table = table.merge(latest[[*TRIAL_KEYS, *progress]], on=TRIAL_KEYS, how="left")
    table["error"] = table["traceback"].map(lambda text: text.strip().rpartition("\n")[2], na_action="ignore")
    table = table.reindex(columns=[*TRIAL_KEYS, *progress, "error", "traceback"])
    return table.astype(dict.fromkeys(progress, "Int64")).sort_values(TRIAL_KEYS, ignore_index=True)

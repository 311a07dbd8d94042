import numpy as np
import pandas as pd
import pytest
from scipy import stats
from synthetic_results import ending_at, results_of, shuffled, sweep, trial

from ral_ray.reporting.summary import headlines
from ral_ray.util.spreadsheet import to_csv


def tables_of(results):
    return results.tables


def ranking_of(*trials, **options):
    return tables_of(results_of(*trials, **options))["comparison"].set_index("strategy")


def test_ranking_of_a_case_worked_out_on_paper():
    ranking = ranking_of(
        *ending_at("random", 100, [0.3, 0.4, 0.5]),
        *ending_at("alps", 100, [0.49, 0.6, 0.71]),
        *ending_at("dal", 100, [0.4, 0.3, 0.35]),
    )
    assert ranking["rank"].to_dict() == {"alps": 1, "random": 2, "dal": 3}
    assert list(ranking["verdict"]) == ["better", "baseline", "no clear difference"]
    # The differences are 0.19, 0.20 and 0.21; the mean curve passes random's 0.4 at 200 of 300 labels.
    expected = {"macro_f1": 0.6, "area": 0.4, "difference": 0.2, "difference_low": 0.175159}
    expected |= {"labels_saved": 1.5, "optimiser_steps": 20, "validation_labels": 500}
    assert ranking.loc["alps", list(expected)].to_dict() == pytest.approx(expected, abs=1e-6)
    assert ranking.loc["dal", "labels_saved_note"] == "not reached"


@pytest.mark.parametrize(("update", "expected"), [(10, 20), (60, 20), (61, 100), (200, 100)])
def test_an_agent_meets_the_baseline_nearest_to_its_mean_update(update, expected):
    agent = trial("ral", None, 0, {100: 0.2, 100 + update: 0.3, 100 + 2 * update: 0.5})
    ral = ranking_of(agent, *ending_at("random", 20, [0.4]), *ending_at("random", 100, [0.3])).loc["ral"]
    assert (ral["mean_update"], ral["baseline_update_size"]) == (update, expected)
    assert ral["difference"] == pytest.approx({20: 0.1, 100: 0.2}[expected])


def test_a_strategy_meets_its_own_baseline_on_its_own_dataset_and_update_size():
    ranking = ranking_of(
        *ending_at("random", 25, [0.1]),
        *ending_at("random-cnn", 25, [0.4]),
        *ending_at("random-cnn", 100, [0.2]),
        *ending_at("random-cnn", 25, [0.9], dataset="other"),
        *ending_at("alps-cnn", 25, [0.5]),
        *ending_at("dal", 50, [0.5]),
        baselines={"alps-cnn": "random-cnn", "random-cnn": "random-cnn"},
    )
    assert ranking.loc["alps-cnn", "difference"] == pytest.approx(0.1)
    assert ranking.loc["dal", "verdict"] == "no baseline"


def test_unfinished_trials_are_listed_and_count_in_no_score():
    unfinished = [("data", "random", 100, 2), ("data", "ral", None, 0), ("data", "ral", None, 1)]
    trials = [*ending_at("random", 100, [0.4, 0.4, 0.0]), *ending_at("alps", 100, [0.6, 0.6, 0.9])]
    tables = tables_of(results_of(*trials, *ending_at("ral", None, [1.0]), unfinished=unfinished))
    alps, random = tables["comparison"].to_dict("records")
    assert (random["seeds"], random["macro_f1"]) == (2, 0.4)
    assert (alps["seeds"], alps["paired_seeds"], alps["verdict"]) == (3, 2, "too few seeds to tell")
    assert (alps["difference"], alps["labels_saved"]) == pytest.approx((0.2, 1.5))
    rows = to_csv(tables["unfinished"]).splitlines()[1:]
    assert rows == [b"data,ral,,0,0,300,", b"data,ral,,1,,,", b"data,random,100,2,0,300,"]


def test_arms_with_no_seed_in_common_have_no_difference():
    other_seed = trial("alps", 100, 5, {100: 0.2, 300: 0.9})
    alps = ranking_of(other_seed, *ending_at("random", 100, [0.4])).loc["alps"]
    assert alps["verdict"] == "too few seeds to tell"
    assert alps[["difference", "labels_saved", "labels_saved_note"]].isna().all()


def test_later_episodes_are_tabled_apart_from_the_ranking():
    tables = tables_of(
        results_of(
            trial("ral", None, 0, {100: 0.2, 300: 0.5}),
            trial("ral", None, 0, {100: 0.2, 300: 0.9}, episode=1, annotations=[300, 380]),
            rankers=[("data", "ral", None, 0, "alps", 6.0, 1.5)],
        )
    )
    assert list(tables["comparison"]["macro_f1"]) == [0.5]
    episodes = tables["episodes"][["episode", "macro_f1", "new_annotations", "annotations"]]
    assert episodes.to_numpy().tolist() == [[0, 0.5, 200, 300], [1, 0.9, 80, 380]]
    assert tables["rankers"][["scoring_seconds", "feature_seconds"]].to_numpy().tolist() == [[3.0, 1.5]]


def test_every_pair_is_compared_once_with_the_higher_ranked_first():
    trials = [
        *ending_at("coinflip", None, [0.5]),
        *ending_at("ral", None, [0.8]),
        *ending_at("alps", 25, [0.4]),
    ]
    pairs = tables_of(results_of(*trials))["pairwise"].query("measure == 'macro_f1'")
    expected = {("ral", "coinflip"): 0.3, ("ral", "alps"): 0.4, ("coinflip", "alps"): 0.1}
    assert len(pairs) == 3
    assert pairs.set_index(["strategy", "other_strategy"])["difference"].to_dict() == pytest.approx(expected)


def test_the_order_of_rows_changes_no_table():
    results = sweep(sizes=(25, 100), episodes=2, budget=200)
    expected = tables_of(results)
    for name, table in tables_of(shuffled(results, seed=1)).items():
        pd.testing.assert_frame_equal(table, expected[name], check_exact=True)


def test_verdicts_are_corrected_for_the_comparisons_on_a_dataset():
    random, lucky = np.array([0.3, 0.4, 0.5]), np.array([0.34, 0.45, 0.57])
    others = [ending_at(f"other{index}", 100, [0.31, 0.38, 0.5]) for index in range(3)]
    alone = ending_at("random", 100, random) + ending_at("lucky", 100, lucky)
    p_value = stats.ttest_rel(lucky, random).pvalue  # 0.026
    row = ranking_of(*alone).loc["lucky"]
    assert (row["p_holm"], row["verdict_holm"]) == (pytest.approx(p_value), "better")
    assert pd.isna(row["more_seeds"])
    row = ranking_of(*alone, *others[0], *others[1], *others[2]).loc["lucky"]
    assert (row["p_value"], row["p_holm"]) == pytest.approx((p_value, 4 * p_value))
    assert (row["verdict"], row["verdict_holm"], row["more_seeds"]) == ("better", "no clear difference", 1)


def test_the_headline_names_the_winner_and_what_is_clear():
    results = results_of(
        *ending_at("random", 100, [0.3, 0.4, 0.5]),
        *ending_at("alps", 100, [0.49, 0.6, 0.71]),
        *ending_at("dal", 100, [0.6, 0.5, 0.67]),
    )
    assert headlines(results) == [
        "alps (100) has the highest final macro-F1 on data, 0.600 over 3 seeds. "
        "It is clearly better than its baseline, random (100) (+0.200, p = 0.002). "
        "It does not differ clearly from the runner-up, dal (100) (+0.010, p = 0.887)."
    ]
    tied = results_of(*ending_at("random", 100, [0.3]), *ending_at("dal", 100, [0.3]))
    assert headlines(tied)[0].startswith("dal (100) and random (100) share the highest")


def test_mean_ranks_count_the_strategies_that_finished_on_every_dataset():
    finals = {"a": [0.9, 0.8, 0.1], "b": [0.7, 0.9, 0.1], "c": [0.5, 0.3, 0.3]}
    trials = [
        trial(strategy, 100, 0, {100: score}, dataset=dataset)
        for dataset, scores in finals.items()
        for strategy, score in zip(["alps", "dal", "random"], scores, strict=True)
    ]
    results = results_of(*trials, trial("ral", None, 0, {100: 1.0}, dataset="a"))
    ranks = results.tables["ranks"].set_index("strategy")["mean_rank"]
    assert ranks.to_dict() == pytest.approx({"alps": 4 / 3, "dal": 5.5 / 3, "random": 8.5 / 3})
    assert headlines(results) == [
        "alps (100) has the best mean rank on 3 datasets, 1.3 among the 3 strategies that finished on all. "
        "There are too few seeds to tell it from its baseline. "
        "Its lead in rank over the runner-up, dal (100) at 1.8, is not clear."
    ]

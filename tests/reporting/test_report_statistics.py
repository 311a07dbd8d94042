import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from synthetic_results import trial

from ral_ray.reporting.statistics import (
    area_under_curve,
    estimate,
    holm,
    labels_saved,
    mean_ranks,
    more_seeds,
    on_common_grid,
    paired_difference,
    verdict,
)

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=30)
scores = st.integers(0, 1000).map(lambda thousandths: thousandths / 1000)


def test_interval_of_three_seeds():
    # The standard deviation is 0.1 and t(0.975, 2) is 4.3027, so the margin is 0.43027 / sqrt(3).
    result = estimate([0.4, 0.6, 0.5])
    assert (result.mean, result.low, result.high) == pytest.approx((0.5, 0.25159, 0.74841), abs=1e-5)


def test_one_seed_has_a_mean_and_no_interval():
    result = estimate([0.4])
    assert result.mean == 0.4
    assert math.isnan(result.low) and math.isnan(result.high)


def test_differences_pair_by_seed_and_drop_seeds_without_a_partner():
    first = pd.Series({0: 0.21, 1: 0.52, 2: 0.83, 7: 0.99})
    second = pd.Series({2: 0.8, 0: 0.2, 1: 0.5, 8: 0.0})
    result = paired_difference(first, second)
    assert (result.seeds, result.mean, result.high) == pytest.approx((3, 0.02, 0.044841), abs=1e-6)


def test_paired_interval_equals_that_of_scipys_paired_test():
    first, second = np.random.default_rng(0).random((2, 7))
    result = paired_difference(pd.Series(first), pd.Series(second))
    assert (result.low, result.high) == pytest.approx(stats.ttest_rel(first, second).confidence_interval())


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        ([0.10, 0.11, 0.12], "better"),
        ([-0.10, -0.11, -0.12], "worse"),
        ([0.01, 0.02, 0.03], "no clear difference"),
        ([0, 0, 0], "no clear difference"),
        ([0.1 + 0.2 - 0.3] * 3, "no clear difference"),
        ([0.5, 0.5], "too few seeds to tell"),
        ([], "too few seeds to tell"),
    ],
)
def test_verdict(differences, expected):
    difference = estimate(differences)
    assert verdict(difference.mean, difference.p_value) == expected


def test_common_grid_interpolates_and_never_extrapolates():
    first = trial("ral", None, 0, {100: 0.1, 120: 0.3, 200: 0.7})
    second = trial("ral", None, 1, {100: 0.2, 150: 0.7, 250: 0.9})
    curves = on_common_grid(pd.DataFrame(first + second), "macro_f1")
    assert list(curves.index) == [100, 120, 150, 200]
    assert list(curves[0]) == pytest.approx([0.1, 0.3, 0.45, 0.7])
    assert list(curves[1]) == pytest.approx([0.2, 0.4, 0.7, 0.8])


def test_area_weights_each_stretch_by_its_labels():
    rounds = pd.DataFrame(trial("ral", None, 0, {100: 0.2, 200: 0.4, 500: 0.6}))
    assert area_under_curve(rounds[::-1], "macro_f1") == pytest.approx((100 * 0.3 + 300 * 0.5) / 400)


def test_the_later_of_two_rounds_with_the_same_labels_counts():
    rounds = pd.DataFrame({"round": [2, 1, 0], "labels": [200, 200, 100], "macro_f1": [0.6, 0.0, 0.2]})
    assert area_under_curve(rounds, "macro_f1") == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ({100: 0.2, 400: 0.4, 600: 0.8, 1000: 0.9}, 2.0),  # 0.6 lies at 500 labels
        ({100: 0.2, 250: 0.6, 600: 0.3, 1000: 0.9}, 4.0),  # the first crossing counts
        ({100: 0.7, 1000: 0.8}, 10.0),
        ({100: 0.2, 1000: 0.6}, 1.0),
        ({100: 0.2, 1000: 0.59}, math.nan),
    ],
)
def test_labels_saved(curve, expected):
    baseline = pd.Series({100: 0.2, 1000: 0.6})
    assert labels_saved(pd.Series(curve), baseline) == pytest.approx(expected, nan_ok=True)


@seeded
@given(st.lists(st.tuples(scores, scores), min_size=2, max_size=8))
def test_swapping_two_strategies_mirrors_their_interval(pairs):
    first, second = (pd.Series(side) for side in zip(*pairs, strict=True))
    forward, backward = paired_difference(first, second), paired_difference(second, first)
    assert forward.low <= forward.mean <= forward.high
    assert (forward.low, forward.high) == pytest.approx((-backward.high, -backward.low))


@seeded
@given(st.dictionaries(st.integers(1, 2000), scores, min_size=1, max_size=10))
def test_area_lies_among_the_scores_and_a_curve_reaches_its_own_end(points):
    curve = pd.Series(points).sort_index()
    area = area_under_curve(pd.DataFrame(trial("ral", None, 0, curve.to_dict())), "macro_f1")
    assert curve.min() - 1e-9 <= area <= curve.max() + 1e-9
    assert 1 - 1e-9 <= labels_saved(curve, curve) <= curve.index[-1] / curve.index[0] + 1e-9


def test_holms_correction_of_a_case_worked_out_on_paper():
    corrected = holm([0.04, math.nan, 0.01, 0.03, 0.005])
    assert list(corrected) == pytest.approx([0.06, math.nan, 0.03, 0.06, 0.02], nan_ok=True)


@seeded
@given(st.lists(scores, min_size=1, max_size=8))
def test_holms_correction_lies_between_none_and_bonferronis(p_values):
    corrected = holm(p_values)
    assert (p_values <= corrected).all() and (
        corrected <= np.minimum(len(p_values) * np.array(p_values), 1)
    ).all()


@pytest.mark.parametrize(("effect", "tests", "seeds"), [(0.5, 1, 34), (1, 1, 10), (0.5, 5, 51), (0, 1, 1003)])
def test_the_seeds_needed_are_those_of_the_power_tables(effect, tests, seeds):
    assert 3 + more_seeds(estimate(effect + np.array([-1, 0, 1])), tests) == seeds


def test_two_seeds_need_a_third_however_clear_they_look_and_one_gives_no_number():
    assert (more_seeds(estimate([0.5, 0.5]), 1), more_seeds(estimate([0.5]), 1)) == (1, None)


def test_the_critical_difference_is_demsars():
    # His example of four classifiers on 14 datasets has a critical difference of 1.25.
    ranks, p_value, critical = mean_ranks(pd.DataFrame([[0.9, 0.8, 0.7, 0.7]] * 14))
    assert list(ranks) == [1, 2, 3.5, 3.5] and p_value < 1e-6 and critical == pytest.approx(1.25, abs=0.005)
    assert mean_ranks(pd.DataFrame([[0.9, 0.8]] * 4))[1] == 0.125
    assert mean_ranks(pd.DataFrame([[0.5] * 3] * 4))[1] == 1

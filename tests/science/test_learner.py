from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_runs import FINETUNE, bought, outcome, play, small_corpus, trial

from ral_ray.errors import UserError
from ral_ray.experiment.folder import RunFolder
from ral_ray.experiment.recorder import RecordedTrial
from ral_ray.experiment.simulation import Dataset, Simulation
from ral_ray.strategies import STRATEGIES
from ral_ray.util.executor import Executor


@pytest.fixture(scope="module")
def played(corpus):
    return {strategy: play(trial(strategy), corpus) for strategy in STRATEGIES}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_budget_is_met_exactly_from_the_same_start(strategy, played):
    rounds = played[strategy]
    assert len(bought(rounds)) == len(set(bought(rounds))) == rounds[-1].labels == 60
    assert rounds[0].ids == played["random"][0].ids and len(rounds[0].ids) == 20


def test_the_last_round_is_cut_to_the_budget(played):
    assert [len(played.ids) for played in played["random"]] == [20, 15, 15, 10]


@settings(max_examples=20)
@given(
    st.sampled_from(["random", "coinflip", "ral-nostrats", "ral-plus", "variance"]),
    st.integers(1, 9),
    st.integers(0, 25),
    st.integers(1, 30),
    st.sampled_from(["steps", "labels"]),
)
def test_any_sizes_end_at_the_budget_or_the_empty_pool(corpus, strategy, initial, budget, size, counts):
    pool = corpus.splits["pool"]
    tiny = replace(pool, ids=pool.ids[:22], texts=pool.texts[:22], labels=pool.labels[:22])
    agent = {"window": size, "window_counts": counts}
    changes = {"initial_size": initial, "budget": budget, "update_sizes": [size], "agent": agent}
    ids = bought(play(trial(strategy, **changes), replace(corpus, splits=corpus.splits | {"pool": tiny})))
    assert len(ids) == len(set(ids)) == min(22, initial + budget)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_pool_smaller_than_the_budget_is_used_up(strategy):
    assert len(set(bought(play(trial(strategy), small_corpus(max_pool=27))))) == 27


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_unbought_and_test_labels_change_no_pick(strategy, corpus, played):
    rng, pool, test = np.random.default_rng(0), corpus.splits["pool"], corpus.splits["test"]
    order = np.arange(len(pool))
    unbought = order[~np.isin(pool.ids.to_pylist(), bought(played[strategy]))]
    order[unbought] = rng.permutation(unbought)
    shuffled = {
        "pool": replace(pool, labels=pool.labels[order]),
        "test": replace(test, labels=test.labels[rng.permutation(len(test))]),
    }
    again = play(trial(strategy), replace(corpus, splits=corpus.splits | shuffled))
    assert bought(again) == bought(played[strategy])
    assert again[-1].macro_f1 != played[strategy][-1].macro_f1


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_validation_set_is_needed(strategy):
    rounds = play(trial(strategy), small_corpus(max_validation=0))
    assert rounds[-1].labels == 60 and rounds[-1].macro_f1 > rounds[0].macro_f1


def test_another_seed_picks_other_texts(corpus, played):
    assert bought(play(trial("random", seeds=[1]), corpus))[:20] != played["random"][0].ids


@pytest.mark.parametrize("agent", [{}, {"window": 2}, {"window_counts": "labels"}])
def test_rewards_sum_to_the_gain_in_validation_f1(agent, corpus):
    simulation, rounds = Simulation(trial("ral-nostrats", agent=agent), Dataset.of(corpus), Executor()), []
    while not simulation.learner.finished:
        rounds.append(simulation.step())
    gain = rounds[-1].validation_macro_f1 - rounds[0].validation_macro_f1
    state = simulation.learner.state()
    rewards, states = state["policy/agent/replay/rewards"], state["policy/agent/replay/states"]
    assert gain > 0 and rewards.sum() == pytest.approx(gain)
    assert len(rewards) == sum(played.seen for played in rounds[1:])
    assert states.min() >= 0 and states.max() <= 1


def test_counting_labels_makes_every_update_one_window(corpus):
    rounds = play(trial("ral-nostrats", agent={"window_counts": "labels"}), corpus)
    assert [len(played.ids) for played in rounds] == [20, 20, 20]


def test_the_state_holds_the_listed_rankers_and_class_predictions(corpus):
    agent = {"rankers": ["uncertainty", "cvirs"], "class_predictions": True}
    simulation = Simulation(trial("ral", agent=agent), Dataset.of(corpus), Executor())
    simulation.step()
    assert set(simulation.step().rankers) == {"uncertainty", "cvirs"}
    assert simulation.learner.state()["policy/agent/replay/states"].shape[1] == 5 + 2 + len(corpus.label_keys)


def test_augmentation_saves_annotations(corpus):
    def new_by_episode(augment):
        rounds = play(trial("coinflip", episodes=3, agent={"augment": augment}), corpus)
        assert [len(bought(r for r in rounds if r.episode == episode)) for episode in range(3)] == [60] * 3
        assert sum(sum(played.new) for played in rounds) == len(set(bought(rounds)))
        return [sum(sum(r.new) for r in rounds if r.episode == episode) for episode in range(3)]

    plain, augmented = new_by_episode(False), new_by_episode(True)
    assert plain[0] == augmented[0] == 60
    assert augmented[1] < 28 < plain[1] and augmented[2] < 20 < plain[2]


def test_episodes_reset_the_classifier_and_keep_the_policy(corpus):
    simulation = Simulation(trial("ral-nostrats", episodes=2), Dataset.of(corpus), Executor())
    agent, first = simulation.learner.strategy, simulation.step()
    untrained = agent.saved_policy()
    while (latest := simulation.step()).episode == 0:
        learned = agent.saved_policy()
    assert (latest.ids, latest.macro_f1) == (first.ids, first.macro_f1)
    assert not np.array_equal(learned["online/2.weight"], untrained["online/2.weight"])
    np.testing.assert_equal(agent.saved_policy(), learned)


def test_a_saved_policy_starts_another_trial_only_if_the_states_match(corpus, tmp_path):
    source, folder = trial("ral-nostrats"), RunFolder(str(tmp_path))
    running = RecordedTrial(source, Dataset.of(corpus), folder, Executor())
    while not running.record.finished:
        running.step()
    learned = folder.policy(source)
    target = Simulation(trial("ral-nostrats", seeds=[5]), Dataset.of(corpus), Executor()).learner.strategy
    untrained = target.saved_policy()
    target.start_from(learned)
    assert target.saved_policy()["steps"] == sum(played.seen or 0 for played in running.record.rounds)
    assert not np.array_equal(target.saved_policy()["online/0.weight"], untrained["online/0.weight"])
    other = Simulation(trial("ral", agent={"rankers": ["uncertainty"]}), Dataset.of(corpus), Executor())
    with pytest.raises(UserError, match=r"this agent's is \(.*uncertainty\)"):
        other.learner.strategy.start_from(learned)
    with pytest.raises(UserError, match="not a saved policy"):
        other.learner.strategy.start_from(b"something else")


@pytest.mark.parametrize(
    ("strategy", "classifier"),
    [("ral", {}), ("ral", FINETUNE), ("ral-plus", {}), ("ral-plus", {"kind": "finetune", "epochs": 1})],
)
def test_a_trial_restarted_before_every_round_equals_an_unbroken_one(strategy, classifier, corpus, tmp_path):
    agent = {"augment": True, "rankers": ["dal", "uncertainty"], "target_update": 7}
    planned = trial(strategy, classifier=classifier, episodes=2, budget=25, agent=agent)
    folder = RunFolder(str(tmp_path))
    while not folder.record(planned).finished:
        RecordedTrial(planned, Dataset.of(corpus), folder, Executor()).step()
    assert outcome(folder.record(planned).rounds) == outcome(play(planned, corpus))
    assert len(list(tmp_path.rglob("checkpoint-*"))) == 1

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ral_ray.classifiers.trainer import Fit
from ral_ray.strategies.ral.dqn import Dqn, Replay
from ral_ray.strategies.ral.state import ModelHistory
from ral_ray.strategies.ral.strategy import Coin, Ral


def fit(f1, loss=0.5, epoch_losses=()):
    return Fit(f1, loss, 0.5, 0, list(epoch_losses))


def test_defaults_are_those_of_table_3():
    agent = Ral.Settings()
    assert (agent.gamma, agent.learning_rate, agent.batch_size, agent.hidden_size) == (0.99, 5e-4, 32, 64)
    assert (agent.epsilon_start, agent.epsilon_end, agent.epsilon_steps) == (1, 0.2, 2500)
    assert (agent.window, agent.target_update) == (50, 50)


def test_dqn_learns_to_accept_exactly_the_good_texts():
    agent, rng = Dqn(Ral.Settings(gamma=0.5, epsilon_steps=500), width=2, seed=0), np.random.default_rng(0)
    for _ in range(1500):
        quality = rng.random()
        [accepted] = agent.act(np.array([[0, quality]], np.float32), 1, 1, 1, rng)
        agent.learn(accepted * (2 * quality - 1), False, rng)
    values = agent.q_values(np.array([[1, quality] for quality in (0, 0.2, 0.4, 0.6, 0.8, 1)], np.float32))
    assert values.argmax(1).tolist() == [0, 0, 0, 1, 1, 1]


def test_dqn_waits_for_a_later_reward_and_sees_none_past_the_end():
    # Accepting at once earns 0.3 and ends the episode. Skipping leads to a text worth 1.
    agent, rng = Dqn(Ral.Settings(gamma=0.9, learning_rate=3e-3), width=2, seed=0), np.random.default_rng(0)
    first, second = np.array([[[1, 0]], [[1, 1]]], np.float32)
    for _ in range(500):
        [accepted] = agent.act(first, 1, 1, 1, rng)
        agent.learn(0.3 * accepted, accepted, rng)
        if not accepted:
            agent.learn(float(agent.act(second, 1, 1, 1, rng)[0]), True, rng)
    assert agent.q_values(np.vstack([first, second])) == pytest.approx(
        np.array([[0.9, 0.3], [0, 1]]), abs=0.03
    )


def test_a_reward_is_split_evenly_over_its_steps():
    replay = Replay.empty(1)
    for steps, reward, ends in ((4, 0.2, False), (2, -0.1, True)):
        replay.add_steps(np.zeros((steps, 1), np.float32), np.ones(steps, np.int64))
        replay.add_reward(reward, ends, capacity=5)
    assert replay.rewards.tolist() == [0.05, 0.05, 0.05, -0.05, -0.05]
    assert replay.terminal.tolist() == [False] * 4 + [True]


def test_model_features_by_hand():
    history = ModelHistory().after(fit(0.2)).after(fit(0.5, epoch_losses=[0.6, 0.4, 0.2]))
    assert history.features() == pytest.approx([1 - np.exp(-0.4), (1 + np.tanh(-0.5)) / 2, 0.35, 0.65])


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 50)), min_size=1, max_size=9))
def test_model_features_lie_between_zero_and_one(rounds):
    history = ModelHistory()
    for f1, loss in rounds:
        history = history.after(fit(f1, loss))
    assert all(0 <= feature <= 1 for feature in history.features())


@given(st.integers(0, 2**32), st.integers(1, 30))
def test_the_coin_acts_as_an_exploring_dqn_and_stops_at_the_limit(seed, most):
    states, exploring = np.zeros((30, 3), np.float32), Dqn(Ral.Settings(epsilon_end=1), 3, 0)
    coin, dqn = (
        agent.act(states, 99, 99, most, np.random.default_rng(seed)) for agent in (Coin(), exploring)
    )
    assert coin.tolist() == dqn.tolist()
    assert coin.sum() <= most and (len(coin) == 30 or (coin[-1] and coin.sum() == most))

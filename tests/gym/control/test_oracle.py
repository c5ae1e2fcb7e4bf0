"""The oracle: optimal, a bound, and the same at every fidelity."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

from cds_gym.spec import HOLD


def test_it_matches_the_best_of_all_action_sequences_where_no_model_goes_stale():
    """On the fixed link, two cycles leave a wide margin at focus 1, so returns have no noise."""
    env = gym.make("FiberOFDM-v0", scenario="paper", cycles=3).unwrapped
    plans = np.array(list(itertools.product([0, HOLD, 12, 16, 17, 18], repeat=3)))
    envs = gym.make_vec("FiberOFDM-v0", len(plans), scenario="paper", cycles=3)
    for seed in range(3):
        env.reset(seed=seed)
        envs.reset(seed=[seed] * len(plans))
        returns = sum(envs.step(actions)[1] for actions in plans.T)
        assert env.oracle_return() == pytest.approx(returns.max(), rel=1e-5)


@pytest.mark.parametrize("env_id", ["FiberOFDM-v0", "NGNLE-v0"])
def test_following_its_plan_never_beats_it_and_its_focus_varies(env_id):
    env = gym.make(env_id).unwrapped
    earned, bounds, surplus, usual_focus = [], [], [], set()
    for seed in range(40):
        observation, _ = env.reset(seed=seed)
        plan, total = env.oracle_plan(), 0.0
        for rate, focus, expected in zip(plan["rate"], plan["focus"], plan["reward"], strict=True):
            action = env.rules.action_towards(observation, env.rules.rates.index(rate), focus)
            observation, reward, _, _, info = env.step(action)
            assert (info["rate"], info["focus"]) == (rate, focus)
            total += reward
            if info["decoded"]:
                surplus.append(reward - expected)
        assert env.oracle_return() == pytest.approx(plan["reward"].sum())
        earned.append(total)
        bounds.append(env.oracle_return())
        usual_focus.add(np.bincount(plan["focus"]).argmax())
    assert sum(earned) <= sum(bounds)
    # A block that decodes earns what was planned, plus the little that the plan set aside for its risk.
    assert min(surplus) > -1e-6
    assert np.median(surplus) < 0.005
    assert len(usual_focus) >= 3


def test_it_is_the_same_at_every_fidelity_and_in_a_batch():
    envs = gym.make_vec("FiberOFDM-v0", 2)
    envs.reset(seed=4)
    env = gym.make("FiberOFDM-v0", fidelity="symbol")
    env.reset(seed=5)
    assert env.unwrapped.oracle_return() == envs.oracle_returns()[1]


def test_with_no_table_it_names_calibrate():
    env = gym.make("FiberOFDM-v0", fidelity="symbol", frames=32)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="cds-gym calibrate"):
        env.unwrapped.oracle_return()

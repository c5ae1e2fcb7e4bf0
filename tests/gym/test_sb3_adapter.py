import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from cds_gym.sb3 import SB3VecEnv, make_vec_env


@pytest.mark.parametrize(
    ("env_id", "settings"), [("FiberOFDM-v0", {"cycles": 7}), ("CartPole-v1", {"max_episode_steps": 15})]
)
def test_it_gives_what_sb3s_own_vector_env_gives(env_id, settings):
    ours = make_vec_env(env_id, 3, seed=2, **settings)
    theirs = DummyVecEnv([lambda: gym.make(env_id, **settings)] * 3)
    theirs.seed(6)
    assert np.array_equal(ours.reset(), theirs.reset())
    limits = set()
    for actions in np.random.default_rng(0).integers(ours.action_space.n, size=(60, 3)):
        (*arrays, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        for array, wanted in zip(arrays, expected, strict=True):
            assert array.dtype == wanted.dtype and np.array_equal(array, wanted)
        for info, wanted in zip(infos, expected_infos, strict=True):
            np.testing.assert_equal({"TimeLimit.truncated": False} | info, wanted)
            limits.add(info.get("TimeLimit.truncated"))
        assert ours.reset_infos == theirs.reset_infos
    assert limits == ({None, True} if env_id == "FiberOFDM-v0" else {None, True, False})


def test_neighbouring_seeds_share_no_sub_environment():
    envs = make_vec_env("CartPole-v1", 4)
    assert len({seed for run in range(3) for seed in envs.seed(run)}) == 12


def test_the_suites_environments_are_batched_natively():
    assert not isinstance(make_vec_env("cds_gym:FiberOFDM-v0", 2).envs, gym.vector.SyncVectorEnv)


def test_sb3_trains_and_evaluates_on_it():
    envs = VecMonitor(make_vec_env("FiberOFDM-v0", 4, cycles=8))
    model = PPO("MlpPolicy", envs, n_steps=16, n_epochs=1, seed=0).learn(64)
    assert [episode["l"] for episode in model.ep_info_buffer] == [8] * 8
    assert evaluate_policy(model, envs, 4, return_episode_rewards=True)[1] == [8] * 4


def test_what_it_cannot_adapt_is_refused():
    with pytest.raises(ValueError, match="SAME_STEP"):
        SB3VecEnv(gym.make_vec("CartPole-v1", 2))
    with pytest.raises(ValueError, match="flatten"):
        make_vec_env("Blackjack-v1", 2)
    with pytest.raises(ValueError, match="from 1 to 65,536"):
        make_vec_env("CartPole-v1", 10**9)

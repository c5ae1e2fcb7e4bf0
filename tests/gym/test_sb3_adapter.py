import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from cds_gym import ENV_IDS
from cds_gym.sb3 import SB3VecEnv, make_vec_env


@pytest.mark.parametrize(
    ("env_id", "settings"), [("FiberOFDM-v0", {"cycles": 7}), ("CartPole-v1", {"max_episode_steps": 15})]
)
def test_it_gives_what_sb3s_own_vector_env_gives(env_id, settings):
    ours = make_vec_env(env_id, 3, seed=2, **settings)
    theirs = DummyVecEnv([lambda: Monitor(gym.make(env_id, **settings))] * 3)
    theirs.seed(6)
    assert np.array_equal(ours.reset(), theirs.reset())
    limits = set()
    for actions in np.random.default_rng(0).integers(ours.action_space.n, size=(60, 3)):
        (*arrays, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
        for array, wanted in zip(arrays, expected, strict=True):
            assert array.dtype == wanted.dtype and np.array_equal(array, wanted)
        for info, wanted in zip(infos, expected_infos, strict=True):
            if "episode" in wanted:
                record = wanted.pop("episode") | {"t": info["episode"]["t"]}
                assert info.pop("episode") == pytest.approx(record, abs=1e-5)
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
    envs = make_vec_env("FiberOFDM-v0", 4, cycles=8)
    model = PPO("MlpPolicy", envs, n_steps=16, n_epochs=1, seed=0).learn(64)
    assert [episode["l"] for episode in model.ep_info_buffer] == [8] * 8
    assert evaluate_policy(model, envs, 4, return_episode_rewards=True)[1] == [8] * 4


def test_each_copy_gets_its_own_options_once():
    ours, theirs = make_vec_env("CartPole-v1", 3, seed=0), DummyVecEnv([lambda: gym.make("CartPole-v1")] * 3)
    theirs.seed(0)
    for options in ([{}, {"low": 0.1, "high": 0.2}, {"low": -0.2}], None, [{"high": 0}, {}, {}], {"low": 0}):
        for envs in (ours, theirs):
            envs.set_options(options)
        np.testing.assert_array_equal(ours.reset(), theirs.reset())


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_attributes_and_methods_are_each_copys_own(env_id):
    envs, env = make_vec_env(env_id, 2, seed=0), gym.make(env_id).unwrapped
    for name in ("rules", "action_space", "observation_space", "render_mode"):
        assert envs.get_attr(name) == [getattr(env, name)] * 2
    assert envs.get_attr("spec", 0)[0].max_episode_steps == env.spec.max_episode_steps > 1
    assert not envs.has_attr("nonsense")
    envs.reset()
    env.reset(seed=1)
    assert envs.env_method("oracle_return", indices=[1]) == [env.oracle_return()]


def test_separate_copies_can_be_changed_and_drawn():
    envs = make_vec_env("FiberOFDM-v0", 2, seed=0, render_mode="ansi")
    envs.set_attr("note", 3, indices=1)
    envs.reset()
    assert envs.get_attr("note", 1) == [3] and not envs.has_attr("note")
    assert [text[:5] for text in envs.env_method("render")] == ["cycle"] * 2
    with pytest.raises(NotImplementedError, match="SyncVectorEnv"):
        make_vec_env("FiberOFDM-v0", 2).env_method("reset", indices=0)


def test_what_it_cannot_adapt_is_refused():
    with pytest.raises(ValueError, match="SAME_STEP"):
        SB3VecEnv(gym.make_vec("CartPole-v1", 2))
    with pytest.raises(ValueError, match="flatten"):
        make_vec_env("Blackjack-v1", 2)
    with pytest.raises(ValueError, match="from 1 to 65,536"):
        make_vec_env("CartPole-v1", 10**9)

"""The agents of FiberWDM-v0: what each one is for, on validation episodes."""

import gymnasium as gym
import numpy as np
import pytest

from cds_agents import AnyMarginAgent, MarginAgent, NetworkMarginAgent, SharedPPOAgent, StaticAgent, TwinAgent
from cds_agents.wdm.local_view import LocalView
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.scoring import Scorer, summarise
from cds_gym.wdm import Trace


def scores(agents, episodes=4, **settings):
    source = EnvSource("FiberWDM-v0", settings)
    scorer = Scorer(source, episodes, "validation")
    return [summarise(scorer.score(agent(source.make("train")))) for agent in agents]


@pytest.mark.parametrize(
    "settings", [{"lightpaths": 12}, {"lightpaths": 12, "planning_error_db": 2}, {"lightpaths": 70}]
)
def test_the_twin_beats_the_rule_and_the_rule_a_static_margin(settings):
    static, rule, twin = scores([StaticAgent, NetworkMarginAgent, TwinAgent], cycles=64, **settings)
    assert static["oracle_share"] + 0.05 < rule["oracle_share"] < twin["oracle_share"] < 1
    assert twin["oracle_share"] > 0.92 and static["mode_changes_per_day"] == 0


def test_the_twin_finds_the_links_hidden_losses():
    env = gym.make("FiberWDM-v0", disturbances={"fault_chance": 0.03}).unwrapped
    agent, (observation, _), state, errors, losses = TwinAgent(env), env.reset(seed=0), None, [], []
    for _ in range(96):
        action, state = agent.predict(observation, state)
        losses.append(env.hidden_state()["link_loss_db"])
        errors.append(state.last[0, 0, :12:2] - losses[-1])
        observation = env.step(action)[0]
    assert np.std(errors) < np.std(losses) / 2


def test_on_a_recording_both_take_the_unused_margin_and_follow_a_step():
    recorded = 16.9 + np.random.default_rng(0).normal(0, 0.1, (200, 3))
    recorded[120:, 0] -= 3
    static, *adaptive = scores([StaticAgent, NetworkMarginAgent, TwinAgent], 1, telemetry=Trace(recorded, 1))
    for found in adaptive:
        assert found["carried_tbps"] > 1.1 * static["carried_tbps"] and found["outage"] < 0.02


def test_the_name_margin_is_the_right_rule_on_each_environment(tmp_path):
    for env_id, rule in (("FiberWDM-v0", NetworkMarginAgent), ("FiberOFDM-v0", MarginAgent)):
        env = gym.make(env_id)
        AnyMarginAgent(env, cheap_focus=2).save(tmp_path / "rule.npz")
        loaded = AnyMarginAgent.load(tmp_path / "rule.npz", env)
        assert type(loaded) is rule and loaded.settings.cheap_focus == 2


def test_a_lightpaths_pay_is_its_reward_less_a_price_for_its_power():
    env = gym.make("FiberWDM-v0", lightpaths=6).unwrapped
    before = env.rules.read(env.reset(seed=0)[0])
    after = env.rules.read(env.step([4, 2, 2] * 6)[0])
    free, priced = (LocalView(env.rules, price).pay(before, after) for price in (0, 1))
    assert (
        free == pytest.approx(env.lightpath_rewards())
        and (priced <= free).all()
        and priced.sum() < free.sum()
    )


def test_a_shared_policy_loads_on_a_network_of_another_size(tmp_path):
    small, large = (gym.make("FiberWDM-v0", lightpaths=count) for count in (3, 50))
    SharedPPOAgent(small).save(tmp_path / "policy.npz")
    agent = SharedPPOAgent.load(tmp_path / "policy.npz", large)
    assert agent.predict(large.reset(seed=0)[0])[0] in large.action_space


@pytest.mark.parametrize(
    ("env_id", "settings", "cause"),
    [("FiberOFDM-v0", {}, "use FiberWDM-v0"), ("FiberWDM-v0", {"action_type": "box"}, "discrete")],
)
def test_other_problems_are_refused(env_id, settings, cause):
    with pytest.raises(ValueError, match=cause):
        TwinAgent(gym.make(env_id, **settings))

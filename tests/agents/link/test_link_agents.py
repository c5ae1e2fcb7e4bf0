"""The agents written for the rate-and-focus problem, on held-out episodes."""

import functools
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from cds_agents import AIMDAgent, CDSAgent, CDSPlusAgent, FixedAgent, MarginAgent, pretrained
from cds_agents.link.cds_plus.planning import action_values
from cds_agents.tuned import tuned_settings
from cds_experiments.analysis import paired_difference
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.scoring import Scorer, summarise
from cds_experiments.runner.trainer import Trainer


def returns(kind, name, source, steps=10_000):
    agent = kind(source.make("train"), **tuned_settings(name, source.id, source.settings, steps))
    trainer = Trainer(source)
    agent.learn(trainer, steps)
    assert trainer.steps <= steps
    return Scorer(source, 100, "validation").score(agent)["return"]


@pytest.mark.parametrize("preset", [None, "volterra", "jaeger-haas", "sensor"])
def test_the_rule_based_agents_clearly_beat_the_best_constant(preset):
    source = EnvSource("NGNLE-v0", {"preset": preset}) if preset else EnvSource("FiberOFDM-v0")
    fixed = returns(FixedAgent, "fixed", source, 200_000)
    tuned_here = [(AIMDAgent, "aimd"), (MarginAgent, "margin")] if preset in (None, "volterra") else []
    for kind, name in [(CDSAgent, "cds"), *tuned_here]:
        assert paired_difference(returns(kind, name, source), fixed).low > 0, name


@pytest.mark.parametrize(
    ("feedback", "kind", "name"), [("full", MarginAgent, "margin"), ("ack", AIMDAgent, "aimd")]
)
def test_cds_plus_clearly_beats_the_tuned_rule(feedback, kind, name):
    source = EnvSource("FiberOFDM-v0", {"feedback": feedback})
    assert paired_difference(returns(CDSPlusAgent, "cds-plus", source), returns(kind, name, source)).low > 0


def test_cds_plus_imports_no_physics_and_no_table():
    script = "import sys, cds_agents.link.cds_plus; print(*(m for m in sys.modules if 'cds_gym.' in m))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    allowed = {
        "_support",
        "_support.checks",
        "_support.kernels",
        "_support.storage",
        "control",
        "control.rules",
        "spec",
    }
    assert {name.removeprefix("cds_gym.") for name in loaded.split()} == allowed


@pytest.mark.parametrize("steps", [1, 3, 200])
@pytest.mark.parametrize("feedback", ["full", "ack"])
def test_cds_plus_acts_after_any_budget(steps, feedback):
    source = EnvSource("FiberOFDM-v0", {"feedback": feedback})
    assert np.isfinite(returns(CDSPlusAgent, "cds-plus", source, steps)).all()


def test_aimd_raises_on_success_and_cuts_on_failure():
    env = gym.make("FiberOFDM-v0", scenario="paper")
    agent = AIMDAgent(env, focus=0, raise_steps=2, patience=1, cut=0.1, slow_start=0)
    (observation, info), state, seen = env.reset(seed=0), None, set()
    for _ in range(30):
        rate, decoded = info["rate"], info["decoded"]
        action, state = agent.predict(observation, state)
        observation, _, _, _, info = env.step(action)
        assert info["rate"] == (rate + 8 if decoded else 4 * np.ceil(0.9 * rate / 4))
        seen.add(decoded)
    assert seen == {True, False}


def test_agents_that_need_the_error_estimate_refuse_acknowledgements():
    with pytest.raises(ValueError, match="needs feedback='full'"):
        MarginAgent(gym.make("FiberOFDM-v0", feedback="ack"))


@given(st.integers(0, 1000), st.integers(0, 10), st.integers(0, 2))
def test_the_planner_matches_its_definition(seed, rate, focus):
    rng = np.random.default_rng(seed)
    risks, after_jump, gains = (
        rng.random(shape, np.float32) for shape in ((1, 2, 3, 11), (2, 3, 11), (3, 11))
    )
    staleness = rng.normal(0, 0.1, (1, 2, 2, 3, 11)).astype(np.float32)

    @functools.cache
    def value(starved, focus, rate, action, left):
        steps = action - 8 if action <= 16 else 0
        focus, rate = focus + (action == 17) - (action == 18), rate + steps
        if not (0 <= focus < 3 and 0 <= rate < 11):
            return -1e9
        at = starved, focus, rate
        rise = max(steps * staleness[0, 0][at] + steps**2 * staleness[0, 1][at], 0)
        chance = 0.95 * expit(-logit(float(risks[0][at])) - rise) + 0.05 * (1 - after_jump[at])
        fed, hungry = (
            max(value(s, focus, rate, a, left - 1) for a in range(19)) if left else 0 for s in (0, 1)
        )
        gain = gains[focus, rate] * (0.9 if steps else 1)
        return chance * (gain + 0.8 * fed) + (1 - chance) * (0.8 * hungry - 0.3) - 0.02 * focus

    link, prices = (risks, staleness, after_jump, 0.05), (gains, np.float32([0.02]), 0.1, 0.3)
    expected = [[value(starved, focus, rate, action, 2) for action in range(19)] for starved in (0, 1)]
    found = action_values(link, prices, np.array([rate]), np.array([focus]), 0.8, 3)
    np.testing.assert_allclose(found[0], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["ppo", "dqn"])
@pytest.mark.parametrize("env_id", ["FiberOFDM-v0", "NGNLE-v0"])
def test_a_shipped_policy_still_plays_todays_environment(name, env_id):
    scores = Scorer(EnvSource(env_id), 100, "validation").score(pretrained.load(name, env_id))
    assert summarise(scores)["oracle_share"] > 0.9


@pytest.mark.parametrize("factor", [np.nan, 9])
def test_an_observation_out_of_its_space_is_refused(factor):
    env = gym.make("FiberOFDM-v0")
    with pytest.raises(ValueError, match="no NaN, and not normalised"):
        CDSAgent(env).predict(env.reset(seed=0)[0] * factor)


def test_a_saved_model_is_refused_where_it_does_not_fit(tmp_path):
    source = EnvSource("FiberOFDM-v0")
    agent = CDSPlusAgent(source.make("train"))
    agent.learn(Trainer(source), 128)
    agent.save(tmp_path / "agent.npz")
    with pytest.raises(ValueError, match="another kind of feedback"):
        CDSPlusAgent.load(tmp_path / "agent.npz", gym.make("FiberOFDM-v0", feedback="ack"))


def test_cds_plus_learns_how_often_the_link_jumps_and_how_noisy_a_block_is():
    """On this seed, a fit that counted jumps as noiseless cycles took four in five cycles for jumps."""
    source = EnvSource("FiberOFDM-v0")
    agent = CDSPlusAgent(source.make("train"), seed=1)
    agent.learn(Trainer(source, seed=1), 10_000)
    model = agent.library.model
    assert model.jump == pytest.approx(1 / 64, abs=0.015)
    assert 0.02 < model.noise[0, 0, 0] ** 0.5 < 0.04

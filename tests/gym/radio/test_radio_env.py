import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cds_gym.radio.link import decoded_ber, uncoded_ber
from cds_gym.radio.rules import MISSIONS, Meter, ber_utility
from cds_gym.radio.scenario import INTERFERENCE_DB, SNR_DB, SNR_ERROR_DB, Scenario


def make(**settings):
    return gym.make("cds_gym:CognitiveRadio-v0", **settings).unwrapped


def steady(snr_db, cycles=1, **more):
    """A scenario with no fading, interferer or meter error."""
    quiet = {"fading_share": 0, "interferers": 0, "meter_error_db": 0}
    return {"snr_db": (snr_db, snr_db), "cycles": cycles, **quiet, **more}


def all_rewards(snr_db, mission, paper=False):
    """[power, modulation, code, length], from the definitions and not from the table."""
    power_dbm, payload = np.linspace(-40, 23.75, 256)[:, None], np.arange(32, 2049, 32)
    rewards = np.empty((256, 4, 4, 64))
    for m, (modulation, bits) in enumerate({"BPSK": 1, "QPSK": 2, "16-QAM": 4, "64-QAM": 6}.items()):
        for c, (code, rate) in enumerate({"1/2": 1 / 2, "2/3": 2 / 3, "3/4": 3 / 4, "uncoded": 1}.items()):
            ber = decoded_ber(code, uncoded_ber(modulation, snr_db + power_dbm))
            delivered = bits * rate * payload / (payload + 32) * (1 - ber) ** (8 * (payload + 32))
            utilities = ber_utility(ber, paper), (23.75 - power_dbm) / 63.75, delivered / 6
            rewards[:, m, c] = sum(w * u for w, u in zip(MISSIONS[mission], utilities, strict=True))
    return rewards


@pytest.mark.parametrize("scenario", ["recurring", "paper"])
def test_there_are_at_least_65536_settings(scenario):
    assert make(scenario=scenario).action_space.nvec.prod() >= 65_536


@given(st.integers(0, 30 * 16), st.sampled_from(list(MISSIONS)), st.booleans())
def test_rewards_follow_the_definition_and_the_oracle_is_their_maximum(sixteenths, mission, paper):
    expected = all_rewards(sixteenths / 16, mission, paper)
    env = make(scenario=steady(sixteenths / 16, 20), mission=mission, utility="paper" if paper else "rising")
    env.reset(seed=0)
    assert env.oracle_return() == pytest.approx(20 * expected.max())
    env.action_space.seed(sixteenths)
    best = np.unravel_index(expected.argmax(), expected.shape)
    for action in [best, *(env.action_space.sample() for _ in range(19))]:
        assert env.step(action)[1] == pytest.approx(expected[tuple(action)])


def test_the_meters_show_the_last_cycle():
    env = make(scenario=steady(9.5), mission="throughput")
    env.reset(seed=0)
    observation, _, terminated, truncated, info = env.step(
        [160, 0, 3, 31]
    )  # 0 dBm, BPSK, no code, 1,024 bytes
    ber = math.erfc(math.sqrt(10**0.95)) / 2
    lost = 1 - (1 - ber) ** 8448
    delivered = 1024 / 1056 * (1 - lost)
    assert info == pytest.approx({"ber": ber, "packet_errors": lost, "throughput": delivered, "power_dbm": 0})
    meters = [9.5 / 20, 0, math.log10(ber) / 12, lost, delivered / 6, 160 / 255, 0, 1, 31 / 63]
    assert observation == pytest.approx([*meters, *MISSIONS["throughput"]], rel=1e-6)
    assert (terminated, truncated) == (False, True)


def test_a_jammed_radio_gains_by_cutting_power_only_under_the_papers_utility():
    def best_power(utility):
        env = make(scenario=steady(-23, 256, modulations=1), mission="ber", utility=utility)
        env.reset(seed=0)
        return np.argmax([env.step([power, 0, 0, 0])[1] for power in range(256)])

    assert best_power("paper") == 0
    assert best_power("rising") == 255


def test_each_mission_serves_its_name():
    def at_best(mission):
        rewards = all_rewards(0, mission)
        env = make(scenario=steady(0), mission=mission)
        env.reset(seed=0)
        return env.step(np.unravel_index(rewards.argmax(), rewards.shape))[4]

    infos = {mission: at_best(mission) for mission in MISSIONS}
    assert min(infos, key=lambda mission: infos[mission]["ber"]) == "ber"
    assert min(infos, key=lambda mission: infos[mission]["power_dbm"]) == "power"
    assert max(infos, key=lambda mission: infos[mission]["throughput"]) == "throughput"
    assert infos["power"]["packet_errors"] < 0.05


def test_the_papers_interferer_is_on_from_cycle_10_to_20():
    env = make(scenario="paper")
    observation, jammed, truncated = env.reset(seed=0)[0], [], False
    while not truncated:
        sensed = observation[Meter.INTERFERENCE] > 0.5
        observation, _, _, truncated, info = env.step([160, 0, 0, 0])
        assert sensed == (info["ber"] > 0.1)
        jammed.append(sensed)
    assert jammed == [False] * 10 + [True] * 10 + [False] * 10
    assert env.action_space.nvec[1] == 1


def test_interferers_recur_and_fading_is_rician():
    path = Scenario(cycles=100_000, snr_db=(0, 0)).draw(1)
    assert len(np.unique(path[:, INTERFERENCE_DB])) == 4
    assert np.mean(np.diff(path[:, INTERFERENCE_DB]) != 0) == pytest.approx(1 / 8, rel=0.05)
    amplitudes = 10 ** (path[::100, SNR_DB] / 20)
    assert stats.kstest(amplitudes, stats.rice(math.sqrt(2 * 4), scale=math.sqrt(0.1)).cdf).pvalue > 0.01
    assert path[:, SNR_ERROR_DB].std() == pytest.approx(0.25, rel=0.02)
    rayleigh = 10 ** (Scenario(cycles=100_000, fading_share=1).draw(1)[:, SNR_DB] / 10)
    assert np.corrcoef(rayleigh[1:], rayleigh[:-1])[0, 1] == pytest.approx(0.95**2, abs=0.01)


def test_the_default_draws_every_mission_and_random_actions_earn_under_70_percent():
    env, earned, bound, weights = make(), 0, 0, set()
    env.action_space.seed(0)
    for seed in range(20):
        weights.add(tuple(env.reset(seed=seed)[0][Meter.BER_WEIGHT :]))
        rewards = np.array([env.step(env.action_space.sample())[1] for _ in range(128)])
        assert (rewards <= env.oracle_rewards() + 1e-12).all()
        earned, bound = earned + rewards.sum(), bound + env.oracle_return()
    assert len(weights) == 3
    assert earned / bound < 0.7


def test_the_discrete_form_is_a_subset_of_the_full_one():
    full, coarse = make(scenario={"cycles": 256}), make(scenario={"cycles": 256}, discrete=True)
    full.reset(seed=3), coarse.reset(seed=3)
    assert coarse.action_space.n == 256
    for action, knobs in enumerate(coarse.rules.coarse_knobs()):
        assert coarse.step(action)[1:] == full.step(knobs)[1:]
    assert coarse.oracle_return() == full.oracle_return()


@pytest.mark.parametrize(
    ("discrete", "action"),
    [
        *[
            (False, np.array(levels))
            for levels in ([256, 0, 0, 0], [-1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 4, 0])
        ],
        *[(False, action) for action in ([0, 0, 0, 64], [0, 0, 0], [0.5, 0, 0, 0], 3, None, [2**70] * 4)],
        *[(True, action) for action in (64, -1, 0.5, np.zeros(4, int), "1")],
    ],
)
def test_an_illegal_action_raises_and_costs_no_cycle(discrete, action):
    env = make(scenario=steady(10, modulations=1), discrete=discrete)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action must"):
        env.step(action)
    assert env.step(env.action_space.sample())[3]
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())


@pytest.mark.parametrize(
    "settings",
    [
        *[
            {"scenario": "rural"},
            {"scenario": 3},
            {"mission": "speed"},
            {"utility": None},
            {"discrete": "no"},
        ],
        *[{"scenario": {"cycle": 3}}, {"scenario": {"cycles": 0}}, {"scenario": {"cycles": 10**12}}],
        *[{"scenario": {"snr_db": pair}} for pair in (3, (9, 3), (0, math.nan), (1, 2, 3))],
        {"scenario": {"schedule": (1.5, 3)}},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match="must be"):
        make(**settings)


def test_text_rendering_names_the_knobs():
    env = make(scenario="paper", render_mode="ansi")
    env.reset(seed=0)
    env.step([161, 0, 2, 3])
    assert "0.25 dBm, BPSK, 3/4, 128 bytes" in env.render()

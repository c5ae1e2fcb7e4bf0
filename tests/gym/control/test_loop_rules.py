"""The rules of the rate-and-focus loop, against their definitions."""

import os
import subprocess
import sys
from dataclasses import asdict, replace
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds_gym.control.scenario import Scenario
from cds_gym.spec import HOLD, LOWER_FOCUS, LOWER_POWER, RAISE_FOCUS, RAISE_POWER, Field

FIBER = "FiberOFDM-v0"
seeds = st.integers(0, 2**32 - 1)


def play(env, seed, actions):
    observation, info = env.reset(seed=seed)
    return [(observation, 0.0, False, False, info), *(env.step(action) for action in actions)]


@given(seeds, st.lists(st.integers(0, 20), min_size=1, max_size=128))
def test_commands_and_rewards_follow_the_manual(seed, actions):
    steps = play(gym.make(FIBER, outage_cost=0.3, power_control=True), seed, actions)
    rate, focus, power, price = 208, 0, 0, 0.04 * steps[0][0][Field.PRICE]
    for action, (observation, reward, _, _, info) in zip(actions, steps[1:], strict=True):
        wanted = (
            rate + 4 * (action - HOLD) * (action <= 16),
            focus + (action == RAISE_FOCUS) - (action == LOWER_FOCUS),
            power + (action == RAISE_POWER) - (action == LOWER_POWER),
        )
        legal = 120 <= wanted[0] <= 480 and 0 <= wanted[1] <= 4 and abs(wanted[2]) <= 3
        switched = legal and wanted[0] != rate
        rate, focus, power = wanted if legal else (rate, focus, power)
        assert (info["rate"], info["focus"], info["power_db"]) == (rate, focus, power)

        threshold, overhead = (4.7e-3, 0.0625) if focus else (1.03e-2, 0.143)
        if abs(info["ber"] / threshold - 1) > 1e-4:
            assert info["decoded"] == (info["ber"] < threshold)
        net = info["decoded"] * rate / (1 + overhead) * (496 / 512) * (0.9 if switched else 1)
        assert info["net_rate"] == pytest.approx(net, rel=1e-6)
        expected = net / (480 / 1.0625 * 496 / 512) - price * focus - 0.3 * info["outage"]
        assert reward == pytest.approx(expected, abs=1e-6)
        if info["decoded"]:
            assert observation[Field.ERROR] == pytest.approx(
                max(np.log10(info["ber"] / threshold), -2), abs=1e-4
            )


def hidden_path(env, seed, actions):
    loop = env.unwrapped._loop
    env.reset(seed=seed)
    return [(env.step(action), loop.conditions(loop.states[0])[2:])[1] for action in actions]


def test_the_hidden_path_depends_on_the_seed_alone():
    table, symbol = gym.make(FIBER), gym.make(FIBER, fidelity="symbol", frames=32)
    path = hidden_path(table, 5, [HOLD] * 12)
    assert path == hidden_path(table, 5, [16, 17, 0] * 4) == hidden_path(symbol, 5, [3, 17] * 6)
    assert path != hidden_path(table, 6, [HOLD] * 12)


@pytest.mark.parametrize(
    ("scenario", "low_km", "high_km"), [("drifting", 12, 36), ("shifted", 36, 48), ("paper", 18, 18)]
)
def test_scenarios_fill_their_range_of_residual_dispersion(scenario, low_km, high_km):
    env = gym.make(FIBER, scenario=scenario)
    residual_km = 18 * np.array([hidden_path(env, seed, [HOLD] * 128) for seed in range(40)])[..., 2]
    assert low_km - 1e-3 <= residual_km.min() <= low_km * 1.05
    assert high_km / 1.05 <= residual_km.max() <= high_km + 1e-3


@pytest.mark.parametrize("env_id", [FIBER, "NGNLE-v0"])
def test_a_dict_changes_the_default_scenario(env_id):
    default = gym.make(env_id).setup.scenario
    for change in ({}, {"jump_probability": 0.05}, {"drift": 0.03}, {"memory": (1, 1.2)}):
        assert gym.make(env_id, scenario=change).setup.scenario == replace(default, **change)


def test_the_link_is_rerouted_about_twice_an_episode():
    envs = gym.make_vec(FIBER, 1000)
    envs.reset(seed=0)
    reroutes = sum(envs.step(np.full(1000, HOLD))[4]["rerouted"].astype(int) for _ in range(128))
    assert reroutes.mean() == pytest.approx(2, abs=0.15)


def test_ack_shows_only_whether_a_block_decoded_two_cycles_ago():
    actions = [16] * 9 + [0] * 12
    full, ack = (play(gym.make(FIBER, feedback=feedback), 3, actions) for feedback in ("full", "ack"))
    decoded = [step[4]["decoded"] for step in full]
    assert 0 < sum(decoded) < len(decoded)
    assert [step[0][Field.DECODED] for step in ack] == [False, False, *decoded[:-2]]
    assert [step[1] for step in ack] == [step[1] for step in full]
    hidden = [field for field in range(Field.ERROR, Field.PRICE) if field != Field.DECODED]
    assert not np.any([step[0][hidden] for step in ack])


@pytest.mark.parametrize("fidelity", ["table", "symbol"])
def test_a_leap_meets_a_stale_model_and_an_outage_starves_the_next(fidelity):
    env = gym.make(FIBER, scenario=Scenario(memory=(2, 2)), fidelity=fidelity)
    loop = env.unwrapped._loop
    play(env, 0, [RAISE_FOCUS] * 4 + [16] * 3)
    stale, fresh = (env.step(action)[4] for action in (16, HOLD))
    assert stale["decoded"]
    assert stale["ber"] > 1.1 * fresh["ber"]

    if fidelity == "symbol":
        assert len(loop.labelled[0][0]) == 512
        assert [env.step(LOWER_FOCUS)[4]["decoded"] for _ in range(4)][-1] is False
        assert len(loop.labelled[0][0]) == 16


def test_after_an_outage_the_estimate_is_noisy_and_the_predictions_share_its_noise():
    envs = gym.make_vec(FIBER, 2000, scenario="paper")
    envs.reset(seed=0)
    for action in (16, 16, HOLD):
        observations, _, _, _, info = envs.step(np.full(2000, action))
    assert info["outage"].all()
    estimate = observations[:, Field.ERROR]
    assert estimate.std() > 3 * np.log10(info["ber"]).std()
    assert np.corrcoef(estimate, observations[:, Field.PREDICTED_NEAR])[0, 1] > 0.8


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"scenario": "stormy"}, "scenario must be one of 'drifting', 'paper', 'shifted'"),
        ({"scenario": {"memory": (2, 1)}}, "highest memory"),
        ({"scenario": {"memroy": (1, 2)}}, "not 'memroy'"),
        ({"scenario": Scenario(drift=0.1)}, "no range of memory or noise_db"),
        ({"link": {"residual_km": -1}}, "residual_km must be"),
        ({"link": {"residual_km": 90}}, "no table covers this link.*cds-gym calibrate.*fidelity='symbol'"),
        ({"link": {"guard_samples": 0, "noise_figure_db": 12}}, "no table covers this link"),
        ({"frames": 64}, "no table covers this channel, perceptor and number of frames"),
        ({"frames": 10**9}, "frames must be a whole number from 32 to 200,000"),
        ({"fidelity": "exact"}, "fidelity must be one of"),
        ({"perceptor": 3}, "perceptor must be one of"),
        ({"perceptor": "nowhere:Mine"}, "cannot be imported"),
        ({"outage_cost": float("nan")}, "outage_cost must be a finite number"),
        ({"cycles": 0}, "cycles must be"),
    ],
)
def test_bad_settings_name_the_setting_and_what_is_allowed(settings, words):
    with pytest.raises(ValueError, match=words):
        gym.make(FIBER, **settings)


def test_an_illegal_action_in_a_batch_moves_no_environment():
    envs, twins = gym.make_vec(FIBER, 3), gym.make_vec(FIBER, 3)
    for batch in (envs, twins):
        batch.reset(seed=1)
    with pytest.raises(ValueError, match="from 0 to 18, not -1"):
        envs.step([HOLD, HOLD, -1])
    np.testing.assert_array_equal(envs.step([9, 9, 9])[0], twins.step([9, 9, 9])[0])


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [(FIBER, {"power_control": True}), ("NGNLE-v0", {"feedback": "ack"}), ("NGNLE-v0", {})],
)
def test_a_batch_gives_each_single_environments_very_bits(env_id, settings):
    count = 27
    native, plain = (
        gym.make_vec(env_id, count, mode, cycles=40, **settings) for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_equal(native.reset(seed=3), plain.reset(seed=3))
    for actions in np.random.default_rng(0).integers(native.single_action_space.n, size=(90, count)):
        np.testing.assert_equal(native.step(actions), plain.step(actions))


def test_a_reset_that_fails_leaves_no_episode_to_step(monkeypatch):
    env = gym.make(FIBER, fidelity="symbol", frames=32).unwrapped
    env.reset(seed=0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(env._loop, "send", lambda *_, **__: 1 / 0)
        env.reset(seed=1)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(HOLD)


def test_a_reset_mask_resets_as_the_synchronous_vector_does():
    native, plain = (
        gym.make_vec(FIBER, 3, vectorization_mode=mode) for mode in ("vector_entry_point", "sync")
    )
    results = []
    for envs in (native, plain):
        envs.reset(seed=7)
        envs.step([16, 17, 0])
        observations, info = envs.reset(options={"reset_mask": np.array([False, True, False])})
        results.append([observations, info["rate"], info["_rate"], envs.step([9, 9, 9])[0]])
    np.testing.assert_equal(*results)


def test_rates_past_the_channels_memory_are_refused_before_an_episode_meets_them():
    with pytest.raises(ValueError, match="reach a memory of 750, and the limit is 10"):
        gym.make("NGNLE-v0", rates=[1, 2, 1000], fidelity="symbol")


def test_the_native_vector_says_how_to_render():
    with pytest.raises(ValueError, match="vectorization_mode='sync'"):
        gym.make_vec(FIBER, 2, render_mode="rgb_array")


@pytest.mark.parametrize("make", [gym.make, partial(gym.make_vec, num_envs=2)])
def test_an_assigned_generator_decides_the_episodes(make):
    def starts(seed):
        env = make(FIBER)
        env.reset(seed=1)
        env.unwrapped.np_random = np.random.default_rng(seed)
        return np.array([env.reset()[0] for _ in range(2)])

    np.testing.assert_array_equal(starts(7), starts(7))
    assert len({start.tobytes() for seed in (7, 8) for start in starts(seed)}) == 4


def test_the_reported_seed_of_an_unseeded_environment_replays_it():
    env = gym.make(FIBER)
    np.testing.assert_equal(env.reset(), gym.make(FIBER).reset(seed=env.np_random_seed))


@pytest.mark.parametrize("limit", [3, 9, -1])
def test_a_time_limit_on_the_native_vector_acts_as_on_the_synchronous_one(limit):
    native, plain = (
        gym.make_vec(FIBER, 2, mode, cycles=5, max_episode_steps=limit)
        for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_equal(
        *([e.reset(seed=3), *(e.step([9, 17]) for _ in range(12))] for e in (native, plain))
    )
    assert native.spec.max_episode_steps == (3 if limit == 3 else 5)


def arrays_in(value):
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield value
    elif value is not None:
        for part in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(part)


def test_each_array_that_a_batch_returns_belongs_to_the_user():
    def outputs(spoil):
        envs = gym.make_vec(FIBER, 2, cycles=2, autoreset_mode="SameStep")
        partly = partial(envs.reset, options={"reset_mask": np.array([True, False])})
        for call in (partial(envs.reset, seed=0), partly, *[partial(envs.step, [9, 9]), partly] * 3):
            for array in arrays_in(call()):
                yield array.copy()
                if spoil:
                    array[...] = 0

    np.testing.assert_equal(list(outputs(spoil=True)), list(outputs(spoil=False)))


def test_the_rules_give_the_same_episode_with_the_compiler_off():
    code = (
        "import gymnasium as gym, cds_gym; env = gym.make('FiberOFDM-v0'); env.reset(seed=0); "
        "print(sum(env.step(action)[1] for action in (9, 17, 16, 16, 0)))"
    )
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=variables)
    assert done.returncode == 0, done.stderr
    compiled = sum(step[1] for step in play(gym.make(FIBER), 0, (9, 17, 16, 16, 0)))
    assert float(done.stdout) == pytest.approx(compiled)


def test_runs_of_a_scenario_that_once_meant_a_frozen_link_are_not_taken_as_current():
    whole, changes = (asdict(Scenario(memory=(1, 2))), {"memory": (1, 2)})
    default, *others = (gym.make(FIBER, scenario=each).fingerprint() for each in ("drifting", whole, changes))
    assert others[0] == default != others[1]

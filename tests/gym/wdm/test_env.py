"""FiberWDM-v0 against closed forms, a search by brute force, and PettingZoo's own tests."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

from cds_gym.fiber import Span
from cds_gym.wdm import Grid, Network, OpticalLink, Trace, backpropagation_gains, gsnr_db, parallel_env

STILL = dict.fromkeys(
    (
        "drift_db",
        "ripple_db",
        "fault_chance",
        "transceiver_db",
        "fluctuation_db",
        "report_db",
        "outage_report_db",
    ),
    0,
)
FIRST, SECOND = [Span(90)] * 3, [Span(75)] * 4
LINE = Network([OpticalLink("A", "B", FIRST), OpticalLink("B", "C", SECOND)], Grid(first_thz=193))
SMALL = {"network": LINE, "demands": [("A", "C"), ("A", "B"), ("B", "C")]}
MODES = [(100, 5), (200, 10), (400, 15)]
HOLD = [2, 1, 1]


def make(**settings):
    return gym.make("FiberWDM-v0", **settings).unwrapped


def noise(db):
    return 10 ** (-np.asarray(db) / 10)


def test_snrs_are_the_gaussian_noise_models_link_by_link():
    env = make(**SMALL, disturbances=STILL, action_type="box", transceiver_snr_db=25)
    env.reset(seed=0)
    observation = env.step([0, -1, 0.5, 0, -1, -0.25, 0, -1, 1])[0]
    first, second = (
        noise(gsnr_db(spans, [193, 193.075], 64, [4, dbm])) for spans, dbm in ((FIRST, 1), (SECOND, 6))
    )
    expected = -10 * np.log10(np.array([first[0] + second[0], first[1], second[1]]) + noise(25))
    assert env.rules.read(observation).snr_db == pytest.approx(expected, abs=1e-3)


def test_focus_cancels_its_share_and_hidden_loss_raises_the_amplifiers_noise():
    env = make(network=LINE, demands=[("A", "B")], disturbances={"fault_chance": 1, "repair_chance": 0})
    env.reset(seed=3)
    for gain in list(backpropagation_gains().values())[1:]:
        env.step([2, 2, 1])
        hidden = {name: values[0] for name, values in env.hidden_state().items()}
        dbm = 2 + hidden["ripple_db"]
        linear = noise(gsnr_db([Span(90, gamma_per_w_km=0)] * 3, 193, 64, dbm))
        kerr = noise(gsnr_db(FIRST, 193, 64, dbm)) - linear
        total = linear / noise(hidden["link_loss_db"]) + kerr * (1 - gain.cancelled_share)
        expected = hidden["fluctuation_db"] - 10 * np.log10(total + noise(hidden["transceiver_snr_db"]))
        assert hidden["snr_db"] == pytest.approx(expected, abs=1e-3)


def test_the_hidden_path_has_its_stated_spread_whatever_the_actions():
    settings = {"lightpaths": 8, "cycles": 30}
    envs, other = gym.make_vec("FiberWDM-v0", 400, **settings), make(**settings)
    envs.reset(seed=0)
    other.reset(seed=0)
    for _ in range(30):
        envs.step(np.tile(HOLD, (400, 8)))
        other.step(other.action_space.sample())
    states = [envs.view(row).hidden_state() for row in range(400)]
    ripple, loss = (np.array([state[name] for state in states]) for name in ("ripple_db", "link_loss_db"))
    assert np.array_equal(loss[0], other.hidden_state()["link_loss_db"])
    assert ripple.std() == pytest.approx(0.5, rel=0.05)
    assert loss.mean() == pytest.approx(0.2 * 3.5 * 0.93, rel=0.15)  # a fifth of links, less their ramps


def test_a_trace_pays_by_hand_and_a_gap_is_not_scored():
    recorded = np.tile([16.0, 11.0], (20, 1))
    recorded[16], recorded[17, 1] = (14, 11), np.nan
    env = make(telemetry=Trace(recorded, 2), modes=MODES, split="test", switch_seconds=720, outage_cost=3)
    assert env.rules.read(env.reset(seed=0)[0]).mode.tolist() == [1, 0] and env.episode_steps == 5
    _, reward, _, _, info = env.step([3, 2])
    assert (reward, info["carried_tbps"]) == pytest.approx(((0.9 + 0.25) / 2, 0.46))
    assert (info["availability"], info["mode_changes_per_day"]) == pytest.approx((0.95, 6))
    _, reward, _, _, info = env.step([2, 2])
    assert (reward, info["availability"]) == pytest.approx(((0.25 - 3) / 2, 0.5))
    observation, reward, _, _, info = env.step([2, 2])
    assert (reward, info["availability"]) == pytest.approx((0.5, 1))
    assert env.rules.read(observation).snr_db == pytest.approx([16, 11])


def test_planning_data_never_come_from_the_test_stretch_and_errors_leave_the_truth_alone():
    trace = Trace(np.arange(20.0)[:, None], 1)
    assert make(telemetry=trace, split="test").rules.planned_snr_db == [4.5]
    right, wrong = make(), make(planning_error_db=2)
    for env in (right, wrong):
        env.reset(seed=1)
    assert np.array_equal(right.hidden_state()["snr_db"], wrong.hidden_state()["snr_db"])
    ratios = wrong.rules.noise.amplifiers.data / right.rules.noise.amplifiers.data
    assert np.abs(10 * np.log10(ratios)) == pytest.approx(2, abs=0.05)


def test_the_reward_is_the_sum_of_its_parts_and_the_mean_over_lightpaths():
    env = make(outage_cost=2)
    env.reset(seed=5)
    env.action_space.seed(0)
    for _ in range(20):
        _, reward, _, _, info = env.step(env.action_space.sample())
        parts = [value for key, value in info.items() if key.startswith("reward_")]
        assert reward == pytest.approx(sum(parts)) == pytest.approx(env.lightpath_rewards().mean())
    assert all(parts)


def test_the_references_plan_earns_what_it_says_without_an_outage():
    env = make()
    env.reset(seed=2)
    plan = env.oracle_plan()
    assert [env.step(action)[1] for action in plan["action"]] == plan["reward"].tolist()
    assert plan["outage"][2:].max() == 0 and plan["margin_db"].mean() < 1


@pytest.mark.parametrize("seed", range(3))
def test_on_a_trace_the_reference_is_the_best_of_all_plans(seed):
    recorded = np.random.default_rng(seed).uniform(3, 18, (20, 1))
    env = make(telemetry=Trace(recorded, 0.05), modes=MODES, cycles=4)

    def earned(actions):
        env.reset(seed=seed)
        return sum(env.step([action])[1] for action in actions)

    best = max(map(earned, itertools.product(range(5), repeat=4)))
    assert env.oracle_return() == pytest.approx(best)


def test_a_thousand_lightpaths_hold_only_the_pairs_that_share_a_fibre():
    env = make(lightpaths=1000, cycles=2)
    links = [set(itertools.pairwise(each.route)) for each in env.rules.lightpaths]
    assert env.rules.noise.cross[[7]].nnz == sum(bool(links[7] & other) for other in links) - 1
    env.reset(seed=0)
    assert env.step(HOLD * 1000)[4]["carried_tbps"] > 200


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"lightpaths": 10**6}, "lightpaths must be"),
        ({**SMALL, "lightpaths": 2}, "demands gives 3"),
        ({"telemetry": Trace(np.ones((10, 1)), 1), "network": LINE}, "cannot be combined with network"),
        ({"disturbances": {"drift": 1}}, "drift"),
        ({"modes": [100, 200]}, "pairs"),
    ],
)
def test_wrong_settings_are_refused_by_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        make(**settings)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("settings", [{}, {"action_type": "box"}, {"telemetry": Trace(np.ones((30, 3)), 1)}])
def test_pettingzoos_own_tests_pass(settings):
    tests = pytest.importorskip("pettingzoo.test")
    tests.parallel_api_test(parallel_env(lightpaths=3, cycles=8, **settings))
    tests.parallel_seed_test(lambda: parallel_env(lightpaths=3, cycles=8, **settings))


def test_the_parallel_form_is_the_same_episode():
    pytest.importorskip("pettingzoo")
    env, many = make(lightpaths=3), parallel_env(lightpaths=3)
    env.reset(seed=4)
    many.reset(seed=4)
    actions = [[4, 2, 0], [0, 1, 2], [3, 2, 2]]
    observation, reward, *_ = env.step(np.ravel(actions))
    observations, rewards, *_ = many.step(dict(zip(many.agents, actions, strict=True)))
    assert np.array_equal(np.concatenate(list(observations.values())), observation)
    assert np.mean(list(rewards.values())) == pytest.approx(reward) and len(set(rewards.values())) > 1

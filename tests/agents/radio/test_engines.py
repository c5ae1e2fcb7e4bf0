import copy
import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds_agents import CaseBasedAgent, GeneticAgent
from cds_agents.radio.case_base import CASE
from cds_agents.radio.search import decode, estimate, search
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.scoring import Scorer, summarise
from cds_experiments.runner.trainer import Trainer
from cds_gym.radio.rules import MISSIONS, Meter

LEVELS = (256, 4, 4, 64)
SOURCE = EnvSource("CognitiveRadio-v0")
NO_SEEDS = np.zeros(0, np.int64)


def make(**settings):
    return gym.make("CognitiveRadio-v0", **settings).unwrapped


def observation(snr_db, mission="ber"):
    meters = np.zeros(len(Meter), np.float32)
    meters[Meter.SNR], meters[Meter.BER_WEIGHT :] = snr_db / 20, MISSIONS[mission]
    return meters


def with_cases(*cases, **settings):
    """An agent whose cases, each (SINR, chromosome, fitness), are of the least-BER mission."""
    agent = CaseBasedAgent(make(), margin_db=0, **settings)
    agent.cases = np.array([((sinr, *MISSIONS["ber"]), *rest, 1) for sinr, *rest in cases], CASE)
    return agent


def decide(agent, meters, reward=None):
    action = tuple(agent.predict(meters)[0])
    if reward is not None:
        agent.observe(np.array([reward]), meters[None], np.array([False]))
    return action


def test_chromosomes_cover_every_setting_once_and_neighbours_differ_by_one_bit():
    levels = (256, 1, 4, 64)
    chromosomes = {decode(chromosome, levels): chromosome for chromosome in range(2**16)}
    assert chromosomes.keys() == set(itertools.product(*map(range, levels)))
    assert all((chromosomes[p, 0, 1, 2] ^ chromosomes[p + 1, 0, 1, 2]).bit_count() == 1 for p in range(255))


@given(st.integers(0, 30), st.sampled_from(list(MISSIONS)), st.integers(0, 1000))
def test_a_large_search_finds_what_the_oracle_finds(snr_db, mission, seed):
    env = make(scenario={"snr_db": (snr_db, snr_db), "fading_share": 0, "interferers": 0}, mission=mission)
    env.reset(seed=0)
    situation = np.array([snr_db, *MISSIONS[mission]])
    chromosome, fitness, evaluations = search(
        situation, NO_SEEDS, LEVELS, False, 0.95, 0.2, 200, 100, seed, 0
    )
    reward = env.step(decode(chromosome, LEVELS))[1]
    assert reward == pytest.approx(fitness, abs=0.01)
    assert reward > 0.99 * env.oracle_rewards()[0]
    assert 200 < evaluations <= 200 + 100 * 100


def test_only_new_chromosomes_cost_an_evaluation_and_the_best_seed_survives():
    situation, seeds = np.array([10, *MISSIONS["ber"]]), np.array([5, 200, 77_000])
    best = max(seeds, key=lambda seed: estimate(decode(seed, LEVELS), situation, 6, False))
    assert search(situation, seeds, LEVELS, False, 0.0, 0.0, 3, 50, 0, 0)[::2] == (best, 3)
    assert search(situation, seeds, LEVELS, False, 0.0, 0.5, 10, 7, 0, 0)[2] == 10 + 7 * 5


def test_retrieval_weighs_similarity_and_past_fitness_within_the_threshold():
    agent = with_cases((10.0, 1, 0.5), (10.3, 2, 0.9), (10.4, 3, 0.9), (10.6, 4, 1.0))
    assert decide(agent, observation(10)) == decode(2, LEVELS)
    assert agent.counters() == {"fitness_evaluations": 0, "ga_decisions": 0, "cbr_decisions": 1}
    decide(agent, observation(9.4))
    decide(agent, observation(10, "power"))
    assert (agent.searches, agent.reuses) == (2, 1)


def test_a_case_that_disappoints_gives_way_to_another():
    agent = with_cases((10.0, 1, 0.9), (10.1, 2, 0.8))
    assert decide(agent, observation(10), reward=0.1) == decode(1, LEVELS)
    assert agent.cases["fitness"] == pytest.approx([0.5, 0.8])
    assert decide(agent, observation(10)) == decode(2, LEVELS)


def test_a_search_starts_from_the_nearest_cases():
    agent = with_cases((30.0, 200, 0.9), (12.0, 1, 0.5), (8.0, 2, 0.5), population=2, generations=0)
    assert decide(agent, observation(10)) in {decode(1, LEVELS), decode(2, LEVELS)}


def test_only_what_worked_is_retained_and_the_least_used_case_makes_room():
    agent = with_cases(capacity=2)
    decide(agent, observation(10), reward=0.0)
    assert len(agent.cases) == 0
    for snr_db in (10, 10, 20, 30):
        decide(agent, observation(snr_db), reward=1.0)
    assert agent.cases["situation"][:, 0].tolist() == [10, 30]


def test_without_cases_the_engines_are_the_same():
    settings = {"crossover": 0.7, "mutation": 0.1, "population": 6, "generations": 3}
    engines = GeneticAgent(make(), 4, **settings), CaseBasedAgent(make(), 4, **settings)
    batch, states = np.array([observation(snr_db) for snr_db in range(20)]), [None, None]
    for _ in range(3):
        actions, states = zip(
            *(e.predict(batch, s) for e, s in zip(engines, states, strict=True)), strict=True
        )
        assert np.array_equal(*actions)


def test_the_case_base_saves_and_loads(tmp_path):
    agent, path = CaseBasedAgent(make(), 1, threshold_db=0.3), tmp_path / "cas é.npz"
    agent.learn(Trainer(SOURCE, 1), 300)
    agent.save(path)
    loaded = CaseBasedAgent.load(path, make())
    assert len(agent.cases) > 20
    assert np.array_equal(loaded.cases, agent.cases)
    batch = np.array([observation(snr_db, mission) for snr_db in range(-10, 40) for mission in MISSIONS])
    assert np.array_equal(copy.deepcopy(agent).predict(batch)[0], loaded.predict(batch)[0])
    with pytest.raises(ValueError, match="levels"):
        CaseBasedAgent.load(path, make(scenario="paper"))


@pytest.mark.parametrize("steps", [0, 5000])
def test_cases_reach_97_percent_of_the_oracle_with_under_half_the_evaluations(steps):
    scorer, engine = Scorer(SOURCE, 20, "validation"), CaseBasedAgent(make())
    engine.learn(Trainer(SOURCE), steps)
    cases, plain = summarise(scorer.score(engine)), summarise(scorer.score(GeneticAgent(make())))
    assert min(cases["oracle_share"], plain["oracle_share"]) > 0.97
    assert cases["fitness_evaluations"] < plain["fitness_evaluations"] / 2


@pytest.mark.parametrize(
    "settings",
    [
        {"population": 1},
        {"population": 10**9},
        {"mutation": 2},
        {"crossover": "high"},
        {"threshold_db": np.nan},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        CaseBasedAgent(make(), **settings)


def test_other_environments_are_refused():
    for env in (gym.make("CartPole-v1"), make(discrete=True)):
        with pytest.raises(ValueError, match="only on CognitiveRadio-v0"):
            GeneticAgent(env)

import gymnasium as gym
import numpy as np
import pytest

from cds_agents.scann.agent import ScannAgent
from cds_agents.scann.model import CellModel, Steps
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.scoring import Scorer
from cds_experiments.runner.trainer import Trainer
from cds_gym.cells import GrowingCells, SequentialTest
from cds_gym.spec import Problem


class Needle(gym.Env):
    """Pays for naming the sign of field 0 of a 2 × 3 observation. The other fields are louder noise."""

    def __init__(self, reward=1.0):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2, 3))
        self.action_space = gym.spaces.Discrete(3, start=-1)
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 20
        return self._draw(), {}

    def step(self, action):
        reward, self.left = self.reward * (action == np.sign(self.shown[0, 0])), self.left - 1
        return self._draw(), reward, False, self.left == 0, {}

    def _draw(self):
        self.shown = (self.np_random.normal(size=(2, 3)) * [[1e-3, 1, 100], [1, 1, 0]]).astype(np.float32)
        return self.shown


@pytest.fixture
def needle():
    gym.register("Needle-v0", Needle, disable_env_checker=True)
    yield "Needle-v0"
    del gym.registry["Needle-v0"]


def trained(env_id, steps, env_settings=None, **settings):
    source = EnvSource(env_id, env_settings or {})
    agent, trainer = ScannAgent(source.make("train"), 0, **settings), Trainer(source)
    agent.learn(trainer, steps)
    return agent, trainer


def mean_return(agent, env_id):
    return Scorer(EnvSource(env_id), 20, "validation").score(agent)["return"].mean()


def model_of(rows, test=None):
    """A model over three cells at 0, 1 and 2, from rows of cell, action, reward, response and end."""
    here, actions, rewards, there, ends = np.array(rows, float).T
    steps = Steps(here[:, None], actions.astype(int), rewards, there[:, None], ends > 0)
    return CellModel(steps, GrowingCells([[0], [1], [2]]), 2, test)


def test_the_plan_gives_up_a_reward_now_for_more_later():
    rows = [
        (0, 0, 1, 0, 0),
        (0, 1, 0, 1, 0),
        (1, 0, 0, 2, 0),
        (1, 1, 5, 0, 1),
        (2, 0, 2, 2, 0),
        (2, 1, 0, 0, 0),
    ]
    patient, hasty = (model_of(rows * 3, SequentialTest()).plan(discount, 1) for discount in (0.9, 0.2))
    assert patient.policy.tolist() == [1, 0, 0]
    assert patient.worth == pytest.approx(np.array([[15.58, 16.2], [18, 5], [20, 14.58]]), rel=0.002)
    assert hasty.policy.tolist() == [0, 1, 0]


def test_a_transition_seen_once_waits_and_counts_when_seen_again():
    rows = [(0, 0, 1, 0, 0)] * 4 + [(2, 0, 100, 2, 0)] * 4 + [(0, 1, 0, 0, 0)] * 3
    lucky = [(0, 1, 0, 2, 0)]
    assert model_of(rows + lucky).plan(0.9, 0).policy[0] == 1
    assert model_of(rows + lucky, SequentialTest()).plan(0.9, 0).policy[0] == 0
    assert model_of(rows + lucky * 2, SequentialTest()).plan(0.9, 0).policy[0] == 1


def test_topology_follows_the_policys_moves():
    model = model_of([(0, 0, 0, 1, 0), (1, 0, 0, 2, 0), (2, 0, 0, 0, 0), (0, 1, 0, 1, 0), (0, 1, 0, 2, 0)])
    cycle, triangle = model.topology(np.array([0, 0, 0])), model.topology(np.array([1, 0, 1]))
    assert (cycle["cliques_1"], cycle["cliques_2"], cycle["betti_0"], cycle["betti_1"]) == (3, 0, 1, 1)
    assert (triangle["cliques_2"], triangle["betti_0"], triangle["betti_1"]) == (1, 1, 0)


def test_it_learns_cartpole_and_logs_its_graph(tmp_path):
    agent, trainer = trained("CartPole-v1", 40_000)
    assert mean_return(agent, "CartPole-v1") > 150
    assert trainer.steps == 40_000
    assert all(
        trainer.log.scalars[f"own/scann/{tag}"][-1][1] > 0 for tag in ("cliques_2", "betti_1", "waiting")
    )

    agent.save(tmp_path / "agent.npz")
    twin = ScannAgent.load(tmp_path / "agent.npz", agent.problem)
    observations = np.random.default_rng(0).normal(0, 0.1, (200, 4))
    assert np.array_equal(twin.predict(observations)[0], agent.predict(observations)[0])
    with pytest.raises(ValueError, match="learned 2 actions"):
        ScannAgent.load(tmp_path / "agent.npz", gym.make("MountainCar-v0"))


def test_it_finds_the_one_field_that_matters(needle):
    agent, _ = trained(needle, 8_000, discount=0.5)
    assert mean_return(agent, needle) > 0.93 * 20
    relevance = agent.cells.weights * [1e-3, 1, 100, 1, 1, 0]
    assert relevance[0] > 3 * relevance[1:].max()


@pytest.mark.parametrize("steps", [0, 1, 1500])
def test_any_budget_gives_legal_actions_and_repeats_exactly(needle, steps):
    first, second = (trained(needle, steps, memory=100)[0] for _ in range(2))
    assert np.array_equal(first.cells.centres, second.cells.centres)
    assert first.predict(np.zeros((2, 3)))[0] in (-1, 0, 1)


def test_a_reward_that_is_not_finite_is_named(needle):
    with pytest.raises(ValueError, match="finite"):
        trained(needle, 100, {"reward": np.nan})


@pytest.mark.parametrize(
    "settings", [{"discount": 1}, {"max_cells": 10**6}, {"confirm": "no"}, {"memory": 0}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        ScannAgent(Needle(), **settings)


def test_other_spaces_and_huge_observations_are_refused():
    with pytest.raises(ValueError, match="Discrete actions"):
        ScannAgent(gym.make("Pendulum-v1"))
    with pytest.raises(ValueError, match="observation size"):
        ScannAgent(Problem(gym.spaces.Box(0, 255, (210, 160, 3)), gym.spaces.Discrete(4)))

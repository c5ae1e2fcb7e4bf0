"""Lifelong runs score every step of the episodes that an agent learns from."""

import numpy as np
import pytest

from cds_agents.agent import Agent
from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, run_experiment
from cds_experiments.runner import imports
from cds_gym.spec import HOLD, RAISE_FOCUS

CYCLES = 8


class Watcher(Agent):
    """Raises the focus once it has seen a whole episode."""

    seen = 0

    def act(self, observations, state, starts):
        return np.array([RAISE_FOCUS if self.seen >= CYCLES else HOLD]), None

    def observe(self, rewards, observations, ends):
        self.seen += 1


class Skipper(Agent):
    """Raises the focus for as long as it can, and tries to skip ahead after every step."""

    def learn(self, training, steps):
        env = training.make_env()
        while True:
            env.reset()
            env.step(RAISE_FOCUS)

    def act(self, observations, state, starts):
        return np.array([HOLD]), None


def episodes(folder, names, **env):
    spec = EnvSpec("FiberOFDM-v0", {"cycles": CYCLES}, **env)
    experiment = Experiment([spec], list(map(AgentSpec, names)), 0, 1, 3, "validation")
    return run_experiment(experiment, folder, jobs=1).episodes.set_index("agent")


@pytest.fixture(autouse=True)
def own_agents(monkeypatch):
    find = imports.resolve_name
    monkeypatch.setattr(
        imports, "resolve_name", lambda name: globals().get(name.partition(":")[2]) or find(name)
    )


def test_what_is_learned_is_kept_and_every_step_counts(tmp_path):
    found = episodes(tmp_path / "live", ["own:Watcher", "own:Skipper", "margin", "ppo"], lifelong=3)
    climb = np.minimum(np.arange(1, CYCLES + 1), 4).mean()
    assert found.loc["own:Watcher", "focus"].tolist() == [0, climb, climb]
    assert found.loc["own:Skipper", "focus"].tolist() == [climb] * 3
    assert (found["length"] == CYCLES).all() and len(found.loc["ppo"]) == 3
    apart = episodes(tmp_path / "apart", ["margin"])
    np.testing.assert_allclose(
        found.loc["margin", ["return", "oracle_return"]], apart[["return", "oracle_return"]]
    )


def test_an_agent_that_needs_many_environments_is_refused(tmp_path):
    spec = EnvSpec("FiberOFDM-v0", lifelong=3)
    with pytest.raises(ValueError, match="cannot train on 4 at once"):
        run_experiment(Experiment([spec], [AgentSpec("ppo", {"n_envs": 4})]), tmp_path)

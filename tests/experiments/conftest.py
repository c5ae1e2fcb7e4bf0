import sys

import pytest

OWN_AGENTS = '''
import os, pathlib, sys, time
import numpy as np
from cds_agents.agent import Agent

pathlib.Path("imported").touch()


class Leaner(Agent):
    """Learns a random linear rule for CartPole as it plays. It draws from the global generator on purpose."""

    def __init__(self, problem, seed=0, **settings):
        super().__init__(problem, seed, **settings)
        self.weights, self.seen = np.zeros(4), 0

    def act(self, observations, state, starts):
        return (observations @ self.weights > 0).astype(int), state

    def observe(self, rewards, observations, ends):
        self.seen += 1

    def learn(self, training, steps):
        for _ in range(4):
            self.weights = self.weights + np.random.normal(size=4)
            training.play(self, steps // 4)
            if os.environ.get("DAWDLE"):
                pathlib.Path(f"busy-{os.getpid()}").touch()
                for _ in range(int(os.environ["DAWDLE"])):
                    time.sleep(0.04)
                    training.checkpoint()
        training.record("weight", self.weights[0])

    def counters(self):
        return {"seen": self.seen}

    def get_arrays(self):
        return {"weights": self.weights}

    def set_arrays(self, arrays):
        self.weights = arrays["weights"]


class Broken(Leaner):
    def learn(self, training, steps):
        if self.seed == 1 and not pathlib.Path("mended").exists():
            raise RuntimeError("out of luck")


class Fatal(Leaner):
    def learn(self, training, steps):
        os._exit(3) if self.seed else sys.exit("no more")


class Forgetful(Leaner):
    get_arrays = Agent.get_arrays


class Plain:
    """No base class, and only the required method."""

    def __init__(self, problem, seed, push=1):
        self.push = push

    def learn(self, training, steps):
        training.play(self, steps)

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return np.full(len(observation), self.push), state
'''


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """A current folder, with a space and an accent in its name, that holds the user's module `mine`."""
    folder = tmp_path / "my études"
    folder.mkdir()
    (folder / "mine.py").write_text(OWN_AGENTS)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(folder)):
            del sys.modules[name]


@pytest.fixture
def cli(workspace, monkeypatch, capsys):
    """Runs `cds-gym` in this process, and gives its exit code (or error line) and its output."""
    from cds_experiments.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cds-gym", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, capsys.readouterr().out

    return run

"""The trained policies that ship with the package."""

from pathlib import Path
from pkgutil import resolve_name

import gymnasium as gym

from cds_agents import AGENTS
from cds_agents.agent import Agent
from cds_gym._support.checks import one_of
from cds_gym.spec import Problem

FOLDER = Path(__file__).with_name("policies")


def available() -> list[tuple[str, str]]:
    """Each shipped policy's agent name and environment id."""
    return sorted((path.stem, path.parent.name) for path in FOLDER.glob("*/*.npz"))


def load(name: str, env_id: str) -> Agent:
    """The agent `name` as trained on the default settings of `env_id`."""
    one_of("the pair of agent and environment", (name, env_id), available())
    return resolve_name(AGENTS[name]).load(FOLDER / env_id / f"{name}.npz", Problem.of(gym.make(env_id)))

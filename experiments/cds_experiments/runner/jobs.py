"""An experiment as a list of runs, each checked and complete enough to send to another machine."""

import logging
import uuid
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import gymnasium as gym

from cds_agents.adapters import as_agent
from cds_agents.agent import Agent
from cds_agents.tuned import tuned_settings
from cds_experiments.runner.environments import EnvSource, forms_for
from cds_experiments.runner.imports import allow_imports, code_digests, find_agent
from cds_experiments.runner.scoring import Oracle
from cds_experiments.runner.specs import AgentSpec, EnvSpec, Experiment, as_data, file_name
from cds_gym.task import HasFingerprint, Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One agent on one environment from one seed."""

    env: EnvSpec
    agent: AgentSpec  # with its tuned settings, steps and test episodes filled in
    seed: int
    split: str
    curve_episodes: int
    identity: dict[str, Any]  # all that decides the scores, but for the seed
    agent_class: Any
    task: Task
    registration: gym.envs.registration.EnvSpec  # for workers, if the environment was registered by hand
    launch: str  # the same for the jobs of one command, which may therefore share their oracles

    @property
    def place(self) -> PurePath:
        """The run's path below runs/, agents/ and tensorboard/."""
        return place_of(self.env.title, self.agent.title, self.seed)

    def __str__(self) -> str:
        return f"{self.agent.title} on {self.env.title}, seed {self.seed}"


def place_of(env: str, agent: str, seed: int) -> PurePath:
    """A run's path below runs/, agents/ and tensorboard/, from its labels."""
    return PurePath(file_name(env), file_name(agent), f"seed-{seed:d}")


def source_for(env: EnvSpec, agent: type[Agent], changes: Any = None) -> EnvSource:
    """The environment in the form that `agent` needs, with `changes` to its settings."""
    return EnvSource(env.id, {**env.settings, **(changes or {})}, forms_for(agent))


def default_agents(env: EnvSpec) -> list[str]:
    """The agents that the environment's task names, less those that cannot act there."""
    allow_imports(env.id, env.settings)
    names = []
    for name in source_for(env, Agent).task.agents:
        if reason := refusal(env, name):
            log.warning("Left out: %s", reason)
        else:
            names.append(name)
    return names


def refusal(env: EnvSpec, name: str) -> str | None:
    """Why the agent `name`, with its default settings, cannot act on `env`; None if it can."""
    agent = as_agent(find_agent(name))
    try:
        _all_settings(env, AgentSpec(name), agent)
    except ValueError as error:
        return str(error)
    return None


def plan(experiment: Experiment) -> list[Job]:
    """Every run, in the experiment's order. Wrong names and settings raise here, before any work."""
    jobs, launch = [], uuid.uuid4().hex
    for env in experiment.environments:
        allow_imports(env.id, env.settings, env.variants)
        task = source_for(env, Agent).task
        described = asdict(env) | {"label": env.title} | _contents(env, experiment.split)
        for changes in env.variants.values():
            source_for(env, Agent, changes).make(experiment.split).close()
        for spec in experiment.agents_on(env):
            steps, episodes = experiment.count("steps", spec), experiment.count("test_episodes", spec)
            settings = tuned_settings(spec.name, env.id, env.settings, steps) | dict(spec.settings)
            agent = replace(spec, settings=settings, steps=steps, test_episodes=episodes)
            agent_class = find_agent(spec.name)
            curve_episodes = min(experiment.curve_episodes, episodes)
            identity = {
                "env": described,
                "agent": {"name": spec.name, "label": spec.title},
                "settings": as_data("settings", _all_settings(env, agent, as_agent(agent_class))),
                "steps": steps,
                "test_episodes": episodes,
                "curve_episodes": curve_episodes,
                "split": experiment.split,
                "version": version("cds-gym"),
                "code": code_digests(spec.name, env.id, env.settings, env.variants),
            }
            rest = identity, agent_class, task, gym.spec(env.id.rpartition(":")[2]), launch
            for seed in range(experiment.first_seed, experiment.first_seed + experiment.count("seeds", spec)):
                jobs.append(Job(env, agent, seed, experiment.split, curve_episodes, *rest))
    return jobs


def _contents(env: EnvSpec, split: str) -> dict[str, str]:
    """Marks of what an environment reads. A new table or an edited recording changes them, but no setting."""
    source = EnvSource(env.id, env.settings)
    with source.make(split) as trial:
        marks = (
            trial.unwrapped.fingerprint() if isinstance(trial.unwrapped, HasFingerprint) else {"channel": ""}
        )
    return marks | {"first_oracle_return": f"{Oracle.of(source, split, 1).returns[0]:.5g}"}


def _all_settings(env: EnvSpec, spec: AgentSpec, agent: type[Agent]) -> dict[str, Any]:
    """The settings given and the class's defaults, found by making the agent once."""
    trial = source_for(env, agent).make("train")
    try:
        if clash := {"problem", "seed"} & spec.settings.keys():
            raise ValueError(f"{clash.pop()!r} is set by the runner, and is not a setting")
        return dict(spec.settings) | asdict(agent(trial, 0, **spec.settings).settings)
    except ValueError as error:
        raise ValueError(f"{spec.title} on {env.title}: {error}") from error
    except Exception:  # a fault of the agent's own: its runs will report it, and the others go on
        return dict(spec.settings)
    finally:
        trial.close()

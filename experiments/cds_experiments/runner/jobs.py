"""An experiment as a list of runs, each checked and complete enough to send to another machine."""

import logging
import uuid
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

import gymnasium as gym
from gymnasium.spaces import Box

from cds_agents.agent import Agent
from cds_agents.spaces import bounds
from cds_agents.tuned import tuned_settings
from cds_experiments.runner.environments import EnvSource, forms_for
from cds_experiments.runner.imports import agent_for, allow_imports, find_agent
from cds_experiments.runner.inputs import (
    agent_inputs,
    measured_inputs,
    modules_of,
    named_inputs,
    refuse_stale_imports,
    registration_of,
)
from cds_experiments.runner.records import MAIN
from cds_experiments.runner.rollout import MAX_EPISODE_STEPS, TOO_LONG
from cds_experiments.runner.scoring import Oracle
from cds_experiments.runner.specs import AgentSpec, EnvSpec, Experiment, as_data, file_name
from cds_experiments.runner.trainer import Trainer
from cds_experiments.runner.training.lifelong import LiveEnv, live
from cds_gym.spec import Problem
from cds_gym.task import Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One agent on one environment from one seed, or for all seeds if it does not depend on its seed."""

    env: EnvSpec
    agent: AgentSpec  # with its tuned settings, steps and test episodes filled in
    seed: int
    split: str
    curve_episodes: int
    identity: dict[str, Any]  # all that decides the scores, but for the seed
    agent_class: Any
    task: Task
    registration: gym.envs.registration.EnvSpec  # for workers, if the environment was registered by hand
    modules: dict[str, Path]  # the user's, for a cluster's workers
    launch: str  # the same for the jobs of one command, which may therefore share their oracles

    @property
    def place(self) -> PurePath:
        """The run's path below runs/, agents/ and tensorboard/."""
        return place_of(self.env.title, self.agent.title, self.seed)

    @property
    def trains(self) -> bool:
        """Whether the agent has a budget, and a way to learn from it."""
        return bool(self.agent.steps) and getattr(self.agent_class, "learn", Agent.learn) is not Agent.learn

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
        if reason := refusal(env, AgentSpec(name)):
            log.warning("Left out: %s", reason)
        else:
            names.append(name)
    return names


def refusal(env: EnvSpec, spec: AgentSpec) -> str | None:
    """Why an agent cannot act on `env`; None if it can."""
    agent = agent_for(find_agent(spec.name), spec.settings)
    try:
        _all_settings(env, _tuned(env, spec, spec.steps or 0), agent)
    except ValueError as error:
        return str(error)
    return None


def plan(experiment: Experiment) -> list[Job]:
    """Every run, in the experiment's order. Wrong names and settings raise here, before any work."""
    jobs, launch, split = [], uuid.uuid4().hex, experiment.split
    for env in experiment.environments:
        allow_imports(env.id, env.settings, env.variants)
        source = source_for(env, Agent)
        for changes in ({}, *env.variants.values()):
            _check_episode(source_for(env, Agent, changes), split)
        if absence := Oracle.of(source, split, 1).absence:
            log.warning("%s has no oracle, so agents are ranked by return: %s", env.title, absence)
        inputs = named_inputs(env) | measured_inputs(env, split)
        for spec in experiment.agents_on(env):
            episodes = env.lifelong or experiment.count("test_episodes", spec)
            agent = replace(_tuned(env, spec, experiment.count("steps", spec)), test_episodes=episodes)
            steps, settings = agent.steps, agent.settings
            found = find_agent(spec.name)
            modules = modules_of(env, spec.name, settings)
            refuse_stale_imports(modules)
            agent_class = agent_for(found, settings)
            curve_episodes = 0 if env.lifelong else min(experiment.curve_episodes, episodes)
            identity = {
                "env": asdict(env) | {"label": env.title},
                "agent": {"name": spec.name, "label": spec.title},
                "settings": as_data("settings", _all_settings(env, agent, agent_class)),
                "steps": steps,
                "test_episodes": episodes,
                "curve_episodes": curve_episodes,
                "split": split,
                "version": version("cds-gym"),
                "inputs": agent_inputs(spec.name, found, settings) | inputs,
                "seeded": agent_class.seeded,
            }
            sent = found, source.task, registration_of(env.id), modules, launch
            seeds = experiment.seeds_of(spec)
            for seed in seeds if agent_class.seeded else seeds[:1]:
                jobs.append(Job(env, agent, seed, split, curve_episodes, identity, *sent))
    return jobs


def _tuned(env: EnvSpec, spec: AgentSpec, steps: int) -> AgentSpec:
    """`spec` with its step budget, and its tuned settings under its own."""
    if env.lifelong:
        with source_for(env, Agent).make("train") as trial:
            steps = env.lifelong * _random_length(trial)
    tuned = tuned_settings(spec.name, env.id, env.settings, steps, bool(env.lifelong), env.title)
    return replace(spec, settings=tuned | dict(spec.settings), steps=steps)


def _random_length(env: gym.Env) -> int:
    """The steps of an episode of random actions, or 0 if there are more than the runner plays."""
    env.reset(seed=0)
    env.action_space.seed(0)
    ends = (step for step in range(1, MAX_EPISODE_STEPS + 1) if any(env.step(env.action_space.sample())[2:4]))
    return next(ends, 0)


def _check_episode(source: EnvSource, split: str) -> None:
    """Refuse an environment whose episodes are longer than the runner plays."""
    with source.make(split) as env:
        if 0 < ((env.spec and env.spec.max_episode_steps) or 0) <= MAX_EPISODE_STEPS:
            return
        if not _random_length(env):
            raise ValueError(f"on {source.id}, {TOO_LONG}")


def _all_settings(env: EnvSpec, spec: AgentSpec, agent: type[Agent]) -> dict[str, Any]:
    """The settings given and the class's defaults, found by making the agent for each variant."""
    settings, problems = dict(spec.settings), {}
    if clash := {"problem", "seed"} & settings.keys():
        raise ValueError(f"{spec.title}: {clash.pop()!r} is set by the runner, and is not a setting")
    for variant, changes in {MAIN: {}, **env.variants}.items():
        try:
            with source_for(env, agent, changes).make("train") as trial:
                problems[variant] = Problem.of(trial)
            _check_fit(problems[MAIN], problems[variant])
            made = agent(problems[variant], 0, **spec.settings)
            settings |= asdict(made.settings) if variant == MAIN else {}
            if env.lifelong and variant == MAIN:  # with no episodes, it shows what `learn` asks for
                with source_for(env, agent).make("train") as trial:
                    live(made, Trainer(LiveEnv(trial, ()), agent=made), spec.steps or 0)
        except ValueError as error:
            where = f"{env.title}, variant {variant}" if variant else env.title
            raise ValueError(f"{spec.title} on {where}: {error}") from error
        except Exception as error:  # the agent's own fault: its runs report it, and the others go on
            log.warning("%s could not be made on %s: %r", spec.title, env.title, error)
    return settings


def _check_fit(trained: Problem, tested: Problem) -> None:
    """Refuse a variant that shows other observations than training did, or lacks some of its actions."""
    shown, seen = tested.observation_space, trained.observation_space
    if shown != seen and not (isinstance(shown, Box) and isinstance(seen, Box) and shown.shape == seen.shape):
        raise ValueError(f"its observations are {_brief(shown)}, and training's {_brief(seen)}")
    offered, used = tested.action_space, trained.action_space
    if offered != used and not all(end in offered for end in bounds(used)):
        raise ValueError(f"its actions are {offered}, and training's {used}")


def _brief(space: gym.Space) -> str:
    return f"Box{space.shape}" if isinstance(space, Box) else str(space)

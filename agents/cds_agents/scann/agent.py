"""SCANN as a controller: growing cells as states, a counted model, and dynamic programming."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_agents.scann.model import CellModel, Plan, Steps
from cds_agents.training import Training
from cds_gym._support.checks import number, one_of, whole
from cds_gym.cells import GrowingCells, Growth, SequentialTest, Verdict
from cds_gym.spec import Problem

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

ENVS = 16
MAX_CELLS, MAX_ACTIONS, MAX_REMEMBERED = 4_000, 4_096, 2**28
FIRST_CELLS = 8
SAMPLES_PER_CELL = 30  # adaptation steps between insertions
LEAST_RELEVANCE = 0.05  # no field's weight falls further, so it can still be found to matter


class ScannAgent(Agent):
    """Learns any task with `Box` observations and `Discrete` actions, from a table over Voronoi cells.

    It alternates between acting and revising. A revision weighs each field by how steeply the return varies
    with it, grows cells where returns surprise it most, counts each cell's responses and rewards from the
    remembered steps, and plans over that graph. It does not learn while it is scored.
    """

    @dataclass(frozen=True)
    class Settings:
        max_cells: int = 1000
        steps_per_choice: int = 25  # remembered steps for each cell and action, which paces the growth
        discount: float = 0.95
        exploration: float = 0.1  # the share of random actions in training
        caution: float = 1.0  # standard errors taken off each action's worth
        confirm: bool = True  # whether transitions wait for the sequential test
        memory: int = 200_000  # the latest steps, from which the model is counted

        def __post_init__(self) -> None:
            whole("max_cells", self.max_cells, FIRST_CELLS, MAX_CELLS)
            whole("steps_per_choice", self.steps_per_choice, 1, 10**6)
            number("discount", self.discount, 0, 0.999)
            number("exploration", self.exploration, 0, 1)
            number("caution", self.caution, 0, 100)
            one_of("confirm", self.confirm, (True, False))
            whole("memory", self.memory, 100, 10**7)

    batched = True
    observation_spaces, action_spaces = (gym.spaces.Box,), (gym.spaces.Discrete,)

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        observed: Any = self.problem.observation_space
        choices: Any = self.problem.action_space
        self._fields, self._first_action = math.prod(observed.shape), int(choices.start)
        self._actions = whole("the number of actions", choices.n, 1, MAX_ACTIONS)
        whole("memory × observation size", self.settings.memory * self._fields, 1, MAX_REMEMBERED)
        self._rng = np.random.default_rng(seed)
        self._memory: Steps | None = None
        self._hopes: np.ndarray | None = None  # the best action in each cell, were there no doubt
        self.cells = GrowingCells(np.zeros((3, self._fields)), Growth(self.settings.max_cells))
        self.policy = np.zeros(3, np.int64)
        self.slopes = np.zeros(self._fields)

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        return self._first_action + self.policy[self.cells.nearest(self._rows(observations))], state

    def learn(self, training: Training, steps: int) -> None:
        envs = training.make_vec(ENVS)
        observations, taken = self._rows(envs.reset()), 0
        while taken < steps:
            # Revisions thin out as steps pile up, so that their cost stays in proportion.
            due = max(1000, min(taken, self.settings.memory) // 8)
            rounds = math.ceil(min(due, steps - taken) / ENVS)
            observations, memory = self._explore(envs, observations, rounds)
            taken += rounds * ENVS
            for tag, value in self._revise(memory).items():
                training.record(f"scann/{tag}", value)
            training.checkpoint()
        envs.close()

    def get_arrays(self) -> dict[str, np.ndarray]:
        own = {"policy": self.policy, "slopes": self.slopes, "actions": np.array(self._actions)}
        return self.cells.get_arrays() | own

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        if arrays["actions"] != self._actions:
            raise ValueError(f"this scann agent learned {arrays['actions']} actions, not {self._actions}")
        self.cells = GrowingCells.from_arrays(arrays, self.cells.growth, self._fields)
        self.policy, self.slopes = arrays["policy"].reshape(len(self.cells)), arrays["slopes"]

    def _rows(self, observations: Any) -> np.ndarray:
        return np.array(observations, np.float32).reshape(-1, self._fields)

    def _explore(self, envs: "VecEnv", observations: np.ndarray, rounds: int) -> tuple[np.ndarray, Steps]:
        """Step each environment `rounds` times. Returns the last observations, and all that is remembered."""
        batches = [self._memory] if self._memory else []
        for _ in range(rounds):
            actions = self._rng.integers(self._actions, size=ENVS)
            if self._hopes is not None:
                planned = self._rng.random(ENVS) >= self.settings.exploration
                actions[planned] = self._hopes[self.cells.nearest(observations[planned])]
            following, rewards, ends, infos = envs.step(self._first_action + actions)
            responses, terminated = self._rows(following), ends.copy()
            for row in np.flatnonzero(ends):
                responses[row] = self._rows(infos[row]["terminal_observation"])
                terminated[row] = not infos[row].get("TimeLimit.truncated")
            batches.append(Steps(observations, actions, rewards, responses, terminated))
            observations = self._rows(following)
        columns = (np.concatenate(column)[-self.settings.memory :] for column in zip(*batches, strict=True))
        self._memory = memory = Steps(*columns)
        if not all(np.isfinite(column).all() for column in memory):
            raise ValueError(
                "scann needs finite observations and rewards, but the environment gave NaN or inf"
            )
        return observations, memory

    def _revise(self, memory: Steps) -> dict[str, float]:
        """Reshape the cells and plan anew. Returns what is worth logging."""
        observations, cells = memory.observations, self.cells
        errors = np.ones(len(observations))
        if len(cells) > 3:
            model, plan = self._solve(memory)
            self.slopes, errors = model.slopes(plan, self.slopes), np.abs(plan.surprises)
        else:
            cells.centres = self._rng.choice(observations, 3).astype(float)
        spreads = observations.std(axis=0, dtype=float)
        relevance = self.slopes * spreads
        relevance = np.maximum(relevance / relevance.max(), LEAST_RELEVANCE) if relevance.any() else 1.0
        cells.weights = np.divide(relevance, spreads, out=np.zeros(self._fields), where=spreads > 0)
        self._grow(observations, errors)

        model, plan = self._solve(memory)
        ties = self._rng.random(plan.worth.shape) * (plan.worth == plan.worth.max(axis=1, keepdims=True))
        self.policy, self._hopes = plan.policy, ties.argmax(axis=1)
        verdicts = {verdict.name.lower(): int(np.sum(model.verdicts == verdict)) for verdict in Verdict}
        return {"cells": len(cells), **verdicts, **model.topology(plan.policy)}

    def _grow(self, observations: np.ndarray, errors: np.ndarray) -> None:
        cells, affordable = self.cells, len(observations) // (self.settings.steps_per_choice * self._actions)
        target = min(max(affordable, FIRST_CELLS), self.settings.max_cells)
        while True:
            rows = self._rng.integers(len(observations), size=SAMPLES_PER_CELL * len(cells))
            cells.charge(cells.adapt(observations[rows]), errors[rows])
            if len(cells) >= target:
                break
            cells.insert(min(target - len(cells), len(cells) // 8 + 1))
        # A cell that has not seen as many steps as there are actions cannot choose among them.
        cells.prune(np.bincount(cells.nearest(observations), minlength=len(cells)) < self._actions)

    def _solve(self, memory: Steps) -> tuple[CellModel, Plan]:
        model = CellModel(
            memory, self.cells, self._actions, SequentialTest() if self.settings.confirm else None
        )
        return model, model.plan(self.settings.discount, self.settings.caution)

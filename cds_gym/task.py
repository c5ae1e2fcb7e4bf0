"""What the runner and the report may know of an environment: a `Task` record, and optional abilities.

An environment offers its record as the attribute `task`; one with none gets a plain `Task()`. Its class
attributes `discrete_settings`, `box_settings` and `blind_settings`, if any, hold the keyword arguments of its
forms with `Discrete` actions, with `Box` actions and with no observations. A keyword argument `split` is set
to "train", "validation" or "test".
"""

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

BASELINES = ("ppo", "dqn", "fixed", "random")


@dataclass(frozen=True)
class Quantity:
    """A key of `info`. Its score is the mean over an episode's steps, and over an array's entries."""

    key: str
    label: str = ""
    unit: str = ""
    better: Literal["higher", "lower"] | None = None
    format: str = ".3g"

    @property
    def name(self) -> str:
        """The label, or else the key in words."""
        return self.label or self.key.replace("_", " ")

    @property
    def title(self) -> str:
        """The name with its unit."""
        return f"{self.name} ({self.unit})" if self.unit else self.name


@dataclass(frozen=True)
class Tradeoff:
    """Asks for the best `gain` with a `risk` (a share) up to `limit`, over the values of `setting`."""

    gain: Quantity
    risk: Quantity
    limit: float
    setting: str = ""


@dataclass(frozen=True)
class Task:
    """How agents are compared on an environment."""

    agents: tuple[str, ...] = BASELINES  # compared by default, less those that cannot act in its spaces
    columns: tuple[Quantity, ...] = ()  # beside the return in the table of scores
    traces: tuple[Quantity, ...] = ()  # plotted over one episode, beside the same key of the oracle's plan
    failure: Quantity | None = None  # true in the steps that are marked on the first trace
    change: Quantity | None = None  # true where the environment changes; recovery is timed from there
    tradeoff: Tradeoff | None = None
    note: str = ""  # what a reader should know of the problem, printed above its scores
    step: str = "step"  # what one is called
    oracle_is_bound: bool = True  # False if an agent can pass it
    cheap_batches: bool = True  # False if a native batch costs as much as its environments one by one

    @classmethod
    def of(cls, env: gym.Env) -> "Task":
        """The environment's record, or a plain one."""
        task = getattr(env.unwrapped, "task", None)
        return task if isinstance(task, Task) else cls()


@runtime_checkable
class HasOracle(Protocol):
    def oracle_return(self) -> float:
        """The reference return of the episode that `reset` has just begun. May raise `NoOracleError`."""


@runtime_checkable
class HasPlan(Protocol):
    def oracle_plan(self) -> dict[str, np.ndarray]:
        """The reference's `reward`, and any keys of `info`, in each step of that episode."""


@runtime_checkable
class HasFingerprint(Protocol):
    def fingerprint(self) -> dict[str, str]:
        """Named digests of what the environment reads, beyond the files and modules in its settings."""


@runtime_checkable
class EvaluatesPast(Protocol):
    def evaluate_past(self, task: int, choice: int) -> float:
        """The reward of another action in an earlier step, within a budget. Agents may call it."""

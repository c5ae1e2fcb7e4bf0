"""Scores on fixed episodes: return, the oracle's bound, the means of `info`, and recovery from reroutes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from cds_agents.agent import Agent
from cds_experiments.runner.environments import EnvSource, episode_seeds
from cds_experiments.runner.rollout import Player, Rollout

Columns = dict[str, np.ndarray]
RECOVERED = 0.8  # an agent has recovered once a cycle earns this share of the oracle's reward for it
# A user's `info` key or counter with one of these names gets a prefix.
_TAKEN = {"env", "variant", "agent", "seed", "episode", "return", "length", "steps", "episodes"}
_TAKEN |= {"mean_return", "oracle_return", "oracle_share", "train_steps"}


@dataclass(frozen=True)
class Oracle:
    """Each episode's bound (NaN where there is none), and the plans behind them if the environment tells."""

    returns: np.ndarray
    plans: list[Columns]

    @classmethod
    def of(cls, source: EnvSource, split: str, episodes: int) -> "Oracle":
        """The oracle of the full problem, even for an agent that gets its coarser `Discrete` form."""
        returns, plans = np.full(episodes, np.nan), []
        with replace(source, discrete=False).make(split) as env:
            bound, plan = (getattr(env.unwrapped, name, None) for name in ("oracle_return", "oracle_plan"))
            for episode, seed in enumerate(episode_seeds(split, episodes) if bound else ()):
                env.reset(seed=seed)
                try:
                    returns[episode] = bound()  # type: ignore[misc]
                except ValueError:  # no table covers these settings
                    return cls(np.full(episodes, np.nan), [])
                if plan:
                    plans.append(plan())
        return cls(returns, plans)


class Scorer:
    """Scores agents on the first `episodes` episodes of the test or validation split."""

    def __init__(
        self, source: EnvSource, episodes: int = 100, split: str = "test", oracle: Oracle | None = None
    ) -> None:
        self.player = Player(source, split)
        self.seeds = episode_seeds(split, episodes)
        self.counters: dict[str, None] = {}  # the columns so far that came from agents' counters, in order
        self.oracle = oracle or Oracle.of(source, split, episodes)

    def score(self, agent: Agent, episodes: int | None = None) -> Columns:
        """Columns with a value for each episode, on all of them or on the first `episodes`."""
        parts: list[Columns] = []
        done = 0
        for rollout in self.player.play(agent, self.seeds[:episodes]):
            parts.append(self._columns(rollout, done))
            done += rollout.rewards.shape[1]
        names = dict.fromkeys(name for part in parts for name in part)
        return {
            name: np.concatenate([part.get(name, np.full(len(part["return"]), np.nan)) for part in parts])
            for name in names
        }

    def example(self, agent: Agent) -> tuple[Columns, float]:
        """The first episode step by step, beside the oracle's plan, and the seconds that a decision takes."""
        rollout = self.player.play_alone(agent, self.seeds[0], traced=True)
        steps = {f"episode/{key}": values[:, 0] for key, values in rollout.info.items()}
        steps["episode/reward"] = rollout.rewards[:, 0]
        steps |= {f"agent/episode/{key}": values[:, 0] for key, values in rollout.trace.items()}
        for plan in self.oracle.plans[:1]:
            steps |= {f"oracle/{key}": np.asarray(values, float) for key, values in plan.items()}
        return steps, rollout.decision_seconds

    def _columns(self, rollout: Rollout, first: int) -> Columns:
        lengths = rollout.running.sum(axis=0)
        episodes = slice(first, first + len(lengths))
        columns = {
            "return": rollout.returns,
            "oracle_return": self.oracle.returns[episodes],
            "length": lengths,
        }
        for key, values in rollout.info.items():
            columns[f"info_{key}" if key in _TAKEN else key] = values.mean(axis=0, where=rollout.running)
        if "rerouted" in rollout.info and self.oracle.plans:
            best = np.array(
                [plan["reward"][: len(rollout.rewards)] for plan in self.oracle.plans[episodes]]
            ).T
            columns |= recovery(rollout.info["rerouted"] > 0, rollout.rewards >= RECOVERED * best)
        for name, growth in rollout.counters.items():
            column = f"counted_{name}" if name in _TAKEN or name in columns else name
            columns[column], self.counters[column] = np.full(len(lengths), growth), None
        return columns


def recovery(rerouted: np.ndarray, good: np.ndarray) -> Columns:
    """For each episode: its reroutes, how many were recovered from, and the cycles spent recovering.

    Both arrays are [cycle, episode]. A recovery is cut short by the next reroute or the episode's end.
    """
    cycles = np.arange(len(good))[:, None]
    last_reroute = np.maximum.accumulate(np.where(rerouted, cycles, -1))
    last_good = np.maximum.accumulate(np.where(good, cycles, -1))
    recovering = last_reroute > last_good
    ends = np.vstack([rerouted[1:], np.ones_like(rerouted[:1])])
    reroutes = rerouted.sum(axis=0)
    recoveries = reroutes - (recovering & ends).sum(axis=0)
    return {"reroutes": reroutes, "recoveries": recoveries, "recovery_cycles": recovering.sum(axis=0)}


def summarise(columns: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Means over the episodes. The oracle share is summed return over summed oracle return."""
    means = {name: float(np.mean(values)) for name, values in columns.items()}
    mean_return = means.pop("return")
    share = mean_return / means["oracle_return"] if means["oracle_return"] > 0 else np.nan
    return {"mean_return": mean_return, "oracle_share": share, **means}

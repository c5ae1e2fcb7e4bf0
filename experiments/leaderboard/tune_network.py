"""Tune `margin` or `cds-twin` on FiberWDM-v0's validation episodes, and print the settings.

    python experiments/leaderboard/tune_network.py AGENT GENERATIONS

Both get the same search, the cross-entropy method, from their present settings. Each generation plays
episodes of its own, so that no setting is fitted to a few faults.
"""

import sys
from dataclasses import asdict

import gymnasium as gym
import numpy as np

from cds_experiments.runner.environments import episode_seeds
from cds_experiments.runner.imports import find_agent
from cds_experiments.runner.rollout import play_together
from cds_gym.spec import Problem

CANDIDATES, KEPT, EPISODES = 24, 6, 16
# The twin's other settings describe reports and planning data, and are not fitted to one network.
FACTORS = {
    "cds-twin": "drift_db jump_deviations ramp_db trend trend_doubt caution fault_chance fault_db "
    "noise_price risk_price unpressed_db patience aim_patience travel_cost"
}


def main(name: str, generations: int) -> None:
    envs = gym.make_vec("cds_gym:FiberWDM-v0", EPISODES)
    problem, agent = Problem.of(gym.make("FiberWDM-v0")), find_agent(name)
    start = asdict(agent(problem).settings)
    keys = FACTORS.get(name, " ".join(start)).split()
    mean = np.array([start[key] for key in keys])
    spread, rng = 0.4 * np.abs(mean) + (0 if name in FACTORS else 0.1), np.random.default_rng(0)
    seeds = np.reshape(episode_seeds("validation", generations * EPISODES), (generations, -1)).tolist()

    def score(values: np.ndarray, episodes: list[int]) -> float:
        try:
            player = agent(problem, **dict(zip(keys, values.tolist(), strict=True)))
        except ValueError:  # outside a setting's range
            return -np.inf
        return float(play_together(player, envs, episodes, traced=False).returns.mean())

    for episodes in seeds:
        tried = mean + spread * rng.normal(size=(CANDIDATES, len(keys)))
        scores = np.array([score(values, episodes) for values in tried])
        best = tried[np.argsort(scores)[-KEPT:]]
        spread = 0.8 * spread + 0.2 * np.sqrt(((best - mean) ** 2).mean(axis=0))
        mean = 0.3 * mean + 0.7 * best.mean(axis=0)
    print(*(f"{key} = {value:.3g}" for key, value in zip(keys, mean, strict=True)), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

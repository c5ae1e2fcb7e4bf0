"""The radio paper's experiment: 30-cycle runs of `cbr-ga`, each scored by a figure of merit."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cds_agents.radio.cbr_ga import CaseBasedAgent
from cds_experiments.report.taguchi import settings_at
from cds_experiments.runner.environments import EnvSource, episode_seeds
from cds_experiments.runner.rollout import Player, Rollout
from cds_experiments.taguchi import Study, full_factorial, orthogonal_array
from cds_gym.radio.rules import BER_DECADES

# The paper's table of levels is missing from its text; these span the ranges that it cites.
FACTORS: dict[str, list[Any]] = {
    "crossover": [0.6, 0.75, 0.95],
    "mutation": [0.001, 0.01, 0.1],
    "population": [20, 50, 100],
    "generations": [10, 25, 50],
}
SHAPE = (3, 3, 3, 3)
ALL_SETTINGS = full_factorial(SHAPE)
L9 = orthogonal_array(SHAPE)[1]
REPLICATES = 5
# Round the Kiviat chart, higher-is-better and lower-is-better in turn.
METRICS = ("fitness", "BER", "throughput", "GA decisions", "CBR decisions", "evaluations")
MOST_EVALUATIONS = max(FACTORS["population"]) * (1 + max(FACTORS["generations"]) / 2)  # in one search


def paper_player() -> Player:
    """Plays the paper's scenario."""
    return Player(EnvSource("CognitiveRadio-v0", {"scenario": "paper"}), "validation")


def play(player: Player, levels: Any, replicate: int) -> Rollout:
    """One run from an empty case base. A replicate has the same seeds at every setting."""
    agent = CaseBasedAgent(player.solo.env, replicate, **settings_at(FACTORS, levels))
    return player.play_alone(agent, episode_seeds("validation", replicate + 1)[-1], traced=True)


def metrics(run: Rollout) -> np.ndarray:
    """A run's METRICS, each from 0 to 100. The mean BER is on a log scale from 1e-12 to a coin toss."""
    decades = math.log10(max(run.info["ber"].mean(), 10**-BER_DECADES)) + BER_DECADES
    per_cycle = {name: count / len(run.rewards) for name, count in run.counters.items()}
    return 100 * np.array(
        [
            run.rewards.mean(),
            decades / (BER_DECADES + math.log10(0.5)),
            run.info["throughput"].mean(),  # BPSK peaks at 1 bit a symbol
            per_cycle["ga_decisions"],
            per_cycle["cbr_decisions"],
            per_cycle["fitness_evaluations"] / MOST_EVALUATIONS,
        ]
    )


@dataclass(frozen=True)
class ConfirmedStudy:
    """One L9 study, its confirmation, and all 81 settings on replicates that took no part in them."""

    study: Study
    choice: tuple[int, ...]
    confirmation: np.ndarray
    others: np.ndarray  # [3, 3, 3, 3, replicates]

    @classmethod
    def of(cls, merits: np.ndarray, first: int = 0) -> "ConfirmedStudy":
        """From merits, [3, 3, 3, 3, replicates]. The study takes five from `first`, confirmation the next."""
        trials, confirmation, others = np.split(np.roll(merits, -first, -1), [REPLICATES, 2 * REPLICATES], -1)
        study = Study(L9, trials[tuple(L9.T)])
        choice = study.predicted_best()
        return cls(study, choice, confirmation[choice], others)

    @property
    def error(self) -> float:
        """How far the confirmed mean lies from the predicted one, as a share of the prediction."""
        return float(self.confirmation.mean() / self.study.predict(self.choice)[0] - 1)

    @property
    def means(self) -> np.ndarray:
        """The mean figure of merit of each setting, [3, 3, 3, 3]."""
        return self.others.mean(axis=-1)

    @property
    def best(self) -> tuple[int, ...]:
        """The levels with the highest mean."""
        return tuple(ALL_SETTINGS[self.means.argmax()].tolist())

    @property
    def rank(self) -> int:
        """The place of the choice among all settings; 1 is the best."""
        return 1 + int(np.sum(self.means > self.means[self.choice]))

    @property
    def loss(self) -> float:
        """The points of merit by which the best setting leads the choice."""
        return float(self.means.max() - self.means[self.choice])

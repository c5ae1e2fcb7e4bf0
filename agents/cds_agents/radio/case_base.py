"""The radio engine's memory: situations, what was decided in each, and how well it worked."""

import math

import numpy as np

from cds_gym._support.kernels import kernel

CASE = np.dtype([("situation", "f8", 4), ("chromosome", "i8"), ("fitness", "f8"), ("uses", "i8")])
UNLIKE_DB = 10.0  # the difference in SINR at which similarity has fallen to 1/e
MISSION_DB = 100.0  # what a difference of 1 in a mission's weight counts as, in dB of SINR


@kernel
def distances_db(cases: np.ndarray, situation: np.ndarray) -> np.ndarray:
    """How far each case lies from `situation`: the SINR at 0 dBm, then the mission's weights."""
    distances = np.empty(len(cases))
    for index in range(len(cases)):
        past = cases[index].situation
        distances[index] = abs(past[0] - situation[0])
        for weight in range(1, len(situation)):
            distances[index] += MISSION_DB * abs(past[weight] - situation[weight])
    return distances


@kernel
def retrieve(cases: np.ndarray, distances: np.ndarray, threshold_db: float) -> int:
    """Of the cases within the threshold, the one with the most similarity times past fitness; −1 if none."""
    best, best_score = -1, -1.0
    for index in range(len(cases)):
        if distances[index] <= threshold_db:
            score = math.exp(-distances[index] / UNLIKE_DB) * cases[index].fitness
            if score > best_score:
                best, best_score = index, score
    return best

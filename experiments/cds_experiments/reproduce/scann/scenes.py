"""Two small studies of the Voronoi perceptor: a carrier phase that drifts, and two spirals."""

import numpy as np

from cds_experiments.reproduce.scann.sweeps import TEST_SEED, TUNING_SEED, draw, error
from cds_gym.perception import GridPerceptor, VoronoiPerceptor

BLOCK_FRAMES, BLOCKS, CALM_BLOCKS, FIRST_FRAMES, LATE_BLOCKS = 8, 80, 15, 128, 5
_AFTER = np.maximum(np.arange(BLOCKS) + 1 - CALM_BLOCKS, 0)
DRIFTS = {"a jump of 0.4 rad": 0.4 * (_AFTER > 0), "a slow turn to 0.4 rad": 0.4 * _AFTER / _AFTER[-1]}
LEARNERS = (
    "Voronoi, labels at once",
    f"Voronoi, labels {LATE_BLOCKS} blocks late",
    "Voronoi, no labels",
    "grid, labels at once",
    "Voronoi, frozen",
)


def follow(turns: np.ndarray) -> np.ndarray:
    """The error of each of `LEARNERS` on each block of `volterra`, decided before it is learned."""
    first = draw("volterra", FIRST_FRAMES, TUNING_SEED)
    prompt, late, alone, frozen = (VoronoiPerceptor(1).fit(*first) for _ in range(4))
    grid = GridPerceptor(1, precision=(5, 20)).fit(*first)  # 24² × 3² cells suit so few labels
    received, labels = (
        np.split(part, len(turns)) for part in draw("volterra", BLOCK_FRAMES * len(turns), TEST_SEED)
    )
    errors, held = [], []
    for number, (clean, sent, turn) in enumerate(zip(received, labels, turns, strict=True)):
        block = clean * np.exp(1j * turn)
        held.append(late.hold(block))
        decided = prompt.predict(block), held[-1].decisions, alone.hold(block).decisions
        errors.append(
            [np.mean(each != sent) for each in (*decided, grid.predict(block), frozen.predict(block))]
        )
        prompt.partial_fit(block, sent)
        grid.partial_fit(block, sent)
        if number >= LATE_BLOCKS:
            late.confirm(held[number - LATE_BLOCKS], labels[number - LATE_BLOCKS])
    return np.transpose(errors)


def spirals(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Complex points on two spirals of three turns, 1 apart, with noise of 0.1 an axis; and their arms."""
    rng = np.random.default_rng(seed)
    angles, arms = rng.uniform(0, 6 * np.pi, count), rng.integers(2, size=count)
    noise = rng.normal(0, 0.1, count) + 1j * rng.normal(0, 0.1, count)
    return (0.5 + angles / np.pi) * np.exp(1j * (angles + np.pi * arms)) + noise, arms


def fitted_scenes() -> tuple[dict[str, tuple[VoronoiPerceptor, np.ndarray]], float]:
    """Perceptors and their samples, on a constellation and on spirals; and the accuracy on spirals."""
    constellation, arms = draw("volterra", 128, TUNING_SEED), spirals(4000, TUNING_SEED)
    on_spirals = VoronoiPerceptor(0, 2, cells=200).fit(*arms)
    on_constellation = VoronoiPerceptor(0, cells=100).fit(*constellation)
    scenes = {"volterra": (on_constellation, constellation[0]), "two spirals": (on_spirals, arms[0])}
    return scenes, 1 - error(on_spirals, spirals(50_000, TEST_SEED))

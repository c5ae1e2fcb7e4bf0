"""Noise laws. Each draws float32 [..., axes] with zero mean and unit power on every axis."""

from collections.abc import Callable

import numpy as np

STUDENT_DEGREES = 5
CLASS_A_INDEX = 0.05  # Middleton's A: the mean number of impulses that overlap a sample
CLASS_A_RATIO = 4.0  # Middleton's Γ: the Gaussian background's power over the impulses'
GAMMA_SHAPE = 4.0  # skewness 2/√shape = 1
SIGNAL_SHARE = 0.7  # of signal-dependent noise's power, the part that follows the signal's

Law = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def gaussian(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """White Gaussian noise."""
    return rng.standard_normal(signal.shape, np.float32)


def laplace(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Laplace noise: a Gaussian whose power is exponentially distributed."""
    return _with_power(rng.standard_exponential(signal.shape[:-1], np.float32), signal, rng)


def student(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Student's t noise: a Gaussian whose power is inverse-gamma distributed."""
    half = STUDENT_DEGREES / 2
    return _with_power((half - 1) / rng.standard_gamma(half, signal.shape[:-1], np.float32), signal, rng)


def middleton(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Middleton's class A noise: a Gaussian background and a Poisson number of Gaussian impulses."""
    size = signal[..., 0].size
    # Scattering a Poisson total evenly gives each sample its own Poisson count, from far fewer draws.
    impulses = np.bincount(rng.integers(size, size=rng.poisson(CLASS_A_INDEX * size)), minlength=size)
    power = (impulses.astype(np.float32) / CLASS_A_INDEX + CLASS_A_RATIO) / (1 + CLASS_A_RATIO)
    return _with_power(power.reshape(signal.shape[:-1]), signal, rng)


def skewed(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Centred gamma noise, with its long tail upwards."""
    return (rng.standard_gamma(GAMMA_SHAPE, signal.shape, np.float32) - GAMMA_SHAPE) / GAMMA_SHAPE**0.5


def signal_dependent(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gaussian noise whose power grows with that of `signal`, which has unit mean power on each axis."""
    power = np.einsum("...a,...a", signal, signal) / signal.shape[-1]
    return _with_power(1 - SIGNAL_SHARE + SIGNAL_SHARE * power, signal, rng)


def _with_power(power: np.ndarray, signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # One power for all axes: an impulse strikes I and Q together.
    noise, amplitude = gaussian(signal, rng), np.sqrt(power)
    for axis in range(noise.shape[-1]):  # several times faster than broadcasting along a short last axis
        noise[..., axis] *= amplitude
    return noise


NOISES: dict[str, Law] = {
    "gaussian": gaussian,
    "laplace": laplace,
    "student-t": student,
    "middleton": middleton,
    "skewed": skewed,
    "signal-dependent": signal_dependent,
}

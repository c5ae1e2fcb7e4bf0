"""The perceptors against the exact MAP detector, which knows the channel and the noise law."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from cds_gym.ngnle import PRESETS, Channel, noise
from cds_gym.perception import GridPerceptor, SequencePerceptor


def likelihood(kind, error, signal):
    """The density of `error` [..., axes] under unit-power noise; `signal` has unit power."""
    axes, power = error.shape[-1], (error**2).sum(axis=-1)

    def normal(variance):
        return np.exp(-power / (2 * variance)) / variance ** (axes / 2)

    if kind == "laplace":
        assert axes == 1
        return np.exp(-np.sqrt(2 * power))
    if kind == "student-t":
        return (1 + power / (noise.STUDENT_DEGREES - 2)) ** (-(noise.STUDENT_DEGREES + axes) / 2)
    if kind == "middleton":
        a, ratio = noise.CLASS_A_INDEX, noise.CLASS_A_RATIO
        return sum(stats.poisson.pmf(k, a) * normal((k / a + ratio) / (1 + ratio)) for k in range(4))
    if kind == "skewed":
        gamma = np.maximum(error * noise.GAMMA_SHAPE**0.5 + noise.GAMMA_SHAPE, 0)
        return (gamma ** (noise.GAMMA_SHAPE - 1) * np.exp(-gamma)).prod(axis=-1)
    if kind == "signal-dependent":
        return normal(1 - noise.SIGNAL_SHARE + noise.SIGNAL_SHARE * (signal**2).mean(axis=-1))
    return normal(1.0)


def axes_last(received):
    if np.iscomplexobj(received):
        return np.stack([received.real, received.imag], axis=-1)
    return received[..., None] if received.ndim == 2 else received.swapaxes(1, 2)


def exact_map(channel, received, level):
    """BCJR over every window of situations that the taps cover. It skips each frame's first and last samples,
    whose windows leave the frame, so only its decisions away from the ends are exact."""
    size, span, rng = channel.situations, len(channel.taps), np.random.default_rng(0)
    before = span - 1 - channel.lookahead
    windows = np.array(list(itertools.product(range(size), repeat=span)))
    clean = axes_last(channel(windows, 1.0, 0.0, rng))[:, before]
    rms = np.sqrt(np.mean(axes_last(channel(channel.draw(2000, rng), 1.0, 0.0, rng)) ** 2))
    prior = (1 - channel.persistence) / size + channel.persistence * (windows[:, -1] == windows[:, -2])
    samples = axes_last(received)
    frames, time = samples.shape[:2]
    steps = range(before, time - channel.lookahead)
    branches, alphas = {}, {before: np.ones((frames, size ** (span - 1)))}
    for n in steps:
        error = (samples[:, n, None] - clean) / (rms * level**0.5)
        branches[n] = prior * (likelihood(channel.noise_kind, error, clean / rms) + 1e-100)
        alpha = (np.repeat(alphas[n], size, axis=1) * branches[n]).reshape(frames, size, -1).sum(axis=1)
        alphas[n + 1] = alpha / alpha.sum(axis=1, keepdims=True)
    decisions, beta = np.zeros((frames, time), int), alphas[before]
    for n in reversed(steps):
        future = branches[n] * np.tile(beta, size)
        joint = np.repeat(alphas[n], size, axis=1) * future
        decisions[:, n] = joint.reshape(frames, size**before, size, -1).sum(axis=(1, 3)).argmax(axis=1)
        beta = future.reshape(frames, -1, size).sum(axis=2)
        beta /= beta.sum(axis=1, keepdims=True)
    return decisions


PAM = Channel(4, "real", taps=(1.0, 0.5, -0.2), saturation=6.0, nominal_noise=0.02)
CASES = {
    **{kind: replace(PAM, noise_kind=kind) for kind in noise.NOISES},
    "volterra, two taps": replace(PRESETS["volterra"], taps=PRESETS["volterra"].taps[:2]),
    "jaeger-haas, four taps": replace(PRESETS["jaeger-haas"], taps=PRESETS["jaeger-haas"].taps[:4]),
    "sensor, three taps": replace(
        PRESETS["sensor"], taps=(0.55, 0.3, 0.15), lag_symbols=0, nominal_noise=0.03
    ),
    "vector": replace(PAM, observation="vector", dimension=3, noise_kind="student-t", nominal_noise=0.08),
    "binary": Channel(2, "real", taps=(1.0, 0.9), nominal_noise=0.15),
}


def error_rates(channel, seed, frames, perceptors):
    rng = np.random.default_rng(seed)
    sent = channel.draw(512 + frames, rng)
    received = channel(sent, 1.0, channel.nominal_noise, rng)
    decisions = [exact_map(channel, received[512:], channel.nominal_noise)]
    decisions += [each.fit(received[:512], sent[:512]).predict(received[512:]) for each in perceptors]
    return [np.mean((each != sent[512:])[:, 8:-8]) for each in decisions]


@pytest.mark.parametrize("name", CASES)
def test_sequence_is_near_the_exact_map_detector_and_nothing_beats_it(name):
    channel = CASES[name]
    size, focus = channel.situations, min(len(channel.taps) - 1, 2)
    perceptors = [SequencePerceptor(focus, size), SequencePerceptor(4, size), GridPerceptor(0, size)]
    exact, matched, deepest, grid = error_rates(channel, 2027, 400, perceptors)
    print(f"{name}: MAP {exact:.2e}; focus {focus}: ×{matched / exact:.2f}; focus 4: ×{deepest / exact:.2f}")
    assert exact > 2e-3  # about a hundred errors or more, or the ratios below would be noise
    assert max(matched, deepest) <= 1.5 * exact
    assert min(matched, deepest, grid) >= 0.93 * exact

"""Split-step propagation."""

import math

import numpy as np

from cds_gym.fiber.link import Link
from cds_gym.fiber.ofdm import disperse


def propagate(field, sample_rate_hz, link: Link, steps_per_span=None, rng=None):
    """Propagate periodic fields [..., samples] in √W."""
    steps = steps_per_span or max(10, math.ceil(16 * (sample_rate_hz / 105e9) ** 2))
    km = link.span_km / steps
    spread = link.beta2_s2_per_km * km * sample_rate_hz**2
    field = disperse(np.asarray(field, np.complex64), -spread / 2)
    for _ in range(link.spans):
        for step in range(steps):
            field = disperse(field, spread)
            length = link.effective_km(km * (step + 1)) - link.effective_km(km * step)
            phase = link.gamma_per_w_km * length * (field.real**2 + field.imag**2)
            field *= np.cos(phase) + 1j * np.sin(phase)
        if rng is not None:
            noise = rng.standard_normal((*field.shape[:-1], 2 * field.shape[-1]), np.float32)
            field += noise.view(np.complex64) * math.sqrt(link.amplifier_noise_w_per_hz * sample_rate_hz / 2)
    return disperse(field, spread / 2)

"""Write peer_outputs.npz: what Sionna and OptiCommPy make of three fields. Needs the `bench` extra."""

from dataclasses import astuple
from importlib.metadata import version
from pathlib import Path

import numpy as np

from cds_experiments.bench import peers
from cds_gym.fiber import Span

CLOCK_HZ, SAMPLES, STEPS = 128e9, 512, 400
CASES = {
    "scalar": (1, [Span()] * 4),
    "manakov": (2, [Span()] * 4),
    "unequal": (2, [Span(60, 0.22, -21.0, 1.3), Span(95, 0.17, -26.5, 0.8), Span(40, 0.25, 4.0, 1.9)]),
}

if __name__ == "__main__":
    arrays = {"versions": np.array([f"{name} {version(name)}" for name in ("sionna-no-rt", "opticommpy")])}
    rng = np.random.default_rng(0)
    for case, (polarizations, spans) in CASES.items():
        spectrum = rng.normal(size=(polarizations, SAMPLES, 2)) @ [1, 1j]
        field = np.fft.ifft(spectrum * (abs(np.fft.fftfreq(SAMPLES)) < 0.2))
        field = (field * np.sqrt(5e-3 * SAMPLES) / np.linalg.norm(field)).astype(np.complex64)  # 7 dBm
        problem = (field, CLOCK_HZ, spans, STEPS, polarizations)
        arrays |= {
            f"{case}_in": field,
            f"{case}_spans": np.array([astuple(span) for span in spans]),
            f"{case}_sionna": peers.sionna(*problem, noise=False)(),
            f"{case}_opticommpy": peers.opticommpy(*problem, noise=False, iterations=10)().astype(
                np.complex64
            ),
        }
    np.savez_compressed(Path(__file__).with_name("peer_outputs.npz"), **arrays)

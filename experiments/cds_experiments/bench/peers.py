"""Other libraries' split-step solvers, set up for a `Link`. Each function returns the call to time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cds_gym._support.threads import thread_map
from cds_gym.fiber.link import LIGHT_M_PER_S, Link

Solver = Callable[[], np.ndarray]


def opticommpy(
    field: np.ndarray, clock_hz: float, link: Link, steps: int, noise: bool = True, threaded: bool = False
) -> Solver:
    """OptiCommPy takes one field at a time, on one core. With `threaded` we spread a batch over the cores."""
    from optic.models.channels import ssfm
    from optic.utils import parameters

    settings = parameters()
    carrier_hz = LIGHT_M_PER_S / (link.wavelength_nm * 1e-9)
    vars(settings).update(
        Fs=clock_hz,
        Fc=carrier_hz,
        Ltotal=link.length_km,
        Lspan=link.span_km,
        hz=link.span_km / steps * (1 - 1e-12),  # it rounds the number of steps down
        alpha=link.loss_db_per_km,
        D=-2 * math.pi * carrier_hz**2 * link.beta2_s2_per_km / (LIGHT_M_PER_S / 1e3),
        gamma=link.gamma_per_w_km,
        amp="edfa" if noise else "ideal",
        NF=link.noise_figure_db,
        prec=np.complex64,
        prgsBar=False,
    )
    rows = field.reshape(-1, field.shape[-1])
    over: Any = thread_map if threaded else map
    return lambda: np.reshape(list(over(lambda row: ssfm(row, settings), rows)), field.shape)


def sionna(
    field: np.ndarray, clock_hz: float, link: Link, steps: int, noise: bool = True, device: str = "cpu"
) -> Solver:
    """Sionna runs a whole batch on torch's threads. Its field is the complex conjugate of ours."""
    import torch
    from sionna.phy.channel import EDFA, SSFM

    gain = 10 ** (link.span_km * link.loss_db_per_km / 10)
    span = SSFM(
        alpha=link.alpha_per_km,
        beta_2=link.beta2_ps2_per_km,
        gamma=link.gamma_per_w_km,
        length=link.span_km,
        n_ssfm=steps,
        sample_duration=1e12 / clock_hz,
        device=device,
    )
    figure = 10 ** (link.noise_figure_db / 10) if noise else 0.0
    amplifier = EDFA(g=gain, f=figure, dt=1 / clock_hz, device=device)

    def solve() -> np.ndarray:
        with torch.no_grad():
            values = torch.tensor(field.conj(), device=device)
            for _ in range(link.spans):
                values = amplifier(span(values))
        return values.cpu().numpy().conj()

    return solve

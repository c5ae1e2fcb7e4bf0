"""Other libraries' solvers, set up for our spans. Each function returns the call to time."""

import logging
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from cds_gym.fiber.link import LIGHT_M_PER_S, Span

Solver = Callable[[], np.ndarray]


def opticommpy(
    field: np.ndarray,
    clock_hz: float,
    spans: Sequence[Span],
    steps: int,
    polarizations: int = 1,
    noise: bool = True,
    device: str | None = None,
    iterations: int = 1,
) -> Solver:
    """OptiCommPy runs on one core, or on CuPy. One of its `iterations` a Manakov step is its fastest."""
    from optic.utils import parameters

    if device:
        from optic.models import modelsGPU as models
    else:
        from optic.models import channels as models

    def settings(span: Span) -> Any:
        made, carrier_hz = parameters(), span.carrier_thz * 1e12
        vars(made).update(
            Fs=clock_hz,
            Fc=carrier_hz,
            Ltotal=span.length_km,
            Lspan=span.length_km,
            # Its scalar solver rounds the number of steps down, and its Manakov solver up.
            hz=span.length_km / steps * (1 - 1e-12 if polarizations == 1 else 1 + 1e-6),
            alpha=span.loss_db_per_km,
            D=-2 * math.pi * carrier_hz**2 * span.beta2_ps2_per_km * 1e-24 / (LIGHT_M_PER_S / 1e3),
            gamma=span.gamma_per_w_km,
            amp="edfa" if noise else "ideal",
            NF=span.noise_figure_db,
            prec=np.complex64,
            prgsBar=False,
            maxIter=iterations,
            nlprMethod=False,
            saveSpanN=[],
        )
        return made

    def one(values: np.ndarray) -> np.ndarray:
        for span in spans:
            if polarizations == 1:
                values = models.ssfm(values.ravel(), settings(span))
            else:
                values = models.manakovSSF(values.T, settings(span)).T
        return values

    def solve() -> np.ndarray:
        logging.disable(logging.WARNING)  # it warns at every step that more iterations would help
        try:
            fields = field.reshape(-1, polarizations, field.shape[-1])
            return np.reshape([one(values) for values in fields], field.shape)
        finally:
            logging.disable(logging.NOTSET)

    return solve


def sionna(
    field: np.ndarray,
    clock_hz: float,
    spans: Sequence[Span],
    steps: int,
    polarizations: int = 1,
    noise: bool = True,
    device: str | None = None,
) -> Solver:
    """Sionna runs a whole batch on torch's threads. Its field is the complex conjugate of ours."""
    import torch
    from sionna.phy.channel import EDFA, SSFM

    dual, where, stages = polarizations == 2, device or "cpu", []
    for span in spans:
        fibre = SSFM(
            alpha=span.alpha_per_km,
            beta_2=span.beta2_ps2_per_km,
            gamma=span.gamma_per_w_km,
            length=span.length_km,
            n_ssfm=steps,
            sample_duration=1e12 / clock_hz,
            with_manakov=dual,
            device=where,
        )
        gain = 10 ** (span.length_km * span.loss_db_per_km / 10)
        figure = 10 ** (span.noise_figure_db / 10) if noise else 0.0
        stages += [fibre, EDFA(g=gain, f=figure, dt=1 / clock_hz, with_dual_polarization=dual, device=where)]

    def solve() -> np.ndarray:
        with torch.no_grad():
            values = torch.as_tensor(field).to(where).conj_physical()
            for stage in stages:
                values = stage(values)
        return values.conj_physical().cpu().numpy()

    return solve


def gnpy(
    spans: Sequence[Span], frequencies_thz: np.ndarray, rates_gbd: np.ndarray, powers_dbm: np.ndarray
) -> Solver:
    """The SNRs in dB after GNPy's fibres and amplifiers, which are built beforehand."""
    with np.printoptions():  # which its import changes
        from gnpy.core.elements import Edfa, Fiber
        from gnpy.core.info import create_arbitrary_spectral_information
        from gnpy.core.parameters import EdfaParams

    elements = []
    for span in spans:
        dispersion = (
            -2e-27 * math.pi * LIGHT_M_PER_S * span.beta2_ps2_per_km / (span.wavelength_nm * 1e-9) ** 2
        )
        fibre = {"length": span.length_km, "length_units": "km", "loss_coef": span.loss_db_per_km}
        fibre |= {
            "dispersion": dispersion,
            "gamma": span.gamma_per_w_km / 1e3,
            "pmd_coef": 0,
            "con_in": 0,
            "con_out": 0,
        }
        amplifier: dict[str, Any] = {
            "type_def": "fixed_gain",
            "nf_model": SimpleNamespace(nf0=span.noise_figure_db),
            "dgt": [1, 1],
        }
        amplifier |= {"f_min": 190e12, "f_max": 197e12, "gain_min": 0, "gain_flatmax": 50, "p_max": 40}
        gain = {"gain_target": span.length_km * span.loss_db_per_km, "tilt_target": 0, "out_voa": 0}
        elements += [Fiber(uid="fibre", params=fibre)]
        elements[-1].ref_pch_in_dbm = 0
        elements += [Edfa(uid="amplifier", params=EdfaParams.default_values | amplifier, operational=gain)]
    hertz, baud, watts = frequencies_thz * 1e12, rates_gbd * 1e9, 1e-3 * 10 ** (powers_dbm / 10)

    def solve() -> np.ndarray:
        comb = create_arbitrary_spectral_information(hertz, watts, baud, tx_osnr=100, slot_width=baud)
        for element in elements:
            comb = element(comb)
        return comb.gsnr_db

    return solve

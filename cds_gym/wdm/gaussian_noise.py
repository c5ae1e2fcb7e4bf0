"""The Gaussian-noise model in closed form: Eq. 120 to 123 of Poggiolini et al., arXiv:1209.0394."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cds_gym._support.checks import number, whole
from cds_gym._support.kernels import inline, kernel, log2
from cds_gym.fiber.link import Link, Span, spans_of
from cds_gym.wdm.channels import LIMITS, MAX_CHANNELS, TOUCHING_GHZ

MAX_VALUES = 1 << 28  # channels, over all of a batch
_LEAST_BETA2_PS2_PER_KM, _LEAST_LOSS_DB_PER_KM = 0.1, 0.05
_CROSS_WEIGHT = 32 / 27  # of a neighbour; a channel's own band has half of it
_F = np.float32


def gsnr_db(
    spans: Link | Sequence[Span],
    frequencies_thz: ArrayLike,
    symbol_rates_gbd: ArrayLike,
    powers_dbm: ArrayLike,
    transceiver_snr_db: float | None = None,
    *,
    coherent: bool = False,
) -> np.ndarray:
    """Each channel's SNR in its own bandwidth after the spans, with dispersion undone: [..., channels].

    The three arrays broadcast, and powers are those of both polarisations together. 1/SNR is the sum over
    spans of the amplifier's noise and the Kerr effect's, and once the transceiver's. Signals count as
    Gaussian, with flat spectra as wide as their symbol rates. With `coherent`, a channel's own interference
    grows faster than the number of spans, as that of truly Gaussian symbols does. QAM is nearer without.
    """
    arrays = (
        _checked("frequencies_thz", frequencies_thz, *LIMITS["frequency_thz"]),
        _checked("symbol_rates_gbd", symbol_rates_gbd, *LIMITS["symbol_rate_gbd"]),
        _checked("powers_dbm", powers_dbm, *LIMITS["power_dbm"]),
    )
    try:
        shape = np.broadcast(*arrays).shape
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise ValueError(
            f"frequencies, rates and powers must broadcast to [..., channels], not {shapes}"
        ) from None
    count = whole("the number of channels", shape[-1] if shape else 1, 1, MAX_CHANNELS)
    whole("the number of channels in all of the batch", math.prod(shape), 1, MAX_VALUES)
    frequencies, rates, powers = rows = np.empty((3, math.prod(shape) // count, count))
    for row, array in zip(rows, arrays, strict=True):
        row.reshape(shape)[...] = array
    spans = spans_of(spans)
    fibres, noise = _fibres(spans), np.empty_like(powers)
    rates, powers = rates / 1e3, np.exp((powers - 30) * (math.log(10) / 10))
    excess = _coherent_excess(spans, rates) if coherent else np.zeros_like(rates)
    overlap = _noise_over_signal(fibres, frequencies, rates, powers, excess, noise)
    _refuse_overlap(frequencies, overlap)
    if transceiver_snr_db is not None:
        noise += 10 ** (-number("transceiver_snr_db", transceiver_snr_db, -10, 100) / 10)
    with np.errstate(divide="ignore"):
        return -10 * np.log10(noise).reshape(shape)


class NoiseTerms(NamedTuple):
    """With launch powers P in W, noise over signal is `amplifier_w / P + interference_per_w2 @ P**2`."""

    amplifier_w: np.ndarray  # [channels]
    interference_per_w2: np.ndarray  # [channels, channels]; a channel's own is on the diagonal


def noise_terms(
    spans: Sequence[Span],
    frequencies_thz: ArrayLike,
    symbol_rates_gbd: ArrayLike,
    power_offsets_db: ArrayLike = 0.0,
) -> NoiseTerms:
    """What `gsnr_db` adds up, for one comb. Each span may be entered at an offset from the launch power."""
    frequencies = _checked("frequencies_thz", frequencies_thz, *LIMITS["frequency_thz"]).astype(float).ravel()
    count = whole("the number of channels", len(frequencies), 1, MAX_CHANNELS)
    rates = np.full(count, _checked("symbol_rates_gbd", symbol_rates_gbd, *LIMITS["symbol_rate_gbd"]) / 1e3)
    fibres, gains = _fibres(spans), 10 ** (np.asarray(power_offsets_db) / 10)
    fibres[:, 4] *= gains
    efficiency = np.empty((count, count), _F)
    _refuse_overlap(frequencies, _fill_interference(fibres, frequencies, rates, efficiency))
    return NoiseTerms((fibres[:, 5] / gains).sum() * frequencies * rates, efficiency)


def _refuse_overlap(frequencies: np.ndarray, index: int) -> None:
    if index >= 0:
        raise ValueError(
            f"the channel at {frequencies.flat[index]:.4f} THz overlaps another, by their symbol rates"
        )


def _checked(name: str, values: ArrayLike, low: float, high: float) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or not array.size or not low <= array.min() <= array.max() <= high:
        raise ValueError(f"{name} must hold numbers from {low:g} to {high:g}")
    return array


def _fibres(spans: Sequence[Span]) -> np.ndarray:
    """A row for each span, as `_interference` and `_noise_over_signal` read it."""
    rows = [
        (
            span.carrier_thz,
            span.beta2_ps2_per_km,
            span.beta3_ps3_per_km,
            span.alpha_per_km,
            span.gamma_per_w_km * span.effective_km(span.length_km),
            2e12 * span.amplifier_noise_w_per_hz / span.carrier_thz,
        )
        for span in spans
    ]
    for span in spans:
        usable = abs(span.beta2_ps2_per_km) >= _LEAST_BETA2_PS2_PER_KM
        if span.gamma_per_w_km and not (usable and span.loss_db_per_km >= _LEAST_LOSS_DB_PER_KM):
            raise ValueError(
                f"the closed form needs fibre with a loss of {_LEAST_LOSS_DB_PER_KM} dB/km and |β2| of "
                f"{_LEAST_BETA2_PS2_PER_KM} ps²/km or more, not {span}: use cds_gym.wdm.simulate"
            )
    return np.array(rows, float).reshape(-1, 6)


def _coherent_excess(spans: Sequence[Span], rates_thz: np.ndarray) -> np.ndarray:
    """Nᵋ − 1 for N spans, with ε = 0.3·ln(1 + 6 / (αL·asinh(π²·|β2|·R² / 2α))) on the mean span."""
    nonlinear = [
        (span.alpha_per_km, span.length_km, abs(span.beta2_ps2_per_km))
        for span in spans
        if span.gamma_per_w_km
    ]
    if not nonlinear:
        return np.zeros_like(rates_thz)
    alpha, km, beta2 = np.mean(nonlinear, axis=0)
    exponent = 0.3 * np.log1p(6 / (alpha * km * np.arcsinh(np.pi**2 * beta2 * rates_thz**2 / (2 * alpha))))
    return len(nonlinear) ** np.minimum(exponent, 1) - 1


@kernel
def _noise_over_signal(
    fibres: np.ndarray,
    frequencies: np.ndarray,
    rates: np.ndarray,
    powers: np.ndarray,
    excess: np.ndarray,
    noise: np.ndarray,
) -> int:
    """In THz and W, [rows, channels]. Returns the flat index of a channel that overlaps another, or −1."""
    count, amplifiers = powers.shape[1], fibres[:, 5].sum()
    efficiency = np.empty((count, count), _F)
    for row in range(len(powers)):
        frequency, rate = frequencies[row], rates[row]
        if row == 0 or (frequency != frequencies[row - 1]).any() or (rate != rates[row - 1]).any():
            overlap = _interference(fibres, frequency, rate, efficiency)
            if overlap >= 0:
                return row * count + overlap
        squares = (powers[row] ** 2).astype(_F)
        for channel in range(count):
            kerr = _F(excess[row, channel]) * efficiency[channel, channel] * squares[channel]
            for other in range(count):
                kerr += efficiency[channel, other] * squares[other]
            noise[row, channel] = (
                amplifiers * frequency[channel] * rate[channel] / powers[row, channel] + kerr
            )
    return -1


@kernel
def _fill_interference(fibres: np.ndarray, frequency: np.ndarray, rate: np.ndarray, out: np.ndarray) -> int:
    return _interference(fibres, frequency, rate, out)


@inline
def _interference(fibres: np.ndarray, frequency: np.ndarray, rate: np.ndarray, efficiency: np.ndarray) -> int:
    """Fill in each channel's noise over signal for each channel's squared power, summed over the spans."""
    count = len(frequency)
    near, far, middle = np.empty(count, _F), np.empty(count, _F), np.empty(count, _F)
    weight = (_CROSS_WEIGHT / rate**2).astype(_F)
    # Spans of one kind of fibre differ only by the factor (γ·effective length)², so the first stands for all.
    strengths = np.zeros(len(fibres))
    for span in range(len(fibres)):
        first = 0
        while (fibres[first, :4] != fibres[span, :4]).any():
            first += 1
        strengths[first] += fibres[span, 4] ** 2
    kinds = np.flatnonzero(strengths)
    for channel in range(count):
        overlaps, total = 0, efficiency[channel]
        for other in range(count):
            distance = abs(frequency[other] - frequency[channel])
            overlaps += distance < (rate[other] + rate[channel]) / 2 - TOUCHING_GHZ / 1e3
            near[other], far[other] = distance - rate[other] / 2, distance + rate[other] / 2
            middle[other], total[other] = (frequency[other] - frequency[channel]) / 2, 0
        if overlaps > 1:
            return channel
        # Its own band reaches equally far to both sides: half of it, at a neighbour's weight, is the same.
        near[channel] = 0
        for kind in kinds:
            carrier, beta2, beta3, alpha, _, _ = fibres[kind]
            slope = _F(2 * np.pi * beta3)
            here = _F(beta2 + slope * (frequency[channel] - carrier))
            reach = _F(np.pi**2 * rate[channel] / alpha)
            scale = _F(strengths[kind] * alpha * np.log(2) / (4 * np.pi))
            for other in range(count):
                dispersion = max(abs(here + slope * middle[other]), _F(_LEAST_BETA2_PS2_PER_KM))
                high, low = reach * dispersion * far[other], reach * dispersion * near[other]
                # asinh(high) − asinh(low), with one logarithm that vectorises
                ratio = (high + np.sqrt(high * high + _F(1))) / (low + np.sqrt(low * low + _F(1)))
                total[other] += scale * weight[other] * log2(ratio) / dispersion
    return -1

"""Short frames of eleven modulations, with fading, offsets and noise at a calibrated SNR.

The modulations and the channel's figures are those of the RadioML 2016.10A generator. Unlike there, a frame's
SNR is the labelled one: its faded power over the noise power in the whole sampled band.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import fft

from cds_gym._support.checks import number, one_of, whole

FRAME_SAMPLES = 128
SAMPLE_RATE_HZ = 200e3
SAMPLES_PER_SYMBOL = 8
ROLL_OFF = 0.35
MAX_CARRIER_OFFSET_HZ = 500.0
MAX_CLOCK_OFFSET_HZ = 50.0
RICIAN_K = 4.0
PATH_DELAYS = (0.0, 0.9, 1.7)  # samples
PATH_GAINS = (1.0, 0.8, 0.3)
MAX_FRAMES = 100_000

# Filters act on a periodic block twice as long as a frame, whose ends are then cut off.
_BLOCK = 2 * FRAME_SAMPLES
_SYMBOLS = _BLOCK // SAMPLES_PER_SYMBOL
_CYCLES = fft.fftfreq(_BLOCK)  # per sample


def root_raised_cosine(cycles_per_sample: np.ndarray) -> np.ndarray:
    """The frequency response of the linear modulations' pulse."""
    past_flat = np.abs(cycles_per_sample) * SAMPLES_PER_SYMBOL - (1 - ROLL_OFF) / 2
    return np.cos(np.pi / 2 * np.clip(past_flat / ROLL_OFF, 0, 1))


def _psk(order: int) -> np.ndarray:
    return np.exp(2j * np.pi * np.arange(order) / order)


def _pam(order: int) -> np.ndarray:
    return np.arange(1.0 - order, order, 2)


def _qam(side: int) -> np.ndarray:
    return np.add.outer(_pam(side), 1j * _pam(side)).ravel()


def _linear(points: np.ndarray, frames: int, rng: np.random.Generator) -> np.ndarray:
    spectrum = np.tile(fft.fft(rng.choice(points, (frames, _SYMBOLS))), SAMPLES_PER_SYMBOL)
    return fft.ifft(spectrum * root_raised_cosine(_CYCLES))


def _fsk(index: float, bandwidth_time: float, frames: int, rng: np.random.Generator) -> np.ndarray:
    levels = np.repeat(rng.choice(_pam(2), (frames, _SYMBOLS)), SAMPLES_PER_SYMBOL, axis=1)
    gaussian = np.exp(-np.log(2) / 2 * (_CYCLES * SAMPLES_PER_SYMBOL / bandwidth_time) ** 2)
    smoothed = fft.ifft(fft.fft(levels) * gaussian).real
    return np.exp(1j * np.pi * index / SAMPLES_PER_SYMBOL * np.cumsum(smoothed, axis=1))


def _gaussian(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Circular Gaussian noise of unit power."""
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


def _audio(frames: int, rng: np.random.Generator) -> np.ndarray:
    """The analytic signal of unit-power noise up to 8 kHz, which falls off above 2 kHz as sound does."""
    hertz = _CYCLES * SAMPLE_RATE_HZ
    shape = ((hertz > 0) & (hertz <= 8e3)) / np.hypot(1, hertz / 2e3)
    return fft.ifft(_gaussian((frames, _BLOCK), rng) * shape * np.sqrt(2 / np.sum(shape**2)), norm="forward")


def _double_sideband(frames: int, rng: np.random.Generator) -> np.ndarray:
    return 1 + 0.3 * _audio(frames, rng).real + 0j


def _wideband_fm(frames: int, rng: np.random.Generator) -> np.ndarray:
    deviation_hz = 75e3 / 4 * _audio(frames, rng).real  # four standard deviations reach broadcast FM's peak
    return np.exp(2j * np.pi * np.cumsum(deviation_hz, axis=1) / SAMPLE_RATE_HZ)


_MODULATORS: dict[str, Callable[[int, np.random.Generator], np.ndarray]] = {
    "8PSK": partial(_linear, _psk(8)),
    "AM-DSB": _double_sideband,
    "AM-SSB": _audio,
    "BPSK": partial(_linear, _psk(2)),
    "CPFSK": partial(_fsk, 0.5, np.inf),
    "GFSK": partial(_fsk, 0.32, 0.35),
    "PAM4": partial(_linear, _pam(4)),
    "QAM16": partial(_linear, _qam(4)),
    "QAM64": partial(_linear, _qam(8)),
    "QPSK": partial(_linear, _psk(4)),
    "WBFM": _wideband_fm,
}
MODULATIONS = tuple(_MODULATORS)


def fading_taps(frames: int, rng: np.random.Generator) -> np.ndarray:
    """Each path's Rician gain, [frames, paths]. A frame is too short for it to change."""
    shape = (frames, len(PATH_GAINS))
    direct = np.sqrt(RICIAN_K) * np.exp(2j * np.pi * rng.random(shape))
    return (direct + _gaussian(shape, rng)) / np.sqrt(RICIAN_K + 1) * PATH_GAINS


def unit_power(frames: np.ndarray) -> np.ndarray:
    """Scale each frame to a mean power of one. A silent frame stays silent."""
    power = np.mean(frames.real**2 + frames.imag**2, axis=-1, keepdims=True)
    return frames / np.sqrt(np.where(power > 0, power, 1))


def _channel(blocks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    frames = len(blocks)
    response = fading_taps(frames, rng) @ np.exp(-2j * np.pi * np.outer(PATH_DELAYS, _CYCLES))
    timing = rng.uniform(0, SAMPLES_PER_SYMBOL, (frames, 1))
    spectrum = fft.fft(blocks) * response * np.exp(-2j * np.pi * timing * _CYCLES)
    middle = slice(FRAME_SAMPLES // 2, FRAME_SAMPLES // 2 + FRAME_SAMPLES)
    seconds = np.arange(FRAME_SAMPLES) / SAMPLE_RATE_HZ
    # The clock slips by at most 0.03 samples in a frame, so the first derivative resamples it well.
    slip = rng.uniform(-MAX_CLOCK_OFFSET_HZ, MAX_CLOCK_OFFSET_HZ, (frames, 1)) * seconds
    faded = fft.ifft(spectrum)[:, middle] + slip * fft.ifft(spectrum * (2j * np.pi * _CYCLES))[:, middle]
    carrier_hz = rng.uniform(-MAX_CARRIER_OFFSET_HZ, MAX_CARRIER_OFFSET_HZ, (frames, 1))
    return faded * np.exp(2j * np.pi * carrier_hz * seconds)


def generate(modulation: str, snr_db: float, frames: int, seed: int | np.random.Generator = 0) -> np.ndarray:
    """Independent received frames, complex64 [frames, 128]: a unit-power signal plus white noise."""
    one_of("modulation", modulation, MODULATIONS)
    noise_amplitude = 10 ** (-number("snr_db", snr_db, -60, 300) / 20)
    frames = whole("frames", frames, 1, MAX_FRAMES)
    rng = np.random.default_rng(
        seed if isinstance(seed, np.random.Generator) else whole("seed", seed, 0, 2**64)
    )
    signal = unit_power(_channel(_MODULATORS[modulation](frames, rng), rng))
    return (signal + noise_amplitude * _gaussian(signal.shape, rng)).astype(np.complex64)

"""How much noise a link makes: 1/SNR = amplifier/P + distortion·P², with exact compensation and P in W.

The first term is in closed form. The second is measured by propagation, once for each fibre and number of
spans: the default fibre's measurements ship in distortion.npz, and any other's are kept in the cache.
"""

import hashlib
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cds_gym._support.progress import progress_bar
from cds_gym._support.storage import cache_folder, load_arrays, save_arrays
from cds_gym.fiber import ofdm
from cds_gym.fiber.link import Link, check_link, watts
from cds_gym.fiber.qam import BITS_PER_SYMBOL, CONSTELLATION, SYMBOL_ENERGY
from cds_gym.fiber.waveform import transmit

LOWEST_GBPS, HIGHEST_GBPS = 120.0, 480.0
SHIPPED = Path(__file__).with_name("distortion.npz")
SHIPPED_SPANS = range(10, 31)
MAX_BEST_POWER_DBM = 20.0

_KIND, _VERSION = "distortion measurement", 1
_RATES_GBPS = np.geomspace(LOWEST_GBPS, HIGHEST_GBPS, 7)
_FRAMES = 768  # at each rate; a parabola through all seven is then good to about 1%
_WEAK_PHASE_RAD = 0.05


def noise_terms(link: Link, rates_gbps: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """`amplifier` in W and `distortion` in 1/W², at each rate from 120 to 480 Gb/s."""
    check_link(link)
    rates = np.asarray(rates_gbps)
    if rates.dtype.kind not in "iuf" or not ((rates >= LOWEST_GBPS) & (rates <= HIGHEST_GBPS)).all():
        raise ValueError(f"rates_gbps must be numbers from {LOWEST_GBPS:g} to {HIGHEST_GBPS:g}")
    amplifier = _amplifier(link, rates)
    if not link.spans or not link.gamma_per_w_km:
        return amplifier, np.zeros_like(amplifier)
    return amplifier, np.exp(np.polyval(_log_distortion(_fibre(link)), np.log(rates.astype(float))))


def best_power_dbm(link: Link, rates_gbps: ArrayLike) -> np.ndarray:
    """The launch power of the best SNR at each rate, and at most 20 dBm, which a linear link gets."""
    return _best_power_dbm(*noise_terms(link, rates_gbps))


def calibrate_noise(link: Link) -> Path:
    """Measure the distortion of `link` anew, keep it in the cache, and return the file's path."""
    check_link(link)
    path = _cache_path(fibre := _fibre(link))
    _save(path, fibre, {fibre.spans: measure_distortion(fibre)})
    return path


def calibrate_shipped_noise(path: Path = SHIPPED) -> None:
    """Make distortion.npz, which takes about two minutes of one core."""
    fibre = _fibre(Link())
    _save(path, fibre, {spans: measure_distortion(replace(fibre, spans=spans)) for spans in SHIPPED_SPANS})


def measure_distortion(link: Link) -> np.ndarray:
    """The Kerr effect's noise over P³, at the best power, for seven rates from 120 to 480 Gb/s."""
    link = _fibre(link)
    phase_per_w = link.gamma_per_w_km * link.span.effective_km(link.span_km) * link.spans
    if not phase_per_w:
        return np.zeros(len(_RATES_GBPS))
    weak_dbm = np.clip(10 * np.log10(1e3 * _WEAK_PHASE_RAD / phase_per_w), -60, MAX_BEST_POWER_DBM)
    measured = []
    with progress_bar(f"Measuring the distortion of {link.spans} spans", len(_RATES_GBPS)) as advance:
        for index, rate in enumerate(_RATES_GBPS):
            amplifier, seed = _amplifier(link, rate), link.spans * len(_RATES_GBPS) + index
            rough = _distortion(link, rate, weak_dbm, 64, seed)
            power_dbm = max(float(_best_power_dbm(amplifier, rough)), weak_dbm)
            # The amplifiers' noise is distorted too: on average half of it is there, and the power is cubed.
            with_noise = 1 + 1.5 * amplifier / watts(power_dbm)
            measured.append(_distortion(link, rate, power_dbm, _FRAMES, seed) * with_noise)
            advance()
    return np.array(measured)


def _distortion(link: Link, rate_gbps: float, power_dbm: float, frames: int, seed: int) -> float:
    sent, received = transmit(link, rate_gbps, power_dbm, frames, seed, amplifier_noise=False)
    return float(np.mean(np.abs(received - CONSTELLATION[sent]) ** 2)) / SYMBOL_ENERGY / watts(power_dbm) ** 2


def _amplifier(link: Link, rates_gbps: np.ndarray) -> np.ndarray:
    bandwidth_hz = rates_gbps * 1e9 / BITS_PER_SYMBOL * (1 + link.guard_samples / ofdm.FFT_SIZE)
    return link.spans * link.span.amplifier_noise_w_per_hz * bandwidth_hz.astype(float)


def _best_power_dbm(amplifier: ArrayLike, distortion: ArrayLike) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmin(30 + 10 / 3 * np.log10(np.divide(amplifier, distortion) / 2), MAX_BEST_POWER_DBM)


def _fibre(link: Link) -> Link:
    """`link` without what has no bearing on its distortion."""
    return replace(link, residual_km=0.0, noise_figure_db=Link.noise_figure_db)


@lru_cache(maxsize=1024)
def _log_distortion(fibre: Link) -> np.ndarray:
    """A parabola for the distortion's logarithm over the rate's."""
    if fibre.spans in SHIPPED_SPANS and fibre == _fibre(Link(spans=fibre.spans)):
        measured = _load(SHIPPED, fibre)
    else:
        measured = _cached(fibre)
    return np.polyfit(np.log(_RATES_GBPS), np.log(measured), 2)


def _cached(fibre: Link) -> np.ndarray:
    """Measuring takes seconds, so a cache that is damaged or cannot be written costs only that."""
    from filelock import FileLock

    path = _cache_path(fibre)
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        with suppress(OSError, ValueError):
            return _load(path, fibre)
        measured = measure_distortion(fibre)
        with suppress(OSError):
            _save(path, fibre, {fibre.spans: measured})
        return measured


def _settings(fibre: Link) -> dict[str, Any]:
    return {name: value for name, value in asdict(fibre).items() if name != "spans"}


def _cache_path(fibre: Link) -> Path:
    return cache_folder() / f"distortion-{hashlib.sha256(repr(fibre).encode()).hexdigest()[:12]}.npz"


def _save(path: Path, fibre: Link, by_spans: dict[int, np.ndarray]) -> None:
    save_arrays(path, _KIND, _VERSION, _settings(fibre), {str(spans): row for spans, row in by_spans.items()})


def _load(path: Path, fibre: Link) -> np.ndarray:
    settings, by_spans = load_arrays(path, _KIND, _VERSION)
    if settings != _settings(fibre) or str(fibre.spans) not in by_spans:
        raise ValueError(f"{path} was measured on another fibre: make it again with `cds-gym calibrate`")
    return by_spans[str(fibre.spans)]

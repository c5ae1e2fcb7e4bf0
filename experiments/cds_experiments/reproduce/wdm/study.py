"""The measurements of the WDM study. Each returns plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar

from cds_gym.fiber import Format, Span
from cds_gym.perception import GridPerceptor, Perceptor, SequencePerceptor
from cds_gym.wdm import CoherentReceiver, WDMChannel, comb, gsnr_db, send, simulate

SPANS = [Span()] * 10
CHANNELS = 5
DEPTHS = (0, 1, 2, 4, 8, 16)
PERCEPTORS: dict[str, Callable[[], Perceptor]] = {
    "grid, focus 0": partial(GridPerceptor, 0),
    "sequence, focus 0": partial(SequencePerceptor, 0),
    "sequence, focus 1": partial(SequencePerceptor, 1),
    "sequence, focus 4": partial(SequencePerceptor, 4),
}
# dB over the best power, and the transceivers' SNR. Without one or the other, errors are too few to count.
PERCEPTOR_CASES = ((0.0, 15.0), (5.0, None))
_BLOCKS = 8  # of each channel's symbols, over which the errors' interval is taken


@dataclass(frozen=True)
class Size:
    """How much is measured."""

    symbol_rate_gbd: float = 64.0
    symbols: int = 8192
    powers_dbm: tuple[float, ...] = (-1.5, 0.0, 1.5, 3.0, 4.5, 6.0, 7.5)
    formats: tuple[str, ...] = ("gaussian", "16qam", "64qam")
    random_links: int = 10
    replays: int = 3  # episodes of FiberWDM-v0

    def channels(self, count: int, power_dbm: float, format: str = "16qam") -> list[WDMChannel]:
        """75 GHz apart at 64 GBd, and in proportion at other rates."""
        rate = self.symbol_rate_gbd
        return comb(count, rate * 75 / 64, symbol_rate_gbd=rate, power_dbm=power_dbm, format=format)


FULL = Size()
QUICK = Size(32.0, 1024, (-4.5, -2.0, 0.5, 3.0), ("gaussian", "16qam"), random_links=2, replays=0)


def model_snr_db(spans: list[Span], channels: list[WDMChannel], coherent: bool = False) -> np.ndarray:
    """Each channel's SNR by the Gaussian-noise model."""
    settings = [(each.frequency_thz, each.symbol_rate_gbd, each.power_dbm) for each in channels]
    return gsnr_db(spans, *np.transpose(settings), coherent=coherent)


def sweep(size: Size, count: int, format: str, power_dbm: float, noise: bool = True) -> dict[str, np.ndarray]:
    """The middle channel's SNR and GMI at each depth. Every power and depth sees the same data and noise."""
    signal = send(SPANS, size.channels(count, power_dbm, format), size.symbols, amplifier_noise=noise)
    found = [CoherentReceiver(depth).receive(signal, SPANS, only=[count // 2])[0] for depth in DEPTHS]
    return {name: np.array([getattr(each, name) for each in found]) for name in ("snr_db", "gmi_bits")}


def peak(powers_dbm: np.ndarray, snr_db: np.ndarray) -> tuple[float, float]:
    """The best power and its SNR, from a parabola through the three highest points."""
    top = np.argsort(snr_db)[-3:]
    fine = np.linspace(powers_dbm[top].min(), powers_dbm[top].max(), 301)
    curve = np.polyval(np.polyfit(powers_dbm[top], snr_db[top], 2), fine)
    return float(fine[curve.argmax()]), float(curve.max())


def random_link(seed: int, size: Size) -> tuple[list[Span], list[WDMChannel]]:
    """Five to twelve unequal spans, and Gaussian channels within 2 dB of the model's best common power."""
    rng = np.random.default_rng(seed)
    lows, highs = (60, 0.17, -27, 0.8, 4.5), (110, 0.23, -17, 1.4, 6.5)
    spans = [Span(*rng.uniform(lows, highs)) for _ in range(rng.integers(5, 13))]
    rate, count = min(size.symbol_rate_gbd, rng.choice([32, 48, 64])), int(rng.integers(3, 6))
    even = comb(count, rate * rng.uniform(1.1, 1.6), symbol_rate_gbd=rate, format="gaussian")
    offsets_db = rng.uniform(-2, 2, count)

    def at(dbm: float) -> list[WDMChannel]:
        return [replace(each, power_dbm=dbm + offset) for each, offset in zip(even, offsets_db, strict=True)]

    return spans, at(minimize_scalar(lambda dbm: -model_snr_db(spans, at(dbm)).mean(), bounds=(-15, 15)).x)


def random_link_snr_db(seed: int, size: Size) -> dict[str, np.ndarray]:
    """Each channel's SNR on a random link by the split step, with Gaussian symbols and with 16-QAM."""
    spans, channels = random_link(seed, size)
    snr_db = {}
    for format in ("gaussian", "16qam"):
        found = simulate(spans, [replace(each, format=format) for each in channels], None, size.symbols, seed)
        snr_db[format] = np.array([each.snr_db for each in found])
    return snr_db


def perceptor_errors(size: Size, power_dbm: float, transceiver_snr_db: float | None) -> dict[str, np.ndarray]:
    """Bit error rates of 16-QAM, block by block. Perceptors train on one seed, and meet another."""
    channels, receiver = (
        size.channels(CHANNELS, power_dbm),
        CoherentReceiver(transceiver_snr_db=transceiver_snr_db),
    )
    runs = [simulate(SPANS, channels, receiver, size.symbols, seed) for seed in (1, 2)]
    (train_sent, train), (sent, test) = (
        [np.concatenate([getattr(each, name) for each in run]) for name in ("sent", "received")]
        for run in runs
    )
    decisions = {name: make().fit(train, train_sent).predict(test) for name, make in PERCEPTORS.items()}
    decisions["nearest"] = np.abs(test[..., None] - Format().symbols(np.arange(16))).argmin(axis=-1)
    blocks = sent.shape[1] // _BLOCKS
    wrong = {name: np.bitwise_count(sent ^ each)[:, : blocks * _BLOCKS] for name, each in decisions.items()}
    # Both polarisations of a channel meet the same interference, so they share a block.
    return {
        name: each.reshape(-1, 2, _BLOCKS, blocks).mean(axis=(1, 3)).ravel() / 4
        for name, each in wrong.items()
    }

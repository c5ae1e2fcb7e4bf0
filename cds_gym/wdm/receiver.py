"""A coherent receiver: channel selection, dispersion or backpropagation, a matched filter and the phase."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cds_gym._support.checks import number, whole
from cds_gym._support.threads import thread_map
from cds_gym.fiber.formats import as_format
from cds_gym.fiber.link import Link, Span, spans_of
from cds_gym.fiber.metrics import align, quality
from cds_gym.fiber.solver.dispersion import Dispersion, dispersion_phase
from cds_gym.fiber.solver.propagation import MAX_STEPS, backpropagate, step_dispersion
from cds_gym.wdm.channels import MAX_CHANNELS
from cds_gym.wdm.transmitter import Signal, Slot, slot


@dataclass(frozen=True, eq=False)
class Reception:
    """A channel's figures over both polarisations, what it `sent`, and the `received` symbols, scaled."""

    snr_db: float
    ber: float
    gmi_bits: float
    sent: np.ndarray
    received: np.ndarray


@dataclass(frozen=True)
class CoherentReceiver:
    """At `depth` 0 it undoes dispersion alone. Otherwise it backpropagates with that many steps a span.

    Backpropagation takes in the channel's own band, and that of as many `neighbours` on each side. The
    transceivers add white noise at `transceiver_snr_db`.
    """

    depth: int = 0
    neighbours: int = 0
    transceiver_snr_db: float | None = None

    def __post_init__(self) -> None:
        whole("depth", self.depth, 0, MAX_STEPS)
        whole("neighbours", self.neighbours, 0, MAX_CHANNELS)
        if self.transceiver_snr_db is not None:
            number("transceiver_snr_db", self.transceiver_snr_db, -10, 100)

    def receive(
        self, signal: Signal, link: Link | Sequence[Span], seed: int = 0, only: Sequence[int] | None = None
    ) -> list[Reception]:
        """Each channel of a `signal` that has crossed `link`, or `only` those at these places in its list."""
        from scipy import fft

        spans = [span.at(signal.carrier_thz) for span in spans_of(link)]
        count, samples = len(signal.channels), signal.field.shape[-1]
        chosen = range(count) if only is None else [whole("each of only", at, 0, count - 1) for at in only]
        seed = whole("seed", seed, 0, 2**128)
        spectrum = fft.fft(signal.field, norm="forward") * _response(
            spans, signal.sample_rate_hz, samples, -1
        )

        def one(index: int) -> Reception:
            sent, format = signal.sent[index], as_format(signal.channels[index].format)
            received = self._symbols(signal, spans, spectrum, index)
            if self.transceiver_snr_db is not None:
                noise = np.random.default_rng([seed, index, 1]).normal(size=(*sent.shape, 2)) @ [1, 1j]
                received = received + noise * math.sqrt(10 ** (-self.transceiver_snr_db / 10) / 2)
            return Reception(*quality(sent, received, format), sent, received)

        return thread_map(one, chosen)

    def _symbols(self, signal: Signal, spans: list[Span], spectrum: np.ndarray, index: int) -> np.ndarray:
        """From a `spectrum` whose dispersion is undone."""
        seconds = spectrum.shape[1] / signal.sample_rate_hz
        place = slot(signal.channels[index], signal.carrier_thz, seconds)
        sent = as_format(signal.channels[index].format).symbols(signal.sent[index])
        linear = align(sent, _matched(spectrum, place.centre, place))
        if not self.depth or not spans:
            return linear

        ordered = sorted(signal.channels, key=lambda channel: channel.frequency_thz)
        at = ordered.index(signal.channels[index])
        ends = ordered[min(at + self.neighbours, len(ordered) - 1)], ordered[max(at - self.neighbours, 0)]
        low, high = (slot(channel, signal.carrier_thz, seconds) for channel in ends)
        bins = np.arange(low.centre + low.offsets[0], high.centre + high.offsets[-1] + 1)
        middle = int(bins[len(bins) // 2])
        band = np.zeros((2, 1 << (2 * len(bins) - 1).bit_length()), np.complex64)
        band[:, bins - middle] = spectrum[:, bins % spectrum.shape[1]]
        tuned = [span.at(signal.carrier_thz - middle / seconds / 1e12) for span in spans]
        without_kerr = _backpropagator(band, band.shape[1] / seconds, tuned, self.depth)

        def undone(share: float) -> np.ndarray:
            return align(sent, _matched(without_kerr(share), place.centre - middle, place))

        def error(symbols: np.ndarray) -> float:
            return float(np.mean(np.abs(symbols - sent) ** 2))

        # Few steps do best with part of the Kerr effect. Like the phase, that one number is fitted.
        tried = [linear, undone(0.5), undone(1.0)]
        shares, parabola = np.linspace(0, 1.25, 126), np.polyfit([0, 0.5, 1], list(map(error, tried)), 2)
        return min(*tried, undone(float(shares[np.polyval(parabola, shares).argmin()])), key=error)


def _response(spans: Sequence[Span], clock_hz: float, samples: int, share: float | np.ndarray) -> np.ndarray:
    """The dispersion of a `share` of each span, at each bin."""
    whole_spans = np.reshape([step_dispersion(span, span.length_km, clock_hz) for span in spans], (-1, 2))
    total = Dispersion(*(whole_spans.T * share).sum(axis=1))
    return np.exp(1j * dispersion_phase(total, 2 * np.pi * np.fft.fftfreq(samples))).astype(np.complex64)


def _backpropagator(
    band: np.ndarray, clock_hz: float, spans: list[Span], depth: int
) -> Callable[[float], np.ndarray]:
    """For a spectrum without its dispersion, the function that also takes out a share of the Kerr effect.

    The solver turns the phase in the middle of a step, but the power is at its start. Moving all steps by the
    mean distance between the two is what makes one or two steps a span work.
    """
    from scipy import fft

    early = np.array([_centre_of_power(span.alpha_per_km * span.length_km / depth) for span in spans])
    shift = _response(spans, clock_hz, band.shape[1], (0.5 - early) / depth / len(spans))
    field = fft.ifft(band * _response(spans, clock_hz, band.shape[1], 1) * shift.conj(), norm="forward")

    def without(share: float) -> np.ndarray:
        weakened = [replace(span, gamma_per_w_km=min(share * span.gamma_per_w_km, 1000)) for span in spans]
        return (
            fft.fft(backpropagate(field, clock_hz, weakened, depth, polarizations=2), norm="forward") * shift
        )

    return without


def _centre_of_power(loss_nepers: float) -> float:
    """The mean position of exp(−loss·z), for z from 0 to 1."""
    return 1 / loss_nepers - 1 / math.expm1(loss_nepers) if loss_nepers > 1e-6 else 0.5


def _matched(spectrum: np.ndarray, centre: int, place: Slot) -> np.ndarray:
    """Filter, and keep one sample a symbol, which folds the skirts onto the band."""
    from scipy import fft

    folded = np.zeros((place.symbols, 2), complex)
    filtered = spectrum[:, (centre + place.offsets) % spectrum.shape[1]] * place.pulse
    np.add.at(folded, place.offsets % place.symbols, filtered.T)
    return fft.ifft(folded.T)

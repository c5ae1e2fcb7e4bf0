"""Periodic fields held where the split-step loop works on them: in the fused filter's layout, or in torch.

`spread` is a dispersion in units of the clock: β2·length·(sample rate)².
"""

from functools import lru_cache
from typing import Any

import numpy as np

from cds_gym.fiber.solver.butterflies import FLOATS, WIDTH
from cds_gym.fiber.solver.fused import pack, split_steps, unpack
from cds_gym.fiber.solver.gaussian import add_gaussian

_SHORTEST = 4 * WIDTH
_CACHE_LINE_BYTES = 64


def dispersion_response(samples: int, spread: float) -> np.ndarray:
    """The fibre's all-pass response exp(j·β2·length·ω²/2) at each bin of an FFT."""
    return np.exp(0.5j * spread * (2 * np.pi * np.fft.fftfreq(samples)) ** 2)


def disperse(fields: np.ndarray, spread: float) -> np.ndarray:
    """Pass periodic fields [count, samples] through dispersion alone."""
    held = FusedFields(fields)
    held.step(np.zeros(1), spread)
    return held.read()


class FusedFields:
    """Fields [count, samples] on the CPU.

    A length that is not a power of two is padded with zeros to one at least twice as long, and the
    impulse response is laid out for negative and positive lags: the periodic convolution is still exact.
    """

    def __init__(self, fields: np.ndarray) -> None:
        count, self._samples = fields.shape
        self._inside = _inside(self._samples)
        self._data = _aligned_zeros(count, 2 * _transform_size(self._samples))
        pack(np.require(fields, np.complex64, ["C", "W"]), self._data)

    def step(self, phases: np.ndarray, spread: float) -> None:
        """For each of `phases`, rotate every sample x by phase·|x|² and then disperse by `spread`."""
        twiddles, response = _twiddles(self._data.shape[1] // 2), _response(self._samples, spread)
        split_steps(self._data, self._inside, phases.astype(np.float32), twiddles, response)

    def add_noise(self, deviation: float, keys: np.ndarray, draw: int) -> None:
        """Add white noise of this `deviation` in I and in Q, from each field's own stream."""
        add_gaussian(self._data, len(self._inside) // 2, deviation, keys, draw)

    def read(self) -> np.ndarray:
        """The fields as they now are."""
        fields = np.empty((len(self._data), self._samples), np.complex64)
        unpack(self._data, fields)
        return fields


class TorchFields:
    """The same operations through the library's FFT, on any device that torch has."""

    def __init__(self, fields: np.ndarray, device: Any) -> None:
        import torch

        self._torch = torch
        self._data = torch.tensor(np.ascontiguousarray(fields, np.complex64), device=device)
        self._responses: dict[float, Any] = {}

    def step(self, phases: np.ndarray, spread: float) -> None:
        torch, data = self._torch, self._data
        if spread not in self._responses:
            response = dispersion_response(data.shape[1], spread).astype(np.complex64)
            self._responses[spread] = torch.tensor(response, device=data.device)
        for phase in phases.tolist():
            angle = (data.real.square() + data.imag.square()) * phase
            data = data * torch.complex(angle.cos(), angle.sin())
            data = torch.fft.ifft(torch.fft.fft(data) * self._responses[spread])
        self._data = data

    def add_noise(self, deviation: float, keys: np.ndarray, draw: int) -> None:
        torch, data = self._torch, self._data
        seed = np.random.SeedSequence([*keys.tolist(), draw]).generate_state(1, np.uint64).item()
        generator = torch.Generator(data.device).manual_seed(seed)
        noise = torch.randn((*data.shape, 2), generator=generator, device=data.device, dtype=torch.float32)
        self._data = data + deviation * torch.view_as_complex(noise)

    def read(self) -> np.ndarray:
        return self._data.cpu().numpy()


def _transform_size(samples: int) -> int:
    if samples >= _SHORTEST and samples.bit_count() == 1:
        return samples
    return max(_SHORTEST, 1 << (2 * samples - 2).bit_length())


def _aligned_zeros(rows: int, columns: int) -> np.ndarray:
    spare = np.zeros(rows * columns + _CACHE_LINE_BYTES // 4, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE_BYTES // 4
    return spare[start : start + rows * columns].reshape(rows, columns)


@lru_cache(maxsize=4)
def _inside(samples: int) -> np.ndarray:
    inside = np.zeros((1, -(-samples // WIDTH) * FLOATS), np.float32)
    pack(np.full((1, samples), 1 + 1j, np.complex64), inside)
    return inside[0]


def _bit_reversed(count: int) -> np.ndarray:
    order = np.zeros(1, np.intp)
    while len(order) < count:
        order = np.concatenate([2 * order, 2 * order + 1])
    return order


@lru_cache(maxsize=4)
def _roots(size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each node of two samples, modulo z² − s², its root s and the FFT bin that lies there."""
    order = _bit_reversed(size // 2)
    return np.exp(2j * np.pi * order / size).astype(np.complex64), -order


@lru_cache(maxsize=4)
def _twiddles(size: int) -> np.ndarray:
    nodes = size // WIDTH
    turns = _bit_reversed(nodes).reshape(-1, 1, 4) / (4 * nodes) * np.arange(1, 4)[:, None]
    table = _aligned_zeros(1, 6 * nodes).reshape(-1, 3, 2, 4)
    table[:, :, 0], table[:, :, 1] = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
    return table.ravel()


@lru_cache(maxsize=6)
def _response(samples: int, spread: float) -> np.ndarray:
    """The filter as `butterflies.filter_pairs` reads it, with the inverse transform's scale."""
    size, response = _transform_size(samples), dispersion_response(samples, spread)
    if size != samples:
        taps = np.fft.ifft(response)
        response = np.fft.fft(np.concatenate([taps, np.zeros(size - 2 * samples + 1), taps[1:]]))
    roots, bins = _roots(size)
    here, opposite = response[bins] / size, response[bins + size // 2] / size
    direct, cross = here + opposite, here - opposite
    table = _aligned_zeros(size // WIDTH, FLOATS + WIDTH).reshape(-1, 4, 6, 4)
    for real_row, imag_row, values in ((0, 1, direct), (2, 4, cross * roots), (3, 5, cross * roots.conj())):
        by_vector = values.reshape(-1, 4, 4).swapaxes(1, 2)
        table[:, :, real_row], table[:, :, imag_row] = by_vector.real, by_vector.imag
    return table.ravel()

"""Periodic fields on an NVIDIA GPU: the Kerr step is one Triton kernel, and a span's steps are one graph.

A step is four short kernels, and launching them from Python takes longer than they run. A CUDA graph replays
the launches without Python. Graphs hold addresses, so they are kept with their buffers, for each thread.
"""

import threading

import numpy as np
import torch
import triton
import triton.language as tl

from cds_gym.fiber.solver.dispersion import Dispersion
from cds_gym.fiber.solver.torch_fields import TorchFields

_BLOCK = 512
_GRAPH_STEPS = 64  # at most, in one graph
_GRAPH_SAMPLES = 1 << 22  # past this, launches cost nothing beside the kernels
_KEPT_SHAPES = 4


@triton.jit
def _turn(data, phases, samples, POLARIZATIONS: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    """Turn a block of one field by phases[0]·power, in place. Triton reads annotations as its own types."""
    blocks = tl.cdiv(samples, BLOCK)
    field, block = tl.program_id(0) // blocks, tl.program_id(0) % blocks
    floats = block * 2 * BLOCK + tl.arange(0, 2 * BLOCK)
    inside = floats < 2 * samples
    x_at = data + field * POLARIZATIONS * 2 * samples + floats
    x_real, x_imag = tl.split(tl.load(x_at, inside).reshape(BLOCK, 2))
    power = x_real * x_real + x_imag * x_imag
    if POLARIZATIONS == 2:
        y_real, y_imag = tl.split(tl.load(x_at + 2 * samples, inside).reshape(BLOCK, 2))
        power += y_real * y_real + y_imag * y_imag
    angle = power * tl.load(phases)
    cos, sin = tl.cos(angle), tl.sin(angle)
    tl.store(x_at, tl.interleave(x_real * cos - x_imag * sin, x_real * sin + x_imag * cos), inside)
    if POLARIZATIONS == 2:
        turned = tl.interleave(y_real * cos - y_imag * sin, y_real * sin + y_imag * cos)
        tl.store(x_at + 2 * samples, turned, inside)


@triton.jit
def _multiply(data, response, samples, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    """Multiply a block of one spectrum by the response, in place."""
    blocks = tl.cdiv(samples, BLOCK)
    row, block = tl.program_id(0) // blocks, tl.program_id(0) % blocks
    floats = block * 2 * BLOCK + tl.arange(0, 2 * BLOCK)
    inside = floats < 2 * samples
    at = data + row * 2 * samples + floats
    real, imag = tl.split(tl.load(at, inside).reshape(BLOCK, 2))
    cos, sin = tl.split(tl.load(response + floats, inside).reshape(BLOCK, 2))
    tl.store(at, tl.interleave(real * cos - imag * sin, real * sin + imag * cos), inside)


def _steps(data: torch.Tensor, phases: torch.Tensor, response: torch.Tensor) -> torch.Tensor:
    """Overwrites `data`."""
    count, polarizations, samples = data.shape
    blocks = count * triton.cdiv(samples, _BLOCK)
    for phase in phases:
        _turn[blocks,](torch.view_as_real(data), phase, samples, polarizations, _BLOCK)
        data = torch.fft.fft(data)
        _multiply[blocks * polarizations,](
            torch.view_as_real(data), torch.view_as_real(response), samples, _BLOCK
        )
        data = torch.fft.ifft(data, norm="forward")
    return data


class _Graphs:
    """The buffers for fields of one shape, and a graph over them for each number of steps."""

    def __init__(self, like: torch.Tensor) -> None:
        self._data, self._response = torch.zeros_like(like), torch.zeros_like(like[0, 0])
        self._phases = torch.zeros(_GRAPH_STEPS, dtype=torch.float32, device=like.device)
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def steps(self, data: torch.Tensor, phases: torch.Tensor, response: torch.Tensor) -> torch.Tensor:
        self._data.copy_(data)
        self._response.copy_(response)
        for start in range(0, len(phases), _GRAPH_STEPS):
            run = phases[start : start + _GRAPH_STEPS]
            self._phases[: len(run)] = run
            if len(run) not in self._graphs:
                self._graphs[len(run)] = self._capture(len(run))
            self._graphs[len(run)].replay()
        return self._data

    def _capture(self, steps: int) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                self._data.copy_(_steps(self._data, self._phases[:steps], self._response))
            finally:
                graph.capture_end()
        return graph


class _Kept(threading.local):
    def __init__(self) -> None:
        self.graphs: dict[object, _Graphs] = {}


_KEPT = _Kept()


class CudaFields(TorchFields):
    """`TorchFields` without gradients, and several times as fast."""

    def __init__(self, fields: torch.Tensor, keys: np.ndarray | None = None) -> None:
        super().__init__(fields.clone(memory_format=torch.contiguous_format), keys)
        with torch.cuda.device(fields.device):
            self._steps = _graphs_for(self._data).steps if fields.numel() <= _GRAPH_SAMPLES else _steps

    def step(self, phases: np.ndarray, dispersion: Dispersion) -> None:
        on_device = torch.from_numpy(phases.astype(np.float32)).to(self._data.device, non_blocking=True)
        with torch.cuda.device(self._data.device):
            self._data = self._steps(self._data, on_device, self._response(dispersion))

    def read(self) -> torch.Tensor:
        return self._data.clone()  # the graphs' buffer serves the next call


def _graphs_for(fields: torch.Tensor) -> _Graphs:
    """A step on scratch data compiles the kernels and plans the FFT, which a capture cannot do."""
    plans, kept = torch.backends.cuda.cufft_plan_cache[fields.device], _KEPT.graphs
    before = plans.size
    _steps(fields.clone(), torch.zeros(1, dtype=torch.float32, device=fields.device), fields[0, 0])
    key = fields.shape, fields.device, torch.cuda.current_stream()
    graphs = kept.pop(key, None)
    if graphs is None or plans.size != before or before == plans.max_size:  # its plan may have been freed
        graphs = _Graphs(fields)
    kept[key] = graphs
    if len(kept) > _KEPT_SHAPES:
        del kept[next(iter(kept))]
    return graphs

"""Periodic fields on any device that torch has, filtered through its FFT."""

import math

import numpy as np
import torch

from cds_gym.fiber.solver.dispersion import Dispersion, dispersion_phase


class TorchFields:
    """The operations of `FusedFields` on a complex64 tensor. Gradients flow through them."""

    def __init__(self, fields: torch.Tensor, keys: np.ndarray | None = None) -> None:
        self._data = fields
        self._filter: tuple[Dispersion, torch.Tensor] | None = None
        if keys is not None:
            self._generator = torch.Generator(fields.device).manual_seed(int(keys[0]))

    def step(self, phases: np.ndarray, dispersion: Dispersion) -> None:
        data, response = self._data, self._response(dispersion)
        for phase in phases.tolist():
            angle = (data.real.square() + data.imag.square()).sum(dim=1, keepdim=True) * phase
            data = data * torch.complex(angle.cos(), angle.sin())
            data = torch.fft.ifft(torch.fft.fft(data) * response, norm="forward")
        self._data = data

    def add_noise(self, deviation: float) -> None:
        data = self._data
        noise = torch.randn(data.shape, generator=self._generator, device=data.device, dtype=data.dtype)
        self._data = data.add(noise, alpha=deviation * math.sqrt(2))

    def read(self) -> torch.Tensor:
        return self._data

    def _response(self, dispersion: Dispersion) -> torch.Tensor:
        """With the inverse transform's scale. The phase needs float64, which not every device has."""
        if self._filter is None or self._filter[0] != dispersion:
            samples, device = self._data.shape[-1], self._data.device
            where = device if device.type == "cuda" else "cpu"
            omega = torch.fft.fftfreq(samples, 0.5 / math.pi, dtype=torch.float64, device=where)
            response = torch.exp(1j * dispersion_phase(dispersion, omega)) / samples
            self._filter = dispersion, response.to(torch.complex64).to(device)
        return self._filter[1]


def working_device(device: object) -> torch.device:
    """The torch device of this name, if it works here."""
    try:
        probe = torch.zeros(1, device=device)  # type: ignore[call-overload]
        probe.cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:  # torch raises each of these
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"device must be None or a torch device that works here, not {device!r}: {reason}"
        ) from error
    return probe.device

"""A user's fields: checked, cut into chunks, and held where each chunk is solved."""

import copy
import logging
import math
import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from cds_gym._support import threads
from cds_gym._support.checks import whole
from cds_gym.fiber.solver.fields import FusedFields

if TYPE_CHECKING:
    from cds_gym.fiber.solver.torch_fields import TorchFields

    Fields = FusedFields | TorchFields

MAX_SAMPLES = 1 << 24  # in one polarisation of one field
MAX_BATCH_SAMPLES = 1 << 31
MAX_AMPLITUDE = 1e6  # √W
_SHORT_FIELD, _LONG_FIELD = 64, 1 << 16
_CPU_CHUNK_SAMPLES, _TORCH_CHUNK_SAMPLES = 1 << 15, 1 << 24


class Batch:
    """Fields [..., samples] or [..., 2, samples], as an array or a tensor."""

    def __init__(self, field: Any, polarizations: int, device: object) -> None:
        self._is_tensor = "torch" in sys.modules and isinstance(field, sys.modules["torch"].Tensor)
        if not self._is_tensor:
            field = np.asarray(field)
            if field.dtype.kind not in "iufc":
                raise ValueError(f"field must hold numbers, not {field.dtype}")
        elif device is None and (field.device.type != "cpu" or field.requires_grad):
            device = field.device
        self._shape = _checked_shape(tuple(field.shape), polarizations)
        self._fields = field.reshape(-1, polarizations, self._shape[-1])
        self._device = None
        if device is not None:
            from cds_gym.fiber.solver.torch_fields import working_device

            self._device = working_device(device)
        # The first chunk is checked as it is solved, which spares most batches a second trip to the GPU.
        self._over(lambda chunk: len(self._load(chunk)), self._chunks()[1:])

    @property
    def streams(self) -> int:
        """How many independent noises the fields need."""
        return math.prod(self._shape[:-1])

    def hardest(self) -> "Batch":
        """The field of most peak power times mean square bandwidth, which a step's error grows with."""

        def difficulty(chunk: slice) -> np.ndarray:
            fields = _on_host(self._load(chunk)).astype(complex)
            power = (np.abs(fields) ** 2).sum(axis=1)
            change = (np.abs(fields - np.roll(fields, 1, axis=2)) ** 2).sum(axis=(1, 2))
            return power.max(axis=1) * change / np.maximum(power.sum(axis=1), np.finfo(float).tiny)

        at = np.concatenate(self._over(difficulty, self._chunks())).argmax() if len(self._fields) > 1 else 0
        one = copy.copy(self)
        one._fields = _on_host(self._load(slice(at, at + 1)))
        one._shape, one._is_tensor = one._fields.shape, False
        return one

    def solved(self, solve: Callable[["Fields"], None], keys: np.ndarray | None = None) -> Any:
        """The fields after `solve`, in the shape and kind that they came in."""
        polarizations, chunks = self._fields.shape[1], self._chunks()

        def result(chunk: slice) -> Any:
            own = None if keys is None else keys[chunk.start * polarizations : chunk.stop * polarizations]
            fields = self._load(chunk)
            held = (FusedFields if self._device is None else _torch_holder(fields))(fields, own)
            solve(held)
            if self._is_tensor:
                return sys.modules["torch"].as_tensor(held.read(), device=self._fields.device)
            return _on_host(held.read())

        if len(chunks) == 1:
            return result(chunks[0]).reshape(self._shape)
        if self._is_tensor:
            return sys.modules["torch"].cat(self._over(result, chunks)).reshape(self._shape)
        out = np.empty(self._fields.shape, np.complex64)
        self._over(lambda chunk: np.copyto(out[chunk], result(chunk)), chunks)
        return out.reshape(self._shape)

    def _chunks(self) -> list[slice]:
        count, polarizations, samples = self._fields.shape
        limit = _CPU_CHUNK_SAMPLES if self._device is None else _TORCH_CHUNK_SAMPLES
        size = max(1, limit // (polarizations * samples))
        return [slice(start, start + size) for start in range(0, count, size)]

    def _over(self, work: Callable[[slice], Any], chunks: list[slice]) -> list[Any]:
        """A thread for each chunk, while there are enough. The rest go in turn, and share the threads."""
        if self._device is not None:
            spread = 0
        elif math.prod(self._fields.shape[1:]) < _LONG_FIELD:
            spread = len(chunks)
        else:
            spread = len(chunks) - len(chunks) % threads.thread_count()
        return [*threads.thread_map(work, chunks[:spread]), *map(work, chunks[spread:])]

    def _load(self, chunk: slice) -> Any:
        fields = self._fields[chunk]
        if self._device is None or not self._is_tensor:
            with np.errstate(over="ignore"):
                fields = np.require(_on_host(fields), np.complex64, ["C", "W"])
        if self._device is not None:
            torch = sys.modules["torch"]
            fields = torch.as_tensor(fields).to(self._device, torch.complex64).resolve_conj()
        parts = fields.view(np.float32) if self._device is None else fields  # spares the CPU a square root
        if not abs(parts).max() <= MAX_AMPLITUDE:
            raise ValueError(f"field must hold finite numbers no larger than {MAX_AMPLITUDE:g} √W")
        return fields


def _checked_shape(shape: tuple[int, ...], polarizations: int) -> tuple[int, ...]:
    wanted = "[..., 2, samples]" if polarizations == 2 else "[..., samples]"
    if not shape or 0 in shape or (polarizations == 2 and shape[-2:-1] != (2,)):
        raise ValueError(f"field must have the shape {wanted}, with time along the last axis, not {shape}")
    if shape[-1] < _SHORT_FIELD and max(shape) > max(16, 2 * shape[-1]):
        raise ValueError(
            f"field has the shape {shape}, which looks like columns: transpose it to {wanted}. "
            f"If each field has only {shape[-1]} samples, pass at most 16 at a time"
        )
    whole("the number of samples in a field", shape[-1], 1, MAX_SAMPLES)
    whole("the number of samples in all fields", math.prod(shape), 1, MAX_BATCH_SAMPLES)
    return shape


def _on_host(fields: Any) -> np.ndarray:
    if isinstance(fields, np.ndarray):
        return fields
    out = np.full(fields.shape, 0, np.complex64)  # maps the pages while the GPU is still at work
    sys.modules["torch"].from_numpy(out).copy_(fields.detach())
    return out


def _torch_holder(fields: Any) -> Any:
    from cds_gym.fiber.solver.torch_fields import TorchFields

    return (fields.is_cuda and not fields.requires_grad and _cuda_holder(fields.device)) or TorchFields


@cache
def _cuda_holder(device: Any) -> Any:
    """`CudaFields`, if its kernels run here. Triton needs Linux, a C compiler and a recent GPU."""
    try:
        from cds_gym.fiber.solver.cuda_fields import CudaFields

        CudaFields(sys.modules["torch"].zeros(1, 2, 64, device=device).cfloat())
    except Exception as error:  # Triton's failures share no narrower class
        logging.getLogger(__name__).warning("Propagating in plain torch, which is slower: %r", error)
        return None
    return CudaFields

"""Symmetric split-step solution of A_z = −(α/2)·A − j(β2/2)·A_tt + jγ|A|²·A, forwards and backwards."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cds_gym._support.checks import number, whole
from cds_gym._support.threads import thread_map
from cds_gym.fiber.link import Link, check_link
from cds_gym.fiber.solver.fields import FusedFields, TorchFields
from cds_gym.fiber.solver.gaussian import random_keys

MAX_SAMPLES = 1 << 24  # in one field
MAX_BATCH_SAMPLES = 1 << 31
MAX_AMPLITUDE = 1e6  # √W
MAX_STEPS = 1_000_000
ERROR_BOUND_DB = -40.0
_MARGIN_DB = 3.0  # for the finer run's own error, and for fields other than the one tried
_MOST_CHOSEN_STEPS = 8191
_CPU_CHUNK_SAMPLES, _TORCH_CHUNK_SAMPLES = 1 << 15, 1 << 24

Fields = FusedFields | TorchFields


def propagate(
    field: ArrayLike,
    sample_rate_hz: float,
    link: Link,
    steps_per_span: int | None = None,
    rng: np.random.Generator | None = None,
    *,
    device: str | None = None,
) -> np.ndarray:
    """The periodic fields [..., samples], in √W, after the link's last amplifier, as complex64.

    With no `rng` the amplifiers add no noise. With no `steps_per_span`, `choose_steps` finds it. `device`
    names a torch device, such as "cuda"; by default the compiled filter runs on all cores.
    """
    return _solve(field, sample_rate_hz, link, steps_per_span, rng, device, direction=1)


def backpropagate(
    field: ArrayLike,
    sample_rate_hz: float,
    link: Link,
    steps_per_span: int | None = None,
    *,
    device: str | None = None,
) -> np.ndarray:
    """Digital backpropagation: the inverse of `propagate` without noise, with the same arguments."""
    return _solve(field, sample_rate_hz, link, steps_per_span, None, device, direction=-1)


def choose_steps(solve: Callable[[int], np.ndarray], bisections: int = 0) -> int:
    """A step count for each span that keeps the error of `solve(steps)` under `ERROR_BOUND_DB`.

    The count grows until a run agrees with one of twice as many steps and one more, which shares none of
    its false resonances. Each of the `bisections` then costs a run, and may find a smaller count.
    """

    def agrees(coarse: np.ndarray, fine: np.ndarray) -> bool:
        allowed = 10 ** ((ERROR_BOUND_DB - _MARGIN_DB) / 20) * np.linalg.norm(fine.astype(complex))
        return bool(np.linalg.norm((coarse - fine).astype(complex)) <= allowed)

    too_few, enough = 0, 3
    coarse, fine = solve(enough), solve(2 * enough + 1)
    while not agrees(coarse, fine):
        too_few, enough = enough, 2 * enough + 1
        if enough > _MOST_CHOSEN_STEPS:
            raise ValueError(
                f"{too_few:,} steps for each span leave an error over {ERROR_BOUND_DB:g} dB: "
                "lower the power (fields are in √W), or give steps_per_span"
            )
        coarse, fine = fine, solve(2 * enough + 1)
    for _ in range(bisections):
        middle = (too_few + enough + 1) // 2
        too_few, enough = (too_few, middle) if agrees(solve(middle), fine) else (middle, enough)
    return enough


def _solve(
    field: ArrayLike,
    sample_rate_hz: float,
    link: Link,
    steps: int | None,
    rng: np.random.Generator | None,
    device: str | None,
    direction: int,
) -> np.ndarray:
    check_link(link)
    clock = number("sample_rate_hz", sample_rate_hz, 1, 1e16)
    steps = None if steps is None else whole("steps_per_span", steps, 1, MAX_STEPS)
    hold = FusedFields if device is None else partial(TorchFields, device=_checked_device(device))
    field = _checked_field(field)
    rows = field.reshape(-1, field.shape[-1])
    keys = None if rng is None else random_keys(rng, len(rows))
    per_chunk = max(1, (_CPU_CHUNK_SAMPLES if device is None else _TORCH_CHUNK_SAMPLES) // rows.shape[1])
    chunks = [slice(start, start + per_chunk) for start in range(0, len(rows), per_chunk)]
    if not all(np.abs(rows[chunk]).max() <= MAX_AMPLITUDE for chunk in chunks):
        raise ValueError(f"field must hold finite numbers no larger than {MAX_AMPLITUDE:g} √W")
    if steps is None:
        hardest = rows[None, np.concatenate([_difficulty(rows[chunk]) for chunk in chunks]).argmax()]
        steps = choose_steps(lambda count: _split_step(hold(hardest), clock, link, count, None, direction))
    out = np.empty(rows.shape, np.complex64)

    def run(chunk: slice) -> None:
        own_keys = None if keys is None else keys[chunk]
        out[chunk] = _split_step(hold(rows[chunk]), clock, link, steps, own_keys, direction)

    if device is None:
        thread_map(run, chunks)
    else:
        list(map(run, chunks))
    return out.reshape(field.shape)


def _split_step(
    fields: Fields, clock: float, link: Link, steps: int, keys: np.ndarray | None, direction: int
) -> np.ndarray:
    """The one loop. Loss and gain are folded into each step's Kerr phase, so the filter is all-pass."""
    step_km = link.span_km / steps
    spread = direction * link.beta2_s2_per_km * step_km * clock**2
    effective_km = link.effective_km(step_km) * np.exp(-link.alpha_per_km * step_km * np.arange(steps))
    phases = direction * link.gamma_per_w_km * effective_km[::direction]
    deviation = math.sqrt(link.amplifier_noise_w_per_hz * clock / 2)
    for span in range(link.spans):
        if span == 0:
            fields.step(np.zeros(1), spread / 2)
        if span < link.spans - 1:
            fields.step(phases, spread)
        else:
            fields.step(phases[:-1], spread)
            fields.step(phases[-1:], spread / 2)
        # The field is half a step into the next span by now, and dispersion leaves white noise as it is.
        if keys is not None:
            fields.add_noise(deviation, keys, span)
    return fields.read()


def _difficulty(rows: np.ndarray) -> np.ndarray:
    """Peak power times mean square bandwidth: what the error of a step grows with."""
    rows = rows.astype(complex)
    power = np.abs(rows) ** 2
    change = np.abs(rows - np.roll(rows, 1, axis=1)) ** 2
    return power.max(axis=1) * change.sum(axis=1) / np.maximum(power.sum(axis=1), np.finfo(float).tiny)


def _checked_field(field: ArrayLike) -> np.ndarray:
    field = np.asarray(field)
    if field.dtype.kind not in "iufc" or not field.ndim or not field.size:
        raise ValueError(f"field must be numbers of shape [..., samples], not {field.dtype} of {field.shape}")
    whole("the number of samples in a field", field.shape[-1], 1, MAX_SAMPLES)
    whole("the number of samples in all fields", field.size, 1, MAX_BATCH_SAMPLES)
    return field


def _checked_device(device: str) -> str:
    import torch

    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:  # torch raises each of these
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"device must be None or a torch device that works here, not {device!r}: {reason}"
        ) from error
    return device

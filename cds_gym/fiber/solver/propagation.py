"""Symmetric split-step solution of A_z = −(α/2)·A − j(β2/2)·A_tt + (β3/6)·A_ttt + jγ|A|²·A, either way.

With two polarisations it is Manakov's equation: |A|² is the power of both, and γ is 8/9 of the fibre's.
"""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cds_gym._support.checks import number, whole
from cds_gym.fiber.link import Link, Span, spans_of
from cds_gym.fiber.solver.batches import Batch
from cds_gym.fiber.solver.dispersion import Dispersion
from cds_gym.fiber.solver.gaussian import random_keys

if TYPE_CHECKING:
    from cds_gym.fiber.solver.batches import Fields

MAX_STEPS = 1_000_000
ERROR_BOUND_DB = -40.0
MANAKOV = 8 / 9  # the Kerr effect, averaged over a polarisation that wanders quickly
_MARGIN_DB = 3.0  # for the finer run's own error, and for fields other than the one tried
_MOST_CHOSEN_STEPS = 8191


def propagate(
    field: Any,
    sample_rate_hz: float,
    link: Link | Sequence[Span],
    steps_per_span: int | None = None,
    rng: np.random.Generator | None = None,
    *,
    polarizations: int = 1,
    device: str | None = None,
) -> Any:
    """The periodic fields, in √W, after the link's last amplifier, as complex64.

    `field` is [..., samples], or [..., 2, samples] with `polarizations=2`. With no `rng` the amplifiers add
    no noise. With no `steps_per_span`, `choose_steps` finds it. `device` names a torch device, such as
    "cuda"; by default the compiled filter runs on all cores. A tensor gives a tensor on its own device.
    """
    return _solve(field, sample_rate_hz, link, steps_per_span, rng, polarizations, device, direction=1)


def backpropagate(
    field: Any,
    sample_rate_hz: float,
    link: Link | Sequence[Span],
    steps_per_span: int | None = None,
    *,
    polarizations: int = 1,
    device: str | None = None,
) -> Any:
    """Digital backpropagation: the inverse of `propagate` without noise, with the same arguments."""
    return _solve(field, sample_rate_hz, link, steps_per_span, None, polarizations, device, direction=-1)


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
    field: Any,
    sample_rate_hz: float,
    link: Link | Sequence[Span],
    steps: int | None,
    rng: np.random.Generator | None,
    polarizations: int,
    device: str | None,
    direction: int,
) -> Any:
    spans = spans_of(link)[::direction]
    clock = number("sample_rate_hz", sample_rate_hz, 1, 1e16)
    steps = None if steps is None else whole("steps_per_span", steps, 1, MAX_STEPS)
    batch = Batch(field, whole("polarizations", polarizations, 1, 2), device)
    keys = None if rng is None else random_keys(rng, batch.streams)
    kerr = MANAKOV if polarizations == 2 else 1.0

    def solver(count: int, noisy: bool) -> Callable[["Fields"], None]:
        return lambda fields: _split_step(fields, clock, spans, count, kerr, direction, noisy)

    if steps is None:
        hardest = batch.hardest()
        steps = choose_steps(lambda count: hardest.solved(solver(count, noisy=False)))
    return batch.solved(solver(steps, noisy=keys is not None), keys)


def _split_step(
    fields: "Fields",
    clock: float,
    spans: Sequence[Span],
    steps: int,
    kerr: float,
    direction: int,
    noisy: bool,
) -> None:
    """The one loop. Loss and gain are folded into each step's Kerr phase, so the filter is all-pass."""
    if not spans:
        return
    none = Dispersion(0.0)
    dispersions = [step_dispersion(span, direction * span.length_km / steps, clock) for span in spans]
    fields.step(np.zeros(1), none.mean_with(dispersions[0]))
    for span, own, following in zip(spans, dispersions, [*dispersions[1:], none], strict=True):
        step_km = span.length_km / steps
        effective_km = span.effective_km(step_km) * np.exp(-span.alpha_per_km * step_km * np.arange(steps))
        phases = direction * kerr * span.gamma_per_w_km * effective_km[::direction]
        if following == own:
            fields.step(phases, own)
        else:
            if steps > 1:
                fields.step(phases[:-1], own)
            fields.step(phases[-1:], own.mean_with(following))
        # The field is half a step into the next span by now, and dispersion leaves white noise as it is.
        if noisy:
            fields.add_noise(math.sqrt(span.amplifier_noise_w_per_hz * clock / 2))


def step_dispersion(span: Span, km: float, clock_hz: float) -> Dispersion:
    """The dispersion of `km` of a span's fibre."""
    clock_thz = clock_hz * 1e-12
    return Dispersion(span.beta2_ps2_per_km * km * clock_thz**2, span.beta3_ps3_per_km * km * clock_thz**3)

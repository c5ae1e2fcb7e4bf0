"""A transceiver's modes: the rates that it offers, and the SNR that each one needs."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from cds_gym._support.checks import number, whole

MAX_MODES = 64
SHANNON_GAP_DB = 5.0  # an assumption: what format, FEC and framing cost together


class TransceiverMode(NamedTuple):
    """A net rate, and the least SNR in the signal's own bandwidth at which it decodes."""

    rate_gbps: float
    required_snr_db: float


def default_modes(symbol_rate_gbd: float = 64.0) -> tuple[TransceiverMode, ...]:
    """At 64 GBd, 100 to 600 Gb/s in steps of 50, each 5 dB from Shannon's limit in two polarisations."""
    return tuple(
        TransceiverMode(
            gbps * symbol_rate_gbd / 64, round(10 * math.log10(2 ** (gbps / 128) - 1) + SHANNON_GAP_DB, 2)
        )
        for gbps in range(100, 601, 50)
    )


def checked_modes(modes: Iterable[Sequence[float]]) -> tuple[TransceiverMode, ...]:
    """Pairs of (rate_gbps, required_snr_db) in any order, as modes from the slowest up."""
    try:
        pairs = [TransceiverMode(*mode) for mode in modes]
    except TypeError:
        raise ValueError(f"modes must be pairs (rate_gbps, required_snr_db), not {modes!r:.80}") from None
    whole("the number of modes", len(pairs), 1, MAX_MODES)
    table = sorted(
        TransceiverMode(number("rate_gbps", rate, 1e-3, 1e5), number("required_snr_db", snr, -20, 50))
        for rate, snr in pairs
    )
    for slow, fast in pairwise(table):
        if slow.rate_gbps == fast.rate_gbps or slow.required_snr_db >= fast.required_snr_db:
            raise ValueError(f"a faster mode must need more SNR, but {slow} stands beside {fast}")
    return tuple(table)

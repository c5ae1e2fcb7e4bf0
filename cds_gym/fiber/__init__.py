"""The fibre link: OFDM over split-step propagation. docs/fiber-link.md is its manual."""

from cds_gym.fiber.formats import Format
from cds_gym.fiber.link import Link, Span
from cds_gym.fiber.metrics import gmi, quality
from cds_gym.fiber.noise import best_power_dbm, noise_terms
from cds_gym.fiber.qam import CONSTELLATION, bit_error_rate, bit_errors, nearest_symbol, q_factor_db
from cds_gym.fiber.solver.propagation import backpropagate, propagate
from cds_gym.fiber.symbol_level import dispersion_memory, transmit_symbol_level
from cds_gym.fiber.waveform import transmit

__all__ = [
    "CONSTELLATION",
    "Format",
    "Link",
    "Span",
    "backpropagate",
    "best_power_dbm",
    "bit_error_rate",
    "bit_errors",
    "dispersion_memory",
    "gmi",
    "nearest_symbol",
    "noise_terms",
    "propagate",
    "q_factor_db",
    "quality",
    "transmit",
    "transmit_symbol_level",
]

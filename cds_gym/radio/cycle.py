"""One cycle of the link, and the best that any setting could earn in it, both read from one table."""

import math
from functools import cache

import numpy as np

from cds_gym._support.kernels import inline, kernel
from cds_gym.radio import rules
from cds_gym.radio.link import decoded_ber, uncoded_ber
from cds_gym.radio.rules import Meter
from cds_gym.radio.scenario import INTERFERENCE_DB, INTERFERENCE_ERROR_DB, SNR_DB, SNR_ERROR_DB

# The channel is rounded to 1/16 dB. Power steps are whole grid steps, so the table and the oracle are exact.
STEPS_PER_DB = 16
SINR_LIMIT_DB = 40  # past ± this, every BER is within 0.006 of a coin toss or under 1e-100
SINRS_DB = np.arange(-SINR_LIMIT_DB * STEPS_PER_DB, SINR_LIMIT_DB * STEPS_PER_DB + 1) / STEPS_PER_DB
_BER, _LOG_RIGHT, _UTILITY, _METER = range(4)


@cache
def link_table(modulations: int, utility: str) -> np.ndarray:
    """[modulation, code, SINR]: the BER, ln(1 − BER), the BER's utility and its meter reading."""
    raw = [uncoded_ber(modulation, SINRS_DB) for modulation in rules.MODULATIONS[:modulations]]
    ber = np.array([[decoded_ber(code.name, channel) for code in rules.CODES] for channel in raw])
    meter = np.log10(np.maximum(ber, 10**-rules.BER_DECADES)) / rules.BER_DECADES
    return np.stack([ber, np.log1p(-ber), rules.ber_utility(ber, utility == "paper"), meter], axis=-1)


@inline
def _column(path: np.ndarray, cycle: int, power: int) -> int:
    """The position in SINRS_DB of a cycle's SINR at a power level."""
    channel = round((path[cycle, SNR_DB] - path[cycle, INTERFERENCE_DB]) * STEPS_PER_DB)
    column = channel + round((rules.POWERS_DBM[power] + SINR_LIMIT_DB) * STEPS_PER_DB)
    return min(max(column, 0), len(SINRS_DB) - 1)


@kernel
def sense(path: np.ndarray, cycle: int, observation: np.ndarray) -> None:
    """Write the SNR and interference meters of `cycle` into `observation`."""
    snr = (path[cycle, SNR_DB] + path[cycle, SNR_ERROR_DB]) / rules.DB_PER_UNIT
    rise = (path[cycle, INTERFERENCE_DB] + path[cycle, INTERFERENCE_ERROR_DB]) / rules.DB_PER_UNIT
    observation[Meter.SNR.value] = min(max(snr, -rules.METER_LIMIT), rules.METER_LIMIT)
    observation[Meter.INTERFERENCE.value] = min(max(rise, -rules.METER_LIMIT), rules.METER_LIMIT)


@kernel
def transmit(
    table: np.ndarray, path: np.ndarray, cycle: int, knobs: np.ndarray, weights: np.ndarray, log: np.ndarray
) -> tuple[float, float, float, float, float]:
    """Send with `knobs` in `cycle`, and write the next observation to row `cycle` + 1 of `log`.

    Returns the reward, BER, packet error rate, throughput and power in dBm. The reward is −1, and nothing
    is written, if a knob is out of range.
    """
    power, modulation, code, length = knobs[0], knobs[1], knobs[2], knobs[3]
    powers, lengths = len(rules.POWERS_DBM), len(rules.LENGTHS_BYTES)
    legal = 0 <= modulation < table.shape[0] and 0 <= code < table.shape[1]
    if not (legal and 0 <= power < powers and 0 <= length < lengths):
        return -1.0, 0.0, 0.0, 0.0, 0.0
    entry = table[modulation, code, _column(path, cycle, power)]
    packet_errors = -math.expm1(rules.packet_bits(length) * entry[_LOG_RIGHT])
    delivered = rules.throughput(modulation, code, length, packet_errors)
    share = delivered / rules.BITS_PER_SYMBOL[table.shape[0] - 1]
    reward = weights[0] * entry[_UTILITY] + weights[1] * rules.power_utility(power) + weights[2] * share

    observation = log[cycle + 1]
    sense(path, cycle + 1, observation)
    observation[Meter.BER.value] = entry[_METER]
    observation[Meter.PACKET_ERRORS.value] = packet_errors
    observation[Meter.THROUGHPUT.value] = share
    observation[Meter.POWER.value] = power / (powers - 1)
    observation[Meter.MODULATION.value] = modulation / (len(rules.BITS_PER_SYMBOL) - 1)
    observation[Meter.CODE.value] = code / (table.shape[1] - 1)
    observation[Meter.LENGTH.value] = length / (lengths - 1)
    return reward, entry[_BER], packet_errors, delivered, rules.POWERS_DBM[power]


def best_rewards(radio: rules.RadioRules, mission: str, path: np.ndarray) -> np.ndarray:
    """For each cycle, the highest reward of all settings. Cycles do not affect each other."""
    by_sinr = _best_by_sinr(radio.modulations, radio.utility, mission)
    return _best_over_power(by_sinr, rules.MISSIONS[mission][1], path)


@cache
def _best_by_sinr(modulations: int, utility: str, mission: str) -> np.ndarray:
    """At each SINR, the most that modulation, code and length can earn from BER and throughput."""
    table, (ber_weight, _, throughput_weight) = link_table(modulations, utility), rules.MISSIONS[mission]
    lengths = np.arange(len(rules.LENGTHS_BYTES))[:, None]
    best = np.zeros(len(SINRS_DB))
    for modulation, code in np.ndindex(table.shape[:2]):
        entries = table[modulation, code].T
        packet_errors = -np.expm1(rules.packet_bits(lengths) * entries[_LOG_RIGHT])
        delivered = rules.throughput(modulation, code, lengths, packet_errors).max(axis=0)
        share = delivered / rules.BITS_PER_SYMBOL[modulations - 1]
        best = np.maximum(best, ber_weight * entries[_UTILITY] + throughput_weight * share)
    return best


@kernel
def _best_over_power(by_sinr: np.ndarray, power_weight: float, path: np.ndarray) -> np.ndarray:
    best = np.zeros(len(path) - 1)
    for cycle in range(len(best)):
        for power in range(len(rules.POWERS_DBM)):
            reward = by_sinr[_column(path, cycle, power)] + power_weight * rules.power_utility(power)
            best[cycle] = max(best[cycle], reward)
    return best

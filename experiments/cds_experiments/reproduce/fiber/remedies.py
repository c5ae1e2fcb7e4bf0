"""The perceptors beside what an optical engineer would try first, at the paper's final rate."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cds_experiments.analysis import Interval, interval
from cds_experiments.reproduce.fiber.study import (
    GROUPS,
    LINK,
    Measurements,
    Model,
    Use,
    error_interval,
    error_rates,
    power_dbm,
    seed,
    timed,
)
from cds_gym._support.threads import thread_map
from cds_gym.control.setup import Block
from cds_gym.fiber import CONSTELLATION, Link, backpropagate, nearest_symbol, ofdm, q_factor_db, transmit
from cds_gym.fiber.link import watts
from cds_gym.fiber.qam import BITS_PER_SYMBOL, SYMBOL_ENERGY
from cds_gym.fiber.waveform import BLOCK_SAMPLES, link_steps

RATE_GBPS = 280.0
PAPER_STEPS = 10  # for each span, in the paper's count of backpropagation's cost
EXACT = replace(LINK, residual_km=0.0)
FORMATS = {"launch dBm": "+.1f", "BER": ".2e", "Q gain dB": ".2f", "SNR dB": ".2f", "overhead %": ".1f"}

_PERCEPTORS = (("grid", 0), ("grid", 1), ("sequence", 1), ("sequence", 2), ("sequence", 4))
_SEARCHED_DBM = np.arange(3.0, 13.0)
_FILTER = 4 * (math.log2(BLOCK_SAMPLES) + 1)  # real products a sample: two radix-2 FFTs and the response
_DEMODULATOR = 2 * ofdm.FFT_SIZE * math.log2(ofdm.FFT_SIZE)  # a frame's FFT
_KERR = 7  # power, scale and rotation, with the exponential from a table
_BRANCH = 20  # of the sequence perceptor's trellis, forwards and backwards


def q_gain(errors: np.ndarray, baseline: np.ndarray) -> Interval:
    """The rise in Q-factor in dB, from the same runs of frames. Unknown without enough errors."""
    if math.isnan(error_interval(errors).low):
        return Interval(math.nan)
    return _jackknife(lambda ours, theirs: q_factor_db(ours) - q_factor_db(theirs), errors, baseline)


def multiplications_per_bit(link: Link = LINK, model: Model | None = None, steps: int = 0) -> float:
    """Real products for each bit in the whole receiver, counted with radix-2 FFTs and an unpruned trellis."""
    per_sample = _FILTER + link.spans * steps * (_FILTER + _KERR)
    per_frame = per_sample * (ofdm.FFT_SIZE + link.guard_samples) + _DEMODULATOR
    per_symbol = 4  # the equaliser
    if model and model.kind == "grid":
        per_symbol += 2 * (model.focus + 1)
    elif model:
        per_symbol += 8 * (2 * model.focus + 1) + _BRANCH * 16 * (16 if model.focus else 1)
    return per_frame / ofdm.BITS_PER_FRAME + per_symbol / BITS_PER_SYMBOL


def remedies(study: Measurements) -> pd.DataFrame:
    """A row for each receiver."""
    usual_dbm, baseline = power_dbm(RATE_GBPS), study.score(None, RATE_GBPS, Use.CONFIRM)["errors"]
    rows = []

    def add(name: str, errors: np.ndarray, dbm: float, link: Link, cost: float, snr: Interval | None) -> None:
        overhead = 100 * link.guard_samples / ofdm.FFT_SIZE
        gain = None if errors is baseline else q_gain(errors, baseline)
        rows.append((name, dbm, error_interval(errors), gain, snr, round(cost), overhead))

    def add_link(name: str, link: Link, dbm: float, backpropagation: bool = False) -> None:
        steps = _steps(link, dbm) if backpropagation else None
        measured = study.keep(f"remedy {name}", partial(_measure, link, dbm, steps, study.sizes.side_study))
        snr = _jackknife(lambda noise: -10 * np.log10(noise), measured["noise"])
        add(name, measured["errors"], dbm, link, multiplications_per_bit(link, steps=steps or 0), snr)

    add("conventional", baseline, usual_dbm, LINK, multiplications_per_bit(), None)
    models = {f"{kind}, focus {focus}": study.model(kind, RATE_GBPS, focus) for kind, focus in _PERCEPTORS}
    models["sequence, focus 4, fitted on 16 frames"] = Model("sequence", RATE_GBPS, 4, 16)
    for name, model in models.items():
        errors = study.score(model, RATE_GBPS, Use.CONFIRM)["errors"]
        add(name, errors, usual_dbm, LINK, multiplications_per_bit(model=model), None)
    for guard in (16, 32):
        add_link(f"guard of {guard} samples", replace(LINK, guard_samples=guard), usual_dbm)
    add_link("exact compensation", EXACT, usual_dbm)
    add_link("backpropagation, residual left in", LINK, usual_dbm, backpropagation=True)
    add_link("exact backpropagation", EXACT, usual_dbm, backpropagation=True)
    best_dbm = float(study.keep("best power for backpropagation", partial(_search, study.sizes.sweep))["dbm"])
    add_link("exact backpropagation, best power", EXACT, best_dbm, backpropagation=True)
    columns = ["receiver", "launch dBm", "BER", "Q gain dB", "SNR dB", "products a bit", "overhead %"]
    return pd.DataFrame(rows, columns=columns)


def backpropagation_seconds(study: Measurements) -> float:
    """The processor time to backpropagate the scoring frames with the paper's steps."""

    def compute() -> dict[str, Any]:
        count = -(-study.sizes.score * ofdm.FFT_SIZE // BLOCK_SAMPLES)
        blocks = ofdm.random_blocks(count, BLOCK_SAMPLES, 0, np.random.default_rng(0))[1]
        field = blocks * math.sqrt(watts(power_dbm(RATE_GBPS)))
        clock = ofdm.sample_rate_hz(RATE_GBPS)
        backpropagate(field[0], clock, LINK, PAPER_STEPS)  # compiles
        return {"seconds": timed(lambda: backpropagate(field, clock, LINK, PAPER_STEPS))[1]}

    return float(study.keep("time backpropagation", compute)["seconds"])


def _jackknife(function: Callable[..., Any], *samples: np.ndarray) -> Interval:
    """A smooth function of the samples' means, with its interval from leaving out each run of frames."""
    estimate = function(*(sample.mean() for sample in samples))
    without = function(*((sample.sum() - sample) / (GROUPS - 1) for sample in samples))
    return interval(estimate + (GROUPS - 1) * (without.mean() - without))


def _steps(link: Link, dbm: float) -> int:
    """One more than the simulated fibre takes, so that the two solvers' errors do not cancel."""
    return link_steps(link, RATE_GBPS, dbm) + 1


def _noise(block: Block) -> np.ndarray:
    return np.abs(block[1] - CONSTELLATION[block[0]]) ** 2 / SYMBOL_ENERGY


def _measure(link: Link, dbm: float, steps: int | None, frames: int) -> dict[str, np.ndarray]:
    block = transmit(link, RATE_GBPS, dbm, frames, seed(RATE_GBPS, Use.REMEDY), backpropagation_steps=steps)
    noise = _noise(block).reshape(GROUPS, -1).mean(axis=1)
    return {"errors": error_rates(block[0], nearest_symbol(block[1])), "noise": noise}


def _search(frames: int) -> dict[str, Any]:
    def noise(dbm: float) -> float:
        own_seed, steps = seed(RATE_GBPS, Use.SEARCH), _steps(EXACT, dbm)
        return _noise(transmit(EXACT, RATE_GBPS, dbm, frames, own_seed, backpropagation_steps=steps)).mean()

    return {"dbm": _SEARCHED_DBM[np.argmin(thread_map(noise, _SEARCHED_DBM))]}

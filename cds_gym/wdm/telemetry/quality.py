"""Q factors and error rates as SNRs: by a transceiver's measured curve, or else by its modulation."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from cds_gym.wdm.network import OSNR_BANDWIDTH_GHZ
from cds_gym.wdm.telemetry.cells import blamed, numbers, read_cells, refuse, words
from cds_gym.wdm.telemetry.layout import quantity_in

DARK_DB = -20.0  # stands for any SNR that is lower, as with no light
_RANGES = {
    "snr_db": (-np.inf, 60),
    "osnr_db": (-np.inf, 70),
    "q_db": (-np.inf, 40),
    "q_linear": (0, 100),
    "ber": (0, 1),
}
_MODEL = ("id", "transceiver", "transponder", "model", "type", "pn", "name")


class Curve(NamedTuple):
    """A transceiver's Q against the SNR, both rising and in dB, where it is nearly a straight line."""

    q_db: np.ndarray
    snr_db: np.ndarray

    def at(self, q_db: np.ndarray) -> np.ndarray:
        """No better than the curve's best point. Below its worst, the SNR falls as Q does."""
        return np.interp(q_db, self.q_db, self.snr_db) + np.minimum(q_db - self.q_db[0], 0)


def decibels(cells: pd.Series, quantity: str, symbol_rate_gbd: float) -> np.ndarray:
    """An SNR or OSNR as the SNR in the signal's bandwidth, and a Q or an error rate as 20·log Q."""
    values, (low, high) = numbers(cells), _RANGES[quantity]
    refuse(cells, (values < low) | (values > high), f"is out of range for {quantity}: check `quantity`")
    if quantity == "ber":  # a receiver counts some errors before FEC, so a rate of 0 was not measured
        values = -ndtri(np.where(values == 0, np.nan, values))
    if quantity in ("ber", "q_linear"):
        return 20 * np.log10(np.maximum(values, 1e-9))
    return values - (quantity == "osnr_db") * 10 * np.log10(symbol_rate_gbd / OSNR_BANDWIDTH_GHZ)


def ideal_snr_db(q_db: np.ndarray, points: int) -> np.ndarray:
    """The SNR at which Gray-labelled QAM has this Q: BER = 4(1 − 1/√M)/log₂M · Q(√(3·SNR/(M − 1)))."""
    if points == 4:
        return q_db
    tail = ndtr(-np.minimum(10 ** (q_db / 20), 35)) * np.log2(points) / (4 - 4 / np.sqrt(points))
    return 10 * np.log10(np.maximum(-ndtri(np.minimum(tail, 0.5)), 1e-9) ** 2 * (points - 1) / 3)


def read_curves(path: Path, symbol_rate_gbd: float) -> dict[str, Curve]:
    """Each transceiver's curve, by its name in lower case. A file with one curve need not name it."""
    with blamed(path):
        if path.suffix.lower() == ".json":
            points = list(_points(json.loads(path.read_text(encoding="utf-8-sig")), ""))
            table = pd.DataFrame(points, range(1, len(points) + 1)).astype(str).astype("category")
        else:
            table = read_cells(
                path, lambda name: quantity_in(name) in ("snr_db", "osnr_db"), "an SNR or OSNR"
            )
        columns = {kind: name for name in table if (kind := quantity_in(name))}
        axes = []
        for kinds in (("ber", "q_db", "q_linear"), ("osnr_db", "snr_db")):
            if (kind := next((kind for kind in kinds if kind in columns), None)) is None:
                raise ValueError("a curve's points need an error rate or a Q, and an OSNR or an SNR")
            axes.append(decibels(table[columns[kind]], kind, symbol_rate_gbd))
            refuse(table[columns[kind]], ~np.isfinite(axes[-1]), "cannot be a point of a curve")
        model = next((name for name in table if words(name) in _MODEL), None)
        names = table[model].astype(str).str.casefold().to_numpy() if model else np.full(len(table), "")
        return {
            str(name): _curve(name, axes[0][names == name], axes[1][names == name]) for name in set(names)
        }


def _curve(name: str, q_db: np.ndarray, snr_db: np.ndarray) -> Curve:
    curve = Curve(q_db[order := np.argsort(snr_db)], snr_db[order])
    if len(order) < 2 or (np.diff(curve.q_db) <= 0).any():
        raise ValueError(f"the curve {name!r} needs two points or more, with fewer errors at each higher SNR")
    return curve


def _points(node: Any, name: Any) -> Iterator[dict[str, Any]]:
    """Each record of two quantities at any depth, with the nearest name around it."""
    if isinstance(node, dict):
        name = next((value for key, value in node.items() if words(key) in _MODEL), name)
        point = {
            key: value
            for key, value in node.items()
            if quantity_in(key) and isinstance(value, int | float | str)
        }
        if len(point) > 1:
            yield {"id": name, **point}
        node = list(node.values())
    for part in node if isinstance(node, list) else ():
        yield from _points(part, name)

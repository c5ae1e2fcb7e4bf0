"""What backpropagation on a channel's own band gains at each depth, as the WDM study measured it."""

import csv
from pathlib import Path
from typing import NamedTuple

SHIPPED = Path(__file__).with_name("depths.csv")


class DepthGain(NamedTuple):
    """For 16-QAM at 64 GBd over ten default spans."""

    cancelled_share: float  # of the interference that a channel causes to itself
    gain_alone_db: float  # in the best SNR, with no neighbours
    gain_db: float  # the same in the middle of five channels, 75 GHz apart


def backpropagation_gains() -> dict[int, DepthGain]:
    """By steps for each span. `cds-gym reproduce wdm` measures them again, and writes the same table."""
    with SHIPPED.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    return {int(row["depth"]): DepthGain(*(float(row[name]) for name in DepthGain._fields)) for row in rows}

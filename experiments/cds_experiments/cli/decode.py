"""`cds-gym decode`."""

from pathlib import Path
from typing import Annotated

import typer

_PLACE = "FILE[:NAME]"


def decode(
    sent: Annotated[list[str], typer.Option(metavar=_PLACE, help="The symbols sent; twice for I and Q.")],
    received: Annotated[list[str], typer.Option(metavar=_PLACE, help="The samples; twice for I and Q.")],
    out: Annotated[
        Path | None, typer.Option(help="Folder for the results. Default: new, under runs/.")
    ] = None,
    train: Annotated[float, typer.Option(help="The share, or the number, of symbols to train on.")] = 0.5,
    receivers: Annotated[
        str | None,
        typer.Option(
            help="Perceptors' names or module:Class, with commas between. The first one's decisions, "
            "log-likelihood ratios and model are written. Default: equalizing, then all the others."
        ),
    ] = None,
    samples_per_symbol: Annotated[int | None, typer.Option(help="1 to 8. Default: found.")] = None,
    decimal: Annotated[str | None, typer.Option(help="A text file's decimal mark. Default: found.")] = None,
) -> None:
    """Train every receiver on the first part of a measured capture, and score it on the rest."""
    from cds_experiments.decoding import report
    from cds_gym.ngnle.recordings.recording import ARRAYS, TEXT, Recording, split_place

    for place in (*sent, *received):
        if split_place(place) is None:
            raise ValueError(f"{place} is not {_PLACE}, where FILE ends in one of {', '.join(TEXT + ARRAYS)}")
    recording = Recording(None, None, sent, received, decimal, samples_per_symbol=samples_per_symbol)
    names = list(dict.fromkeys(map(str.strip, receivers.split(",")))) if receivers else report.RECEIVERS
    print(f"Report: {report.decode(recording, names, train, out)}")

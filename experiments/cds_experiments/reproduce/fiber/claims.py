"""Each claim of the fibre paper, beside what each perceptor gives on our link."""

import numpy as np
import pandas as pd

from cds_experiments.reproduce.fiber.cycles import RULES, Trajectory
from cds_experiments.reproduce.fiber.remedies import PAPER_STEPS, RATE_GBPS, backpropagation_seconds, q_gain
from cds_experiments.reproduce.fiber.study import Measurements, Model, Use, error_interval
from cds_gym.fiber.env import RATES_GBPS, START_GBPS

REACH_GBPS = 448.0


def conventional_limit(study: Measurements) -> float:
    """The highest rate at which the conventional receiver is under the threshold, searched from 208 Gb/s."""

    def decodes(index: int) -> bool:
        return bool(study.score(None, RATES_GBPS[index])["errors"].mean() < RULES.threshold(0))

    index = RATES_GBPS.index(START_GBPS)
    while not decodes(index):
        index -= 1
    while decodes(index + 1):
        index += 1
    return RATES_GBPS[index]


def claims(study: Measurements, runs: list[Trajectory], remedies: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim, and a column for the paper and for each run."""
    snr = remedies.set_index("receiver")["SNR dB"]
    backpropagation_db = snr["exact backpropagation"].estimate - snr["exact compensation"].estimate
    columns = {run.kind: _column(study, run, backpropagation_db) for run in runs}
    return pd.DataFrame(columns).reset_index(names=["claim", "paper"])


def _column(study: Measurements, run: Trajectory, backpropagation_db: float) -> dict[tuple[str, str], str]:
    """Our figure, under each claim and the paper's figure for it."""

    def ber(model: Model | None, rate: float) -> str:
        return f"{error_interval(study.score(model, rate, Use.CONFIRM)['errors']):.2e}"

    limit, end, final = conventional_limit(study), run.end, study.model(run.kind, RATE_GBPS, 1)
    errors, baseline = (study.score(model, RATE_GBPS, Use.CONFIRM)["errors"] for model in (final, None))
    at_focus_0 = [cycle.rate for cycle in run.cycles if cycle.decoded and cycle.focus == 0]
    state = f"{'steady' if run.steady else 'not at rest'} after {len(run.cycles)} cycles"
    ending = f"{end.rate:g} Gb/s, focus {end.focus}, {state}"
    net_gain = RULES.net_rate(end.rate, end.focus) / RULES.net_rate(limit, 0) - 1
    lost, perceiving = sum(not c.decoded for c in run.cycles), sum(c.seconds for c in run.cycles)
    deciding = study.score(end.fresh, end.rate, Use.CONFIRM)["seconds"]
    solving = backpropagation_seconds(study)
    return {
        ("conventional BER at 208 Gb/s", "8.0e-03"): ber(None, START_GBPS),
        ("highest conventional rate, Gb/s", "208"): f"{limit:g}",
        ("BER at 208 Gb/s, focus 0", "5.5e-04"): ber(study.model(run.kind, START_GBPS, 0), START_GBPS),
        ("highest rate at focus 0, Gb/s", "236"): f"{max(at_focus_0):g}" if at_focus_0 else "none",
        ("conventional BER at 280 Gb/s", "0.12, from its Q gain"): ber(None, RATE_GBPS),
        ("BER at 280 Gb/s, focus 1", "4.4e-03"): ber(final, RATE_GBPS),
        ("Q gain at 280 Gb/s, focus 1, dB", "6.98"): f"{q_gain(errors, baseline):.2f}",
        ("where Algorithm 1 ends", "280 Gb/s, focus 1, steady after 9 cycles"): ending,
        ("BER there", "4.4e-03"): ber(end.fresh, end.rate),
        ("line rate over the conventional", "+35%"): f"{end.rate / limit - 1:+.0%}",
        ("FEC overhead there, from 14.3%", "6.25%"): f"{100 * RULES.overheads[min(end.focus, 1)]:.3g}%",
        ("net rate over the conventional", "+43%, as 35% + 8%"): f"{net_gain:+.0%}",
        ("blocks over the FEC threshold", "1 of 9"): f"{lost} of {len(run.cycles)}",
        ("backpropagation's SNR gain at unchanged power, dB", "1 to 2, in Q"): f"{backpropagation_db:.2f}",
        ("seconds for all cycles' perception", "792"): f"{perceiving:.3g}",
        ("seconds to decide the scoring frames", "100"): f"{deciding:.2g}",
        (f"seconds to backpropagate them, {PAPER_STEPS} steps a span", "2,466"): f"{solving:.2g}",
    }


def reach(study: Measurements) -> pd.DataFrame:
    """The sequence perceptor far past the paper's rates, fitted on the side studies' number of frames."""
    models = [None, *(Model("sequence", REACH_GBPS, focus, study.sizes.side_study) for focus in range(1, 5))]
    rates = [error_interval(study.score(model, REACH_GBPS, Use.CONFIRM)["errors"]) for model in models]
    names = [f"sequence, focus {model.focus}" if model else "conventional" for model in models]
    under = [bool(np.fmax(rate.high, rate.estimate) < RULES.threshold(1)) for rate in rates]
    return pd.DataFrame({"receiver": names, "BER": rates, "under 4.7e-3": under})

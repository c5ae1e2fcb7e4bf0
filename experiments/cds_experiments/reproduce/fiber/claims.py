"""Each claim of the fibre paper, beside what each perceptor gives on our link."""

import numpy as np
import pandas as pd

from cds_experiments.reproduce.fiber.cycles import RULES, Run
from cds_experiments.reproduce.fiber.remedies import PAPER_STEPS, RATE_GBPS, backpropagation_seconds, q_gain
from cds_experiments.reproduce.fiber.study import Model, Study, Use, error_interval
from cds_gym.fiber.env import RATES_GBPS, START_GBPS

REACH_GBPS = 448.0


def conventional_limit(study: Study) -> float:
    """The highest rate at which the conventional receiver is under the threshold, searched from 208 Gb/s."""

    def decodes(index: int) -> bool:
        return bool(study.score(None, RATES_GBPS[index])["errors"].mean() < RULES.threshold(0))

    index = RATES_GBPS.index(START_GBPS)
    while not decodes(index):
        index -= 1
    while decodes(index + 1):
        index += 1
    return RATES_GBPS[index]


def claims(study: Study, runs: list[Run], remedies: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim, and a column for the paper and for each run."""
    limit = conventional_limit(study)
    paper = {
        "conventional BER at 208 Gb/s": "8.0e-03",
        "highest conventional rate, Gb/s": "208",
        "BER at 208 Gb/s, focus 0": "5.5e-04",
        "highest rate at focus 0, Gb/s": "236",
        "conventional BER at 280 Gb/s": "0.12, from its Q gain",
        "BER at 280 Gb/s, focus 1": "4.4e-03",
        "Q gain at 280 Gb/s, focus 1, dB": "6.98",
        "where Algorithm 1 ends": "280 Gb/s, focus 1, steady after 9 cycles",
        "BER there": "4.4e-03",
        "line rate over the conventional": "+35%",
        "FEC overhead there, from 14.3%": "6.25%",
        "net rate over the conventional": "+43%, as 35% + 8%",
        "blocks over the FEC threshold": "1 of 9",
        "backpropagation's SNR gain at unchanged power, dB": "1 to 2, in Q",
        "seconds for all cycles' perception": "792",
        "seconds to decide the scoring frames": "100",
        f"seconds to backpropagate them, {PAPER_STEPS} steps a span": "2,466",
    }
    snr = remedies.set_index("receiver")["SNR dB"]
    backpropagation_db = snr["exact backpropagation"].estimate - snr["exact compensation"].estimate
    columns = {run.kind: _column(study, run, limit, backpropagation_db) for run in runs}
    return pd.DataFrame({"claim": list(paper), "paper": list(paper.values()), **columns})


def _column(study: Study, run: Run, limit: float, backpropagation_db: float) -> list[str]:
    def ber(model: Model | None, rate: float) -> str:
        return f"{error_interval(study.score(model, rate, Use.CONFIRM)['errors']):.2e}"

    end, final = run.end, study.model(run.kind, RATE_GBPS, 1)
    errors, baseline = (study.score(model, RATE_GBPS, Use.CONFIRM)["errors"] for model in (final, None))
    at_focus_0 = [cycle.rate for cycle in run.cycles if cycle.decoded and cycle.focus == 0]
    state = f"{'steady' if run.steady else 'not at rest'} after {len(run.cycles)} cycles"
    return [
        ber(None, START_GBPS),
        f"{limit:g}",
        ber(study.model(run.kind, START_GBPS, 0), START_GBPS),
        f"{max(at_focus_0):g}" if at_focus_0 else "none",
        ber(None, RATE_GBPS),
        ber(final, RATE_GBPS),
        f"{q_gain(errors, baseline):.2f}",
        f"{end.rate:g} Gb/s, focus {end.focus}, {state}",
        ber(end.fresh, end.rate),
        f"{end.rate / limit - 1:+.0%}",
        f"{100 * RULES.overheads[min(end.focus, 1)]:.3g}%",
        f"{RULES.net_rate(end.rate, end.focus) / RULES.net_rate(limit, 0) - 1:+.0%}",
        f"{sum(not cycle.decoded for cycle in run.cycles)} of {len(run.cycles)}",
        f"{backpropagation_db:.2f}",
        f"{sum(cycle.seconds for cycle in run.cycles):.3g}",
        f"{study.score(end.fresh, end.rate, Use.CONFIRM)['seconds']:.2g}",
        f"{backpropagation_seconds(study):.2g}",
    ]


def reach(study: Study) -> pd.DataFrame:
    """The sequence perceptor far past the paper's rates, fitted on the side studies' number of frames."""
    models = [None, *(Model("sequence", REACH_GBPS, focus, study.sizes.side_study) for focus in range(1, 5))]
    rates = [error_interval(study.score(model, REACH_GBPS, Use.CONFIRM)["errors"]) for model in models]
    names = [f"sequence, focus {model.focus}" if model else "conventional" for model in models]
    under = [bool(np.fmax(rate.high, rate.estimate) < RULES.threshold(1)) for rate in rates]
    return pd.DataFrame({"receiver": names, "BER": rates, "under 4.7e-3": under})

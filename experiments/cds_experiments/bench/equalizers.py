"""The equalisers on one stream of a direct-detection link: 4-PAM at two samples a symbol."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from cds_experiments.bench.timing import Row, measure
from cds_gym import perception
from cds_gym.ngnle import DirectDetection

TRAINING_SYMBOLS = 16_000


def cases(quick: bool) -> Iterator[Row]:
    """Fitting and deciding for each receiver, then a stream of ten million symbols."""
    # The strong, distant echo calls for a long filter and the second pass, which is the slow case.
    channel, rng = DirectDetection(taps=(1, *[0] * 59, 0.4), bandwidth=0.28), np.random.default_rng(0)
    training, symbols = (2_000, 10_000) if quick else (TRAINING_SYMBOLS, 1_000_000)
    sent = rng.integers(4, size=training + symbols)
    samples = channel(sent, 1, 0.02, rng).T.ravel()
    labelled, stream = (samples[: 2 * training], sent[:training]), samples[2 * training :]

    others = [(name, 4) for name in ("linear", "decision-feedback", "volterra")]
    for name, focus in [("equalizing", 2)] if quick else [*(("equalizing", f) for f in (1, 2, 4)), *others]:
        model = getattr(perception, perception.BUILT_IN[name])(focus, 4, samples_per_symbol=2)
        fit = measure(f"{name} {focus}: fit {training:,} symbols", partial(model.fit, *labelled), 1, "s")
        case = f"{name} {focus}: decide {symbols:,} symbols"
        decide = measure(case, partial(model.decide, stream), symbols, "ns/symbol")
        has_targets = name == "equalizing" and not quick
        yield fit.under(1) if has_targets else fit
        yield decide.under(1000) if has_targets and focus == 2 else decide
        if has_targets and focus == 2:
            tenths = {"ten streams of a tenth": partial(_ten_times, model, stream)}
            case = f"{name} {focus}: decide {10 * symbols:,} symbols"
            row = measure(case, partial(model.decide, np.tile(stream, 10)), 10 * symbols, "ns/symbol", tenths)
            yield row.at_least(0.7)
            yield Row(f"{case}, with their samples", row.peak_mb + 10 * stream.nbytes / 1e6, "MB").under(2000)


def _ten_times(model: perception.Perceptor, stream: np.ndarray) -> None:
    for _ in range(10):
        model.decide(stream)

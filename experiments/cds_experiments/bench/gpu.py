"""Two polarisations on the GPU with amplifier noise, from host memory and back, against peers on it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from cds_experiments.bench.propagation import against_peers
from cds_experiments.bench.timing import Row

_SPANS, _STEPS = 10, 50
_TARGETS = {(1, 1 << 16): 20, (1, 1 << 20): 4, (256, 1 << 15): 2}
_OTHERS = ((1, 1 << 12), (1, 100_000), (1, 1 << 22), (16, 1 << 15))


def cases(quick: bool) -> Iterator[Row]:
    """Peak memory is the GPU's, and leaves out what the graphs hold."""
    import torch

    if not torch.cuda.is_available():
        yield Row("no GPU found, so unmeasured", math.nan, "")
        return
    for count, samples in [*_TARGETS, *_OTHERS][: 1 if quick else None]:
        row, ours = against_peers(count, 2, samples, _SPANS, _STEPS, "cuda:0")
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        ours()
        row = replace(row, peak_mb=(torch.cuda.max_memory_allocated() - before) / 1e6)
        yield row.at_least(_TARGETS[count, samples]) if (count, samples) in _TARGETS else row

"""What `cds-gym calibrate AlgorithmSelection-v0` does."""

import shutil
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

# Data sets for training, validation and test: varied ones, and copies of each of the paper's five.
FULL = {"varied": (80, 20, 40), "copies": (4, 2, 4)}
QUICK = {"varied": (4, 2, 2), "copies": (0, 0, 0)}


def calibrate_selection(source: Path | None, out: Path | None, quick: bool) -> Path:
    """Measure the portfolio on generated signals, or on the recordings at `source`; return the table's path.

    An interrupted run resumes. The environment reads the table through its `source` setting.
    """
    from cds_experiments.runner import folder
    from cds_gym._support.fingerprint import fingerprint
    from cds_gym._support.progress import track
    from cds_gym._support.storage import cache_folder
    from cds_gym.selection.modulation.data_sets import GeneratedSignals, RecordedSignals, Signals, plan
    from cds_gym.selection.modulation.measure import measure, tabulate
    from cds_gym.selection.modulation.recordings import read_recordings

    origin = "generated" if source is None else source.resolve().name
    if out is None or out.is_dir():
        out = (out or cache_folder()) / f"selection-{Path(origin).stem}{'-quick' * quick}.npz"
    if out.exists():
        raise ValueError(f"{out} exists already; remove it, or choose another file with --out")
    groups = None if source is None else read_recordings(source)
    signals: Signals = GeneratedSignals() if groups is None else RecordedSignals(groups)
    data_sets = plan(signals, **(QUICK if quick else FULL))
    made_with = {"signals": origin} | {name: version(name) for name in ("numpy", "scikit-learn", "torch")}
    settings = made_with | {"quick": quick, "frames": fingerprint(groups)}
    with folder.claim(out.with_name(f"{out.name}.parts"), "calibrate selection", settings) as parts:
        # Libraries load and compile on first use, which must not be timed.
        measure(replace(data_sets[0], test_frames=1), signals)
        # Two whole passes lie minutes apart, so their gap shows slow changes in the machine's load too.
        first, second = (
            [
                folder.piece(parts, f"{name}-{number}", partial(measure, data_set, signals))
                for number, data_set in enumerate(track(data_sets, f"Measuring classifiers, {name} pass"))
            ]
            for name in ("first", "second")
        )
        tabulate(data_sets, first, second).save(out, made_with)
    shutil.rmtree(parts)
    return out

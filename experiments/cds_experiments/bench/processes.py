"""Timing a whole Python process."""

import json
import subprocess
import sys

from cds_experiments.bench.timing import Row

CLI = "from cds_experiments.cli import main; main()"

# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
_WATCHER = """
import json, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
seconds, peak_mb = time.perf_counter() - began, float("nan")
if sys.platform != "win32":
    import resource
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak_mb = peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
print(json.dumps([seconds, peak_mb]))
"""


def measure_process(case: str, code: str, *arguments: str, repeats: int = 1) -> Row:
    """The best wall time of `python -c code arguments`, and the peak memory of its largest process."""
    command, figures = [sys.executable, "-c", _WATCHER, sys.executable, "-c", code, *arguments], []
    for _ in range(repeats):
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise ValueError(
                f"{case} failed; run it alone to see why: python -c {code!r} {' '.join(arguments)}"
            )
        figures.append(json.loads(done.stdout))
    seconds, peak_mb = min(figures)
    return Row(case, seconds, "s", peak_mb)

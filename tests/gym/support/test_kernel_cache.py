"""A cached kernel never outlives the code that it inlines."""

import shutil
import subprocess
import sys

from cds_gym._support import kernels

CALLER = """
from package.helper import value
from package.support.kernels import kernel

@kernel
def run():
    return value()

print(run(), sum(run.stats.cache_hits.values()))
"""
HELPER = "from package.support.kernels import inline\n\n@inline\ndef value():\n    return {}\n"


def test_a_kernel_is_reused_until_a_file_that_it_inlines_changes(tmp_path):
    package = tmp_path / "package"
    (package / "support").mkdir(parents=True)
    shutil.copy(kernels.__file__, package / "support")
    (package / "caller.py").write_text(CALLER)

    def run(value):
        (package / "helper.py").write_text(HELPER.format(value))
        command = [sys.executable, "-m", "package.caller"]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout.split()

    assert [run(value) for value in (1, 1, 22)] == [["1", "0"], ["1", "1"], ["22", "0"]]

"""A cached kernel never outlives the code that it inlines, and no state of the cache stops it."""

import errno
import importlib
import sys

import numba
import pytest

from cds_gym._support import kernel_cache

CALLER = """
from cds_gym._support.kernels import kernel
from package.helper import value

@kernel
def run():
    return value()
"""
HELPER = """
from cds_gym._support.kernels import inline
from .constants import VALUE

@inline
def value():
    return VALUE
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "package"
    folder.mkdir()
    for name, text in {"__init__": "", "caller": CALLER, "helper": HELPER, "constants": "VALUE = 1"}.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return folder


def run():
    """The kernel's answer and whether it came from the cache, as a new process would find them."""
    kernel_cache._sources_key.cache_clear()
    try:
        kernel = importlib.import_module("package.caller").run
        return kernel(), bool(kernel.stats.cache_hits)
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "package"]:
            del sys.modules[name]


def test_a_kernel_is_reused_until_a_file_that_it_imports_changes(package):
    assert run() == (1, False)
    (package / "unrelated.py").write_text("VALUE = 3")
    assert run() == (1, True)
    (package / "constants.py").write_text("VALUE = 22")
    (package / "__pycache__" / "gone.run_00000000-5.py311.nbi").touch()
    assert run() == (22, False)
    assert len(list(package.rglob("*.nb?"))) == 2


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_anew(package, suffix):
    run()
    (path,) = package.rglob(f"*.{suffix}")
    whole = path.read_bytes()
    for damaged in (b"", whole[:100], whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]):
        path.write_bytes(damaged)
        assert [run(), run()] == [(1, False), (1, True)]


def test_a_kernel_runs_where_no_folder_can_be_written(package, monkeypatch):
    (package / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(package / "__pycache__"))
    assert [run(), run()] == [(1, False)] * 2


def test_a_kernel_runs_on_a_full_disk(package, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.replace", full)
    assert run() == (1, False)

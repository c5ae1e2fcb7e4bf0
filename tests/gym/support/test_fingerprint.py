"""A fingerprint changes with all that a result depends on, and with nothing else."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cds_gym._support.fingerprint import fingerprint, input_digests, named_modules

MINE = """
import dataclasses, functools, threading
import numpy as np
import helper
from lab.filters import smooth

GAIN, UNUSED, KINDS = 1.5, 7, {"a", "b", "c"}
TAPS = np.array([1.0, 0.25])
calls = []

@functools.cache
def depth(memory):
    return memory * 11

def make(scale):
    def channel(x, offset=12, *, floor=13):
        import late
        calls.append(x)  # a comment
        x = x * scale * GAIN * TAPS[0] + helper.BIAS + depth(x) + len(open("taps.txt").read())
        return smooth(x) + late.LATE + len(KINDS) + sum(i * 14 for i in range(2))
    return channel

class Base:
    level = 15

    @property
    def tilt(self):
        return 16

    @staticmethod
    def shape(x):
        return 17

@dataclasses.dataclass
class Amplifier(Base):
    inner: object
    lock: object = dataclasses.field(default_factory=threading.Lock)

    def __call__(self, x):
        return self.inner(x) + 18

channel = Amplifier(functools.partial(make(19), floor=20))
"""
FILES = {
    "mine.py": MINE,
    "helper.py": "from deep import BIAS",
    "deep.py": "BIAS = 21",
    "late.py": "LATE = 22",
    "lab/__init__.py": "VERSION = 23",
    "lab/filters.py": "from .window import WIDTH\ndef smooth(x):\n    return x * WIDTH",
    "lab/window.py": "WIDTH = 24",
    "taps.txt": "25",
}
MODULES = {"mine", "helper", "deep", "late", "lab", "lab.filters", "lab.window"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lab").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def edit(old, new):
    (name,) = (name for name, text in FILES.items() if old in text)
    Path(name).write_text(FILES[name].replace(old, new))


def of_channel(uses=0):
    try:
        channel = importlib.import_module("mine").channel
        for _ in range(uses):
            channel(1)
        return fingerprint(channel, lambda: channel(1))
    finally:
        for name in MODULES:
            sys.modules.pop(name, None)


@pytest.mark.parametrize("old", ["1.5", "0.25", '"c"', *map(str, [*range(11, 23), 24])])
def test_any_edit_to_what_an_object_uses_shows(old):
    before = of_channel()
    edit(old, "99")
    assert of_channel() != before


def test_an_edit_to_a_file_that_code_names_shows():
    before = of_channel()
    Path("taps.txt").write_text("26")
    assert of_channel() != before


def test_comments_other_code_and_use_do_not_show():
    before = of_channel()
    Path("mine.py").write_text("\n\n" + MINE.replace("a comment", "another").replace("1.5, 7", "1.5, 8"))
    assert of_channel(uses=3) == before


def test_it_is_the_same_in_another_process():
    code = "import mine; from cds_gym._support.fingerprint import fingerprint as f"
    code += "; print(f(mine.channel, lambda: mine.channel(1)))"
    variables = os.environ | {"PYTHONHASHSEED": "1"}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=variables)
    assert done.stdout.strip() == of_channel(), done.stderr


def test_a_name_stands_for_its_module_and_the_user_modules_that_it_imports():
    settings = [{"variants": {"later": {"channel": "mine:channel"}}}, "cds_gym:NGNLE-v0"]
    before = input_digests(settings)
    assert set(before) == set(named_modules(settings)) == MODULES
    assert not MODULES & sys.modules.keys()
    edit("WIDTH = 24", "WIDTH = 25")
    assert [name for name, found in input_digests(settings).items() if found != before[name]] == [
        "lab.window"
    ]


def test_a_library_counts_by_the_named_file_alone():
    assert list(input_digests("gymnasium.core:Env")) == ["gymnasium.core"]


def test_files_and_folders_count_by_their_content():
    settings = {"recording": Path("taps.txt"), "source": "lab", "scenario": "lab/", "label": "x" * 5000}
    before = input_digests(settings)
    assert set(before) == {"taps.txt", "lab"}
    Path("lab/runs/out").mkdir(parents=True)
    for name in ("taps.txt", "lab/.DS_Store", "lab/runs/out/settings.json"):
        Path(name).touch()
    assert input_digests(settings) == before
    Path("lab/runs/features.arff").touch()
    Path("taps.txt").write_text("26")
    assert not set(input_digests(settings).items()) & set(before.items())
